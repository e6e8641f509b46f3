//! The log, metrics and traces.

pub(crate) mod logging;
pub(crate) mod metrics;
#[cfg_attr(not(feature = "traces"), path = "no_traces.rs")]
mod traces;

pub(crate) use self::metrics::CallMetrics;
pub(crate) use self::traces::Traces;
use crate::config::TelemetryConfig;

/// Whether the config or the standard variables ask for traces.
fn wants_traces(config: &TelemetryConfig) -> bool {
    let value = |name| std::env::var(name).unwrap_or_default().trim().to_ascii_lowercase();
    let endpoints = ["OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"];
    (config.otlp_endpoint.is_some() || endpoints.into_iter().any(|name| !value(name).is_empty()))
        && value("OTEL_SDK_DISABLED") != "true"
        && value("OTEL_TRACES_EXPORTER") != "none"
}
