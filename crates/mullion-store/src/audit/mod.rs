//! The log of changes and calls.

mod filter;
mod histogram;
mod record;
mod result_sizes;
mod rows;

use std::ops::{ControlFlow, RangeInclusive};

use jiff::Timestamp;
use sqlx::AssertSqlSafe;

pub use self::filter::AuditFilter;
use self::filter::{Query, SHORT_PERIOD_RECORDS};
pub use self::histogram::AuditBin;
pub use self::record::{Actor, AuditKind, AuditRecord, Verdict};
pub use self::result_sizes::ResultSizes;
pub(crate) use self::rows::{insert, insert_with_ids};
use crate::db::Arg;
use crate::{Result, Store};

const RECORDS_PER_DELETE: u64 = 5000;

impl Store {
    /// Appends `records` in one transaction.
    #[doc(hidden)]
    pub async fn append_audit(&self, records: &[AuditRecord]) -> Result<()> {
        let mut session = self.db().begin_bulk_insert().await?;
        insert(&mut session, records).await?;
        session.commit().await
    }

    /// The last `limit` records that match, newest first.
    pub async fn audit(&self, filter: &AuditFilter, limit: u32) -> Result<Vec<AuditRecord>> {
        let Query { sql, args } = filter.query(self.db().dialect, self.ids_in_period(filter).await?, limit);
        let mut session = self.db().reader();
        let mut records = Vec::new();
        let reading = session.each(AssertSqlSafe(sql), &args, |row| {
            records.push(rows::decode(&row)?);
            Ok(ControlFlow::Continue(()))
        });
        reading.await?;
        Ok(records)
    }

    /// A range that holds the ids of the filter's period. It is narrow if the period has few records.
    async fn ids_in_period(&self, filter: &AuditFilter) -> Result<RangeInclusive<i64>> {
        if let Some(Query { sql, args }) = filter.period_query(self.db().dialect) {
            let period = self.db().reader().one(AssertSqlSafe(sql), &args).await?;
            if period.int(0)? < SHORT_PERIOD_RECORDS {
                return Ok(period.int(1)?..=period.int(2)?);
            }
        }
        Ok(0..=i64::MAX)
    }

    /// Deletes the records from before `time`, and counts them. It works in steps, so that writes go on.
    #[doc(hidden)]
    pub async fn prune_audit(&self, time: Timestamp) -> Result<u64> {
        let sql = format!(
            "DELETE FROM mullion_audit WHERE id IN
            (SELECT id FROM mullion_audit WHERE time < $1{} ORDER BY time LIMIT {RECORDS_PER_DELETE})",
            self.db().dialect.cast_to_time
        );
        let mut total = 0;
        loop {
            match self.db().writer().run(AssertSqlSafe(&*sql), &[Arg::Time(time)]).await? {
                0 => return Ok(total),
                deleted => total += deleted,
            }
        }
    }
}
