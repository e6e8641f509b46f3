//! Signing in with tokens that are not keys.

use std::time::SystemTime;

use futures_util::future::BoxFuture;
use mullion_access::{Principal, Tenant};

use crate::Caller;

/// Checks the bearer tokens that are not keys, such as an identity provider's.
///
/// The endpoint remembers an accepted token for up to a minute, and never past its expiry.
pub trait Verifier: Send + Sync + 'static {
    /// Whom `token` stands for.
    fn verify<'a>(&'a self, token: &'a str) -> BoxFuture<'a, Result<Verified, TokenError>>;

    /// Whether tokens of `user` that were accepted earlier, perhaps by the verifier that this one replaces, still count.
    /// If not, their streams end. It is asked on each request.
    fn still_trusts(&self, _user: &Principal) -> bool {
        true
    }

    /// Whether `user` is an id that only its tokens may stand for. No key is made for such a user.
    fn owns(&self, _user: &Principal) -> bool {
        false
    }

    /// The tenant that `user`'s tokens put it in, if that is known without one. Views of that user start there.
    fn tenant_of(&self, _user: &Principal) -> Option<Tenant> {
        None
    }

    /// The parameters that a 401's `WWW-Authenticate` header gets, such as `resource_metadata`.
    fn challenge(&self) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    /// The same, for a request with this `Host` header.
    fn challenge_at(&self, _host: &str) -> Vec<(&'static str, String)> {
        self.challenge()
    }
}

/// Whom a token stands for.
#[derive(Clone)]
#[must_use]
pub struct Verified {
    pub(crate) caller: Caller,
    pub(crate) other_tenants: Vec<Tenant>,
    pub(crate) key: Option<[u8; 32]>,
}

impl std::fmt::Debug for Verified {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter
            .debug_struct("Verified")
            .field("caller", &self.caller)
            .field("other_tenants", &self.other_tenants)
            .finish_non_exhaustive()
    }
}

impl Verified {
    /// The token stands for `caller` until `expires`. Then its streams end and its running calls lose their data.
    pub fn new(caller: Caller, expires: SystemTime) -> Self {
        Self { caller: caller.by_token().until(expires), other_tenants: Vec::new(), key: None }
    }

    /// Adds tenants that the caller may choose with the `Mullion-Tenant` header.
    pub fn may_choose(mut self, tenants: impl IntoIterator<Item = Tenant>) -> Self {
        self.other_tenants.extend(tenants);
        self
    }

    /// Says what the token lacks, such as its groups. Over HTTP, each reply has that as its `error_description`.
    pub fn with_warning(self, warning: &str) -> Self {
        Self { caller: self.caller.with_warning(warning), ..self }
    }

    /// The token was given for the key with this SHA-256. It has that key's rights, and ends with it.
    #[doc(hidden)]
    pub fn given_for_key(self, sha256: [u8; 32]) -> Self {
        Self { key: Some(sha256), ..self }
    }

    /// The caller, in its first tenant.
    pub fn caller(&self) -> &Caller {
        &self.caller
    }
}

/// Why a token does not sign anyone in. A message must hold no part of the token.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TokenError {
    /// The token is not valid. The client gets 401, with the reason as its `error_description`.
    #[error("{0}")]
    Invalid(String),
    /// The token is valid, but not for the tenant that was asked for. The client gets 403.
    #[error("The credential does not permit that tenant")]
    OtherTenant,
    /// It cannot be checked just now. The client gets 503.
    #[error("{0}")]
    Unavailable(String),
}
