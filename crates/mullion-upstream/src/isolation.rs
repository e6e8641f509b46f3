//! Who shares an instance.

use mullion::Caller;
use mullion::access::{Principal, Tenant};
use serde::{Deserialize, Serialize};

/// Who shares one process or session of an upstream. The stricter compares greater.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Isolation {
    /// Everyone.
    Shared,
    /// The callers of one tenant.
    #[default]
    Tenant,
    /// Nobody: each caller has its own.
    Caller,
}

/// Whom one instance serves.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum InstanceKey {
    Shared,
    Tenant(Tenant),
    Caller(Tenant, Principal),
    /// Nobody: it only lists the tools.
    Listing,
}

impl InstanceKey {
    /// The one tenant that it serves.
    pub fn tenant(&self) -> Option<&Tenant> {
        match self {
            Self::Tenant(tenant) | Self::Caller(tenant, _) => Some(tenant),
            Self::Shared | Self::Listing => None,
        }
    }

    pub fn of(caller: &Caller, isolation: Isolation) -> Self {
        match isolation {
            Isolation::Shared => Self::Shared,
            Isolation::Tenant => Self::Tenant(caller.tenant_id().clone()),
            Isolation::Caller => Self::Caller(caller.tenant_id().clone(), caller.principal().clone()),
        }
    }
}
