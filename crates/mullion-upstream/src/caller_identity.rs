//! Headers that tell an upstream who calls.

use std::any::Any;
use std::sync::Arc;

use mullion::provider::{BoxFuture, Permit};
use mullion_wire::client::Credentials;
use tokio_util::sync::CancellationToken;

use crate::isolation::InstanceKey;

/// Makes those headers. Each caller has an instance of its own, which speaks for the caller's latest request.
pub(crate) trait IdentitySource: Send + Sync {
    /// Has the caller's instance speak for this request. An error is for the caller to read.
    fn identify<'a>(&'a self, permit: &'a Permit) -> BoxFuture<'a, Result<IdentityGuard, String>>;

    /// The identity of a new instance, whose server is at `url`.
    fn for_instance(self: Arc<Self>, key: &InstanceKey, url: &str) -> InstanceIdentity;
}

/// Keeps a caller's identity until its instance has taken it.
pub(crate) type IdentityGuard = Arc<dyn Any + Send + Sync>;

#[derive(Clone)]
pub(crate) struct InstanceIdentity {
    pub headers: Arc<dyn Credentials>,
    /// Cancelled when the headers cannot be renewed before the caller comes back, as when its token has expired.
    pub lapsed: CancellationToken,
}
