//! Handshake-era sessions. What a request needs is sealed in the session id; the rest is local, and may be forgotten.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use quick_cache::sync::Cache;
use quick_cache::{Lifecycle, Weighter};
use serde_json::{Map, Value, json};

use super::Limits;
use super::changes::Subscriptions;
use super::in_flight::InFlight;
use super::seal::{Home, Purpose, Sealer};
use crate::members::Members;
use crate::peer::RootsVersion;
use crate::{Capabilities, LogLevel, Object, Peer, Revision, RpcError, to_json};

/// Capabilities travel in a header, which proxies keep short.
const SEALED_CAPABILITY_BYTES: usize = 1024;
const SWEEP_INTERVAL: Duration = Duration::from_mins(1);
/// Subscriptions of this size weigh as much as one more session.
const SESSION_BYTES: usize = 1024;

/// What `initialize` settles.
#[derive(Debug, Clone)]
pub(super) struct Terms {
    pub revision: Revision,
    pub capabilities: Capabilities,
}

impl Terms {
    pub const NEWEST: Revision = Revision::V2025_11_25;

    /// The terms of a client that declared nothing.
    pub fn assumed(revision: Revision) -> Self {
        Self { revision, capabilities: Capabilities::default() }
    }

    pub fn negotiate(params: &Members<'_>) -> Result<Self, RpcError> {
        let asked: String = params
            .read("protocolVersion")
            .ok_or_else(|| RpcError::invalid_params("protocolVersion must be a string"))?;
        Ok(Self {
            revision: Revision::parse(&asked).filter(|asked| asked.has_handshake()).unwrap_or(Self::NEWEST),
            capabilities: Capabilities::new(params.read("capabilities").unwrap_or_default()),
        })
    }

    /// A new session id.
    pub fn seal(&self, sealer: &Sealer, identity: &str) -> Result<String, RpcError> {
        let mut capabilities = to_json(&self.capabilities.0);
        if capabilities.get().len() > SEALED_CAPABILITY_BYTES {
            capabilities = to_json(&self.essential_capabilities());
        }
        sealer.seal(Purpose::Session, identity, &(self.revision.as_str(), capabilities))
    }

    /// The capabilities that decide which questions the client may be asked.
    fn essential_capabilities(&self) -> Map<String, Value> {
        let features = |name| {
            let declared = ["form", "url", "tools", "context"].into_iter();
            let declared = declared.filter(|feature| self.capabilities.has_feature(name, feature));
            declared.map(|feature| (feature, json!({}))).collect()
        };
        let names =
            ["elicitation", "sampling", "roots"].into_iter().filter(|name| self.capabilities.has(name));
        names.map(|name| (name.to_owned(), features(name))).collect()
    }
}

pub(super) struct Session {
    /// Its key among the [`Sessions`]. Only HTTP has one.
    id: Option<String>,
    pub terms: Terms,
    /// The replica that began the session, unless it is this one.
    pub elsewhere: Option<Home>,
    pub in_flight: Arc<InFlight>,
    pub subscriptions: Subscriptions,
    log_level: Mutex<LogLevel>,
    roots: Mutex<RootsVersion>,
    last_used: Mutex<Instant>,
    ended: AtomicBool,
}

impl Session {
    pub fn new(terms: Terms, in_flight: Arc<InFlight>) -> Self {
        Self {
            id: None,
            terms,
            elsewhere: None,
            in_flight,
            subscriptions: Subscriptions::default(),
            log_level: Mutex::new(LogLevel::Info),
            roots: Mutex::new(RootsVersion::fresh()),
            last_used: Mutex::new(Instant::now()),
            ended: AtomicBool::new(false),
        }
    }

    pub fn peer(&self) -> Peer {
        let peer = Peer::new(self.terms.revision, self.terms.capabilities.clone());
        Peer { log_level: Some(*self.log_level.lock()), roots: *self.roots.lock(), ..peer }
    }

    pub fn note_new_roots(&self) {
        *self.roots.lock() = RootsVersion::fresh();
    }

    pub fn set_log_level(&self, level: LogLevel) {
        *self.log_level.lock() = level;
    }

    pub fn has_ended(&self) -> bool {
        self.ended.load(Ordering::SeqCst)
    }

    pub fn end(&self) {
        self.ended.store(true, Ordering::SeqCst);
        self.in_flight.cancel_all();
        self.subscriptions.close_stream();
    }
}

/// The sessions that were used lately, by id. One with a call or a stream open is never evicted.
pub(super) struct Sessions {
    cache: Cache<String, Cached, Policy, foldhash::quality::RandomState, Policy>,
    idle: Duration,
    last_sweep: Mutex<Instant>,
}

#[derive(Clone)]
struct Cached {
    identity: Arc<str>,
    session: Arc<Session>,
    weight: u64,
}

impl Cached {
    fn is_busy(&self) -> bool {
        Arc::strong_count(&self.session) > 1
    }
}

#[derive(Clone)]
struct Policy;

impl Weighter<String, Cached> for Policy {
    fn weight(&self, _: &String, cached: &Cached) -> u64 {
        cached.weight
    }
}

impl Lifecycle<String, Cached> for Policy {
    type RequestState = ();

    fn is_pinned(&self, _: &String, cached: &Cached) -> bool {
        cached.is_busy()
    }
}

impl Sessions {
    pub fn new(limits: &Limits) -> Self {
        let expected = limits.sessions.min(Limits::default().sessions);
        let cache = Cache::with(expected, limits.sessions as u64, Policy, Default::default(), Policy);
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
    pub fn reweigh(&self, session: &Session, subscription_bytes: usize) {
        if let Some(id) = &session.id
            && let Some(cached) = self.cache.peek(id)
        {
            let weight = 1 + (subscription_bytes / SESSION_BYTES) as u64;
            self.cache.insert(id.to_owned(), Cached { weight, ..cached });
        }
    }

    fn open(&self, sealer: &Sealer, identity: &str, id: &str) -> Option<Cached> {
        let opened = sealer.open::<(String, Object)>(Purpose::Session, identity, id)?;
        let (revision, capabilities) = opened.value;
        let terms =
            Terms { revision: Revision::parse(&revision)?, capabilities: Capabilities::new(capabilities) };
        let session = Arc::new(Session {
            id: Some(id.to_owned()),
            elsewhere: opened.elsewhere,
            ..Session::new(terms, Arc::default())
        });
        self.sweep();
        self.cache
            .get_or_insert_with(id, || Ok::<_, ()>(Cached { identity: identity.into(), session, weight: 1 }))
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
