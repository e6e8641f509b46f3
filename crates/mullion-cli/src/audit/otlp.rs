//! The sink that posts OTLP logs, as JSON over HTTP.
//!
//! The SDK's log exporter drops what it cannot send, and does not say when a record has arrived.

use std::collections::BTreeMap;
use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue};
use mullion::store::{AuditRecord, Verdict};
use serde_json::{Value, json};
use url::Url;

use super::json::line;
use crate::config::{HttpUrl, Secret};
use crate::failure::{Failure, Outcome};

const LOGS_PATH: &str = "/v1/logs";
const TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Collector {
    client: reqwest::Client,
    url: Url,
}

impl Collector {
    pub fn new(HttpUrl(base): &HttpUrl, headers: &BTreeMap<String, Secret>) -> Outcome<Self> {
        let (mut url, path) = (base.clone(), base.path().trim_end_matches('/'));
        url.set_path(&format!("{}{LOGS_PATH}", path.strip_suffix(LOGS_PATH).unwrap_or(path)));
        let mut sent = HeaderMap::new();
        for (name, value) in headers {
            sent.try_append(
                HeaderName::try_from(name.trim())?,
                HeaderValue::try_from(value.expose().trim())?,
            )?;
        }
        let client = reqwest::Client::builder().default_headers(sent).timeout(TIMEOUT);
        Ok(Self { client: client.redirect(reqwest::redirect::Policy::none()).build()?, url })
    }

    pub async fn send(&self, records: &[AuditRecord]) -> Outcome {
        let records = records.iter().map(log_record).collect::<serde_json::Result<Vec<_>>>()?;
        let service =
            [attribute("service.name", "mullion"), attribute("service.version", env!("CARGO_PKG_VERSION"))];
        let logs = json!({"resourceLogs": [{
            "resource": {"attributes": service},
            "scopeLogs": [{"scope": {"name": "mullion.audit"}, "logRecords": records}],
        }]});
        let response = self.client.post(self.url.clone()).json(&logs).send().await;
        // The URL may hold a token.
        let response = response.map_err(reqwest::Error::without_url)?;
        if !response.status().is_success() {
            return Err(Failure::failed(format!("the collector answered {}", response.status())));
        }
        // The protocol forbids sending these again.
        let answer: Value = response.json().await.unwrap_or_default();
        if let Some(rejected) =
            answer.pointer("/partialSuccess/rejectedLogRecords").filter(|n| **n != 0 && **n != "0")
        {
            tracing::error!(%rejected, "the collector has rejected some of the audit log's records");
        }
        Ok(())
    }
}

/// The body is the whole record. The attributes repeat what a collector routes by.
fn log_record(record: &AuditRecord) -> serde_json::Result<Value> {
    let (severity, severity_text) =
        if record.verdict == Verdict::Allowed { (9, "INFO") } else { (13, "WARN") };
    let attributes = [
        ("log.record.uid", Some(&*record.id.to_string())),
        ("user.id", Some(&*record.actor.who)),
        ("mullion.kind", Some(record.kind.as_str())),
        ("mullion.tenant", record.tenant.as_ref().map(|tenant| tenant.as_str())),
        ("mullion.app", record.app.as_ref().map(|app| app.as_str())),
        ("mullion.action", Some(&*record.action)),
        ("mullion.verdict", Some(record.verdict.as_str())),
        ("mullion.outcome", record.outcome.as_deref()),
    ]
    .into_iter()
    .filter_map(|(key, value)| Some(attribute(key, value?)))
    .collect::<Vec<_>>();
    Ok(json!({
        "timeUnixNano": record.time.as_nanosecond().to_string(),
        "severityNumber": severity,
        "severityText": severity_text,
        "body": {"stringValue": line(record)?},
        "attributes": attributes,
    }))
}

fn attribute(key: &str, value: &str) -> Value {
    json!({"key": key, "value": {"stringValue": value}})
}
