//! Limits on the size of results.

use std::time::Duration;

/// When a tool's result is cut, and how the whole is kept. It takes the feature `results`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ResultSettings {
    /// The most tokens of one result, and 0 for no limit. With `None` it is [`Self::DEFAULT_LIMIT`] for the callers
    /// who fetch definitions on demand, and there is none for the others.
    pub limit: Option<usize>,
    /// How long a result is kept. The default is an hour.
    pub expires: Duration,
    /// The space for one caller's results, past which its oldest goes. The default is 128 MiB.
    pub caller_bytes: u64,
    /// The space for all. The default is 2 GiB.
    pub total_bytes: u64,
}

impl ResultSettings {
    /// Below what the best-known clients cut or warn of.
    pub const DEFAULT_LIMIT: usize = 10_000;
    /// A lower limit counts as this one, which has just the room to say how to get the rest.
    #[cfg(feature = "results")]
    pub const MIN_LIMIT: usize = mullion_results::MIN_LIMIT;
}

impl Default for ResultSettings {
    fn default() -> Self {
        Self { limit: None, expires: Duration::from_hours(1), caller_bytes: 128 << 20, total_bytes: 2 << 30 }
    }
}
