//! A `quota` or `caller_quota` table.

use std::num::NonZeroU32;

use mullion::Quota;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::source::{KeyPath, Problem};

/// A limit on calls. Each replica counts for itself.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct QuotaConfig {
    /// Calls a minute.
    per_minute: Option<NonZeroU32>,
    /// How many of those may come at once after a pause. The default is a minute's worth.
    burst: Option<NonZeroU32>,
    /// Calls in flight.
    concurrent: Option<NonZeroU32>,
}

impl QuotaConfig {
    /// What is wrong with the table at `at`.
    pub fn problem(&self, at: &KeyPath) -> Option<Problem> {
        let has_no_effect = self.burst.is_some() && self.per_minute.is_none();
        has_no_effect
            .then(|| Problem::at_key(&at.join("burst"), "`burst` limits nothing without `per_minute`"))
    }
}

impl From<QuotaConfig> for Quota {
    fn from(QuotaConfig { per_minute, burst, concurrent }: QuotaConfig) -> Self {
        let mut quota = Self::default();
        (quota.per_minute, quota.burst, quota.concurrent) = (per_minute, burst, concurrent);
        quota
    }
}
