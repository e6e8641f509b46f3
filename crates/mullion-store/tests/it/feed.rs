use std::time::Duration;

use mullion_access::{Binding, Operation, Rule, Target};
use mullion_store::{Change, Error, Key, State, Store};
use tokio::time::timeout;

use crate::database::{LONG, TestDatabase, actor, bind, commit, member, p};

on_each_database!(
    a_refresh_reports_only_what_was_touched,
    a_follower_at_any_lag_ends_equal_to_a_fresh_load,
    a_refresh_reads_no_untouched_entry,
    a_follower_left_behind_the_feed_loads_everything,
    a_restored_backup_is_noticed,
    a_load_never_sees_half_a_commit,
    a_waiter_wakes_for_its_own_and_for_others_commits,
    a_dropped_commit_leaves_the_store_usable,
);

async fn a_refresh_reports_only_what_was_touched(database: &TestDatabase) {
    let store = database.open().await;
    let mut state = State::default();
    let (key, _) = Key::mint(p("analyst"), p("acme")).unwrap();
    for (change, expected) in [
        (bind("notes", "cluster"), (vec![p("notes")], false, false, false)),
        (Change::AddMember(member("analyst")), (vec![], true, false, false)),
        (
            Change::AddRule(Rule::deny(p("analyst"), Operation::Read, Target::Cluster)),
            (vec![], false, true, false),
        ),
        (Change::AddKey(key.clone()), (vec![], false, false, true)),
        (Change::RevokeKey(key.id), (vec![], false, false, true)),
    ] {
        commit(&store, [change]).await;
        let touched = store.refresh(&mut state).await.unwrap();
        assert_eq!((Vec::from_iter(touched.apps), touched.groups, touched.rules, touched.keys), expected);
        assert_eq!(state, store.load().await.unwrap());
    }
    assert!(store.refresh(&mut state).await.unwrap().is_empty());
}

async fn a_follower_at_any_lag_ends_equal_to_a_fresh_load(database: &TestDatabase) {
    let store = database.open().await;
    let binding = Binding::new("reader", p("group:staff"));
    let mut followers = Vec::new();
    for change in [
        bind("notes", "cluster"),
        Change::Unbind { app: p("notes"), binding },
        Change::AddMember(member("analyst")),
        Change::Pin { app: p("wiki"), tools: vec![] },
        bind("notes", "cluster"),
        Change::Disable { app: p("notes"), reach: p("tenant:acme") },
        Change::RemoveMember(member("analyst")),
        Change::Unpin(p("wiki")),
        Change::AddRule(Rule::deny(p("analyst"), Operation::Read, Target::Cluster)),
        Change::Uninstall { app: p("notes"), reach: p("cluster") },
        Change::RemoveRule(1),
    ] {
        followers.push(store.load().await.unwrap());
        commit(&store, [change]).await;
        let fresh = store.load().await.unwrap();
        for mut follower in followers.clone() {
            store.refresh(&mut follower).await.unwrap();
            assert_eq!(follower, fresh);
        }
    }
}

async fn a_refresh_reads_no_untouched_entry(database: &TestDatabase) {
    let store = database.open().await;
    commit(&store, [Change::AddMember(member("analyst"))]).await;
    let mut state = store.load().await.unwrap();
    database.sql("UPDATE mullion_entries SET body = 'unreadable'").await;
    commit(&store, [bind("notes", "cluster")]).await;
    assert!(store.refresh(&mut state).await.unwrap().apps.contains("notes"));
    assert!(matches!(store.load().await, Err(Error::Corrupt(_))));
}

async fn a_follower_left_behind_the_feed_loads_everything(database: &TestDatabase) {
    let store = database.open().await;
    commit(&store, [Change::AddMember(member("analyst")), bind("notes", "cluster")]).await;
    let mut state = store.load().await.unwrap();
    commit(&store, [Change::RemoveMember(member("analyst"))]).await;
    database.sql("UPDATE mullion_meta SET revision = revision + 5000").await;
    commit(&store, [bind("wiki", "cluster")]).await;

    let touched = store.refresh(&mut state).await.unwrap();
    assert_eq!((touched.apps, touched.groups, touched.rules), ([p("wiki")].into(), true, false));
    assert!(state.memberships.is_empty());
}

async fn a_restored_backup_is_noticed(database: &TestDatabase) {
    let store = database.open().await;
    commit(&store, [Change::AddMember(member("analyst"))]).await;
    let mut state = store.load().await.unwrap();
    let restore = "DELETE FROM mullion_entries; DELETE FROM mullion_revisions WHERE revision > 0;
        UPDATE mullion_meta SET revision = 0";
    database.sql(restore).await;
    commit(&store, [bind("notes", "cluster")]).await;
    commit(&store, [bind("wiki", "cluster")]).await;

    assert!(store.refresh(&mut state).await.unwrap().groups);
    assert_eq!(state, store.load().await.unwrap());
}

async fn a_load_never_sees_half_a_commit(database: &TestDatabase) {
    let (writer, reader) = (database.open().await, database.open().await);
    let write = async {
        for n in 0..30 {
            commit(&writer, ["a", "b"].map(|side| Change::AddMember(member(&format!("{side}{n}"))))).await;
        }
    };
    let read = async {
        let mut follower = State::default();
        while follower.revision < 30 {
            reader.refresh(&mut follower).await.unwrap();
            for state in [&reader.load().await.unwrap(), &follower] {
                assert_eq!(state.memberships.len() as i64, state.revision * 2);
            }
        }
    };
    tokio::join!(write, read);
}

async fn wakes(waiter: &Store, writer: &Store, app: &str) {
    let before = waiter.revision(LONG).await.unwrap();
    let mut changed = std::pin::pin!(waiter.changed(before));
    assert!(timeout(Duration::from_millis(150), &mut changed).await.is_err());
    commit(writer, [bind(app, "cluster")]).await;
    assert_eq!(timeout(LONG, changed).await.unwrap(), before + 1);
}

async fn a_waiter_wakes_for_its_own_and_for_others_commits(database: &TestDatabase) {
    let (store, other) = (database.open().await, database.open().await);
    wakes(&store, &store, "notes").await;
    wakes(&store, &other, "wiki").await;
    assert_eq!(timeout(LONG, store.changed(0)).await.unwrap(), 2);
    timeout(LONG, store.close()).await.unwrap();
}

async fn a_dropped_commit_leaves_the_store_usable(database: &TestDatabase) {
    let store = database.open().await;
    for polls in 1..25 {
        let pair = ["a", "b"].map(|side| Change::AddMember(member(&format!("{side}{polls}"))));
        let actor = actor();
        let (mut attempt, mut left) = (Box::pin(store.commit(&actor, pair)), polls);
        std::future::poll_fn(|context| {
            left -= 1;
            let is_done = attempt.as_mut().poll(context).is_ready() || left == 0;
            if is_done { std::task::Poll::Ready(()) } else { std::task::Poll::Pending }
        })
        .await;
        drop(attempt);
        commit(&store, [bind(&format!("app-{polls}"), "cluster")]).await;
        let state = store.load().await.unwrap();
        assert_eq!(state.memberships.len() as i64, (state.revision - polls) * 2);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_waiter_outlives_its_connections() {
    let database = TestDatabase::postgres().await;
    let store = database.open().await;
    wakes(&store, &store, "notes").await;
    let cut = "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity
        WHERE application_name = current_setting('application_name') AND pid <> pg_backend_pid()";
    database.sql(cut).await;
    wakes(&store, &database.open().await, "wiki").await;
    commit(&store, [bind("shop", "cluster")]).await;
    database.remove().await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn asking_the_revision_gives_up_in_time() {
    use sqlx::{Connection, Executor};
    let database = TestDatabase::postgres().await;
    let store = database.open().await;
    let mut blocker = sqlx::PgConnection::connect(&database.url).await.unwrap();
    blocker.execute("BEGIN; LOCK TABLE mullion_meta").await.unwrap();
    assert!(matches!(store.revision(Duration::from_millis(50)).await, Err(Error::Timeout)));
    blocker.close().await.unwrap();
    assert_eq!(store.revision(LONG).await.unwrap(), 0);
    database.remove().await;
}
