//! The store's state, in the catalogue's terms. Without the feature `store` it holds nothing.

#[cfg_attr(not(feature = "store"), path = "absent.rs")]
mod present;

use std::collections::BTreeSet;

use mullion_access::Slug;
pub(crate) use present::StoredState;

/// The parts of a snapshot that are out of date.
#[derive(Default)]
pub(crate) struct Stale {
    pub apps: BTreeSet<Slug>,
    pub groups: bool,
    pub rules: bool,
    pub keys: bool,
    pub grants: bool,
}

impl Stale {
    pub fn everything() -> Self {
        Self { apps: BTreeSet::new(), groups: true, rules: true, keys: true, grants: true }
    }
}

#[cfg(feature = "store")]
impl Stale {
    pub fn is_empty(&self) -> bool {
        self.apps.is_empty() && !(self.groups || self.rules || self.keys || self.grants)
    }
}
