//! The tables, and the steps from each format to the next.

mod audit_blocks;
mod key_origins;
mod overlaid_dump;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use sqlx::AssertSqlSafe;

use crate::db::{Arg, Db, Session};
use crate::{Error, Result};

/// Format `n` is the first `n` steps. A released step is never edited, and every format keeps `mullion_meta.format`.
const STEPS: &[&str] = &[include_str!("format_1.sql"), include_str!("format_2.sql")];

pub(crate) const FORMAT: i64 = STEPS.len() as i64;

/// How long to wait for another process that is migrating. A long audit log takes minutes.
const MIGRATION_TIMEOUT: Duration = Duration::from_hours(1);

/// What opening does where there is no store yet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Opening {
    /// It makes one.
    Create,
    /// It fails.
    Existing,
    /// It leaves the tables to the import, so that one which fails leaves no store behind.
    ForImport,
}

/// The name of each table, as the steps give it.
pub(crate) fn tables() -> BTreeSet<&'static str> {
    let lines = STEPS.iter().flat_map(|step| step.lines());
    lines.filter_map(|line| line.strip_prefix("CREATE TABLE ")?.split([' ', '(']).next()).collect()
}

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
pub(crate) async fn needs_migration(db: &Db, opening: Opening) -> Result<bool> {
    match (format(db, &mut db.reader()).await?, opening) {
        (_, Opening::ForImport) => Ok(false),
        (0, Opening::Existing) => Err(Error::NoStore),
        (FORMAT, _) => overlaid_dump::is_found(&mut db.reader()).await,
        _ => Ok(true),
    }
}

/// All steps commit together, under a lock, so racing processes and crashes leave a whole format.
pub(crate) async fn migrate(db: &Db) -> Result<()> {
    begin_migration(db).await?.commit().await
}

/// A transaction in which the tables have the current format, and nobody else changes the state.
pub(crate) async fn begin_migration(db: &Db) -> Result<Session<'static>> {
    let mut transaction = lock(db).await?;
    let found = format(db, &mut transaction).await?;
    if (1..FORMAT).contains(&found) {
        tracing::info!("migrating the store from format {found} to format {FORMAT}");
    }
    if found > 0 {
        // A commit locks this row first. In any other order, an older replica's commit could deadlock with this.
        transaction.run("UPDATE mullion_meta SET format = format", &[]).await?;
        overlaid_dump::repair(&mut transaction, found).await?;
    }
    for step in STEPS.iter().skip(usize::try_from(found).map_err(Error::corrupt)?) {
        let mut step = step.to_string();
        for (placeholder, sql) in db.dialect.placeholders {
            step = step.replace(placeholder, sql);
        }
        for statement in step.split_terminator(';').filter(|statement| !statement.trim().is_empty()) {
            transaction.run(AssertSqlSafe(statement), &[]).await?;
        }
    }
    if found < 2 {
        audit_blocks::move_to_rows(&mut transaction).await?;
        key_origins::mark_operators_keys(&mut transaction).await?;
    }
    transaction.run("UPDATE mullion_meta SET format = $1", &[Arg::Int(FORMAT)]).await?;
    Ok(transaction)
}

/// Begins the transaction in which this process alone may change the tables.
async fn lock(db: &Db) -> Result<Session<'static>> {
    let start = Instant::now();
    loop {
        let attempt = async {
            let mut transaction = db.begin_write().await?;
            if let Some(lock) = db.dialect.lock_schema {
                transaction.run(lock, &[]).await?;
            }
            Ok::<_, Error>(transaction)
        };
        match attempt.await {
            Err(error)
                if (error.is_busy() || matches!(error, Error::Timeout))
                    && start.elapsed() < MIGRATION_TIMEOUT =>
            {
                tracing::warn!("still waiting for the store's lock: another process may be migrating it");
            }
            other => return other,
        }
    }
}
