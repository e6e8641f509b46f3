//! A record as commands and sinks write it.

use mullion::store::AuditRecord;
use serde::Serialize;

#[derive(Serialize)]
pub(crate) struct WithCursor<'a> {
    cursor: String,
    #[serde(flatten)]
    record: &'a AuditRecord,
}

impl<'a> From<&'a AuditRecord> for WithCursor<'a> {
    fn from(record: &'a AuditRecord) -> Self {
        Self { cursor: record.id.to_string(), record }
    }
}

/// With no line break at its end.
pub(super) fn line(record: &AuditRecord) -> serde_json::Result<String> {
    // Arguments are as their caller wrote them, so they can have line breaks between their values.
    let json = serde_json::to_string(&WithCursor::from(record))?.replace(['\n', '\r'], " ");
    Ok(mullion_wire::visible(&json).to_string())
}

pub(crate) fn lines(records: &[AuditRecord]) -> serde_json::Result<String> {
    records.iter().map(|record| Ok(line(record)? + "\n")).collect()
}
