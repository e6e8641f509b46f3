//! The store's suite. A test listed in `on_each_database!` runs on SQLite, on PostgreSQL, and through PgBouncer.
//!
//! To run all of it, put `pgbouncer`, `pg_dump`, `pg_restore`, `psql` and `openssl` on the `PATH`, set
//! `MULLION_TEST_POSTGRES=postgres://postgres@127.0.0.1/postgres`, and run
//! `cargo test -p mullion-store -- --include-ignored`. The benchmarks are `cargo bench -p mullion-store`.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

macro_rules! on_each_database {
    ($($test:ident),* $(,)?) => {
        mod sqlite {
            $(#[tokio::test]
            async fn $test() {
                let database = crate::database::TestDatabase::sqlite();
                tokio::spawn(async move { super::$test(&database).await }).await.unwrap();
            })*
        }

        mod postgres {
            $(#[tokio::test]
            #[ignore = "needs PostgreSQL"]
            async fn $test() {
                let database = crate::database::TestDatabase::postgres().await;
                super::$test(&database).await;
                database.remove().await;
            })*
        }

        #[cfg(unix)]
        mod pgbouncer {
            $(#[tokio::test]
            #[ignore = "needs PostgreSQL and PgBouncer"]
            async fn $test() {
                let mut database = crate::database::TestDatabase::postgres().await;
                let _pooler = crate::pgbouncer::PgBouncer::start(&mut database, "").await;
                super::$test(&database).await;
                database.remove().await;
            })*
        }
    };
}

mod approvals;
mod audit;
mod authority;
mod changes;
mod crash;
mod database;
mod export;
mod feed;
mod grants;
mod notes;
mod opening;
#[cfg(unix)]
mod pgbouncer;
#[cfg(unix)]
mod postgres;
mod released;
mod results;
mod secrets;
mod spent_ids;
mod trees;
mod users;
