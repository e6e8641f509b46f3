//! Runs statements, and reads their rows.
//!
//! An `async fn` is compiled again in each crate that awaits it. The futures that hold a driver are boxed to prevent that.

use std::ops::ControlFlow;

use futures_util::future::BoxFuture;
use futures_util::{Stream, TryStreamExt};
use sqlx::{Executor, Row as _, SqlSafeStr, SqlStr, Sqlite, Transaction};

use super::arg::bind;
#[cfg(feature = "postgres")]
use super::postgres;
use super::{Arg, Dialect, Pool, sqlite, with_timeout};
use crate::{Error, Result};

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
    getter!(maybe_int -> Option<i64>);
    getter!(text -> &str);
    getter!(maybe_text -> Option<&str>);
    getter!(bytes -> Vec<u8>);
}

/// A pool, on which each statement commits by itself, or a transaction, which is rolled back if dropped.
pub(crate) enum Session<'a> {
    Sqlite(&'a sqlx::SqlitePool),
    SqliteTransaction(Box<Transaction<'static, Sqlite>>),
    #[cfg(feature = "postgres")]
    Postgres(postgres::Session<'a>),
}

impl<'a> Session<'a> {
    pub fn on(pool: &'a Pool) -> Self {
        match pool {
            Pool::Sqlite(pool) => Self::Sqlite(pool),
            #[cfg(feature = "postgres")]
            Pool::Postgres(pool) => Self::Postgres(pool.session()),
        }
    }

    pub fn begin<'s>(pool: &'s Pool, sql: &'static str) -> BoxFuture<'s, Result<Session<'static>>> {
        Box::pin(async move {
            Ok(match pool {
                Pool::Sqlite(pool) => {
                    Session::SqliteTransaction(with_timeout(pool.begin_with(sql)).await?.into())
                }
                #[cfg(feature = "postgres")]
                Pool::Postgres(pool) => Session::Postgres(pool.begin(sql).await?),
            })
        })
    }

    pub fn dialect(&self) -> &'static Dialect {
        match self {
            Self::Sqlite(_) | Self::SqliteTransaction(_) => &sqlite::DIALECT,
            #[cfg(feature = "postgres")]
            Self::Postgres(_) => &postgres::DIALECT,
        }
    }

    pub fn commit(self) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            match self {
                Self::Sqlite(_) => Ok(()),
                Self::SqliteTransaction(transaction) => with_timeout(transaction.commit()).await,
                #[cfg(feature = "postgres")]
                Self::Postgres(session) => session.commit().await,
            }
        })
    }

    /// Runs a statement, and counts the rows that it changed.
    pub async fn run(&mut self, sql: impl SqlSafeStr, args: &[Arg<'_>]) -> Result<u64> {
        self.run_boxed(sql.into_sql_str(), args).await
    }

    fn run_boxed<'s>(&'s mut self, sql: SqlStr, args: &'s [Arg<'_>]) -> BoxFuture<'s, Result<u64>> {
        Box::pin(async move {
            let done = match self {
                Self::Sqlite(pool) => pool.execute(bind(sql, args)),
                Self::SqliteTransaction(transaction) => transaction.execute(bind(sql, args)),
                #[cfg(feature = "postgres")]
                Self::Postgres(session) => return session.run(bind(sql, args)).await,
            };
            Ok(with_timeout(done).await?.rows_affected())
        })
    }

    /// Hands rows to `visit` as they arrive, so that a large result is never held twice.
    pub async fn each(
        &mut self,
        sql: impl SqlSafeStr,
        args: &[Arg<'_>],
        mut visit: impl FnMut(Row) -> Result<ControlFlow<()>> + Send,
    ) -> Result<()> {
        self.each_boxed(sql.into_sql_str(), args, &mut visit).await
    }

    fn each_boxed<'s>(
        &'s mut self,
        sql: SqlStr,
        args: &'s [Arg<'_>],
        visit: &'s mut (dyn FnMut(Row) -> Result<ControlFlow<()>> + Send),
    ) -> BoxFuture<'s, Result<()>> {
        Box::pin(async move {
            let rows = match self {
                Self::Sqlite(pool) => pool.fetch(bind(sql, args)),
                Self::SqliteTransaction(transaction) => transaction.fetch(bind(sql, args)),
                #[cfg(feature = "postgres")]
                Self::Postgres(session) => return session.each(bind(sql, args), visit).await,
            };
            visit_rows(rows.map_ok(Row::Sqlite), visit).await
        })
    }

    pub async fn all(&mut self, sql: impl SqlSafeStr, args: &[Arg<'_>]) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        let reading = self.each(sql, args, |row| {
            rows.push(row);
            Ok(ControlFlow::Continue(()))
        });
        reading.await?;
        Ok(rows)
    }

    pub async fn optional(&mut self, sql: impl SqlSafeStr, args: &[Arg<'_>]) -> Result<Option<Row>> {
        Ok(self.all(sql, args).await?.pop())
    }

    pub async fn one(&mut self, sql: impl SqlSafeStr, args: &[Arg<'_>]) -> Result<Row> {
        self.optional(sql, args).await?.ok_or_else(|| Error::corrupt("a row is missing"))
    }
}

pub(super) async fn visit_rows(
    mut rows: impl Stream<Item = sqlx::Result<Row>> + Unpin,
    mut visit: impl FnMut(Row) -> Result<ControlFlow<()>>,
) -> Result<()> {
    while let Some(row) = with_timeout(rows.try_next()).await? {
        if visit(row)?.is_break() {
            break;
        }
    }
    Ok(())
}
