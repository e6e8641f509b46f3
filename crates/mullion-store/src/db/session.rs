//! Statements, their arguments and their rows.

use std::ops::ControlFlow;

use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use jiff::fmt::temporal::DateTimePrinter;
#[cfg(feature = "postgres")]
use sqlx::Postgres;
use sqlx::query::Query;
use sqlx::{Database, Encode, Executor, Row as _, SqlSafeStr, SqlStr, Sqlite, Transaction, Type};

use super::{Pool, with_timeout};
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub(crate) enum Arg<'a> {
    Int(i64),
    Text(&'a str),
    MaybeText(Option<&'a str>),
    Bytes(&'a [u8]),
    Time(Timestamp),
}

impl Arg<'_> {
    /// The text that is sent for it. None for a null, a number or bytes.
    pub(super) fn to_text(self) -> Option<String> {
        /// The form of SQLite's own date functions, which sorts as text and which PostgreSQL reads too.
        const PRINTER: DateTimePrinter = DateTimePrinter::new().separator(b' ').precision(Some(6));
        /// Earlier years need a sign.
        const YEAR_1: Timestamp = Timestamp::constant(-62_135_596_800, 0);
        match self {
            // PostgreSQL refuses a NUL in text.
            Self::Text(text) | Self::MaybeText(Some(text)) => Some(text.replace('\0', "\u{fffd}")),
            Self::Time(time) => Some(PRINTER.timestamp_to_string(&time.max(YEAR_1))),
            Self::MaybeText(None) | Self::Int(_) | Self::Bytes(_) => None,
        }
    }
}

fn bind<DB: Database>(sql: SqlStr, args: &[Arg<'_>]) -> Query<'static, DB, DB::Arguments>
where
    i64: for<'a> Encode<'a, DB> + Type<DB>,
    Option<String>: for<'a> Encode<'a, DB> + Type<DB>,
    for<'a> &'a [u8]: Encode<'a, DB> + Type<DB>,
{
    let mut query = sqlx::query(sql);
    for arg in args {
        query = match *arg {
            Arg::Int(number) => query.bind(number),
            Arg::Bytes(bytes) => query.bind(bytes),
            Arg::Text(_) | Arg::MaybeText(_) | Arg::Time(_) => query.bind(arg.to_text()),
        };
    }
    query
}

pub(crate) enum Row {
    Sqlite(sqlx::sqlite::SqliteRow),
    #[cfg(feature = "postgres")]
    Postgres(sqlx::postgres::PgRow),
}

macro_rules! getter {
    ($name:ident -> $type:ty) => {
        pub fn $name(&self, column: usize) -> Result<$type> {
            match self {
                Self::Sqlite(row) => row.try_get(column).map_err(Error::corrupt),
                #[cfg(feature = "postgres")]
                Self::Postgres(row) => row.try_get(column).map_err(Error::corrupt),
            }
        }
    };
}

impl Row {
    getter!(int -> i64);
    getter!(text -> &str);
    getter!(maybe_text -> Option<&str>);
    getter!(bytes -> Vec<u8>);
}

/// A pool, on which each statement commits by itself, or a transaction, which is rolled back if dropped.
pub(crate) enum Session<'a> {
    Sqlite(&'a sqlx::SqlitePool),
    SqliteTransaction(Box<Transaction<'static, Sqlite>>),
    #[cfg(feature = "postgres")]
    Postgres(&'a sqlx::PgPool),
    #[cfg(feature = "postgres")]
    PostgresTransaction(Box<Transaction<'static, Postgres>>),
}

/// Evaluates `$run` with the session's executor, and with the variant of [`Row`] that wraps its rows.
macro_rules! dispatch {
    ($session:expr, |$executor:ident, $row:pat_param| $run:expr) => {
        match $session {
            Session::Sqlite(pool) => match (*pool, Row::Sqlite) {
                ($executor, $row) => $run,
            },
            Session::SqliteTransaction(transaction) => match (&mut ***transaction, Row::Sqlite) {
                ($executor, $row) => $run,
            },
            #[cfg(feature = "postgres")]
            Session::Postgres(pool) => match (*pool, Row::Postgres) {
                ($executor, $row) => $run,
            },
            #[cfg(feature = "postgres")]
            Session::PostgresTransaction(transaction) => match (&mut ***transaction, Row::Postgres) {
                ($executor, $row) => $run,
            },
        }
    };
}

impl<'a> Session<'a> {
    pub fn on(pool: &'a Pool) -> Self {
        match pool {
            Pool::Sqlite(pool) => Self::Sqlite(pool),
            #[cfg(feature = "postgres")]
            Pool::Postgres(pool) => Self::Postgres(pool),
        }
    }

    pub async fn begin(pool: &Pool, sql: &'static str) -> Result<Self> {
        Ok(match pool {
            Pool::Sqlite(pool) => Self::SqliteTransaction(with_timeout(pool.begin_with(sql)).await?.into()),
            #[cfg(feature = "postgres")]
            Pool::Postgres(pool) => {
                Self::PostgresTransaction(with_timeout(pool.begin_with(sql)).await?.into())
            }
        })
    }

    pub async fn commit(self) -> Result<()> {
        match self {
            Self::SqliteTransaction(transaction) => with_timeout(transaction.commit()).await,
            #[cfg(feature = "postgres")]
            Self::PostgresTransaction(transaction) => with_timeout(transaction.commit()).await,
            _ => Ok(()),
        }
    }

    /// Runs a statement, and counts the rows that it changed.
    pub async fn run(&mut self, sql: impl SqlSafeStr, args: &[Arg<'_>]) -> Result<u64> {
        let sql = sql.into_sql_str();
        dispatch!(self, |executor, _| Ok(with_timeout(executor.execute(bind(sql, args)))
            .await?
            .rows_affected()))
    }

    fn stream(&mut self, sql: SqlStr, args: &[Arg<'_>]) -> BoxStream<'_, sqlx::Result<Row>> {
        dispatch!(self, |executor, row| executor.fetch(bind(sql, args)).map_ok(row).boxed())
    }

    /// Hands rows to `visit` as they arrive, so that a large result is never held twice.
    pub async fn each(
        &mut self,
        sql: impl SqlSafeStr,
        args: &[Arg<'_>],
        mut visit: impl FnMut(Row) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let mut rows = self.stream(sql.into_sql_str(), args);
        while let Some(row) = with_timeout(rows.try_next()).await? {
            if visit(row)?.is_break() {
                break;
            }
        }
        Ok(())
    }

    pub async fn all(&mut self, sql: impl SqlSafeStr, args: &[Arg<'_>]) -> Result<Vec<Row>> {
        with_timeout(self.stream(sql.into_sql_str(), args).try_collect()).await
    }

    pub async fn optional(&mut self, sql: impl SqlSafeStr, args: &[Arg<'_>]) -> Result<Option<Row>> {
        Ok(self.all(sql, args).await?.pop())
    }

    pub async fn one(&mut self, sql: impl SqlSafeStr, args: &[Arg<'_>]) -> Result<Row> {
        self.optional(sql, args).await?.ok_or_else(|| Error::corrupt("a row is missing"))
    }
}
