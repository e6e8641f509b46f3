//! What is stored of a user, besides the keys, memberships, bindings and rules that name it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use mullion_access::{Authority, Reach, Tenant};
use serde::{Deserialize, Serialize};

/// What is stored of one user id.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct UserState {
    /// The tenants in which it has had a key, and who put it there.
    pub tenants: BTreeMap<Tenant, Authority>,
    /// Set if a configuration has declared it.
    pub declaration: Option<Declaration>,
    /// When a person of this id was last removed, within each reach.
    pub removals: BTreeMap<Reach, Timestamp>,
}

/// That a user exists because a configuration declares it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Declaration {
    /// The first that did.
    pub config: ConfigVersion,
    /// Since when a server has run without the user, and none has said that it still has it.
    pub missing_since: Option<Timestamp>,
}

/// One version of one configuration.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ConfigVersion {
    /// The name of the machine that it is on.
    pub host: String,
    /// Where it is there.
    pub path: String,
    /// When this version was written.
    pub modified: Timestamp,
}

impl ConfigVersion {
    /// Whether it is a later version of the same configuration.
    pub fn succeeds(&self, other: &Self) -> bool {
        (&self.host, &self.path) == (&other.host, &other.path) && self.modified > other.modified
    }
}
