//! In place of traces, in a build without them.

use mullion::Settings;

use crate::config::TelemetryConfig;

#[derive(Clone)]
pub(crate) enum Traces {}

impl Traces {
    pub fn start(config: &TelemetryConfig) -> Option<Self> {
        if super::wants_traces(config) {
            tracing::warn!("this build lacks the feature `traces`, so none are sent");
        }
        None
    }

    pub fn add_to(&self, _: Settings) -> Settings {
        match *self {}
    }

    pub fn finish(self) {}
}
