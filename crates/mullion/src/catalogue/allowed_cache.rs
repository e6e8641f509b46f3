//! What recent searchers may use. Deciding a thousand apps takes longer than ranking their actions.

use std::sync::Arc;

use fixedbitset::FixedBitSet;
use quick_cache::sync::Cache;

use super::compile::CompiledApp;
use crate::caller::Caller;

const CALLERS: usize = 128;

/// Each of a caller's apps, with the actions that it has there.
pub(crate) type Allowed = Arc<[(Arc<CompiledApp>, FixedBitSet)]>;

pub(crate) struct AllowedCache(Cache<Caller, Allowed>);

impl AllowedCache {
    pub fn get_or_decide(&self, caller: &Caller, decide: impl FnOnce() -> Allowed) -> Allowed {
        self.0.get(caller).unwrap_or_else(|| {
            let allowed = decide();
            self.0.insert(caller.clone(), allowed.clone());
            allowed
        })
    }
}

impl Default for AllowedCache {
    fn default() -> Self {
        Self(Cache::new(CALLERS))
    }
}

impl Clone for AllowedCache {
    /// Empty, so that what was decided in one snapshot is never used in the next.
    fn clone(&self) -> Self {
        Self::default()
    }
}
