//! How a client behaves.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::caller_capabilities::CallerCapabilities;
use super::era::EraCache;
use crate::{Implementation, LogLevel, Notice};

type MapNotice = dyn Fn(Notice) -> Notice + Send + Sync;
type OnDiagnostic = dyn Fn(Diagnostic, &str) + Send + Sync;

/// How a [`Client`](super::Client) behaves.
#[derive(Clone)]
#[non_exhaustive]
pub struct ClientOptions {
    /// Names the client to the server.
    pub implementation: Implementation,
    /// What earlier connections to the same server have learnt.
    pub era: EraCache,
    /// What the server is told that its callers can do. If that is not known, it is told of all that can be relayed.
    pub callers: CallerCapabilities,
    /// What the server is told of roots.
    pub roots: Roots,
    /// Whether to subscribe to changes to the lists.
    pub follow_lists: bool,
    /// How long connecting may take.
    pub start_timeout: Duration,
    /// How long a request may go with no reply and no progress.
    pub call_timeout: SharedDuration,
    /// How long a request waits for its caller's answers.
    pub answer_timeout: SharedDuration,
    /// The largest message from the server.
    pub max_message_bytes: usize,
    /// The deepest nesting in a message from the server.
    pub max_depth: usize,
    /// The most entries kept of one list.
    pub max_entries: usize,
    /// The most pages read of one list.
    pub max_pages: usize,
    /// Is given what belongs to no request. The text is the server's: it may be long, and hold anything.
    pub on_diagnostic: Arc<OnDiagnostic>,
    /// Changes progress and logs before they are relayed, such as to mask secrets.
    pub map_notice: Arc<MapNotice>,
}

impl Default for ClientOptions {
    fn default() -> Self {
        Self {
            implementation: Implementation {
                name: "mullion".to_owned(),
                version: env!("CARGO_PKG_VERSION").to_owned(),
            },
            era: EraCache::default(),
            callers: CallerCapabilities::default(),
            roots: Roots::Undeclared,
            follow_lists: true,
            start_timeout: Duration::from_secs(30),
            call_timeout: SharedDuration::new(Duration::from_secs(300)),
            answer_timeout: SharedDuration::new(Duration::from_secs(600)),
            max_message_bytes: 64 << 20,
            max_depth: 512,
            max_entries: 10_000,
            max_pages: 1_000,
            on_diagnostic: Arc::new(|_, _| {}),
            map_notice: Arc::new(|notice| notice),
        }
    }
}

impl fmt::Debug for ClientOptions {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("ClientOptions").finish_non_exhaustive()
    }
}

/// A time-out that can be changed while connections use it. Clones share it.
#[derive(Debug, Clone)]
pub struct SharedDuration(Arc<AtomicU64>);

impl SharedDuration {
    /// One that is shared with no other yet.
    pub fn new(duration: Duration) -> Self {
        let shared = Self(Arc::default());
        shared.set(duration);
        shared
    }

    /// What it is now.
    pub fn get(&self) -> Duration {
        Duration::from_nanos(self.0.load(Ordering::Relaxed))
    }

    /// Changes it for the waits that begin from now on.
    pub fn set(&self, duration: Duration) {
        self.0.store(duration.as_nanos().try_into().unwrap_or(u64::MAX), Ordering::Relaxed);
    }
}

/// What a server is told of roots.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Roots {
    /// That the client has no such capability.
    Undeclared,
    /// That there are none. A server then lists the tools that it would for a client with roots.
    Empty,
    /// The peer's own. The connection must serve one owner only.
    Relayed,
}

/// The kind of a text that belongs to no request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Diagnostic {
    /// Output that is not a message, such as a banner.
    Output,
    /// A log message that cannot be relayed.
    Log(LogLevel),
    /// A fault that the client worked around.
    Fault,
}
