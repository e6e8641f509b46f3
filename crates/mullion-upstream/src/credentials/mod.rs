//! Credentials that are kept encrypted in the store: secrets for each tenant or user, OAuth logins, and the keys
//! that sign callers' identities.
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

mod advice;
mod app;
mod bearer;
mod browser;
mod clock;
mod connection;
mod error;
mod grant;
mod identity;
mod inventory;
mod link;
mod listing;
mod login;
mod lookup;
mod needs;
mod oauth;
mod per;
mod records;
mod refresh;
mod refusal;
mod resolver;
mod vault;

pub use self::connection::Connection;
pub use self::error::Error;
pub use self::identity::{IDENTITY_HEADER, Rotation, SigningKey, SigningKeyState, SigningKeys};
pub use self::inventory::{CredentialState, StoredCredential};
pub use self::needs::{Needs, Secret};
pub use self::oauth::{GrantType, OAuth};
pub use self::per::Per;
pub use self::vault::Vault;
