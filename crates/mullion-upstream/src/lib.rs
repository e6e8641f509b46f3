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

mod caller_identity;
mod content_watchers;
#[cfg(feature = "credentials")]
pub mod credentials;
mod data_folder;
mod diagnostics;
#[cfg(feature = "rmcp")]
mod embedded;
mod failure;
mod headers_command;
mod http_api;
mod instance;
mod isolation;
mod kept_list;
mod launcher;
mod listing;
mod offers;
mod owner_credentials;
mod pin_check;
mod pool;
mod primary;
mod process;
mod provider;
mod safe_name;
pub mod secrets;
mod settings;
mod supervisor;
mod template;
mod timeouts;
mod upstream;

pub use data_folder::DataFolder;
pub use http_api::{HttpApi, HttpSession};
pub use isolation::Isolation;
pub use mullion_sandbox as sandbox;
pub use mullion_wire::client::{CallerCapabilities, Credentials};
pub use settings::{ConfiguredNames, Start};
pub use template::{Field, Placeholder, Template};
pub use timeouts::Timeouts;
pub use upstream::Upstream;
