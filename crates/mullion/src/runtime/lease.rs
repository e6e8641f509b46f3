//! How long a replica may trust its snapshot.
//!
//! A renewal counts from before the store was asked, so no change that committed a lease ago can be missing.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::time::Instant;

pub(crate) const LAPSED: &str =
    "This server cannot confirm that its access rules are current. Try again shortly.";

pub(crate) struct Lease {
    /// `None` where no other machine can change the state.
    term: Option<Duration>,
    origin: Instant,
    /// When the state was last known to be current, in microseconds since `origin`.
    confirmed: AtomicU64,
}

impl Lease {
    /// A lease on the state that was read after `origin`.
    pub fn new(origin: Instant, term: Option<Duration>) -> Self {
        Self { term, origin, confirmed: AtomicU64::new(0) }
    }

    /// Notes that the state was current at `time`.
    #[cfg(feature = "store")]
    pub fn confirm(&self, time: Instant) {
        let since = time.duration_since(self.origin).as_micros();
        self.confirmed.store(since.try_into().unwrap_or_default(), Ordering::Release);
    }

    pub fn is_held(&self) -> bool {
        let confirmed = || Duration::from_micros(self.confirmed.load(Ordering::Acquire));
        self.term.is_none_or(|term| self.origin.elapsed().saturating_sub(confirmed()) < term)
    }
}
