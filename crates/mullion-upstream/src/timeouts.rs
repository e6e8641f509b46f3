//! The time-outs that can change while an upstream runs.

use std::time::Duration;

use mullion_wire::client::{ClientOptions, SharedDuration};

/// Longer than anyone waits, and short enough to add to any instant.
pub(crate) const FOREVER: Duration = Duration::from_secs(10 * 365 * 24 * 60 * 60);
const IDLE_TIMEOUT: Duration = Duration::from_secs(15 * 60);

/// Changes the time-outs of the [upstreams that have it](crate::Upstream::timeouts), with no restart. Clones share it.
///
/// `None` stands for the default.
#[derive(Debug, Clone)]
pub struct Timeouts {
    pub(crate) call: SharedDuration,
    pub(crate) answer: SharedDuration,
    pub(crate) idle: SharedDuration,
}

impl Default for Timeouts {
    fn default() -> Self {
        let ClientOptions { call_timeout, answer_timeout, .. } = ClientOptions::default();
        Self { call: call_timeout, answer: answer_timeout, idle: SharedDuration::new(IDLE_TIMEOUT) }
    }
}

impl Timeouts {
    /// Sets the [`call_timeout`](crate::Upstream::call_timeout) of the calls that begin from now on.
    pub fn set_call(&self, timeout: Option<Duration>) {
        self.call.set(timeout.unwrap_or(Self::default().call.get()).min(FOREVER));
    }

    /// Sets the [`answer_timeout`](crate::Upstream::answer_timeout) of the questions from now on.
    pub fn set_answer(&self, timeout: Option<Duration>) {
        self.answer.set(timeout.unwrap_or(Self::default().answer.get()).min(FOREVER));
    }

    /// Sets the [`idle_timeout`](crate::Upstream::idle_timeout).
    pub fn set_idle(&self, timeout: Option<Duration>) {
        self.idle.set(timeout.unwrap_or(IDLE_TIMEOUT).min(FOREVER));
    }
}
