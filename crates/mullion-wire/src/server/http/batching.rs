//! Has concurrent requests pass each stage together.
//!
//! Reading, calling and writing then each run many times in a row, and their code stays in the processor's cache.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

/// Yielding costs a system call. After one that found no other request, so many requests go without.
const UNBATCHED_REQUESTS: u32 = 15;

#[derive(Default)]
pub(crate) struct Batching {
    /// Each request that waits holds a clone.
    waiting: Arc<()>,
    arrivals: AtomicU32,
    left_unbatched: AtomicU32,
}

impl Batching {
    /// Lets the other ready requests reach this stage, and tells whether there were any.
    pub async fn gather(&self) -> bool {
        if self.left_unbatched.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok() {
            return false;
        }
        let (waiting, arrival) = (Arc::clone(&self.waiting), self.arrivals.fetch_add(1, Relaxed));
        let follows_another = Arc::strong_count(&waiting) > 2;
        tokio::task::yield_now().await;
        let is_batched = follows_another || self.arrivals.load(Relaxed).wrapping_sub(arrival) > 1;
        if !is_batched {
            self.left_unbatched.store(UNBATCHED_REQUESTS, Relaxed);
        }
        is_batched
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_lone_request_seldom_yields() {
        let batching = Batching::default();
        assert!(!batching.gather().await);
        for _ in 0..UNBATCHED_REQUESTS {
            assert_eq!(batching.gather().now_or_never(), Some(false));
        }
        assert_eq!(tokio::join!(batching.gather(), batching.gather()), (true, true));
        assert_eq!(batching.gather().now_or_never(), None);
    }
}
