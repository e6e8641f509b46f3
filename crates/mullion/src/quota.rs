//! Limits on how often, and how many at once, tools are called.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use governor::clock::Clock;
use governor::{DefaultKeyedRateLimiter, RateLimiter};
use mullion_access::Slug;
use mullion_wire::RpcError;
use parking_lot::Mutex;
use serde_json::json;

use crate::Caller;

const MINUTES_IN_A_YEAR: NonZeroU32 = NonZeroU32::MIN.saturating_add(365 * 24 * 60);

/// How many calls pass between two sweeps of the callers who have gone quiet.
const SWEEP_EVERY: usize = 10_000;

/// A limit on calls to app tools. Each replica counts for itself. The default limits nothing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Quota {
    /// Calls a minute.
    pub per_minute: Option<NonZeroU32>,
    /// How many of those may come at once after a pause. The default is a minute's worth.
    pub burst: Option<NonZeroU32>,
    /// Calls in flight.
    pub concurrent: Option<NonZeroU32>,
}

/// Whose calls a quota counts.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Counted {
    EachCaller,
    EachCallerOf(Slug),
    AllCallersOf(Slug),
}

/// The quotas that are set, with their counts.
#[derive(Default)]
pub(crate) struct Throttles(HashMap<Counted, Arc<Throttle>>);

/// A caller's identity, or nothing where all callers count together.
type Who = Option<Arc<str>>;

struct Throttle {
    quota: Quota,
    rate: Option<DefaultKeyedRateLimiter<Who>>,
    calls: AtomicUsize,
    running: Mutex<HashMap<Who, u32>>,
}

/// One call's place among those in flight.
pub(crate) struct Running(Arc<Throttle>, Who);

impl Throttles {
    /// Throttles for `quotas`. Those that have not changed keep their counts.
    pub fn follow(&self, quotas: impl Iterator<Item = (Counted, Quota)>) -> Self {
        let throttles = quotas.filter(|(_, quota)| *quota != Quota::default()).map(|(counted, quota)| {
            let kept = self.0.get(&counted).filter(|throttle| throttle.quota == quota).cloned();
            (counted, kept.unwrap_or_else(|| Arc::new(Throttle::new(quota))))
        });
        Self(throttles.collect())
    }

    /// Counts a call. The narrowest quota is asked first, so that what it refuses uses up no wider one.
    pub fn admit(&self, caller: &Caller, app: Option<&Slug>) -> Result<Vec<Running>, RpcError> {
        if self.0.is_empty() {
            return Ok(Vec::new());
        }
        let own = Some(Arc::from(caller.identity()));
        let asked = [
            (app.cloned().map(Counted::EachCallerOf), own.clone(), "your calls to this app"),
            (Some(Counted::EachCaller), own, "your calls"),
            (app.cloned().map(Counted::AllCallersOf), None, "all calls to this app"),
        ];
        let set =
            asked.into_iter().filter_map(|(counted, who, what)| Some((self.0.get(&counted?)?, who, what)));
        set.map(|(throttle, who, what)| throttle.admit(who, what)).collect()
    }
}

impl Throttle {
    fn new(quota: Quota) -> Self {
        let rate = quota.per_minute.map(|calls| {
            // A burst that takes centuries to refill would overflow the limiter's clock.
            let burst = quota.burst.unwrap_or(calls).min(calls.saturating_mul(MINUTES_IN_A_YEAR));
            RateLimiter::keyed(governor::Quota::per_minute(calls).allow_burst(burst))
        });
        Self { quota, rate, calls: AtomicUsize::new(0), running: Mutex::default() }
    }

    fn admit(self: &Arc<Self>, who: Who, what: &str) -> Result<Running, RpcError> {
        let running = {
            let mut running = self.running.lock();
            let count = running.entry(who.clone()).or_default();
            if let Some(most) = self.quota.concurrent.filter(|most| *count >= most.get()) {
                return Err(RpcError::new(
                    RpcError::TOO_BUSY,
                    format!("The limit on {what} is {most} at once"),
                ));
            }
            *count += 1;
            Running(self.clone(), who)
        };
        let Some((rate, calls)) = self.rate.as_ref().zip(self.quota.per_minute) else { return Ok(running) };
        if self.calls.fetch_add(1, Ordering::Relaxed).is_multiple_of(SWEEP_EVERY) {
            rate.retain_recent();
        }
        rate.check_key(&running.1).map(|()| running).map_err(|refused| {
            let wait = refused.wait_time_from(rate.clock().now());
            let seconds = wait.as_secs() + 1;
            RpcError::new(
                RpcError::TOO_BUSY,
                format!("The limit on {what} is {calls} a minute: try again in {seconds} s"),
            )
            .with_data(&json!({ "retryAfterMs": wait.as_millis() + 1 }))
        })
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Entry::Occupied(mut count) = self.0.running.lock().entry(self.1.take()) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }
}
