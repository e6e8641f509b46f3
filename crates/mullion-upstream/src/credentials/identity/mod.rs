//! Telling an upstream who calls, with a JWT that the gateway signs or a token that is exchanged for the caller.

mod callers;
mod jwt;
mod keys;
mod subject;

pub(super) use self::callers::CallerIdentities;
pub(super) use self::jwt::audience;
pub use self::keys::{Rotation, SigningKey, SigningKeyState, SigningKeys};

/// The header that carries the JWT.
pub const IDENTITY_HEADER: http::HeaderName = http::HeaderName::from_static("mullion-identity");
