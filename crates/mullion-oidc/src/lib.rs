//! Sign-in for Mullion with OpenID Connect and OAuth issuers.
//!
//! [`Issuers`] verifies the access tokens that MCP clients send, tells those clients where to get one, and signs
//! a person in to a web page. Nothing is fetched from an issuer until it is needed. With an [`AuthorizationServer`],
//! Mullion gives clients tokens of its own, for people who have a key or sign in at one of those issuers.
//!
//! ```
//! use mullion_oidc::{IssuerSettings, Issuers};
//!
//! let endpoint = "https://mcp.example.com/mcp";
//! let mut issuer = IssuerSettings::new("https://login.example.com", endpoint);
//! issuer.groups_claim = "realm_access.roles".into();
//! let issuers = Issuers::new(&endpoint.parse()?, [issuer])?;
//!
//! // Served at the root of the host, beside the endpoint.
//! let metadata: axum::Router = issuers.router();
//! let settings = mullion::Settings::new().verifier(issuers);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod access_token;
mod admission;
mod claims;
mod discovery;
mod fetch;
#[cfg(feature = "__fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod identity;
mod issuer;
mod issuers;
mod key_cache;
mod keys;
mod notices;
mod recent_tokens;
mod resource;
mod router;
mod server;
mod settings;
mod sign_in;
mod token;
mod urls;

pub use identity::{Identity, issuer_of};
pub use issuers::Issuers;
pub use recent_tokens::{MAX_SESSION, TokenMismatch};
pub use router::metadata_router;
pub use server::{Authentication, AuthorizationError, AuthorizationRequest, AuthorizationServer, Person};
pub use settings::{IssuerSettings, SettingsError};
pub use sign_in::{AccountChoice, PendingSignIn, SignInError, SignInPurpose};
