//! Statements on PostgreSQL, reached directly or through a pooler.
//!
//! A pooler in transaction mode gives each transaction any of the server's connections. So a statement there is
//! not kept prepared, and always runs in a transaction: the driver prepares and runs it in two exchanges.

use std::ops::ControlFlow;

use futures_util::TryStreamExt;
use sqlx::postgres::PgArguments;
use sqlx::{Executor, PgPool, Postgres, Transaction};

use crate::Result;
use crate::db::session::visit_rows;
use crate::db::{Row, with_timeout};

type Query = sqlx::query::Query<'static, Postgres, PgArguments>;

#[derive(Clone, Debug)]
pub(crate) struct Pool {
    pub connections: PgPool,
    pub is_behind_pooler: bool,
}

pub(crate) enum Session<'a> {
    Direct(&'a PgPool),
    BehindPooler(&'a PgPool),
    Transaction(Box<Transaction<'static, Postgres>>),
}

impl Pool {
    pub fn session(&self) -> Session<'_> {
        if self.is_behind_pooler {
            Session::BehindPooler(&self.connections)
        } else {
            Session::Direct(&self.connections)
        }
    }

    pub async fn begin(&self, sql: &'static str) -> Result<Session<'static>> {
        Ok(Session::Transaction(with_timeout(self.connections.begin_with(sql)).await?.into()))
    }
}

impl Session<'_> {
    pub async fn commit(self) -> Result<()> {
        match self {
            Self::Transaction(transaction) => with_timeout(transaction.commit()).await,
            Self::Direct(_) | Self::BehindPooler(_) => Ok(()),
        }
    }

    pub async fn run(&mut self, query: Query) -> Result<u64> {
        let done = match self {
            Self::Direct(pool) => with_timeout(pool.execute(query)).await?,
            Self::Transaction(transaction) => with_timeout(transaction.execute(query)).await?,
            Self::BehindPooler(pool) => {
                let mut transaction = with_timeout(pool.begin_with(super::DIALECT.begin_write)).await?;
                let done = with_timeout(transaction.execute(query)).await?;
                with_timeout(transaction.commit()).await?;
                done
            }
        };
        Ok(done.rows_affected())
    }

    pub async fn each(
        &mut self,
        query: Query,
        visit: impl FnMut(Row) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        match self {
            Self::Direct(pool) => visit_rows(pool.fetch(query).map_ok(Row::Postgres), visit).await,
            Self::Transaction(transaction) => {
                visit_rows(transaction.fetch(query).map_ok(Row::Postgres), visit).await
            }
            Self::BehindPooler(pool) => {
                let mut transaction = with_timeout(pool.begin()).await?;
                visit_rows(transaction.fetch(query).map_ok(Row::Postgres), visit).await?;
                with_timeout(transaction.commit()).await
            }
        }
    }
}
