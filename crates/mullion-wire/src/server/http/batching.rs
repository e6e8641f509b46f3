//! Has concurrent requests pass each stage together.
//!
//! Reading, calling and writing then each run many times in a row, and their code stays in the processor's cache.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

/// Yielding costs a system call. Once so many requests in a row have found no other, only one in so many still tries.
const LONE_REQUESTS: u32 = 16;

#[derive(Default)]
pub(crate) struct Batching {
    /// Each request that waits holds a clone.
    waiting: Arc<()>,
    arrivals: AtomicU32,
    since_last_batch: AtomicU32,
}

impl Batching {
    /// Lets the other ready requests reach this stage, and tells whether there were any.
    pub async fn gather(&self) -> bool {
        let arrival = self.arrivals.fetch_add(1, Relaxed);
        let earlier = self.since_last_batch.fetch_add(1, Relaxed);
        if earlier >= LONE_REQUESTS && !earlier.is_multiple_of(LONE_REQUESTS) {
            return false;
        }
        let waiting = Arc::clone(&self.waiting);
        let follows_another = Arc::strong_count(&waiting) > 2;
        tokio::task::yield_now().await;
        let is_batched = follows_another || self.arrivals.load(Relaxed).wrapping_sub(arrival) > 1;
        if is_batched {
            self.since_last_batch.store(0, Relaxed);
        }
        is_batched
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use futures_util::future::join_all;

    use super::*;

    #[tokio::test]
    async fn lone_requests_seldom_yield_until_others_come() {
        let batching = Batching::default();
        let yields = |count| (0..count).filter(|_| batching.gather().now_or_never().is_none()).count();
        assert_eq!((yields(LONE_REQUESTS), yields(2 * LONE_REQUESTS)), (LONE_REQUESTS as usize, 2));
        let together = join_all((0..2 * LONE_REQUESTS).map(|_| batching.gather())).await;
        assert!(together.contains(&true));
        assert_eq!(yields(2), 2);
    }
}
