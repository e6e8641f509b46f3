//! The store's suite. A test listed in `on_both!` runs on SQLite and on PostgreSQL.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

macro_rules! on_both {
    ($($test:ident),* $(,)?) => {
        mod sqlite {
            $(#[tokio::test]
            async fn $test() {
                let place = crate::place::Place::sqlite();
                tokio::spawn(async move { super::$test(&place).await }).await.unwrap();
            })*
        }

        mod postgres {
            $(#[tokio::test]
            #[ignore = "needs PostgreSQL"]
            async fn $test() {
                let place = crate::place::Place::postgres().await;
                super::$test(&place).await;
                place.remove().await;
            })*
        }
    };
}

mod audit;
mod changes;
mod crash;
mod feed;
mod opening;
mod place;
mod released;
mod secrets;
mod spent_ids;
mod trees;
