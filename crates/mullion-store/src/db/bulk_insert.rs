//! Inserts many rows, in the way that costs each database least.

use std::sync::Arc;

use sqlx::error::BoxDynError;
use sqlx::sqlite::SqliteArguments;
use sqlx::{Arguments, AssertSqlSafe, SqliteConnection};

use super::{Arg, Session, with_timeout};
use crate::{Error, Result};

/// A column's name and type.
pub(crate) type Column = (&'static str, ColumnType);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ColumnType {
    Int,
    Text,
    Time,
}

/// Each statement is a trip to the connection's thread. More rows than this gain nothing.
const SQLITE_ROWS_PER_STATEMENT: usize = 128;

impl Session<'_> {
    /// Inserts `rows` in order. On SQLite the session must be a transaction, which an error must end.
    pub async fn insert_rows<const N: usize>(
        &mut self,
        table: &str,
        columns: &[Column; N],
        rows: &[[Arg<'_>; N]],
    ) -> Result<()> {
        let into = format!("INTO {table} ({})", columns.map(|(name, _)| name).join(", "));
        match self {
            Self::Sqlite(pool) => {
                insert_as_values(&mut *with_timeout(pool.acquire()).await?, &into, rows).await
            }
            Self::SqliteTransaction(transaction) => insert_as_values(transaction, &into, rows).await,
            #[cfg(feature = "postgres")]
            Self::Postgres(session) => session.run(as_arrays(&into, columns, rows)).await.map(drop),
        }
    }
}

async fn insert_as_values<const N: usize>(
    connection: &mut SqliteConnection,
    into: &str,
    mut rows: &[[Arg<'_>; N]],
) -> Result<()> {
    // SQLite finds a numbered parameter by a linear search.
    let one_row = format!("({})", ["?"; N].join(","));
    while !rows.is_empty() {
        // Powers of two make few distinct statements, so all stay prepared.
        let (chunk, rest) = rows.split_at(1 << rows.len().min(SQLITE_ROWS_PER_STATEMENT).ilog2());
        // With OR FAIL, SQLite does not copy each page that it touches in order to undo the statement alone.
        let sql = format!("INSERT OR FAIL {into} VALUES {}", vec![&*one_row; chunk.len()].join(","));
        let arguments = as_values(chunk).map_err(Error::other)?;
        with_timeout(sqlx::query_with(AssertSqlSafe(sql), arguments).execute(&mut *connection)).await?;
        rows = rest;
    }
    Ok(())
}

/// Most columns repeat from row to row, so a text that is the same as the one above it is not copied again.
fn as_values<const N: usize>(rows: &[[Arg<'_>; N]]) -> Result<SqliteArguments, BoxDynError> {
    let mut arguments = SqliteArguments::default();
    arguments.reserve(rows.len() * N, 0);
    let mut above = [const { (Arg::MaybeText(None), None::<Arc<str>>) }; N];
    for row in rows {
        for (arg, (above, text)) in row.iter().zip(&mut above) {
            if let Some(number) = arg.to_int() {
                arguments.add(number)?;
                continue;
            }
            if arg != above {
                (*above, *text) = (*arg, arg.to_text().map(Arc::from));
            }
            arguments.add(text.clone())?;
        }
    }
    Ok(arguments)
}

/// One statement for any number of rows: each column is sent as an array.
#[cfg(feature = "postgres")]
fn as_arrays<const N: usize>(
    into: &str,
    columns: &[Column; N],
    rows: &[[Arg<'_>; N]],
) -> sqlx::query::Query<'static, sqlx::Postgres, sqlx::postgres::PgArguments> {
    let arrays = columns.iter().zip(1..).map(|((_, kind), number)| match kind {
        ColumnType::Time => format!("${number}::TIMESTAMPTZ[]"),
        ColumnType::Int | ColumnType::Text => format!("${number}"),
    });
    let sql = format!("INSERT {into} SELECT * FROM unnest({})", arrays.collect::<Vec<_>>().join(", "));
    let mut query = sqlx::query(AssertSqlSafe(sql));
    for (position, (_, kind)) in columns.iter().enumerate() {
        let values = rows.iter().map(|row| row[position]);
        query = if *kind == ColumnType::Int {
            query.bind(values.map(Arg::to_int).collect::<Vec<_>>())
        } else {
            query.bind(values.map(Arg::to_text).collect::<Vec<_>>())
        };
    }
    query
}
