//! Limits how many calls or streams are open at once, for each caller and in all.

use std::collections::hash_map::Entry;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use foldhash::HashMap;
use parking_lot::Mutex;

use crate::RpcError;

const SHARDS: usize = 32;
/// A smaller reply fits in the buffers of its socket, and is not counted while it is sent.
pub(crate) const LARGE_REPLY_BYTES: usize = 256 << 10;

/// Callers are told apart by a keyed hash, so that counting allocates nothing.
pub(crate) struct ConcurrencyLimit {
    what: &'static str,
    per_caller: usize,
    overall: Option<(AtomicUsize, usize)>,
    hasher: RandomState,
    shards: [Mutex<HashMap<CallerKey, Usage>>; SHARDS],
}

/// Stands for a caller in one [`ConcurrencyLimit`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct CallerKey(u64);

#[derive(Clone, Copy, Default)]
struct Usage {
    slots: usize,
    unsent_replies: u32,
    unsent_bytes: usize,
}

/// Counts against a [`ConcurrencyLimit`] until it is dropped.
pub(crate) struct Slot<'a> {
    limiter: &'a ConcurrencyLimit,
    caller: CallerKey,
    /// What the caller had left unread when this was acquired.
    pub unsent_bytes: usize,
    pub unsent_replies: u32,
}

/// A reply that counts as a call in flight, and by its size, until its last byte is sent or it is dropped.
struct UnsentReply {
    limiter: Arc<ConcurrencyLimit>,
    caller: CallerKey,
    message: Bytes,
}

impl ConcurrencyLimit {
    pub fn new(what: &'static str, per_caller: usize, overall: Option<usize>) -> Self {
        let overall = overall.map(|limit| (AtomicUsize::new(0), limit));
        Self { what, per_caller, overall, hasher: RandomState::new(), shards: Default::default() }
    }

    pub fn key(&self, identity: &str) -> CallerKey {
        CallerKey(self.hasher.hash_one(identity))
    }

    pub fn acquire(&self, caller: CallerKey) -> Result<Slot<'_>, RpcError> {
        let (Usage { slots: held, unsent_replies, unsent_bytes }, overall) = self.add(caller, 0);
        let slot = Slot { limiter: self, caller, unsent_bytes, unsent_replies };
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

    /// `message`, which counts against `caller` for as long as any part of it is held.
    pub fn until_sent(self: &Arc<Self>, caller: CallerKey, message: Bytes) -> Bytes {
        self.add(caller, message.len());
        Bytes::from_owner(UnsentReply { limiter: Arc::clone(self), caller, message })
    }

    pub fn unsent_bytes(&self, caller: CallerKey) -> usize {
        self.shard(caller).lock().get(&caller).map_or(0, |usage| usage.unsent_bytes)
    }

    /// Gives the caller's usage, and the overall count with its limit.
    fn add(&self, caller: CallerKey, bytes: usize) -> (Usage, Option<(usize, usize)>) {
        let overall = self.overall.as_ref().map(|(count, limit)| (count.fetch_add(1, Relaxed) + 1, *limit));
        let mut shard = self.shard(caller).lock();
        let usage = shard.entry(caller).or_default();
        usage.slots += 1;
        usage.unsent_replies += u32::from(bytes > 0);
        usage.unsent_bytes += bytes;
        (*usage, overall)
    }

    fn release(&self, caller: CallerKey, bytes: usize) {
        if let Some((count, _)) = &self.overall {
            count.fetch_sub(1, Relaxed);
        }
        if let Entry::Occupied(mut held) = self.shard(caller).lock().entry(caller) {
            let usage = held.get_mut();
            usage.slots -= 1;
            usage.unsent_replies -= u32::from(bytes > 0);
            usage.unsent_bytes -= bytes;
            if usage.slots == 0 {
                held.remove();
            }
        }
    }

    fn shard(&self, caller: CallerKey) -> &Mutex<HashMap<CallerKey, Usage>> {
        &self.shards[caller.0 as usize % SHARDS]
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.limiter.release(self.caller, 0);
    }
}

impl AsRef<[u8]> for UnsentReply {
    fn as_ref(&self) -> &[u8] {
        &self.message
    }
}

impl Drop for UnsentReply {
    fn drop(&mut self) {
        self.limiter.release(self.caller, self.message.len());
    }
}
