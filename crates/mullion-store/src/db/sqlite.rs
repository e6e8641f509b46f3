//! SQLite: one writer, several readers, a write-ahead log that is synced at each commit.

use std::path::Path;
use std::time::{Duration, Instant};

use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, Connection};

use super::{Db, Dialect, Pool, STATEMENT_TIMEOUT};
use crate::schema::{self, Opening};
use crate::{Error, Result, private_file};

const READONLY_ROLLBACK: i32 = 776;
const PAGE_BYTES: u32 = 16 << 10;

pub(super) static DIALECT: Dialect = Dialect {
    placeholders: &[
        ("{bytes}", "BLOB"),
        ("{serial_key}", "INTEGER PRIMARY KEY AUTOINCREMENT"),
        ("{time}", "TEXT"),
        ("{text_in_byte_order}", "TEXT"),
        // Every index ends with the row's id already.
        ("{then_id}", ""),
    ],
    json_rows: &super::json_rows::SQLITE,
    begin_write: "BEGIN IMMEDIATE",
    begin_read: "BEGIN",
    lock_schema: None,
    count_tables: "SELECT count(*) FILTER (WHERE name = 'mullion_meta'), count(*) FROM sqlite_schema",
    notify: None,
    poll: Duration::from_millis(100),
    cast_to_time: "",
    time_as_text: "time",
    // Given the fraction too, SQLite would round the last moments of a second up.
    time_as_seconds: "unixepoch(substr(time, 1, 19))",
    needs_index_hints: true,
    lock_audit: None,
};

fn options() -> SqliteConnectOptions {
    SqliteConnectOptions::new()
        .busy_timeout(STATEMENT_TIMEOUT)
        .row_buffer_size(16)
        .disable_statement_logging()
}

fn pool(size: u32, options: SqliteConnectOptions) -> Pool {
    let pool = SqlitePoolOptions::new()
        .max_connections(size)
        .acquire_timeout(STATEMENT_TIMEOUT)
        .test_before_acquire(false)
        .idle_timeout(None)
        .max_lifetime(None)
        // On a full disk SQLite ends the transaction by itself, and the driver would take it as open for ever.
        .after_release(|connection, _| {
            Box::pin(async move {
                if connection.is_in_transaction() {
                    connection.ping().await?;
                }
                Ok(!connection.is_in_transaction())
            })
        });
    Pool::Sqlite(pool.connect_lazy_with(options))
}

pub(super) async fn open_memory() -> Result<Db> {
    let only = pool(1, options());
    let db = Db { dialect: &DIALECT, readers: only.clone(), watchers: only.clone(), writers: only };
    schema::migrate(&db).await?;
    Ok(db)
}

/// `path` is absolute: SQLite would read a relative one that starts with `file:` as a URI.
pub(super) async fn open_file(path: &Path, opening: Opening) -> Result<Db> {
    if opening == Opening::Existing && !path.try_exists().map_err(|cause| Error::file(path, cause))? {
        return Err(Error::NoStore);
    }
    let path = path.to_owned();
    let options = options().filename(&path);
    private_file::blocking(move || private_file::create_if_missing(&path, b"")).await?;

    let readers = pool(4, options.clone().read_only(true));
    // In a new file. Each page is written with two system calls, and audit records fill many.
    let options = options.page_size(PAGE_BYTES);
    let options = options.synchronous(SqliteSynchronous::Full).pragma("fullfsync", "ON");
    // The cache (16 MB) holds what one batch of audit records touches. The log shrinks again after a migration.
    let writers = pool(1, options.pragma("cache_size", "-16000").pragma("journal_size_limit", "64000000"));
    let db = Db { dialect: &DIALECT, watchers: readers.clone(), readers, writers };
    match prepare(&db, opening).await {
        Ok(()) => Ok(db),
        Err(error) => {
            db.close().await;
            Err(error)
        }
    }
}

/// Nothing is opened for writing until a reader has found the file to be one that this build may change.
async fn prepare(db: &Db, opening: Opening) -> Result<()> {
    let needs_migration = match schema::needs_migration(db, opening).await {
        // A process died while making the store, and only a writer can undo its half-made file.
        Err(error) if error.sqlite_code() == Some(READONLY_ROLLBACK) => opening != Opening::ForImport,
        other => other?,
    };
    use_write_ahead_log(db).await?;
    if needs_migration { schema::migrate(db).await } else { Ok(()) }
}

/// This is the one statement for which SQLite does not wait out another process's lock.
async fn use_write_ahead_log(db: &Db) -> Result<()> {
    let start = Instant::now();
    loop {
        match db.writer().run("PRAGMA journal_mode = WAL", &[]).await {
            Err(error) if error.is_busy() && start.elapsed() < STATEMENT_TIMEOUT => {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
            other => return other.map(drop),
        }
    }
}
