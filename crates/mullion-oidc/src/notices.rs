//! Keeps a flood of bad tokens from flooding the log.

use std::time::{Duration, Instant};

use quick_cache::sync::Cache;

const SPACING: Duration = Duration::from_secs(60);

/// When each of a few fixed messages was last logged.
pub(crate) struct Notices(Cache<String, Instant>);

impl Default for Notices {
    fn default() -> Self {
        Self(Cache::new(256))
    }
}

impl Notices {
    /// Whether to log `message` now.
    pub fn is_due(&self, message: &str) -> bool {
        let is_due = self.0.get(message).is_none_or(|last| last.elapsed() >= SPACING);
        if is_due {
            self.0.insert(message.to_owned(), Instant::now());
        }
        is_due
    }
}
