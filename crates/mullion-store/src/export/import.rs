//! Fills an empty store from an export.

use std::io::BufRead;

use sqlx::AssertSqlSafe;

use super::RowCounts;
use super::file::{Line, Marker, Reader};
use super::table::Table;
use crate::db::{Arg, Db, Session};
use crate::schema::{self, Opening};
use crate::{Error, Location, Result, Store};

/// Rows are inserted once this many of their bytes have been read.
const BATCH_BYTES: usize = 256 * 1024;
/// The tables that have a row in an empty store.
const SEEDED_TABLES: [&str; 2] = ["mullion_meta", "mullion_revisions"];

impl Store {
    /// Makes the store at `location`, which must be missing or empty, hold what was exported. It is all or nothing.
    ///
    /// It blocks its thread while `input` does.
    #[doc(hidden)]
    pub async fn import(location: Location, input: impl BufRead) -> Result<(Self, RowCounts)> {
        let (file, format) = Reader::new(input)?;
        if schema::refuse_newer(format)? != schema::FORMAT {
            return Err(Error::BadExport(format!("no Mullion exports a store of format {format}")));
        }
        let store = Self::connect(location, Opening::ForImport).await?;
        match fill(store.db(), file).await {
            Ok(counts) => Ok((store, counts)),
            Err(error) => {
                store.close().await;
                Err(error)
            }
        }
    }
}

async fn fill(db: &Db, mut file: Reader<impl BufRead>) -> Result<RowCounts> {
    let mut transaction = schema::begin_migration(db).await?;
    clear_if_empty(&mut transaction).await?;
    let (mut counts, mut batch) = (RowCounts::new(), None::<Batch>);
    while let Some(line) = file.next()? {
        match (line, &mut batch) {
            (Line::Row(row), Some(batch)) => batch.push(row, &mut transaction).await?,
            (Line::Marker(Marker::Table { name, columns }), batch) => {
                if let Some(last) = batch.take() {
                    last.finish(&mut transaction, &mut counts).await?;
                }
                let unknown = || Error::BadExport(format!("this Mullion has no table {name:.64}"));
                let name = schema::tables().into_iter().find(|known| *known == name).ok_or_else(unknown)?;
                let table = Table::read(&mut transaction, db.dialect, name).await?;
                *batch = Some(Batch {
                    table: name,
                    insert: table.insert(&columns)?,
                    rows: String::new(),
                    count: 0,
                });
            }
            _ => return Err(Error::BadExport("the export's lines are out of order".to_owned())),
        }
    }
    if let Some(last) = batch {
        last.finish(&mut transaction, &mut counts).await?;
    }
    if let Some(statement) = db.dialect.notify {
        transaction.run(statement, &[]).await?;
    }
    transaction.commit().await?;
    Ok(counts)
}

async fn clear_if_empty(transaction: &mut Session<'_>) -> Result<()> {
    for table in schema::tables() {
        if SEEDED_TABLES.contains(&table) {
            transaction.run(AssertSqlSafe(format!("DELETE FROM {table}")), &[]).await?;
        } else if transaction
            .optional(AssertSqlSafe(format!("SELECT 1 FROM {table} LIMIT 1")), &[])
            .await?
            .is_some()
        {
            return Err(Error::NotEmpty(table));
        }
    }
    Ok(())
}

/// One table's rows that are yet to be inserted.
struct Batch {
    table: &'static str,
    insert: String,
    /// A JSON array that lacks its closing bracket.
    rows: String,
    count: u64,
}

impl Batch {
    async fn push(&mut self, row: &str, transaction: &mut Session<'_>) -> Result<()> {
        self.rows.push(if self.rows.is_empty() { '[' } else { ',' });
        self.rows.push_str(row);
        if self.rows.len() >= BATCH_BYTES { self.flush(transaction).await } else { Ok(()) }
    }

    async fn flush(&mut self, transaction: &mut Session<'_>) -> Result<()> {
        let rows = std::mem::take(&mut self.rows);
        if !rows.is_empty() {
            let inserted = transaction.run(AssertSqlSafe(&*self.insert), &[Arg::Text(&(rows + "]"))]).await;
            self.count += inserted.map_err(|error| match error {
                Error::Other(cause) => {
                    Error::BadExport(format!("rows of {} were refused: {cause}", self.table))
                }
                error => error,
            })?;
        }
        Ok(())
    }

    async fn finish(mut self, transaction: &mut Session<'_>, counts: &mut RowCounts) -> Result<()> {
        self.flush(transaction).await?;
        counts.insert(self.table, self.count);
        Ok(())
    }
}
