//! Limits on how many requests reach apps: in a minute, and at once.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::hash::Hash;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mullion_access::Slug;
use mullion_wire::{Backlog, RpcError};
use parking_lot::Mutex;
use serde_json::json;

use crate::caller::Caller;

/// How many requests pass between two sweeps of the keys that have gone quiet.
const SWEEP_EVERY: usize = 10_000;
/// The requests about one task that count as part of its call: so many a second, and twice that after a pause.
const FREE_TASK_REQUESTS: NonZeroU32 = NonZeroU32::MIN.saturating_add(3);

/// A limit on requests to apps: tool calls, resource reads, prompts and completions.
///
/// A call counts once, however many rounds it takes. Each replica counts for itself. The default limits nothing.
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
pub(crate) enum QuotaScope {
    EachCaller,
    EachCallerOf(Slug),
    AllCallersOf(Slug),
}

/// What a request is to a quota.
#[derive(Clone, Copy)]
pub(crate) enum Charge<'a> {
    NewCall,
    /// A later round of a call that has paid. It counts as in flight, but is never refused.
    LaterRound,
    /// A request about this task. At an ordinary pace it is like a later round, and beyond that like a new call.
    Task(&'a str),
}

/// The quotas that are set, with their counts.
pub(crate) struct Limiters {
    by_scope: HashMap<QuotaScope, Arc<Limiter>>,
    task_pace: Rate<Key>,
}

/// A caller's identity or a task's id. It is empty where all callers count together.
type Key = Arc<str>;

struct Limiter {
    quota: Quota,
    rate: Option<Rate<Key>>,
    /// Shared with the limiter that it replaces, whose calls still count.
    in_flight: Arc<Mutex<HashMap<Key, u32>>>,
}

/// One call's place among those in flight.
pub(crate) struct InFlight(Arc<Limiter>, Key);

impl Default for Limiters {
    fn default() -> Self {
        let burst = FREE_TASK_REQUESTS.saturating_add(FREE_TASK_REQUESTS.get());
        let task_pace = Rate::new(Duration::from_secs(1) / FREE_TASK_REQUESTS.get(), burst);
        Self { by_scope: HashMap::new(), task_pace }
    }
}

impl Limiters {
    /// Limiters for `quotas`. Those that have not changed keep their counts.
    pub fn with_quotas(&self, quotas: impl Iterator<Item = (QuotaScope, Quota)>) -> Self {
        let limiters = quotas.filter(|(_, quota)| *quota != Quota::default()).map(|(scope, quota)| {
            let limiter = match self.by_scope.get(&scope) {
                Some(same) if same.quota == quota => same.clone(),
                earlier => {
                    Arc::new(Limiter::new(quota, earlier.map(|it| it.in_flight.clone()).unwrap_or_default()))
                }
            };
            (scope, limiter)
        });
        Self { by_scope: limiters.collect(), ..Self::default() }
    }

    /// Counts a request. One that any quota refuses uses up none.
    ///
    /// The replies in the caller's `backlog` count as its own calls in flight. Of which apps they are is not known.
    pub fn admit(
        &self,
        caller: &Caller,
        app: Option<&Slug>,
        charge: Charge<'_>,
        backlog: &Backlog,
    ) -> Result<Vec<InFlight>, RpcError> {
        if self.by_scope.is_empty() {
            return Ok(Vec::new());
        }
        let is_paid = match charge {
            Charge::NewCall => false,
            Charge::LaterRound => true,
            Charge::Task(id) => self.task_pace.take(&format!("{}\n{id}", caller.identity()).into()).is_ok(),
        };
        let own = Key::from(caller.identity());
        let scopes = [
            (app.cloned().map(QuotaScope::EachCallerOf), own.clone(), 0, "your calls to this app"),
            (Some(QuotaScope::EachCaller), own, backlog.replies(), "your calls"),
            (app.cloned().map(QuotaScope::AllCallersOf), Key::default(), 0, "all calls to this app"),
        ];
        let mut places = Vec::new();
        for (scope, key, unsent, what) in scopes {
            if let Some(limiter) = scope.and_then(|scope| self.by_scope.get(&scope)) {
                let (place, in_flight) = limiter.enter(key);
                if !is_paid && let Err(refusal) = limiter.charge(&place.1, in_flight + unsent, what) {
                    places.iter().for_each(InFlight::refund);
                    return Err(refusal);
                }
                places.push(place);
            }
        }
        Ok(places)
    }
}

impl Limiter {
    fn new(quota: Quota, in_flight: Arc<Mutex<HashMap<Key, u32>>>) -> Self {
        let rate = quota
            .per_minute
            .map(|calls| Rate::new(Duration::from_secs(60) / calls.get(), quota.burst.unwrap_or(calls)));
        Self { quota, rate, in_flight }
    }

    /// A place, and how many are in flight with it.
    fn enter(self: &Arc<Self>, key: Key) -> (InFlight, u32) {
        let count = *self.in_flight.lock().entry(key.clone()).and_modify(|count| *count += 1).or_insert(1);
        (InFlight(self.clone(), key), count)
    }

    fn charge(&self, key: &Key, in_flight: u32, what: &str) -> Result<(), RpcError> {
        if let Some(most) = self.quota.concurrent.filter(|most| in_flight > most.get()) {
            return Err(RpcError::new(RpcError::TOO_BUSY, format!("The limit on {what} is {most} at once")));
        }
        let (Some(rate), Some(calls)) = (&self.rate, self.quota.per_minute) else { return Ok(()) };
        rate.take(key).map_err(|wait| {
            let seconds = wait.as_secs() + 1;
            let message = format!("The limit on {what} is {calls} a minute: try again in {seconds} s");
            RpcError::new(RpcError::TOO_BUSY, message)
                .with_data(&json!({ "retryAfterMs": wait.as_millis() + 1 }))
        })
    }
}

impl InFlight {
    fn refund(&self) {
        if let Some(rate) = &self.0.rate {
            rate.usage
                .lock()
                .used_until
                .entry(self.1.clone())
                .and_modify(|until| *until = until.saturating_sub(rate.interval));
        }
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        if let Entry::Occupied(mut count) = self.0.in_flight.lock().entry(self.1.clone()) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }
}

/// A rate for each key, by the generic cell rate algorithm. It forgets the keys that have gone quiet.
pub struct Rate<K> {
    /// The time that one request uses up.
    interval: Duration,
    /// How far a key's requests may run ahead of the clock.
    tolerance: Duration,
    start: Instant,
    usage: Mutex<Usage<K>>,
}

struct Usage<K> {
    /// The time, since the start, up to which each key's requests have used the rate.
    used_until: HashMap<K, Duration>,
    requests: usize,
}

impl<K: Clone + Eq + Hash> Rate<K> {
    /// One request in each `interval`, and `burst` at once after a pause.
    pub fn new(interval: Duration, burst: NonZeroU32) -> Self {
        let tolerance = interval.saturating_mul(burst.get() - 1);
        let usage = Mutex::new(Usage { used_until: HashMap::new(), requests: 0 });
        Self { interval, tolerance, start: Instant::now(), usage }
    }

    /// Counts a request, or says how long it must wait.
    pub fn take(&self, key: &K) -> Result<(), Duration> {
        self.take_at(key, self.start.elapsed())
    }

    fn take_at(&self, key: &K, now: Duration) -> Result<(), Duration> {
        let mut usage = self.usage.lock();
        usage.requests = usage.requests.wrapping_add(1);
        if usage.requests.is_multiple_of(SWEEP_EVERY) {
            usage.used_until.retain(|_, until| *until > now);
        }
        let until = usage.used_until.entry(key.clone()).or_default();
        let wait = until.saturating_sub(now).saturating_sub(self.tolerance);
        if !wait.is_zero() {
            return Err(wait);
        }
        *until = now.max(*until).saturating_add(self.interval);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_allows_its_burst_and_then_one_request_in_each_interval() {
        let (rate, seconds) =
            (Rate::<Key>::new(Duration::from_secs(10), 2.try_into().unwrap()), Duration::from_secs);
        let take = |key: &str, time| rate.take_at(&key.into(), seconds(time));
        assert_eq!(
            [take("a", 0), take("a", 0), take("a", 4), take("b", 4)],
            [Ok(()), Ok(()), Err(seconds(6)), Ok(())]
        );
        assert_eq!([take("a", 10), take("a", 10)], [Ok(()), Err(seconds(10))]);
        // A long pause earns no more than the burst.
        assert_eq!([take("a", 900), take("a", 900), take("a", 900)], [Ok(()), Ok(()), Err(seconds(10))]);
    }
}
