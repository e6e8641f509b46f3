//! Counts calls. A call costs two atomic additions, and takes no lock.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use arc_swap::ArcSwap;
use foldhash::HashMap;
use mullion::access::Slug;
use mullion::{CallReport, CallStart, Ending, Observer, OnEnd};

/// The upper bounds of the buckets, in microseconds. One more bucket has the rest.
const BOUNDS: [u64; 14] = [
    100,
    500,
    1_000,
    5_000,
    10_000,
    25_000,
    50_000,
    100_000,
    250_000,
    500_000,
    1_000_000,
    5_000_000,
    30_000_000,
    120_000_000,
];
const MICROS_PER_SECOND: f64 = 1e6;

type ByApp = HashMap<String, Arc<Times<AtomicU64>>>;

/// It is the process's own, so that an observer has nothing to clone or to allocate.
static CALLS: LazyLock<ArcSwap<HashMap<Ending, ByApp>>> = LazyLock::new(ArcSwap::default);

/// The observer that counts.
pub(crate) struct Counter;

impl Observer for Counter {
    fn observe(&self, _: CallStart<'_>) -> OnEnd {
        Box::new(|call: &CallReport<'_>| count(call.app.map_or("", Slug::as_str), call.ending, call.duration))
    }
}

fn count(app: &str, ending: Ending, duration: Duration) {
    loop {
        if let Some(times) = CALLS.load().get(&ending).and_then(|by_app| by_app.get(app)) {
            let micros = u64::try_from(duration.as_micros()).unwrap_or(u64::MAX);
            times.buckets[BOUNDS.partition_point(|bound| *bound < micros)].fetch_add(1, Ordering::Relaxed);
            times.micros.fetch_add(micros, Ordering::Relaxed);
            return;
        }
        CALLS.rcu(|known| {
            let mut all = HashMap::clone(known);
            all.entry(ending).or_default().entry(app.to_owned()).or_default();
            all
        });
    }
}

/// How long some calls took.
#[derive(Default)]
pub(super) struct Times<T = u64> {
    buckets: [T; BOUNDS.len() + 1],
    micros: T,
}

impl Times {
    pub fn count(&self) -> u64 {
        self.buckets.iter().sum()
    }

    pub fn seconds(&self) -> f64 {
        self.micros as f64 / MICROS_PER_SECOND
    }

    /// Each bucket's upper bound in seconds, and the calls that are in it alone.
    pub fn buckets(&self) -> Vec<(f64, u64)> {
        let bounds = BOUNDS.iter().map(|micros| *micros as f64 / MICROS_PER_SECOND);
        bounds.chain([f64::INFINITY]).zip(self.buckets).collect()
    }

    fn add(&mut self, more: &Times<AtomicU64>) {
        for (own, more) in self.buckets.iter_mut().zip(&more.buckets) {
            *own += more.load(Ordering::Relaxed);
        }
        self.micros = self.micros.saturating_add(more.micros.load(Ordering::Relaxed));
    }
}

/// The calls so far, added up by what `key` makes of their app and ending. Those with no key are left out.
pub(super) fn calls_by<K: Ord>(key: impl Fn(&str, Ending) -> Option<K>) -> BTreeMap<K, Times> {
    let mut sums = BTreeMap::<K, Times>::new();
    for (ending, by_app) in CALLS.load_full().iter() {
        for (key, times) in by_app.iter().filter_map(|(app, times)| Some((key(app, *ending)?, times))) {
            sums.entry(key).or_default().add(times);
        }
    }
    sums
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_from_many_threads_all_count_in_their_buckets() {
        let calls = [(Ending::Done, 100), (Ending::Done, 101), (Ending::Failed, 200_000_000)];
        std::thread::scope(|scope| {
            for (ending, micros) in calls.repeat(4) {
                scope.spawn(move || count("tallied", ending, Duration::from_micros(micros)));
            }
        });
        let times = &calls_by(|app, _| (app == "tallied").then_some(()))[&()];
        let filled: Vec<_> = times.buckets().into_iter().filter(|(_, calls)| *calls > 0).collect();
        assert_eq!(filled, [(0.0001, 4), (0.0005, 4), (f64::INFINITY, 4)]);
        assert_eq!((times.count(), times.seconds()), (12, 800.000_804));
    }
}
