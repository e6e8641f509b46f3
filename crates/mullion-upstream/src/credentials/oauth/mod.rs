//! An OAuth client, as the protocol's authorization chapter describes one. It knows nothing of the store.
//!
//! `oauth2` makes the grants, and `rmcp` says which addresses may be reached. Discovery and
//! registration are here, because `rmcp`'s own cannot accept another issuer, nor keep how a client authenticates.

mod callback;
mod client;
mod discovery;
mod endpoints;
mod error;
mod http;
mod registration;
mod requirements;
mod settings;
mod token_cache;
mod token_service;
mod tokens;

pub(super) use self::callback::Callback;
pub(super) use self::client::{LoginRequest, OAuthClient, PendingLogin, STEP_TIMEOUT};
pub(super) use self::error::OAuthError;
pub(super) use self::registration::{ClientMetadata, Registration};
pub(super) use self::requirements::Requirements;
pub use self::settings::{GrantType, OAuth};
pub(super) use self::token_cache::{ClientCredentials, TokenCache};
pub(super) use self::token_service::{SubjectToken, TokenService};
pub(super) use self::tokens::Tokens;
