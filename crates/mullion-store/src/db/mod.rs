//! One way to run a statement on either database. What differs between them is all in this module.

mod arg;
mod bulk_insert;
mod json_rows;
mod packed_rows;
#[cfg(feature = "postgres")]
pub(crate) mod postgres;
mod session;
mod sqlite;

use std::time::Duration;

pub(crate) use arg::Arg;
pub(crate) use bulk_insert::{Column, ColumnType};
pub(crate) use json_rows::{JsonRows, JsonType};
pub(crate) use packed_rows::PackedRows;
pub(crate) use session::{Row, Session};

use crate::schema::Opening;
use crate::{Error, Location, Result};
use futures_util::future::BoxFuture;

/// The longest that any one statement may take, waiting for a connection or a lock included.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(30);

/// What the two databases spell or do differently.
#[derive(Debug)]
pub(crate) struct Dialect {
    /// What each placeholder in the schema's SQL stands for.
    pub placeholders: &'static [(&'static str, &'static str)],
    /// How rows are exported and imported.
    pub json_rows: &'static JsonRows,
    /// Starts a transaction that will write.
    pub begin_write: &'static str,
    /// Starts a transaction whose reads all see one moment.
    pub begin_read: &'static str,
    /// Keeps other processes from migrating, if starting to write does not.
    pub lock_schema: Option<&'static str>,
    /// Counts the tables named `mullion_meta`, then those that show the database to be someone else's.
    pub count_tables: &'static str,
    /// Wakes other processes when the transaction commits.
    pub notify: Option<&'static str>,
    /// How often to look for a change that nothing announced.
    pub poll: Duration,
    /// Follows a parameter that is given an [`Arg::Time`].
    pub cast_to_time: &'static str,
    /// Reads the column `time` as text.
    pub time_as_text: &'static str,
    /// Reads the column `time` as whole seconds since 1970.
    pub time_as_seconds: &'static str,
    /// Whether a query has to name its index, since the planner has no statistics to choose by.
    pub needs_index_hints: bool,
    /// Makes other writers of the audit log wait for this transaction, if starting to write does not.
    pub lock_audit: Option<&'static str>,
}

#[derive(Clone, Debug)]
pub(crate) enum Pool {
    Sqlite(sqlx::SqlitePool),
    #[cfg(feature = "postgres")]
    Postgres(postgres::Pool),
}

#[derive(Debug)]
pub(crate) struct Db {
    pub dialect: &'static Dialect,
    readers: Pool,
    writers: Pool,
    /// For asking the revision, so that a busy store does not look like an unreachable one.
    pub watchers: Pool,
}

impl Db {
    pub fn open(location: &Location, opening: Opening) -> BoxFuture<'_, Result<Self>> {
        Box::pin(async move {
            match location {
                Location::Memory => sqlite::open_memory().await,
                Location::Sqlite(path) => sqlite::open_file(path, opening).await,
                #[cfg(feature = "postgres")]
                Location::Postgres(url) => postgres::open(url, opening).await,
                #[cfg(not(feature = "postgres"))]
                Location::Postgres(_) => Err(Error::Location("this build lacks the \"postgres\" feature")),
            }
        })
    }

    /// For single statements that read.
    pub fn reader(&self) -> Session<'_> {
        Session::on(&self.readers)
    }

    /// For single statements that write.
    pub fn writer(&self) -> Session<'_> {
        Session::on(&self.writers)
    }

    pub async fn begin_read(&self) -> Result<Session<'static>> {
        Session::begin(&self.readers, self.dialect.begin_read).await
    }

    pub async fn begin_write(&self) -> Result<Session<'static>> {
        Session::begin(&self.writers, self.dialect.begin_write).await
    }

    /// The writer goes last, since SQLite's last connection folds the log into the file if it may write.
    pub fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            for pool in [&self.watchers, &self.readers, &self.writers] {
                match pool {
                    Pool::Sqlite(pool) => pool.close().await,
                    #[cfg(feature = "postgres")]
                    Pool::Postgres(pool) => pool.connections.close().await,
                }
            }
        })
    }
}

async fn with_timeout<T>(work: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
    tokio::time::timeout(STATEMENT_TIMEOUT, work).await.map_err(|_| Error::Timeout)?.map_err(Error::database)
}
