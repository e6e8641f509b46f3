//! The metrics, as Prometheus reads them. Every label's value is an app's slug or a word of our own.

use std::fmt;
use std::sync::LazyLock;

use mullion::access::Slug;
use mullion::{AppState, CallReport, CallStart, Ending, Endpoint, Observer, OnEnd};
use prometheus_client::encoding::{EncodeLabelValue, LabelValueEncoder, prometheus_text, text};
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::{Registry, Unit};

use crate::gateway::{SecretCheck, SharedCondition};
use crate::status::why_unready;

/// The upper bounds of the histogram's buckets, in seconds.
const BUCKETS: [f64; 14] =
    [0.0001, 0.0005, 0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 5.0, 30.0, 120.0];

type Labels<const N: usize> = [(&'static str, LabelValue); N];

// Statics, so that the observer's closure captures nothing and needs no allocation.
static CALLS: LazyLock<Family<Labels<2>, Counter>> = LazyLock::new(Family::default);
static DURATIONS: LazyLock<Family<Labels<1>, Histogram>> =
    LazyLock::new(|| Family::new_with_constructor(|| Histogram::new(BUCKETS)));

/// A label's value that is made without allocating.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum LabelValue {
    App(Option<Slug>),
    Word(&'static str),
}

impl EncodeLabelValue for LabelValue {
    fn encode(&self, encoder: &mut LabelValueEncoder<'_>) -> fmt::Result {
        match self {
            Self::App(slug) => slug.as_ref().map_or("", Slug::as_str).encode(encoder),
            Self::Word(word) => word.encode(encoder),
        }
    }
}

/// The observer that counts and times calls.
pub(crate) struct CallMetrics;

impl Observer for CallMetrics {
    fn observe(&self, _: CallStart<'_>) -> OnEnd {
        Box::new(record)
    }
}

fn record(call: &CallReport<'_>) {
    let app = || ("app", LabelValue::App(call.app.cloned()));
    CALLS.get_or_create(&[app(), ("ending", LabelValue::Word(call.ending.as_str()))]).inc();
    if matches!(call.ending, Ending::Done | Ending::Failed | Ending::AskedForInput | Ending::Cancelled) {
        DURATIONS.get_or_create(&[app()]).observe(call.duration.as_secs_f64());
    }
}

/// A text format that scrapers read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    OpenMetrics,
    Prometheus,
}

impl Format {
    /// The format that an `Accept` header ranks highest. With no preference it is OpenMetrics.
    pub fn accepted(accept: &str) -> Self {
        let open_metrics = quality(accept, &["application/openmetrics-text", "application/*"]);
        let prometheus = quality(accept, &["text/plain", "text/*"]);
        if prometheus > open_metrics { Self::Prometheus } else { Self::OpenMetrics }
    }

    pub fn media_type(self) -> &'static str {
        match self {
            Self::OpenMetrics => "application/openmetrics-text; version=1.0.0; charset=utf-8",
            Self::Prometheus => prometheus_text::CONTENT_TYPE,
        }
    }

    pub fn encode(self, endpoint: &Endpoint, condition: &SharedCondition) -> Result<String, fmt::Error> {
        let (registry, mut output) = (registry(endpoint, condition), String::new());
        match self {
            Self::OpenMetrics => text::encode(&mut output, &registry)?,
            Self::Prometheus => prometheus_text::encode(&mut output, &registry)?,
        }
        Ok(output)
    }
}

/// The weight that `accept` gives to the first of `ranges` that it names, and how specific that range is.
fn quality(accept: &str, ranges: &[&str; 2]) -> (f32, usize) {
    let weight_of = |range: &str| {
        let weights = accept.split(',').filter_map(|item| {
            let mut parts = item.split(';').map(str::trim);
            parts.next().filter(|name| name.eq_ignore_ascii_case(range))?;
            Some(parts.find_map(|part| part.strip_prefix("q=")?.parse().ok()).unwrap_or(1.0))
        });
        weights.reduce(f32::max)
    };
    let mut by_specificity = ranges.iter().chain(&["*/*"]).zip([2, 1, 0]);
    by_specificity.find_map(|(range, specificity)| Some((weight_of(range)?, specificity))).unwrap_or_default()
}

/// The calls so far, and the endpoint's state at this moment.
fn registry(endpoint: &Endpoint, condition: &SharedCondition) -> Registry {
    let states = Family::<[(&str, String); 2], Gauge>::default();
    let restarts = Family::<Labels<1>, Counter>::default();
    let [tenants_down, failed_edits] = [(); 2].map(|()| Family::<Labels<1>, Gauge>::default());
    for app in endpoint.apps() {
        let labels = [("app", app.slug.to_string()), ("state", app.state.to_string().replace(' ', "_"))];
        states.get_or_create(&labels).set(1);
        let labels = [("app", LabelValue::App(Some(app.slug)))];
        restarts.get_or_create(&labels).inc_by(app.restarts);
        let down = app.tenants.values().filter(|state| **state == AppState::Down).count();
        tenants_down.get_or_create(&labels).set(down as i64);
        failed_edits.get_or_create(&labels).set(app.failed_edit.is_some().into());
    }

    let mut registry = Registry::with_prefix("mullion");
    registry.register(
        "calls",
        "Calls, resource reads, prompts and task requests that have ended",
        CALLS.clone(),
    );
    let help = "How long the calls took that reached their app";
    registry.register_with_unit("call_duration", help, Unit::Seconds, DURATIONS.clone());
    registry.register("app_state", "1 for each app's state", states);
    registry.register(
        "app_tenants_down",
        "The tenants in which an app is down while it serves others",
        tenants_down,
    );
    registry.register("app_restarts", "Starts of an app's processes or sessions after a failure", restarts);
    registry.register(
        "app_edit_failed",
        "1 while an app runs as it did before an edit that does not start",
        failed_edits,
    );
    let is_ready = why_unready(endpoint, condition).is_none();
    let condition = condition.borrow().clone();
    for (name, help, holds) in [
        ("ready", "1 while /readyz answers 200", is_ready),
        (
            "config_rejected",
            "1 while the config is rejected, and the last good one is served",
            condition.rejection.is_some(),
        ),
        ("restart_needed", "1 while an edit waits for a restart", !condition.needs_restart.is_empty()),
        (
            "secret_mismatch",
            "1 while the secret is not that of the other replicas",
            condition.secret != SecretCheck::Shared,
        ),
    ] {
        registry.register(name, help, ConstGauge::new(i64::from(holds)));
    }
    let lost = ConstCounter::new(endpoint.lost_audit_records());
    registry.register("audit_records_lost", "Calls that the audit log lacks", lost);
    registry.register("build", "The program", Info::new([("version", env!("CARGO_PKG_VERSION"))]));
    registry
}

#[cfg(test)]
mod tests {
    use super::Format::{self, OpenMetrics, Prometheus};

    #[test]
    fn the_format_is_the_one_that_the_scraper_ranks_highest() {
        for (accept, format) in [
            ("", OpenMetrics),
            ("*/*", OpenMetrics),
            ("text/plain;version=0.0.4;q=1,*/*;q=0.1", Prometheus),
            ("Text/Plain, */*", Prometheus),
            ("text/html, text/*;q=0.5", Prometheus),
            ("application/vnd.google.protobuf;q=0.7,text/plain;version=0.0.4;q=0.3", Prometheus),
            ("application/openmetrics-text;version=1.0.0;q=0.5,text/plain;q=0.3,*/*;q=0.1", OpenMetrics),
            ("application/openmetrics-text;q=0, */*", Prometheus),
        ] {
            assert_eq!(Format::accepted(accept), format, "{accept}");
        }
    }
}
