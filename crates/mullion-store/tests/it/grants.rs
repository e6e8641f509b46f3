use futures_util::future::join_all;
use jiff::{SignedDuration, Timestamp};
use mullion_access::Reach;
use mullion_store::{Actor, Change, Grant, GrantedClient, MAX_GRANTS, Outcome, Store};

use crate::database::TestDatabase;

on_each_database!(
    of_racing_replicas_one_updates_a_grant,
    grants_are_found_by_tenant_and_by_words,
    the_state_names_the_grants_that_have_ended,
    a_persons_grants_and_the_unused_clients_are_bounded,
);

fn session(id: &str, tenant: &str) -> Grant {
    let expires = Timestamp::now() + SignedDuration::from_hours(1);
    Grant::new(id.to_owned(), "analyst".parse().unwrap(), tenant.parse().unwrap(), expires)
}

fn add(id: &str, tenant: &str) -> Change {
    let mut grant = session(id, tenant);
    grant.client =
        Some(GrantedClient { id: "used".into(), name: "Editor".into(), redirect_uri: "editor:/".into() });
    Change::AddGrant(grant.into())
}

async fn commit(store: &Store, changes: impl Into<Vec<Change>>) -> Vec<Outcome> {
    store.commit(&Actor::new("operator", "cli"), changes).await.unwrap().outcomes
}

async fn of_racing_replicas_one_updates_a_grant(database: &TestDatabase) {
    let replicas = [database.open().await, database.open().await, database.open().await];
    commit(&replicas[0], [add("a", "acme")]).await;
    let grant = replicas[1].grant("a").await.unwrap().unwrap();
    let attempts = replicas.iter().map(async |store| store.update_grant(&mut grant.clone()).await.unwrap());
    assert_eq!(join_all(attempts).await.into_iter().filter(|won| *won).count(), 1);

    let mut grant = replicas[2].grant("a").await.unwrap().unwrap();
    grant.expires = Timestamp::now() - SignedDuration::from_secs(1);
    assert!(replicas[2].update_grant(&mut grant).await.unwrap());
    assert!(
        replicas[0].grant("a").await.unwrap().is_none() && replicas[0].grants(None).await.unwrap().is_empty()
    );
}

async fn the_state_names_the_grants_that_have_ended(database: &TestDatabase) {
    let store = database.open().await;
    let mut state = store.load().await.unwrap();
    commit(&store, [add("a", "acme"), add("b", "acme"), add("c", "globex")]).await;
    store.start_session(&session("s", "acme")).await.unwrap();
    let end = |id: &str| Change::EndGrant { id: id.into(), cause: "a test".into() };
    assert_eq!(commit(&store, [end("a"), end("a")]).await, [Outcome::Applied, Outcome::Unchanged]);
    let (user, reach) = ("analyst".parse().unwrap(), Reach::Tenant("acme".parse().unwrap()));
    commit(&store, [Change::RemoveUser { user, reach, keep_denies: false }]).await;
    assert!(store.refresh(&mut state).await.unwrap().grants);
    assert_eq!(Vec::from_iter(&state.ended_grants), ["a", "b"]);
    assert_eq!(Vec::from_iter(store.grants(None).await.unwrap().into_iter().map(|grant| grant.id)), ["c"]);

    database.sql(r#"UPDATE mullion_entries SET body = '{"ended_grant":["a","2020-01-01T00:00:00Z"]}' WHERE name LIKE 'ended_grant%"a"'"#).await;
    commit(&store, [end("c")]).await;
    store.refresh(&mut state).await.unwrap();
    assert_eq!(Vec::from_iter(&state.ended_grants), ["b", "c"]);
}

async fn a_persons_grants_and_the_unused_clients_are_bounded(database: &TestDatabase) {
    let store = database.open().await;
    let mut first = add("first", "acme");
    if let Change::AddGrant(grant) = &mut first {
        grant.expires -= SignedDuration::from_mins(1);
    }
    store.start_session(&session("s", "acme")).await.unwrap();
    commit(
        &store,
        Vec::from_iter([first].into_iter().chain((0..MAX_GRANTS).map(|id| add(&id.to_string(), "acme")))),
    )
    .await;
    assert_eq!(store.grants(Some(&"analyst".parse().unwrap())).await.unwrap().len() as i64, MAX_GRANTS + 1);
    assert_eq!(Vec::from_iter(store.load().await.unwrap().ended_grants), ["first"]);

    database
        .sql(
            "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)
        INSERT INTO mullion_oauth_clients SELECT 'c' || i, i, '{}' FROM n UNION ALL SELECT 'used', 0, '{}'",
        )
        .await;
    store.register_client("new", "{}").await.unwrap();
    for (id, is_kept) in [("used", true), ("c1", false), ("c2", true), ("new", true)] {
        assert_eq!(store.registered_client(id).await.unwrap().is_some(), is_kept, "{id}");
    }
}

async fn grants_are_found_by_tenant_and_by_words(database: &TestDatabase) {
    let store = database.open().await;
    assert!(store.users_with_records(None).await.unwrap().is_empty());
    commit(&store, [add("a", "acme"), add("b", "globex")]).await;
    store.start_session(&session("s", "acme")).await.unwrap();
    let acme = "acme".parse().unwrap();
    for (tenant, search, count) in
        [(None, "", 3), (Some(&acme), "", 2), (None, "EDITOR analyst", 2), (None, "x9%", 0)]
    {
        assert_eq!(store.find_grants(tenant, search, 10).await.unwrap().len(), count, "{search}");
    }
    assert_eq!(store.users_with_records(Some(&acme)).await.unwrap()[0].as_str(), "analyst");
    assert!(store.users_with_records(Some(&"initech".parse().unwrap())).await.unwrap().is_empty());
    assert_eq!(store.tenants_with_grants().await.unwrap().len(), 2);
    assert!(store.users_with_secrets(None).await.unwrap().is_empty());
}
