//! Limits how many calls or streams are open at once, for each caller and in all.

use std::collections::hash_map::Entry;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;
use parking_lot::Mutex;

use crate::RpcError;

const SHARDS: usize = 32;

/// Callers are told apart by a keyed hash, so that counting allocates nothing.
pub(crate) struct ConcurrencyLimit {
    what: &'static str,
    per_caller: usize,
    overall: Option<(AtomicUsize, usize)>,
    hasher: RandomState,
    shards: [Mutex<HashMap<u64, usize>>; SHARDS],
}

/// Counts against a [`ConcurrencyLimit`] until it is dropped.
pub(crate) struct Slot<'a> {
    limiter: &'a ConcurrencyLimit,
    caller: u64,
}

impl ConcurrencyLimit {
    pub fn new(what: &'static str, per_caller: usize, overall: Option<usize>) -> Self {
        let overall = overall.map(|limit| (AtomicUsize::new(0), limit));
        Self { what, per_caller, overall, hasher: RandomState::new(), shards: Default::default() }
    }

    pub fn acquire(&self, identity: &str) -> Result<Slot<'_>, RpcError> {
        let caller = self.hasher.hash_one(identity);
        let held = *self.shard(caller).lock().entry(caller).and_modify(|held| *held += 1).or_insert(1);
        let overall = self.overall.as_ref().map(|(count, limit)| (count.fetch_add(1, Relaxed) + 1, *limit));
        let slot = Slot { limiter: self, caller };
        let (limit, whose) = match overall {
            _ if held > self.per_caller => (self.per_caller, "one caller"),
            Some((count, limit)) if count > limit => (limit, "the server"),
            _ => return Ok(slot),
        };
        Err(RpcError::new(
            RpcError::TOO_BUSY,
            format!("Too many {}: the limit for {whose} is {limit}", self.what),
        ))
    }

    fn shard(&self, caller: u64) -> &Mutex<HashMap<u64, usize>> {
        &self.shards[caller as usize % SHARDS]
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        if let Some((count, _)) = &self.limiter.overall {
            count.fetch_sub(1, Relaxed);
        }
        if let Entry::Occupied(mut held) = self.limiter.shard(self.caller).lock().entry(self.caller) {
            *held.get_mut() -= 1;
            if *held.get() == 0 {
                held.remove();
            }
        }
    }
}
