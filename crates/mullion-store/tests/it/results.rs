use futures_util::future::join_all;
use jiff::{SignedDuration, Timestamp};
use mullion_access::{Principal, Reach, Tenant};
use mullion_store::{Actor, Change, ResultInfo, ResultOwner, ResultRetention, Store};

use crate::database::TestDatabase;

on_each_database!(
    a_result_is_its_owners_alone_on_any_replica_until_it_expires,
    the_owners_oldest_goes_and_nobody_elses,
    calls_at_once_leave_no_more_than_the_space,
    purging_an_app_deletes_its_results,
);

const UNIT: usize = 20_000;

fn info() -> ResultInfo {
    ResultInfo { app: "files".parse().ok(), tool: "files_read".into(), token_limit: 100, tokens: 7 }
}

/// Each owner has room for three units, and all together for five.
async fn keep(store: &Store, user: &str, id: &str, units: usize) -> bool {
    let (tenant, user) = (Tenant::default(), user.parse::<Principal>().unwrap());
    let expires = Timestamp::now() + SignedDuration::from_hours(1);
    let retention = ResultRetention { expires, owner_bytes: 3 * UNIT as u64, total_bytes: 5 * UNIT as u64 };
    let owner = ResultOwner { tenant: &tenant, user: &user, is_delegated: false };
    store.keep_results(owner, &[(id, &"\0".repeat(units * UNIT), info())], retention).await.unwrap()
}

async fn kept<'a>(store: &Store, ids: &[&'a str]) -> Vec<&'a str> {
    let texts = join_all(ids.iter().map(|id| store.result_text(id))).await;
    ids.iter().zip(texts).filter_map(|(id, text)| text.unwrap().map(|_| *id)).collect()
}

async fn a_result_is_its_owners_alone_on_any_replica_until_it_expires(database: &TestDatabase) {
    let (one, other) = (database.open().await, database.open().await);
    assert!(keep(&one, "ann", "a", 1).await);
    let find = async |tenant: &str, user: &str, is_delegated| {
        let (tenant, user) = (tenant.parse().unwrap(), user.parse().unwrap());
        other.result_info(ResultOwner { tenant: &tenant, user: &user, is_delegated }, "a").await.unwrap()
    };
    assert_eq!(find("default", "ann", false).await, Some(info()));
    assert_eq!(other.result_text("a").await.unwrap(), Some("\0".repeat(UNIT)));
    for (tenant, user, is_delegated) in
        [("acme", "ann", false), ("default", "bob", false), ("default", "ann", true)]
    {
        assert_eq!(find(tenant, user, is_delegated).await, None);
    }
    database.sql("UPDATE mullion_results SET expires = created").await;
    assert_eq!(find("default", "ann", false).await, None);
    one.prune_results().await.unwrap();
    assert!(kept(&other, &["a"]).await.is_empty());
}

async fn the_owners_oldest_goes_and_nobody_elses(database: &TestDatabase) {
    let (store, ids) = (database.open().await, ["b1", "a1", "a2", "a3", "a4", "a5", "c1", "c2", "c3"]);
    assert!(keep(&store, "bob", "b1", 1).await);
    for id in ["a1", "a2", "a3", "a4"] {
        assert!(keep(&store, "ann", id, 1).await);
    }
    assert!(!keep(&store, "ann", "a5", 4).await);
    assert!(!keep(&store, "cat", "c1", 2).await);
    assert!(keep(&store, "cat", "c2", 1).await && keep(&store, "cat", "c3", 1).await);
    assert_eq!(kept(&store, &ids).await, ["b1", "a2", "a3", "a4", "c3"]);
}

async fn calls_at_once_leave_no_more_than_the_space(database: &TestDatabase) {
    let (replicas, ids) = ([database.open().await, database.open().await], ["1", "2", "3", "4", "5", "6"]);
    join_all(ids.iter().zip(replicas.iter().cycle()).map(|(id, store)| keep(store, "ann", id, 1))).await;
    assert_eq!(kept(&replicas[0], &ids).await.len(), 3);
}

async fn purging_an_app_deletes_its_results(database: &TestDatabase) {
    let store = database.open().await;
    assert!(keep(&store, "ann", "a", 1).await);
    let purge = Change::Purge { app: "files".parse().unwrap(), reach: Reach::Cluster };
    store.commit(&Actor::new("operator", "cli"), [purge]).await.unwrap();
    assert!(kept(&store, &["a"]).await.is_empty());
}
