//! Downloading every record that the Activity page's filter matches, newest first.

use axum::body::Body;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use mullion::export::{csv_line, json_line};
use mullion::store::{AuditFilter, AuditRecord};
use mullion::{Admin, AdminError};
use mullion_wire::visible;

use super::filter::Query;
use crate::page_url::PageUrl;
use crate::problem::Problem;
use crate::viewer::Viewer;
use crate::widgets::audit_log::ARGUMENT_CHARACTERS;

const RECORDS_PER_READ: u32 = 1000;
/// Without it, a common spreadsheet does not read the file as UTF-8.
const BYTE_ORDER_MARK: &str = "\u{feff}";

type Column = (&'static str, fn(&AuditRecord) -> Option<String>);

/// Named as the members of a JSON line are.
const COLUMNS: [Column; 24] = [
    ("id", |it| Some(it.id.to_string())),
    ("time", |it| Some(it.time.to_string())),
    ("kind", |it| Some(it.kind.as_str().to_owned())),
    ("who", |it| Some(it.actor.who.clone())),
    ("name", |it| shown(&it.actor.name)),
    ("via", |it| Some(it.actor.via.clone())),
    ("os_user", |it| shown(&it.actor.os_user)),
    ("key_id", |it| shown(&it.actor.key_id)),
    ("grant_id", |it| shown(&it.actor.grant_id)),
    ("address", |it| shown(&it.actor.address)),
    ("forwarded_for", |it| shown(&it.actor.forwarded_for)),
    ("client", |it| shown(&it.actor.client)),
    ("tenant", |it| shown(&it.tenant)),
    ("app", |it| shown(&it.app)),
    ("method", |it| shown(&it.method)),
    ("action", |it| Some(it.action.clone())),
    ("verdict", |it| Some(it.verdict.as_str().to_owned())),
    ("outcome", |it| shown(&it.outcome)),
    ("reason", |it| Some(it.reason.clone())),
    ("count", |it| shown(&it.count)),
    ("duration_us", |it| Some(it.duration.as_micros().to_string())),
    ("result_bytes", |it| shown(&it.result_bytes)),
    ("uncut_bytes", |it| shown(&it.uncut_bytes)),
    ("arguments", |it| shown(&it.arguments)),
];

#[derive(Clone, Copy)]
enum Format {
    Csv,
    JsonLines,
}

pub(in crate::pages) async fn download(viewer: Viewer, here: PageUrl) -> Result<Response, Problem> {
    let (format, media_type) = match here.get("format") {
        "csv" => (Format::Csv, "text/csv; charset=utf-8"),
        "jsonl" => (Format::JsonLines, "application/x-ndjson"),
        _ => return Err(Problem::invalid("the format is `csv` or `jsonl`")),
    };
    let Query { admin, mut filter, .. } = Query::of(&viewer, &here).await?;
    filter.argument_characters = Some(ARGUMENT_CHARACTERS);
    // Read now, so that a store that fails gives a page that says so. A later failure breaks the download off.
    let (first, rest) = read(&admin, filter, format).await?;
    let rest = stream::try_unfold(rest, move |filter| {
        let admin = admin.clone();
        async move {
            let Some(filter) = filter else { return Ok(None) };
            read(&admin, filter, format).await.map(Some)
        }
    });
    let body = Body::from_stream(stream::iter([Ok(format.heading() + &first)]).chain(rest));
    let name = format!("attachment; filename=\"mullion-activity.{}\"", here.get("format"));
    Ok(([(CONTENT_TYPE, media_type.to_owned()), (CONTENT_DISPOSITION, name)], body).into_response())
}

/// The next records as text, and the filter for those after them, if there may be any.
async fn read(
    admin: &Admin,
    mut filter: AuditFilter,
    format: Format,
) -> Result<(String, Option<AuditFilter>), AdminError> {
    let records = admin.audit(filter.clone(), RECORDS_PER_READ).await?;
    filter.before_id = records.last().map(|last| last.id);
    let lines = records.iter().map(|record| format.line(record)).collect::<serde_json::Result<_>>();
    let lines = lines.map_err(|error| AdminError::Invalid(error.to_string()))?;
    Ok((lines, (records.len() == RECORDS_PER_READ as usize).then_some(filter)))
}

impl Format {
    fn heading(self) -> String {
        match self {
            Self::Csv => format!("{BYTE_ORDER_MARK}{}\r\n", COLUMNS.map(|(name, _)| name).join(",")),
            Self::JsonLines => String::new(),
        }
    }

    fn line(self, record: &AuditRecord) -> serde_json::Result<String> {
        // A control character could end a row, or hide a formula behind it.
        let cell = |text: Option<String>| visible(&text.unwrap_or_default().replace(char::is_control, " "));
        match self {
            Self::Csv => Ok(csv_line(COLUMNS.iter().map(|(_, value)| cell(value(record)))) + "\r\n"),
            Self::JsonLines => Ok(json_line(record)? + "\n"),
        }
    }
}

fn shown(value: &Option<impl ToString>) -> Option<String> {
    value.as_ref().map(ToString::to_string)
}
