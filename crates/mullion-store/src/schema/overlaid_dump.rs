//! Repairs a store into which `psql` has loaded a dump although its tables were there.
//!
//! `psql` goes on after errors, so each table has either gained the dump's rows or kept only its own. In format 1
//! `mullion_meta` then has two rows. Since format 2 it keeps its one, which may be behind the records.

use crate::Result;
use crate::db::{Arg, Session};
use crate::key::random;

pub(super) async fn is_found(session: &mut Session<'_>) -> Result<bool> {
    let sql = "SELECT count(*) - 1 + (SELECT count(*) FROM mullion_entries
        WHERE removed IN (0, 1) AND revision > (SELECT max(revision) FROM mullion_meta)) FROM mullion_meta";
    Ok(session.one(sql, &[]).await?.int(0)? > 0)
}

/// Puts the revision and the rules' numbers past all that are in use. Followers then read everything again.
pub(super) async fn repair(transaction: &mut Session<'_>, format: i64) -> Result<()> {
    if !is_found(transaction).await? {
        return Ok(());
    }
    tracing::warn!("a dump was loaded over this store's tables, so it may hold only part of that dump");
    let meta = transaction.one("SELECT max(revision), max(last_rule) FROM mullion_meta", &[]).await?;
    let (mut revision, mut last_rule) = (meta.int(0)?, meta.int(1)?);
    for row in transaction.all("SELECT name, revision FROM mullion_entries", &[]).await? {
        revision = revision.max(row.int(1)?);
        if let Some(("rule" | "guard", id)) = row.text(0)?.split_once('\t') {
            last_rule = last_rule.max(id.parse().unwrap_or(0));
        }
    }
    let (revision, stamp) = (Arg::Int(revision.saturating_add(1)), Arg::Int(i64::from_le_bytes(random()?)));
    transaction.run("DELETE FROM mullion_meta", &[]).await?;
    transaction.run("DELETE FROM mullion_revisions", &[]).await?;
    let insert = "INSERT INTO mullion_meta (format, revision, last_rule) VALUES ($1, $2, $3)";
    transaction.run(insert, &[Arg::Int(format), revision, Arg::Int(last_rule)]).await?;
    transaction.run("INSERT INTO mullion_revisions VALUES ($1, $2)", &[revision, stamp]).await.map(drop)
}
