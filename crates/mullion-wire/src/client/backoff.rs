//! The wait before a broken stream is opened again.

use std::time::Duration;

/// A pause that doubles with each use.
pub(crate) struct Backoff(Duration);

impl Backoff {
    const FIRST: Duration = Duration::from_millis(100);
    const LONGEST: Duration = Duration::from_secs(30);

    pub fn new() -> Self {
        Self(Self::FIRST)
    }

    /// Waits before a stream is opened again. One that `lasted` a while starts the doubling afresh.
    pub async fn wait(&mut self, lasted: Duration) {
        if lasted > Duration::from_secs(5) {
            self.0 = Self::FIRST;
        }
        tokio::time::sleep(self.0).await;
        self.0 = (self.0 * 2).min(Self::LONGEST);
    }
}
