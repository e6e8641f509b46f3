//! Counting records in the database, so that a chart need not read each of them.

use std::iter;
use std::num::NonZeroU32;
use std::time::Duration;

use jiff::Timestamp;
use sqlx::AssertSqlSafe;

use super::filter::{AuditFilter, Conditions};
use super::record::{AuditRecord, Verdict};
use super::rows;
use crate::{Error, Result, Store};

const MAX_SEPARATE_INTERVALS: usize = 100;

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
        // Every record is read, so the period narrows best unless another filter is given.
        let narrows = |column: &&str| ["kind", "who", "action", "app"].contains(column);
        let column = filter.indexed_parts().iter().map(|(column, _)| *column).find(narrows);
        let (step, mut bins) = (i64::from(interval_seconds.get()), Vec::new());
        let mut rest = filter.clone();
        if let Some(since) = filter.since.filter(|_| column.is_none()) {
            // To read and sort each record's time takes twice as long as a query for each interval.
            let end = filter.until.unwrap_or_else(Timestamp::now).as_second();
            let starts =
                iter::successors(Some(since.as_second().div_euclid(step) * step), |start| Some(start + step));
            for start in starts.take_while(|start| start + step <= end).take(MAX_SEPARATE_INTERVALS) {
                let until = Some(Timestamp::from_second(start + step).map_err(Error::corrupt)?);
                let interval = AuditFilter { until, ..rest.clone() };
                bins.extend(self.bins(&interval, "time", &format!("CAST({start} AS BIGINT)")).await?);
                rest.since = until;
            }
        }
        let start = format!("{} / {step} * {step}", self.db().dialect.time_as_seconds);
        bins.extend(self.bins(&rest, column.unwrap_or("time"), &start).await?);
        Ok(bins)
    }

    /// Reads through the index on `column`. `start` is an expression for the second at which a record's interval begins.
    async fn bins(&self, filter: &AuditFilter, column: &str, start: &str) -> Result<Vec<AuditBin>> {
        let dialect = self.db().dialect;
        let Conditions { sql: conditions, args } = filter.conditions(dialect, 0..=i64::MAX);
        let index = if dialect.needs_index_hints {
            format!("INDEXED BY mullion_audit_by_{column}")
        } else {
            String::new()
        };
        let first_digits: String = (0..17)
            .map(|power| (10_i64.pow(power), power * 100))
            .map(|(unit, offset)| {
                format!(" WHEN duration_us < {} THEN duration_us / {unit} + {offset}", unit * 100)
            })
            .collect();
        let sql = format!(
            "SELECT {start}, verdict, max(duration_us),
                CAST(sum(CASE kind WHEN 'sign_in' THEN coalesce(count, 1) ELSE 1 END) AS BIGINT)
            FROM mullion_audit {index} WHERE true{conditions}
            GROUP BY CASE{first_digits} END, 1, verdict"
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
