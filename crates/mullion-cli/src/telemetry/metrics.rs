//! The metrics, as Prometheus reads them. Every label's value is an app's slug or a word of our own.

use std::fmt;

use mullion::{Ending, Endpoint};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::{Registry, Unit};

use super::tally::calls_by;

pub(crate) const MEDIA_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(crate) fn text(endpoint: Endpoint) -> Result<String, fmt::Error> {
    let (mut registry, mut text) = (Registry::with_prefix("mullion"), String::new());
    registry.register_collector(Box::new(Metrics(endpoint)));
    prometheus_client::encoding::text::encode(&mut text, &registry)?;
    Ok(text)
}

struct Metrics(Endpoint);

impl Collector for Metrics {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let endpoint = &self.0;

        let mut calls =
            encoder.encode_descriptor("calls", "Tool calls that have ended.", None, MetricType::Counter)?;
        for ((app, ending), times) in calls_by(|app, ending| Some((app.to_owned(), ending.as_str()))) {
            let labels = [("app", app.as_str()), ("ending", ending)];
            calls.encode_family(&labels)?.encode_counter::<NoLabelSet, _, u64>(&times.count(), None)?;
        }

        let help = "How long the calls took that reached their app.";
        let mut durations =
            encoder.encode_descriptor("call_duration", help, Some(&Unit::Seconds), MetricType::Histogram)?;
        for (app, times) in calls_by(|app, ending| has_run(ending).then(|| app.to_owned())) {
            let (labels, buckets) = ([("app", app)], times.buckets());
            let mut of_app = durations.encode_family(&labels)?;
            of_app.encode_histogram::<NoLabelSet>(times.seconds(), times.count(), &buckets, None)?;
        }

        let mut states =
            encoder.encode_descriptor("app_state", "1 for each app's state.", None, MetricType::Gauge)?;
        for app in endpoint.apps() {
            let labels = [("app", app.slug.to_string()), ("state", app.state.to_string().replace(' ', "_"))];
            states.encode_family(&labels)?.encode_gauge(&1_i64)?;
        }

        encoder
            .encode_descriptor("ready", "1 while /readyz answers 200.", None, MetricType::Gauge)?
            .encode_gauge(&i64::from(endpoint.is_ready()))?;
        encoder
            .encode_descriptor(
                "audit_records_lost",
                "Calls that the audit log lacks.",
                None,
                MetricType::Counter,
            )?
            .encode_counter::<NoLabelSet, _, u64>(&endpoint.lost_audit_records(), None)?;
        encoder
            .encode_descriptor("build", "The program.", None, MetricType::Info)?
            .encode_info(&[("version", env!("CARGO_PKG_VERSION"))])
    }
}

fn has_run(ending: Ending) -> bool {
    matches!(ending, Ending::Done | Ending::Failed | Ending::AskedForInput | Ending::Cancelled)
}

impl fmt::Debug for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Metrics").finish_non_exhaustive()
    }
}
