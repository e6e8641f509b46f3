use futures_util::future::join_all;
use jiff::{SignedDuration, Timestamp};

use crate::database::TestDatabase;

on_each_database!(of_racing_replicas_one_spends_an_id, an_expired_id_is_refused_and_in_time_forgotten);

fn in_an_hour() -> Timestamp {
    Timestamp::now() + SignedDuration::from_hours(1)
}

async fn of_racing_replicas_one_spends_an_id(database: &TestDatabase) {
    let replicas = [database.open().await, database.open().await, database.open().await];
    for id in ["a", "a\0", &"long".repeat(5000)] {
        assert!(!replicas[0].is_spent(id).await.unwrap());
        let attempts = replicas.iter().cycle().take(9).map(|store| store.spend(id, in_an_hour()));
        let won = join_all(attempts).await.into_iter().map(Result::unwrap).filter(|won| *won);
        assert_eq!(won.count(), 1);
        assert!(replicas[2].is_spent(id).await.unwrap());
    }
}

async fn an_expired_id_is_refused_and_in_time_forgotten(database: &TestDatabase) {
    let store = database.open().await;
    assert!(!store.spend("late", Timestamp::now()).await.unwrap());
    assert!(store.spend("old", in_an_hour()).await.unwrap());
    database.sql("UPDATE mullion_spent_ids SET expires = expires - 7200").await;
    assert!(store.spend("new", in_an_hour()).await.unwrap());
    assert!(!store.is_spent("old").await.unwrap() && store.is_spent("new").await.unwrap());
}
