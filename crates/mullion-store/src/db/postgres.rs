//! PostgreSQL: any number of replicas, woken by notifications.

use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use sqlx::postgres::{PgConnectOptions, PgListener, PgPoolOptions};
use sqlx::{ConnectOptions, Connection, PgPool};
use tokio::sync::watch;

use super::{Db, Dialect, PATIENCE, Pool, patiently};
use crate::{Error, Result, schema};

const PING_TIMEOUT: Duration = Duration::from_secs(2);

static DIALECT: Dialect = Dialect {
    bytes_type: "BYTEA",
    serial_key: "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
    // The time-out frees the locks of a replica that is cut off in mid-commit.
    begin_write: "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '20s'",
    begin_read: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
    // The number is "mullion" in ASCII.
    lock_schema: Some("SELECT pg_advisory_xact_lock(30809880997228398)"),
    count_tables: "SELECT count(*), 0::BIGINT FROM pg_tables
        WHERE tablename = 'mullion_meta' AND schemaname = ANY (current_schemas(false))",
    notify: Some("NOTIFY mullion"),
    poll: Duration::from_millis(500),
    find: "strpos",
};

/// A connection is pinged on its way in and out of the pool, so that one whose server restarted or was
/// cut off neither fails a statement nor keeps its place.
fn pool(size: u32, options: PgConnectOptions) -> Pool {
    let pool = PgPoolOptions::new()
        .max_connections(size)
        .acquire_timeout(PATIENCE)
        .test_before_acquire(false)
        .before_acquire(|connection, _| Box::pin(is_alive(connection)))
        .after_release(|connection, _| Box::pin(is_alive(connection)));
    Pool::Postgres(pool.connect_lazy_with(options))
}

async fn is_alive(connection: &mut sqlx::PgConnection) -> sqlx::Result<bool> {
    let ping = tokio::time::timeout(PING_TIMEOUT, connection.ping()).await;
    ping.map_err(std::io::Error::from)?.map(|()| true)
}

pub(super) async fn open(url: &SecretString) -> Result<Db> {
    let options: PgConnectOptions = url.expose_secret().parse().map_err(|_| {
        Error::Location("the PostgreSQL URL does not parse; percent-encode any / ? # or @ in its password")
    })?;
    let options = options.disable_statement_logging();
    // A pool retries in silence, and would report a wrong address only as a time-out.
    patiently(patiently(options.connect()).await?.close()).await?;

    let main = pool(10, options.clone());
    let db = Db { dialect: &DIALECT, readers: main.clone(), writers: main, watchers: pool(3, options) };
    if !schema::is_current(&db).await? {
        schema::migrate(&db).await?;
    }
    Ok(db)
}

/// Signals `wake` for each notification, until the pool is closed or the task is aborted.
pub(crate) async fn listen(pool: PgPool, wake: watch::Sender<()>) {
    while !pool.is_closed() {
        if let Err(error) = relay(&pool, &wake).await {
            tracing::debug!(%error, "not listening for store changes; polling meanwhile");
            tokio::time::sleep(DIALECT.poll).await;
        }
    }
}

async fn relay(pool: &PgPool, wake: &watch::Sender<()>) -> sqlx::Result<()> {
    let mut listener = PgListener::connect_with(pool).await?;
    listener.listen("mullion").await?;
    loop {
        // Also on connecting and reconnecting, since what was sent meanwhile is lost.
        wake.send_replace(());
        listener.try_recv().await?;
    }
}

#[cfg(test)]
mod tests {
    use sqlx::Executor;

    use super::*;

    /// Polling would hide a deaf listener from every test of the store as a whole.
    #[tokio::test]
    #[ignore = "needs PostgreSQL"]
    async fn the_listener_hears_what_a_commit_sends() {
        let pool = PgPool::connect(&std::env::var("MULLION_TEST_POSTGRES").unwrap()).await.unwrap();
        let (wake, mut woken) = watch::channel(());
        tokio::spawn(listen(pool.clone(), wake));
        tokio::time::timeout(PATIENCE, woken.changed()).await.unwrap().unwrap();
        pool.execute(DIALECT.notify.unwrap()).await.unwrap();
        tokio::time::timeout(PATIENCE, woken.changed()).await.unwrap().unwrap();
    }
}
