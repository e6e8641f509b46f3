//! The `[results]` table.

use mullion::ResultSettings;
use schemars::JsonSchema;
use serde::Deserialize;

use super::values::{Size, TimeSpan};

/// When a tool's result is cut, and how the whole is kept.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ResultsConfig {
    /// The most tokens of one result; 0 is no limit. The default is 10000 in `brief` and `search`, and 0 otherwise.
    pub limit: Option<ResultLimit>,
    /// How long a result is kept. The default is "1h".
    pub expires: Option<TimeSpan>,
    /// The space for one caller's results, past which its oldest goes. The default is "128MiB".
    pub caller_bytes: Option<Size>,
    /// The space for all callers' results. The default is "2GiB".
    pub total_bytes: Option<Size>,
}

/// A number of tokens, or 0 for no limit.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "usize")]
pub(crate) struct ResultLimit(pub usize);

impl TryFrom<usize> for ResultLimit {
    type Error = String;

    fn try_from(tokens: usize) -> Result<Self, String> {
        const LEAST: usize = ResultSettings::MIN_LIMIT;
        match tokens {
            1..LEAST => Err(format!(
                "a result needs at least {LEAST} tokens to say how to get the rest; 0 is no limit"
            )),
            _ => Ok(Self(tokens)),
        }
    }
}

impl ResultLimit {
    pub fn parse(text: &str) -> Result<Self, String> {
        text.parse::<usize>().map_err(|error| error.to_string())?.try_into()
    }
}

impl ResultsConfig {
    /// With `limit`, if there is one, in place of its own.
    pub fn settings(&self, limit: Option<ResultLimit>) -> ResultSettings {
        let mut settings = ResultSettings::default();
        settings.limit = limit.or(self.limit).map(|limit| limit.0);
        settings.expires = self.expires.map_or(settings.expires, Into::into);
        settings.caller_bytes = self.caller_bytes.map_or(settings.caller_bytes, |size| size.0 as u64);
        settings.total_bytes = self.total_bytes.map_or(settings.total_bytes, |size| size.0 as u64);
        settings
    }
}
