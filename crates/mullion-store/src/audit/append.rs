//! Writing records, so that their ids follow the order in which they become visible.

use futures_util::future::BoxFuture;
use jiff::Timestamp;
use sqlx::AssertSqlSafe;

use super::record::AuditRecord;
use super::rows::{self, AuditBatch};
use crate::db::{Arg, Dialect, Session};
use crate::{Result, Store};

impl Store {
    /// Appends `records` in one transaction.
    #[doc(hidden)]
    pub async fn append_audit(&self, records: &[AuditRecord]) -> Result<()> {
        self.append_audit_batch(&records.into()).await
    }

    /// The same, for records that were gathered one by one.
    #[doc(hidden)]
    pub async fn append_audit_batch(&self, batch: &AuditBatch) -> Result<()> {
        let mut transaction = self.db().begin_write().await?;
        insert_batch(&mut transaction, batch).await?;
        transaction.commit().await
    }

    /// Appends `batch`, unless an attempt that seemed to fail has done so: a commit's answer can be lost.
    #[doc(hidden)]
    pub async fn append_audit_again(&self, batch: &AuditBatch) -> Result<()> {
        let Some(last) = batch.calls().last() else { return Ok(()) };
        let mut transaction = self.db().begin_write().await?;
        // An attempt that is still under way holds the lock.
        lock(&mut transaction).await?;
        let sql = format!("{} AND duration_us = $4", same_call(self.db().dialect));
        if transaction.optional(AssertSqlSafe(sql), &last).await?.is_none() {
            insert_batch(&mut transaction, batch).await?;
        }
        transaction.commit().await
    }
}

/// Appends `records`. It makes other writers wait until the commit, so it comes last in its transaction.
pub(crate) async fn insert(transaction: &mut Session<'_>, records: &[AuditRecord]) -> Result<()> {
    insert_batch(transaction, &records.into()).await
}

fn insert_batch<'s>(transaction: &'s mut Session<'_>, batch: &'s AuditBatch) -> BoxFuture<'s, Result<()>> {
    Box::pin(async move {
        if batch.is_empty() {
            return Ok(());
        }
        lock(transaction).await?;
        // A restored backup lacks the ids that were given after it. The clock is past them, so none is given again.
        let first_id = last_id(transaction).await?.saturating_add(1).max(Timestamp::now().as_microsecond());
        rows::insert(transaction, batch, first_id..).await?;

        let replacing: Vec<_> = batch.replacing_calls().collect();
        for (position, [time, who, action, _]) in replacing {
            let sql = format!(
                "DELETE FROM mullion_audit WHERE id IN ({} AND outcome = '{}' AND id + 0 < $4 LIMIT 1)",
                same_call(transaction.dialect()),
                AuditRecord::RUNNING
            );
            let id = Arg::Int(first_id.saturating_add_unsigned(position as u64));
            transaction.run(AssertSqlSafe(sql), &[time, who, action, id]).await?;
        }
        Ok(())
    })
}

/// 0 if the log is empty.
pub(super) async fn last_id(session: &mut Session<'_>) -> Result<i64> {
    session.one("SELECT coalesce(max(id), 0) FROM mullion_audit", &[]).await?.int(0)
}

async fn lock(transaction: &mut Session<'_>) -> Result<()> {
    match transaction.dialect().lock_audit {
        Some(sql) => transaction.run(sql, &[]).await.map(drop),
        None => Ok(()),
    }
}

/// Selects the records of one time, user and action. The expressions leave the planner no index but that on time.
fn same_call(dialect: &Dialect) -> String {
    let cast = dialect.cast_to_time;
    format!("SELECT id FROM mullion_audit WHERE time = $1{cast} AND who || '' = $2 AND action || '' = $3")
}
