//! Counts what each caller has open.

use std::collections::hash_map::Entry;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use foldhash::HashMap;
use parking_lot::Mutex;

use crate::RpcError;

const SHARDS: usize = 32;

/// Callers are told apart by a keyed hash, so that counting allocates nothing.
pub(super) struct Tally {
    what: &'static str,
    per_caller: usize,
    overall: Option<(AtomicUsize, usize)>,
    hasher: RandomState,
    shards: [Mutex<HashMap<u64, usize>>; SHARDS],
}

/// One place in a [`Tally`], given back on drop.
pub(super) struct Place<'a> {
    tally: &'a Tally,
    caller: u64,
}

impl Tally {
    pub fn new(what: &'static str, per_caller: usize, overall: Option<usize>) -> Self {
        let overall = overall.map(|limit| (AtomicUsize::new(0), limit));
        Self { what, per_caller, overall, hasher: RandomState::new(), shards: Default::default() }
    }

    pub fn enter(&self, identity: &str) -> Result<Place<'_>, RpcError> {
        let caller = self.hasher.hash_one(identity);
        let held = *self.shard(caller).lock().entry(caller).and_modify(|held| *held += 1).or_insert(1);
        let overall = self.overall.as_ref().map(|(count, limit)| (count.fetch_add(1, Relaxed) + 1, *limit));
        let place = Place { tally: self, caller };
        let (limit, whose) = match overall {
            _ if held > self.per_caller => (self.per_caller, "one caller"),
            Some((count, limit)) if count > limit => (limit, "the server"),
            _ => return Ok(place),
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

impl Drop for Place<'_> {
    fn drop(&mut self) {
        if let Some((count, _)) = &self.tally.overall {
            count.fetch_sub(1, Relaxed);
        }
        if let Entry::Occupied(mut held) = self.tally.shard(self.caller).lock().entry(self.caller) {
            *held.get_mut() -= 1;
            if *held.get() == 0 {
                held.remove();
            }
        }
    }
}
