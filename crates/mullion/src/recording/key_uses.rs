//! The stored keys that have been used lately.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use crate::caller::StoredKey;

/// After a key's use has been written, further uses are passed over for so long.
const PRECISION: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct KeyUses {
    pub unwritten: Vec<Arc<StoredKey>>,
    written: VecDeque<(Instant, Arc<StoredKey>)>,
}

impl KeyUses {
    /// The ids of the keys whose use is to be written now.
    pub fn take(&mut self, now: Instant) -> Vec<Arc<str>> {
        let ids = self.unwritten.iter().map(|key| key.id.clone()).collect();
        self.written.extend(self.unwritten.drain(..).map(|key| (now, key)));
        ids
    }

    /// Lets the next use of each key count again, once its last is old enough.
    pub fn expire(&mut self, now: Instant) {
        while let Some((_, key)) = self.written.pop_front_if(|(at, _)| now.duration_since(*at) >= PRECISION) {
            key.is_use_noted.store(false, Ordering::Relaxed);
        }
    }
}
