//! Whose a credential is.

use mullion::Caller;
use mullion_store::Owner;

use super::error::{Error, Result};

/// Whose a credential is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Per {
    /// One for all callers. Only a login can be that.
    App,
    /// One for each tenant.
    Tenant,
    /// One for each user.
    #[default]
    User,
}

impl Per {
    /// Like [`Self::owner`], for a caller who is about to use or change the credential.
    pub(super) fn owner_for_access(self, caller: &Caller) -> Result<Owner> {
        if self == Self::User && caller.is_delegated() {
            Err(Error::DelegatedKey)
        } else {
            Ok(self.owner(caller))
        }
    }

    pub(super) fn owner(self, caller: &Caller) -> Owner {
        match self {
            Self::App => Owner::Shared,
            Self::Tenant => Owner::Tenant(caller.tenant_id().clone()),
            Self::User => Owner::User(caller.tenant_id().clone(), caller.principal().clone()),
        }
    }
}
