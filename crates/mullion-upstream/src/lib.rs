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
mod diagnostics;
#[cfg(feature = "rmcp")]
mod embedded;
mod headers_command;
mod instance;
mod isolation;
mod launcher;
mod masker;
mod offers;
mod owner_credentials;
mod pin_check;
mod pool;
mod process;
mod provider;
mod settings;
mod supervisor;
mod upstream;

pub use isolation::Isolation;
pub use mullion_sandbox as sandbox;
pub use mullion_wire::client::Credentials;
pub use upstream::Upstream;

// Earlier names, until `credentials` and `process` use the new ones.
#[allow(unused_imports)]
mod journal {
    pub(crate) use crate::diagnostics::{Diagnostics as Journal, MAX_READ_BYTES};
}
#[allow(unused_imports)]
mod keyring {
    pub(crate) use crate::owner_credentials::{
        CredentialLookup as Lookup, CredentialResolver as Keyring, OwnerCredentials as Keys,
    };
}
#[allow(dead_code)]
mod secrets {
    pub(crate) struct Secrets;

    impl Secrets {
        pub fn of(settings: &crate::settings::Settings) -> crate::masker::Masker {
            settings.masker()
        }
    }
}
