//! Why credentials could not be set up.

use mullion::access::Slug;

/// Why credentials could not be set up. No message holds a secret.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No upstream is attached under this slug.
    #[error("the app `{0}` has no stored credentials")]
    UnknownApp(Slug),
    /// The needs, or a secret's name or value, cannot be used.
    #[error("{0}")]
    Invalid(String),
    /// The authorization server could not be found or used, or it refused.
    #[error("the login failed: {0}")]
    Login(String),
    /// The store failed.
    #[error(transparent)]
    Store(#[from] mullion::store::Error),
}

pub(super) type Result<T, E = Error> = std::result::Result<T, E>;
