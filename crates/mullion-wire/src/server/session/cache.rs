//! The HTTP sessions that are kept in memory.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use quick_cache::sync::Cache;
use quick_cache::{Lifecycle, Weighter};

use super::negotiated::Negotiated;
use super::state::Session;
use crate::server::limits::Limits;
use crate::server::sealed::sealer::{Purpose, Sealer};

const SWEEP_INTERVAL: Duration = Duration::from_mins(1);

/// Subscriptions of this size weigh as much as one more session.
const SESSION_BYTES: usize = 1024;

/// The sessions that were used lately, by id. One with a call or a stream open is never evicted.
pub(crate) struct SessionCache {
    cache: Cache<String, CachedSession, CachePolicy, foldhash::quality::RandomState, CachePolicy>,
    idle: Duration,
    last_sweep: Mutex<Instant>,
}

#[derive(Clone)]
struct CachedSession {
    identity: Arc<str>,
    session: Arc<Session>,
    weight: u64,
}

impl CachedSession {
    fn is_busy(&self) -> bool {
        Arc::strong_count(&self.session) > 1
    }
}

#[derive(Clone)]
struct CachePolicy;

impl Weighter<String, CachedSession> for CachePolicy {
    fn weight(&self, _: &String, cached: &CachedSession) -> u64 {
        cached.weight
    }
}

impl Lifecycle<String, CachedSession> for CachePolicy {
    type RequestState = ();

    fn is_pinned(&self, _: &String, cached: &CachedSession) -> bool {
        cached.is_busy()
    }
}

impl SessionCache {
    pub fn new(limits: &Limits) -> Self {
        let expected = limits.sessions.min(Limits::default().sessions);
        let cache =
            Cache::with(expected, limits.sessions as u64, CachePolicy, Default::default(), CachePolicy);
        Self { cache, idle: limits.session_idle, last_sweep: Mutex::new(Instant::now()) }
    }

    /// The session that `id` names, if it is this caller's and has not been ended.
    pub fn find(&self, sealer: &Sealer, identity: &str, id: &str) -> Option<Arc<Session>> {
        let cached = match self.cache.get(id) {
            Some(cached) => cached,
            None => self.open(sealer, identity, id)?,
        };
        if *cached.identity != *identity || cached.session.has_ended() {
            return None;
        }
        *cached.session.last_used.lock() = Instant::now();
        Some(cached.session)
    }

    /// Counts a session's subscriptions against the cache's capacity.
    pub fn update_weight(&self, session: &Session, subscription_bytes: usize) {
        if let Some(id) = &session.id
            && let Some(cached) = self.cache.peek(id)
        {
            let weight = 1 + (subscription_bytes / SESSION_BYTES) as u64;
            self.cache.insert(id.to_owned(), CachedSession { weight, ..cached });
        }
    }

    fn open(&self, sealer: &Sealer, identity: &str, id: &str) -> Option<CachedSession> {
        let opened = sealer.open(Purpose::Session, identity, id)?;
        let negotiated = Negotiated::from_sealed(opened.value)?;
        let session = Arc::new(Session::restored(id, negotiated, opened.other_replica));
        self.sweep();
        self.cache
            .get_or_insert_with(id, || {
                Ok::<_, ()>(CachedSession { identity: identity.into(), session, weight: 1 })
            })
            .ok()
    }

    fn sweep(&self) {
        let Some(mut last_sweep) = self.last_sweep.try_lock() else { return };
        if last_sweep.elapsed() >= SWEEP_INTERVAL.min(self.idle) {
            *last_sweep = Instant::now();
            self.cache.retain(|_, cached| {
                cached.is_busy() || cached.session.last_used.lock().elapsed() < self.idle
            });
        }
    }
}
