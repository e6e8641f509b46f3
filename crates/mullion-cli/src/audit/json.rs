//! A record as commands and sinks write it.

pub(crate) use mullion::export::WithCursor;
pub(super) use mullion::export::json_line as line;
use mullion::store::AuditRecord;

pub(crate) fn lines(records: &[AuditRecord]) -> serde_json::Result<String> {
    records.iter().map(|record| Ok(line(record)? + "\n")).collect()
}
