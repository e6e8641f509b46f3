//! A Mullion provider that fronts an existing MCP server: it starts the server, supervises it and relays to it.
//!
//! ```
//! use mullion_upstream::{Isolation, Upstream};
//!
//! let files = Upstream::command("npx")
//!     .args(["-y", "@modelcontextprotocol/server-filesystem", "./data"])
//!     .name("files")
//!     .deny_tools(["move_*".parse()?]);
//! let tracker = Upstream::url("https://tracker.example.com/mcp")
//!     .header("Authorization", "Bearer a-token")
//!     .isolation(Isolation::Shared);
//! # Ok::<(), mullion::access::NameError>(())
//! ```

#[cfg(feature = "credentials")]
pub mod credentials;
#[cfg(feature = "rmcp")]
mod embedded;
mod instance;
mod journal;
mod keyring;
mod launcher;
mod offers;
mod pin;
mod pool;
mod process;
mod provider;
mod secrets;
mod settings;
mod supervisor;
mod upstream;

pub use mullion_wire::client::Credentials;
pub use settings::Isolation;
pub use upstream::Upstream;
