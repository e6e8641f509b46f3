//! The tables, and the steps from each format to the next.

use sqlx::AssertSqlSafe;

use crate::db::{Arg, Db, Session};
use crate::{Error, Result};

/// Format `n` is the first `n` steps. A released step is never edited, and every format keeps `mullion_meta.format`.
const STEPS: &[&str] = &[include_str!("format_1.sql")];

const FORMAT: i64 = STEPS.len() as i64;

pub(crate) fn refuse_newer(found: i64) -> Result<i64> {
    if found > FORMAT { Err(Error::Newer { found, supported: FORMAT }) } else { Ok(found) }
}

async fn format(db: &Db, session: &mut Session<'_>) -> Result<i64> {
    let tables = session.one(db.dialect.count_tables, &[]).await?;
    match (tables.int(0)?, tables.int(1)?) {
        (0, 0) => Ok(0),
        (0, _) => Err(Error::NotAStore),
        _ => refuse_newer(session.one("SELECT format FROM mullion_meta", &[]).await?.int(0)?),
    }
}

/// Only reads.
pub(crate) async fn is_current(db: &Db) -> Result<bool> {
    Ok(format(db, &mut db.reader()).await? == FORMAT)
}

/// All steps commit together, under a lock, so racing processes and crashes leave a whole format.
pub(crate) async fn migrate(db: &Db) -> Result<()> {
    let mut transaction = db.begin_write().await?;
    if let Some(lock) = db.dialect.lock_schema {
        transaction.run(lock, &[]).await?;
    }
    let done = usize::try_from(format(db, &mut transaction).await?).map_err(Error::corrupt)?;
    for step in STEPS.iter().skip(done) {
        let step =
            step.replace("{bytes}", db.dialect.bytes_type).replace("{serial_key}", db.dialect.serial_key);
        for statement in step.split_terminator(';').filter(|statement| !statement.trim().is_empty()) {
            transaction.run(AssertSqlSafe(statement), &[]).await?;
        }
    }
    transaction.run("UPDATE mullion_meta SET format = $1", &[Arg::Int(FORMAT)]).await?;
    transaction.commit().await
}
