//! Records as rows of `mullion_audit`.

use std::sync::Arc;
use std::time::Duration;

use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeOwned};

use super::{Actor, AuditRecord};
use crate::db::{Arg, Column, ColumnType, Dialect, PackedRows, Row, Session};
use crate::{Error, Result};

/// PostgreSQL refuses an index entry of more than about 2,700 bytes, which would fail the whole batch.
const MAX_INDEXED_BYTES: usize = 2048;
/// So many encoded rows stay in the processor's cache.
const ROWS_AT_ONCE: usize = 512;

const COLUMNS: [Column; 24] = [
    ("id", ColumnType::Int),
    ("time", ColumnType::Time),
    ("kind", ColumnType::Text),
    ("who", ColumnType::Text),
    ("via", ColumnType::Text),
    ("os_user", ColumnType::Text),
    ("tenant", ColumnType::Text),
    ("app", ColumnType::Text),
    ("method", ColumnType::Text),
    ("action", ColumnType::Text),
    ("verdict", ColumnType::Text),
    ("outcome", ColumnType::Text),
    ("reason", ColumnType::Text),
    ("duration_us", ColumnType::Int),
    ("result_bytes", ColumnType::Int),
    ("uncut_bytes", ColumnType::Int),
    ("arguments", ColumnType::Text),
    ("name", ColumnType::Text),
    ("key_id", ColumnType::Text),
    ("grant_id", ColumnType::Text),
    ("address", ColumnType::Text),
    ("forwarded_for", ColumnType::Text),
    ("client", ColumnType::Text),
    ("count", ColumnType::Int),
];

type EncodedRow<'a> = [Arg<'a>; COLUMNS.len()];

/// Records that are to be written together.
#[doc(hidden)]
#[derive(Debug, Default)]
pub struct AuditBatch {
    rows: PackedRows<{ COLUMNS.len() }>,
    /// The positions of those that replace the record of a running call.
    replacing: Vec<usize>,
}

impl AuditBatch {
    pub fn push(&mut self, record: &AuditRecord) {
        self.replacing.extend(record.replaces_running.then_some(self.len()));
        self.rows.push(&encode(record));
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The size of its texts, arguments among them.
    pub fn text_bytes(&self) -> usize {
        self.rows.text_bytes()
    }

    /// Each record's time, user, action and duration, by which it is found again.
    pub(super) fn calls(&self) -> impl Iterator<Item = [Arg<'_>; 4]> {
        self.rows.iter().map(|[_, time, _, who, _, _, _, _, _, action, _, _, _, duration, ..]| {
            [time, who, action, duration]
        })
    }

    /// The same for those that replace a record, with their positions.
    pub(super) fn replacing_calls(&self) -> impl Iterator<Item = (usize, [Arg<'_>; 4])> {
        let calls = self.calls().enumerate().take(self.replacing.last().map_or(0, |last| last + 1));
        calls.filter(|(position, _)| self.replacing.binary_search(position).is_ok())
    }
}

impl From<&[AuditRecord]> for AuditBatch {
    fn from(records: &[AuditRecord]) -> Self {
        let mut batch = Self::default();
        records.iter().for_each(|record| batch.push(record));
        batch
    }
}

/// The id is filled in when it is inserted.
fn encode(record: &AuditRecord) -> EncodedRow<'_> {
    [
        Arg::Int(0),
        Arg::Time(record.time),
        Arg::Text(record.kind.as_str()),
        Arg::Text(indexable(&record.actor.who)),
        Arg::Text(&record.actor.via),
        Arg::MaybeText(record.actor.os_user.as_deref()),
        Arg::MaybeText(record.tenant.as_ref().map(|tenant| tenant.as_str())),
        Arg::MaybeText(record.app.as_ref().map(|app| app.as_str())),
        Arg::MaybeText(record.method.as_deref()),
        Arg::Text(indexable(&record.action)),
        Arg::Text(record.verdict.as_str()),
        Arg::MaybeText(record.outcome.as_deref()),
        Arg::Text(&record.reason),
        Arg::Int(micros(record.duration)),
        Arg::MaybeInt(record.result_bytes.map(i64::from)),
        Arg::MaybeInt(record.uncut_bytes.map(i64::from)),
        Arg::MaybeText(record.arguments.as_deref()),
        Arg::MaybeText(record.actor.name.as_deref()),
        Arg::MaybeText(record.actor.key_id.as_deref()),
        Arg::MaybeText(record.actor.grant_id.as_deref()),
        Arg::MaybeAddress(record.actor.address),
        Arg::MaybeAddress(record.actor.forwarded_for),
        Arg::MaybeText(record.actor.client.as_deref()),
        Arg::MaybeInt(record.count.map(i64::from)),
    ]
}

fn micros(duration: Duration) -> i64 {
    duration.as_micros().try_into().unwrap_or(i64::MAX)
}

/// As much of `text` as an indexed column keeps.
pub(super) fn indexable(text: &str) -> &str {
    // A NUL is stored as a character of three bytes.
    let may_grow_past = text.len() > MAX_INDEXED_BYTES / 3 && text.contains('\0');
    let limit = if may_grow_past { MAX_INDEXED_BYTES / 3 } else { MAX_INDEXED_BYTES };
    &text[..text.floor_char_boundary(limit)]
}

/// Inserts `records` under these `ids`.
pub(crate) async fn insert(
    transaction: &mut Session<'_>,
    records: &AuditBatch,
    ids: impl Iterator<Item = i64>,
) -> Result<()> {
    let mut rows = records.rows.iter().zip(ids).map(|(mut row, id)| {
        row[0] = Arg::Int(id);
        row
    });
    loop {
        let chunk: Vec<_> = rows.by_ref().take(ROWS_AT_ONCE).collect();
        if chunk.is_empty() {
            return Ok(());
        }
        transaction.insert_rows("mullion_audit", &COLUMNS, &chunk).await?;
    }
}

/// What to select for [`decode`].
pub(super) fn selection(dialect: &Dialect, argument_characters: Option<u32>) -> String {
    let column = |(name, _): Column| match (name, argument_characters) {
        ("time", _) => dialect.time_as_text.to_owned(),
        ("arguments", Some(most)) => format!(
            "substr(arguments, 1, {most}) || CASE WHEN length(arguments) > {most} THEN '… [truncated]' ELSE '' END"
        ),
        _ => name.to_owned(),
    };
    COLUMNS.map(column).join(", ")
}

pub(super) fn decode(row: &Row) -> Result<AuditRecord> {
    let owned = |column| Ok::<_, Error>(row.maybe_text(column)?.map(str::to_owned));
    let shared = |column| Ok::<_, Error>(row.maybe_text(column)?.map(Arc::from));
    let address = |column| row.maybe_text(column)?.map(parse).transpose();
    let size = |column| row.maybe_int(column)?.map(u32::try_from).transpose().map_err(Error::corrupt);
    Ok(AuditRecord {
        id: row.int(0)?,
        time: parse(row.text(1)?)?,
        kind: parse(row.text(2)?)?,
        actor: Actor {
            who: row.text(3)?.into(),
            via: row.text(4)?.into(),
            os_user: owned(5)?,
            name: shared(17)?,
            key_id: shared(18)?,
            grant_id: shared(19)?,
            address: address(20)?,
            forwarded_for: address(21)?,
            client: shared(22)?,
        },
        tenant: row.maybe_text(6)?.map(parse).transpose()?,
        app: row.maybe_text(7)?.map(parse).transpose()?,
        method: owned(8)?.map(Into::into),
        action: row.text(9)?.into(),
        verdict: parse(row.text(10)?)?,
        outcome: owned(11)?.map(Into::into),
        reason: row.text(12)?.into(),
        duration: Duration::from_micros(row.int(13)?.unsigned_abs()),
        result_bytes: size(14)?,
        uncut_bytes: size(15)?,
        arguments: owned(16)?,
        count: size(23)?,
        replaces_running: false,
    })
}

pub(super) fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    T::deserialize(StrDeserializer::<de::value::Error>::new(text)).map_err(Error::corrupt)
}
