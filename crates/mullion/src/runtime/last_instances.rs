//! Which process or session of each app has last answered each caller. It outlasts the app's providers.

use std::hash::BuildHasher;
use std::num::NonZeroU64;

use foldhash::quality::RandomState;
use mullion_access::Slug;
use quick_cache::sync::Cache;

use crate::caller::Caller;

/// How many pairs of an app and a caller are remembered.
const CAPACITY: usize = 200_000;

/// Keyed by a hash, so that a call allocates nothing.
pub(crate) struct LastInstances {
    numbers: Cache<u64, u64>,
    hasher: RandomState,
}

impl Default for LastInstances {
    fn default() -> Self {
        Self { numbers: Cache::new(CAPACITY), hasher: RandomState::default() }
    }
}

impl LastInstances {
    /// Notes that `instance` has answered, and gives whether it has replaced one that the caller used before.
    pub fn has_changed(&self, app: &Slug, caller: &Caller, instance: NonZeroU64) -> bool {
        let (key, instance) = (self.hasher.hash_one((app, caller.identity())), instance.get());
        let last = self.numbers.get(&key);
        // A replaced instance may finish a call after its successor has answered another.
        if last < Some(instance) {
            self.numbers.insert(key, instance);
        }
        last.is_some_and(|last| last < instance)
    }
}
