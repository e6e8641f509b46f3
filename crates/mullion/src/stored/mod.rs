//! The store, as the rest of the library sees it. Without the feature `store` it holds nothing.

#[cfg_attr(not(feature = "store"), path = "absent.rs")]
mod present;

use std::collections::BTreeSet;

use mullion_access::Slug;
pub(crate) use present::{Backing, StoreError, Stored};

/// The parts of a snapshot that are out of date.
#[derive(Default)]
pub(crate) struct Touched {
    pub apps: BTreeSet<Slug>,
    pub groups: bool,
    pub rules: bool,
    pub keys: bool,
}

impl Touched {
    pub fn everything() -> Self {
        Self { apps: BTreeSet::new(), groups: true, rules: true, keys: true }
    }
}

#[cfg(feature = "store")]
impl Touched {
    pub fn is_empty(&self) -> bool {
        self.apps.is_empty() && !(self.groups || self.rules || self.keys)
    }
}
