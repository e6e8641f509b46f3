//! A span for each tool call, sent over OTLP.

use std::collections::HashMap;
use std::time::Duration;

use mullion::wire::to_json;
use mullion::{CallReport, CallStart, Ending, Observer, OnEnd, Settings};
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{SpanKind, SpanRef, Status, TraceContextExt, Tracer, TracerProvider};
use opentelemetry::{Context, KeyValue};
use opentelemetry_otlp::{SpanExporter, WithExportConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider};

use crate::config::{HttpUrl, TelemetryConfig};

const TRACEPARENT: &str = "traceparent";
const TRACES_PATH: &str = "/v1/traces";
/// How long a collector may hold up the end of the process.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub(crate) struct Traces {
    provider: SdkTracerProvider,
    tracer: SdkTracer,
}

impl Traces {
    /// `None` if traces are off. The exporter blocks, so it is started and finished outside the runtime.
    pub fn start(config: &TelemetryConfig) -> Option<Self> {
        if !super::wants_traces(config) {
            return None;
        }
        let mut exporter = SpanExporter::builder().with_http();
        if let Some(collector) = &config.otlp_endpoint {
            exporter = exporter.with_endpoint(traces_url(collector));
        }
        let exporter =
            exporter.build().inspect_err(|error| tracing::error!(%error, "no traces are sent")).ok()?;
        let provider =
            SdkTracerProvider::builder().with_resource(resource()).with_batch_exporter(exporter).build();
        Some(Self { tracer: provider.tracer("mullion"), provider })
    }

    pub fn add_to(&self, settings: Settings) -> Settings {
        settings.observer(self.clone())
    }

    /// Sends the spans that are left.
    pub fn finish(self) {
        if let Err(error) = self.provider.shutdown_with_timeout(SHUTDOWN_TIMEOUT) {
            tracing::warn!(%error, "the last spans were not sent");
        }
    }
}

fn traces_url(HttpUrl(collector): &HttpUrl) -> String {
    let (mut url, path) = (collector.clone(), collector.path().trim_end_matches('/'));
    url.set_path(&format!("{}{TRACES_PATH}", path.strip_suffix(TRACES_PATH).unwrap_or(path)));
    url.into()
}

fn resource() -> Resource {
    let described =
        Resource::builder().with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")));
    let name = Resource::builder().build().get(&"service.name".into());
    let is_named = name.is_some_and(|name| !name.as_str().starts_with("unknown_service"));
    if is_named { described } else { described.with_service_name("mullion") }.build()
}

impl Observer for Traces {
    fn observe(&self, CallStart { method, meta, traceparent, .. }: CallStart<'_>) -> OnEnd {
        let propagator = TraceContextPropagator::new();
        // An HTTP request's own context may be of a whole batch or connection, so the message's beats it.
        let given = traceparent.map(str::to_owned).into_iter().chain(meta.read(TRACEPARENT));
        let parent = given.fold(Context::new(), |outer, value| {
            propagator.extract_with_context(&outer, &HashMap::from([(TRACEPARENT.to_owned(), value)]))
        });
        let span = self.tracer.span_builder(method).with_kind(SpanKind::Server);
        let context = parent.with_span(span.start_with_context(&self.tracer, &parent));

        let mut onward = HashMap::new();
        propagator.inject_context(&context, &mut onward);
        if let Some(own) = onward.get(TRACEPARENT) {
            meta.set(TRACEPARENT, to_json(own));
        }
        Box::new(move |report| end(&context.span(), report))
    }
}

/// A span has no user id, argument or name that a caller made up.
fn end(span: &SpanRef<'_>, CallReport { method, app, action, ending, .. }: &CallReport<'_>) {
    if span.is_recording() {
        span.set_attributes([
            KeyValue::new("mcp.method.name", *method),
            KeyValue::new("mullion.ending", ending.as_str()),
        ]);
        span.set_attributes(app.map(|app| KeyValue::new("mullion.app", app.to_string())));
        if let Some(action) = *action {
            span.update_name(format!("{method} {action}"));
            let is_prompt = matches!(*method, "prompts/get" | "completion/complete");
            let key = if is_prompt { "gen_ai.prompt.name" } else { "gen_ai.tool.name" };
            span.set_attribute(KeyValue::new(key, action.to_owned()));
        }
        if *method == "tools/call" {
            span.set_attribute(KeyValue::new("gen_ai.operation.name", "execute_tool"));
        }
        if !matches!(ending, Ending::Done | Ending::AskedForInput | Ending::Cancelled) {
            span.set_attribute(KeyValue::new("error.type", ending.as_str()));
            span.set_status(Status::error(ending.as_str()));
        }
    }
    span.end();
}
