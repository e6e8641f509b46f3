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

    pub fn is_held(&self) -> bool {
        let confirmed = || Duration::from_micros(self.confirmed.load(Ordering::Acquire));
        self.term.is_none_or(|term| self.origin.elapsed().saturating_sub(confirmed()) < term)
    }
}

#[cfg(feature = "store")]
pub(super) async fn keep_renewing(
    core: std::sync::Weak<super::core::Core>,
    store: mullion_store::Store,
    term: Duration,
) {
    let mut was_held = true;
    loop {
        let asked = Instant::now();
        let revision = store.revision(term / 2).await;
        let Some(core) = core.upgrade() else { return };
        let confirmed = match revision {
            Ok(revision) if revision == core.snapshot.load().revision => Ok(()),
            Ok(_) => core.catch_up().await.map(drop),
            Err(error) => Err(error),
        };
        if confirmed.is_ok() {
            let since = asked.duration_since(core.lease.origin).as_micros();
            core.lease.confirmed.store(since.try_into().unwrap_or_default(), Ordering::Release);
        }
        let is_held = core.lease.is_held();
        match (std::mem::replace(&mut was_held, is_held), is_held) {
            (true, false) => {
                let cause = confirmed.err().map(|error| error.to_string());
                tracing::error!(
                    cause,
                    "the store has not confirmed this replica's state, so requests are refused"
                );
            }
            (false, true) => tracing::info!("this replica's state is current again"),
            _ => {}
        }
        drop(core);
        tokio::time::sleep_until(asked + term / 5).await;
    }
}
