//! How reports leave Mullion. The command line and the console write the same.

use mullion_store::AuditRecord;
use serde::Serialize;

/// A record with the cursor that follows it.
#[derive(Serialize)]
pub struct WithCursor<'a> {
    cursor: String,
    #[serde(flatten)]
    record: &'a AuditRecord,
}

impl<'a> From<&'a AuditRecord> for WithCursor<'a> {
    fn from(record: &'a AuditRecord) -> Self {
        Self { cursor: record.id.to_string(), record }
    }
}

/// A record as one line of JSON, with no line break at its end.
pub fn json_line(record: &AuditRecord) -> serde_json::Result<String> {
    // Arguments are as their caller wrote them, so they can have line breaks between their values.
    let json = serde_json::to_string(&WithCursor::from(record))?.replace(['\n', '\r'], " ");
    Ok(mullion_wire::visible(&json))
}

/// One row of CSV, with no line break at its end. Nothing may be removed from a cell afterwards.
///
/// Every cell is quoted, since some spreadsheets split at a semicolon. An apostrophe keeps one from being a formula.
pub fn csv_line(cells: impl IntoIterator<Item = String>) -> String {
    let quoted = cells.into_iter().map(|cell| {
        let is_formula = cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
        format!("\"{}{}\"", if is_formula { "'" } else { "" }, cell.replace('"', "\"\""))
    });
    quoted.collect::<Vec<_>>().join(",")
}
