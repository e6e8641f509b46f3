//! Limits how many calls or streams are open at once, for each caller and in all, and how much a caller leaves unread.

use std::collections::hash_map::Entry;
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::rpc::error::RpcError;

const SHARDS: usize = 32;
/// A smaller reply fits in the buffers of its socket, and is not counted while it is sent.
pub(crate) const LARGE_REPLY_BYTES: usize = 256 << 10;
/// What a large result counts for while it arrives, when its size may not be known.
const ARRIVING_BYTES: usize = 16 << 20;

/// Callers are told apart by a keyed hash, so that counting allocates nothing.
pub(crate) struct ConcurrencyLimit {
    what: &'static str,
    per_caller: usize,
    overall: Option<(AtomicUsize, usize)>,
    unsent_bytes_per_caller: usize,
    /// Told when a large reply has been sent, or has arrived.
    room: Notify,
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
    /// Large results that are being read from upstreams.
    arriving: usize,
}

/// Counts against a [`ConcurrencyLimit`] until it is dropped.
pub(crate) struct Slot<'a> {
    limiter: &'a ConcurrencyLimit,
    caller: CallerKey,
    /// Whether the caller had too much unread when this was acquired.
    pub is_backlogged: bool,
}

/// The large replies that one caller has not read yet. The default is that of a caller in this process, which has none.
#[derive(Clone, Default)]
pub struct Backlog(Option<(Arc<ConcurrencyLimit>, CallerKey)>);

/// Room in a caller's backlog for one large result, while it arrives.
pub(crate) struct Reservation(Arc<ConcurrencyLimit>, CallerKey);

/// A reply that counts as a call in flight, and by its size, until its last byte is sent or it is dropped.
struct UnsentReply {
    limiter: Arc<ConcurrencyLimit>,
    caller: CallerKey,
    bytes: usize,
    last_chunk: Bytes,
}

impl ConcurrencyLimit {
    pub fn new(what: &'static str, per_caller: usize, overall: Option<usize>) -> Self {
        let overall = overall.map(|limit| (AtomicUsize::new(0), limit));
        let (room, hasher, shards) = Default::default();
        Self { what, per_caller, overall, unsent_bytes_per_caller: usize::MAX, room, hasher, shards }
    }

    pub fn with_unsent_bytes_per_caller(self, unsent_bytes_per_caller: usize) -> Self {
        Self { unsent_bytes_per_caller, ..self }
    }

    pub fn key(&self, identity: &str) -> CallerKey {
        CallerKey(self.hasher.hash_one(identity))
    }

    pub fn acquire(&self, caller: CallerKey) -> Result<Slot<'_>, RpcError> {
        let (Usage { slots: held, unsent_bytes, .. }, overall) = self.add(caller, 0);
        let slot = Slot { limiter: self, caller, is_backlogged: unsent_bytes > self.unsent_bytes_per_caller };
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

    /// The `last_chunk` of a reply, whose `bytes` count against `caller` for as long as that chunk is held.
    ///
    /// A child's output and a handler's result cannot be made to wait, so past twice the limit they are dropped.
    pub fn until_sent(
        self: &Arc<Self>,
        caller: CallerKey,
        bytes: usize,
        last_chunk: Bytes,
    ) -> Result<Bytes, RpcError> {
        let (Usage { unsent_bytes, .. }, _) = self.add(caller, bytes);
        let reply = UnsentReply { limiter: Arc::clone(self), caller, bytes, last_chunk };
        if (unsent_bytes - bytes) / 2 <= self.unsent_bytes_per_caller {
            return Ok(Bytes::from_owner(reply));
        }
        // Not `TOO_BUSY`, on which a client would make the call again.
        let why = self.too_much_unread();
        Err(RpcError::internal(format!("The request was carried out, but its reply was dropped. {why}")))
    }

    pub fn too_much_unread(&self) -> String {
        let limit = self.unsent_bytes_per_caller;
        format!("Too many replies are unread: the limit for one caller is {limit} bytes")
    }

    /// Whether `caller` has left more of its replies unread than it may.
    pub fn is_backlogged(&self, caller: CallerKey) -> bool {
        self.usage(caller).unsent_bytes > self.unsent_bytes_per_caller
    }

    /// Waits until `attempt` succeeds. It is made again whenever a backlog has become shorter.
    pub async fn wait_for_room(&self, attempt: impl Fn() -> bool) {
        loop {
            let room = self.room.notified();
            if attempt() {
                return;
            }
            room.await;
        }
    }

    fn usage(&self, caller: CallerKey) -> Usage {
        self.shard(caller).lock().get(&caller).copied().unwrap_or_default()
    }

    fn try_reserve(&self, caller: CallerKey) -> bool {
        let mut shard = self.shard(caller).lock();
        let usage = shard.entry(caller).or_default();
        let has_room = usage.unsent_bytes + usage.arriving * ARRIVING_BYTES <= self.unsent_bytes_per_caller;
        usage.arriving += usize::from(has_room);
        has_room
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
        self.lower(caller, |usage| {
            usage.slots -= 1;
            usage.unsent_replies -= u32::from(bytes > 0);
            usage.unsent_bytes -= bytes;
        });
    }

    fn lower(&self, caller: CallerKey, change: impl FnOnce(&mut Usage)) {
        if let Entry::Occupied(mut held) = self.shard(caller).lock().entry(caller) {
            let usage = held.get_mut();
            change(usage);
            if usage.slots == 0 && usage.arriving == 0 {
                held.remove();
            }
        }
    }

    fn shard(&self, caller: CallerKey) -> &Mutex<HashMap<CallerKey, Usage>> {
        &self.shards[caller.0 as usize % SHARDS]
    }
}

impl Backlog {
    pub(crate) fn new(calls: &Arc<ConcurrencyLimit>, caller: CallerKey) -> Self {
        Self(Some((Arc::clone(calls), caller)))
    }

    /// How many replies it has.
    pub fn replies(&self) -> u32 {
        self.0.as_ref().map_or(0, |(calls, caller)| calls.usage(*caller).unsent_replies)
    }

    /// Waits until the caller has read enough for another large result to be taken in.
    pub(crate) async fn reserve(&self) -> Option<Reservation> {
        let (calls, caller) = self.0.clone()?;
        calls.wait_for_room(|| calls.try_reserve(caller)).await;
        Some(Reservation(calls, caller))
    }
}

impl fmt::Debug for Backlog {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Backlog").finish_non_exhaustive()
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.0.lower(self.1, |usage| usage.arriving -= 1);
        self.0.room.notify_waiters();
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.limiter.release(self.caller, 0);
    }
}

impl AsRef<[u8]> for UnsentReply {
    fn as_ref(&self) -> &[u8] {
        &self.last_chunk
    }
}

impl Drop for UnsentReply {
    fn drop(&mut self) {
        self.limiter.release(self.caller, self.bytes);
        self.limiter.room.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn calls(unsent_bytes: usize) -> Arc<ConcurrencyLimit> {
        ConcurrencyLimit::new("calls", 100, None).with_unsent_bytes_per_caller(unsent_bytes).into()
    }

    #[test]
    fn a_large_result_waits_until_its_caller_has_room() {
        let calls = calls(ARRIVING_BYTES);
        let [own, other] = ["own", "other"].map(|name| Backlog::new(&calls, calls.key(name)));
        let reserve = |backlog: &Backlog| backlog.reserve().now_or_never().flatten();
        let (_first, second) = (reserve(&own).unwrap(), reserve(&own).unwrap());
        let unread = calls.until_sent(calls.key("own"), 1, "x".into()).unwrap();
        let mut third = Box::pin(own.reserve());
        assert!(third.as_mut().now_or_never().is_none() && reserve(&other).is_some());
        drop(second);
        assert!(third.as_mut().now_or_never().is_none());
        drop(unread);
        assert!(third.now_or_never().flatten().is_some());
    }

    #[test]
    fn past_twice_the_limit_a_reply_is_dropped() {
        let calls = calls(10);
        let send = |name| calls.until_sent(calls.key(name), 15, "}".into());
        let (first, _second) = (send("own").unwrap(), send("own").unwrap());
        assert!(send("own").unwrap_err().message.contains("carried out") && send("other").is_ok());
        drop(first);
        assert!(send("own").is_ok());
    }
}
