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
    /// The server's secret does not open what is stored, which was left as it is.
    #[error(
        "a stored credential of `{0}` is locked: it was sealed under another server secret. Nothing is lost. An operator \
         must put that secret back as `secret` in [server], or add it to `old_secrets`; `mullion secret list` shows what is locked"
    )]
    Locked(Slug),
    /// The server's secret does not open the signing keys, which were left as they are.
    #[error(
        "the signing keys were sealed under another server secret. An operator must put that secret back as `secret` in \
         [server], or add it to `old_secrets`; if it is lost, `mullion signing-key rotate --now` makes a new key"
    )]
    LockedSigningKeys,
    /// A key could not be made or used.
    #[error("cannot sign an identity: {0}")]
    Signing(String),
    /// A login was removed, but its tokens may still work at the authorization server.
    #[error("the login was removed, but its tokens were not revoked: {0}")]
    NotRevoked(String),
    /// The caller's key [is delegated](mullion::Caller::is_delegated).
    #[error(
        "this key was made for the user by someone else, so it cannot use or change the user's own accounts or identity. \
         An operator can give the user a key of their own with `mullion key create`"
    )]
    DelegatedKey,
    /// The server's secret is too short.
    #[error(transparent)]
    WeakSecret(#[from] mullion_wire::WeakSecret),
    /// The store failed.
    #[error(transparent)]
    Store(#[from] mullion::store::Error),
}

impl Error {
    pub(super) fn signing(cause: impl ToString) -> Self {
        Self::Signing(cause.to_string())
    }
}

pub(super) type Result<T, E = Error> = std::result::Result<T, E>;
