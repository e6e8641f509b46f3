//! One session, as this replica knows it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use parking_lot::Mutex;

use super::in_flight::InFlight;
use super::negotiated::Negotiated;
use super::subscriptions::Subscriptions;
use crate::protocol::notice::SessionNotifier;
use crate::protocol::peer::RootsVersion;
use crate::server::sealed::sealer::ReplicaUrl;
use crate::{LogLevel, Peer};

pub(crate) struct Session {
    /// Its key in the session cache. Only HTTP has one.
    pub id: Option<String>,
    pub negotiated: Negotiated,
    /// The replica that began the session, unless it is this one.
    pub other_replica: Option<ReplicaUrl>,
    pub in_flight: Arc<InFlight>,
    pub subscriptions: Subscriptions,
    pub notifier: SessionNotifier,
    log_level: Mutex<LogLevel>,
    roots: Mutex<RootsVersion>,
    pub last_used: Mutex<Instant>,
    ended: AtomicBool,
}

impl Session {
    pub fn new(negotiated: Negotiated, in_flight: Arc<InFlight>) -> Self {
        Self {
            id: None,
            negotiated,
            other_replica: None,
            in_flight,
            subscriptions: Subscriptions::default(),
            notifier: SessionNotifier::default(),
            log_level: Mutex::new(LogLevel::Info),
            roots: Mutex::new(RootsVersion::fresh()),
            last_used: Mutex::new(Instant::now()),
            ended: AtomicBool::new(false),
        }
    }

    /// The session that an HTTP request names by `id`.
    pub fn restored(id: &str, negotiated: Negotiated, other_replica: Option<ReplicaUrl>) -> Self {
        Self { id: Some(id.to_owned()), other_replica, ..Self::new(negotiated, Arc::default()) }
    }

    pub fn peer(&self) -> Peer {
        let peer = Peer::new(self.negotiated.revision, self.negotiated.capabilities.clone());
        let (session, name) = (Some(self.notifier.clone()), self.negotiated.client_name.clone());
        Peer { session, name, log_level: Some(*self.log_level.lock()), roots: *self.roots.lock(), ..peer }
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
