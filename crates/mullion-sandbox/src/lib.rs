//! Keeps a child process away from the gateway's files and memory and, if asked, inside a sandbox.
//!
//! The work is done by a launcher, which is the running program started again. So `main` must call
//! [`run_launcher_if_asked`] before anything else.
//!
//! ```
//! use mullion_sandbox::{Confinement, Protected, Sandbox};
//!
//! mullion_sandbox::run_launcher_if_asked();
//!
//! let protected = Protected::default();
//! protected.set(["/srv/gateway/settings.toml".into()], []);
//! let sandbox = Sandbox::default().read(["/srv/docs"]).network(false);
//! let confinement = Confinement::new(protected).sandbox(sandbox);
//! ```

mod confinement;
mod error;
mod mechanism;
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "unsupported.rs")]
mod platform;
mod program;
mod protected;
mod sandbox;

pub use confinement::{Confinement, Report};
pub use error::Error;
pub use mechanism::Mechanism;
pub use platform::{Launch, View, run_launcher_if_asked};
pub use program::Program;
pub use protected::Protected;
pub use sandbox::Sandbox;
