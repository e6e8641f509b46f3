//! Credentials that are kept encrypted in the store: secrets for each tenant or user, and OAuth logins.
//!
//! ```
//! use mullion::store::Store;
//! use mullion_upstream::Upstream;
//! use mullion_upstream::credentials::{Needs, OAuth, Per, Vault};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let store = Store::open("sqlite::memory:").await?;
//! let vault = Vault::new(&store, &store.server_secret().await?);
//! let needs = Needs::default().oauth(OAuth::new(Per::User));
//! let tracker = vault.attach("tracker".parse()?, Upstream::url("https://tracker.example.com/mcp"), needs)?;
//! # Ok(())
//! # }
//! ```

mod app;
mod error;
mod grant;
mod lister;
mod login;
mod needs;
mod oauth;
mod page;
mod routes;
mod ticket;
mod vault;

pub use self::error::Error;
pub use self::needs::{Needs, OAuth, Per, Secret};
pub use self::vault::{Connection, Vault};
