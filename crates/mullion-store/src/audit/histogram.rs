//! Counting records in the database, so that a chart need not read each of them.

use std::num::NonZeroU32;
use std::time::Duration;

use jiff::Timestamp;
use sqlx::AssertSqlSafe;

use super::filter::{AuditFilter, Conditions};
use super::record::{AuditRecord, Verdict};
use super::rows;
use crate::{Error, Result, Store};

/// The records of one interval that have one verdict, and whose durations agree in their first two digits.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AuditBin {
    /// When the interval begins.
    pub start: Timestamp,
    /// How the records ended.
    pub verdict: Verdict,
    /// The longest of their durations. It is less than a tenth above the shortest.
    pub duration: Duration,
    /// How many records there are. One of refused sign-ins counts for all that it stands for.
    pub count: u64,
}

impl From<&AuditRecord> for AuditBin {
    /// The bin of that record alone.
    fn from(record: &AuditRecord) -> Self {
        Self { start: record.time, verdict: record.verdict, duration: record.duration, count: 1 }
    }
}

impl Store {
    /// Counts all the records that match, by intervals that begin at multiples of `interval_seconds` since 1970.
    pub async fn audit_histogram(
        &self,
        filter: &AuditFilter,
        interval_seconds: NonZeroU32,
    ) -> Result<Vec<AuditBin>> {
        let dialect = self.db().dialect;
        let Conditions { sql: conditions, args } = filter.conditions(dialect, 0..=i64::MAX);
        // Every record is read, so the period narrows best unless another filter is given.
        let narrows = |column: &&str| ["kind", "who", "action", "app"].contains(column);
        let index = match filter.indexed_parts().iter().map(|(column, _)| *column).find(narrows) {
            _ if !dialect.needs_index_hints => String::new(),
            Some(column) => format!("INDEXED BY mullion_audit_by_{column}"),
            _ => "INDEXED BY mullion_audit_by_time".to_owned(),
        };
        let (seconds, digits) = (dialect.time_as_seconds, "CAST(duration_us AS TEXT)");
        let sql = format!(
            "SELECT {seconds} / {interval_seconds} * {interval_seconds}, verdict, max(duration_us),
                CAST(sum(CASE kind WHEN 'sign_in' THEN coalesce(count, 1) ELSE 1 END) AS BIGINT)
            FROM mullion_audit {index} WHERE true{conditions}
            GROUP BY 1, verdict, length({digits}), substr({digits}, 1, 2)"
        );
        let mut bins = Vec::new();
        for row in self.db().reader().all(AssertSqlSafe(sql), &args).await? {
            bins.push(AuditBin {
                start: Timestamp::from_second(row.int(0)?).map_err(Error::corrupt)?,
                verdict: rows::parse(row.text(1)?)?,
                duration: Duration::from_micros(row.int(2)?.unsigned_abs()),
                count: row.int(3)?.unsigned_abs(),
            });
        }
        Ok(bins)
    }
}
