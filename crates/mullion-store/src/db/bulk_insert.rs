//! Inserts many rows, in the way that costs each database least.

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
        match self {
            Self::Sqlite(pool) => {
                insert_as_values(&mut *with_timeout(pool.acquire()).await?, table, columns, rows).await
            }
            Self::SqliteTransaction(transaction) => insert_as_values(transaction, table, columns, rows).await,
            #[cfg(feature = "postgres")]
            Self::Postgres(session) => session.run(as_arrays(table, columns, rows)).await.map(drop),
        }
    }
}

/// Binding a value costs more than storing it, and most columns are the same in every row. Those are bound once.
async fn insert_as_values<const N: usize>(
    connection: &mut SqliteConnection,
    table: &str,
    columns: &[Column; N],
    mut rows: &[[Arg<'_>; N]],
) -> Result<()> {
    let Some(first) = rows.first() else { return Ok(()) };
    // `VALUES` needs a column, so the first always counts as varying.
    let (constant, varying): (Vec<_>, Vec<_>) =
        (0..N).partition(|&column| column > 0 && rows.iter().all(|row| row[column] == first[column]));
    let names: Vec<_> = constant.iter().chain(&varying).map(|&column| columns[column].0).collect();
    // With OR FAIL, SQLite does not copy each page that it touches in order to undo the statement alone.
    let insert = format!(
        "INSERT OR FAIL INTO {table} ({}) SELECT {}*",
        names.join(", "),
        "?, ".repeat(constant.len())
    );
    // SQLite finds a numbered parameter by a linear search.
    let one_row = format!("({})", vec!["?"; varying.len()].join(","));
    while !rows.is_empty() {
        // Powers of two make few distinct statements, so they stay prepared.
        let (chunk, rest) = rows.split_at(1 << rows.len().min(SQLITE_ROWS_PER_STATEMENT).ilog2());
        let sql = format!("{insert} FROM (VALUES {})", vec![&*one_row; chunk.len()].join(","));
        let of_rows = chunk.iter().flat_map(|row| varying.iter().map(|&column| row[column]));
        let values = constant.iter().map(|&column| first[column]).chain(of_rows);
        let arguments = as_arguments(values, constant.len() + chunk.len() * varying.len());
        let query = sqlx::query_with(AssertSqlSafe(sql), arguments.map_err(Error::other)?);
        with_timeout(query.execute(&mut *connection)).await?;
        rows = rest;
    }
    Ok(())
}

fn as_arguments<'a>(
    values: impl Iterator<Item = Arg<'a>>,
    count: usize,
) -> Result<SqliteArguments, BoxDynError> {
    let mut arguments = SqliteArguments::default();
    arguments.reserve(count, 0);
    for value in values {
        match value.to_int() {
            Some(number) => arguments.add(number)?,
            None => arguments.add(value.to_text())?,
        }
    }
    Ok(arguments)
}

/// One statement for any number of rows: each column is sent as an array.
#[cfg(feature = "postgres")]
fn as_arrays<const N: usize>(
    table: &str,
    columns: &[Column; N],
    rows: &[[Arg<'_>; N]],
) -> sqlx::query::Query<'static, sqlx::Postgres, sqlx::postgres::PgArguments> {
    let arrays = columns.iter().zip(1..).map(|((_, kind), number)| match kind {
        ColumnType::Time => format!("${number}::TIMESTAMPTZ[]"),
        ColumnType::Int | ColumnType::Text => format!("${number}"),
    });
    let (names, arrays) = (columns.map(|(name, _)| name).join(", "), arrays.collect::<Vec<_>>().join(", "));
    let sql = format!("INSERT INTO {table} ({names}) SELECT * FROM unnest({arrays})");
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
