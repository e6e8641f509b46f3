use std::path::Path;

use futures_util::future::join_all;
use mullion_store::{Change, Error, Location, State, Store};

use crate::database::{LONG, TestDatabase, actor, bind, commit, member, p};

on_each_database!(
    many_may_make_the_store_at_once,
    a_second_row_of_meta_in_format_1_is_merged,
    a_newer_store_is_refused_also_while_open
);

async fn many_may_make_the_store_at_once(database: &TestDatabase) {
    let add =
        async |n| commit(&database.open().await, [Change::AddMember(member(&format!("user-{n}")))]).await;
    join_all((0..8).map(add)).await;
    assert_eq!(database.open().await.load().await.unwrap().memberships.len(), 8);
}

async fn a_second_row_of_meta_in_format_1_is_merged(database: &TestDatabase) {
    crate::released::write_format_1(database).await;
    database.sql("INSERT INTO mullion_meta VALUES (1, 0, 0)").await;
    let store = database.open().await;
    let key = store.load().await.unwrap().keys.into_keys().next().unwrap();
    commit(&store, [Change::RevokeKey(key)]).await;
    assert_eq!(database.pairs("SELECT last_rule, '' FROM mullion_meta").await, [(3, String::new())]);
}

async fn a_newer_store_is_refused_also_while_open(database: &TestDatabase) {
    let store = database.open().await;
    database.sql("UPDATE mullion_meta SET format = 3").await;
    let errors = [
        Store::open(&database.url).await.err(),
        store.revision(LONG).await.err(),
        store.load().await.err(),
        store.refresh(&mut State::default()).await.err(),
        store.commit(&actor(), [bind("notes", "cluster")]).await.err(),
    ];
    for error in errors {
        assert!(matches!(error, Some(Error::Newer { found: 3, supported: 2 })), "{error:?}");
    }
}

async fn refused_untouched(file: &Path) -> Error {
    let log = file.with_extension("db-wal");
    let bytes = || (std::fs::read(file).unwrap(), std::fs::read(&log).unwrap_or_default());
    let before = bytes();
    let error = Store::open(&format!("sqlite:{}", file.display())).await.unwrap_err();
    assert!(bytes() == before, "the store was altered");
    error
}

#[tokio::test]
async fn a_newer_store_keeps_its_bytes() {
    let database = TestDatabase::sqlite();
    let store = database.open().await;
    store.load().await.unwrap();
    database.sql("UPDATE mullion_meta SET format = 3").await;

    // As a crash leaves it, with the newer format only in the log.
    let crashed = database.folder.path().join("crashed.db");
    std::fs::copy(database.file(), &crashed).unwrap();
    std::fs::copy(database.file().with_extension("db-wal"), crashed.with_extension("db-wal")).unwrap();
    assert!(matches!(refused_untouched(&crashed).await, Error::Newer { .. }));

    store.close().await;
    assert!(matches!(refused_untouched(&database.file()).await, Error::Newer { .. }));

    let backup = database.folder.path().join("backup.db");
    database.sql(&format!("VACUUM INTO '{}'", backup.display())).await;
    assert!(matches!(refused_untouched(&backup).await, Error::Newer { .. }));
}

#[tokio::test]
async fn someone_elses_file_keeps_its_bytes() {
    let database = TestDatabase::sqlite();
    database.sql("CREATE TABLE recipes (name TEXT)").await;
    assert!(matches!(refused_untouched(&database.file()).await, Error::NotAStore));
    std::fs::write(database.file(), "[server]\n".repeat(99)).unwrap();
    assert!(matches!(refused_untouched(&database.file()).await, Error::NotAStore));
}

#[cfg(unix)]
#[tokio::test]
async fn files_are_private_and_named_as_typed() {
    use std::os::unix::fs::PermissionsExt;
    let database = TestDatabase::sqlite();
    for name in ["a b.db", "q?mode=memory", "100%20#x", "file:é'\".db"] {
        let location = p::<Location>(&format!("sqlite:new/{name}")).relative_to(database.folder.path());
        let store = Store::open_at(location).await.unwrap();
        store.server_secret().await.unwrap();
        for suffix in ["", "-wal", "-shm", ".secret"] {
            let file = database.folder.path().join(format!("new/{name}{suffix}")).metadata().unwrap();
            assert_eq!(file.permissions().mode() & 0o777, 0o600);
            assert!(file.len() > 0);
        }
    }
}

#[tokio::test]
async fn a_store_in_memory_is_shared_by_its_clones_alone() {
    let store = Store::open("sqlite::memory:").await.unwrap();
    store.commit(&actor(), [Change::RemoveRule(1)]).await.unwrap_err();
    commit(&store.clone(), [bind("notes", "cluster")]).await;
    assert_eq!(store.load().await.unwrap().revision, 1);
    assert_eq!(store.revision(LONG).await.unwrap(), 1);
    assert_eq!(Store::open("sqlite::memory:").await.unwrap().load().await.unwrap().revision, 0);
}

#[test]
fn usual_spellings_name_the_same_file() {
    for (typed, meant) in
        [("SQLite:a.db", "a.db"), ("sqlite://a.db", "a.db"), ("sqlite:///var/a.db", "/var/a.db")]
    {
        assert_eq!(p::<Location>(typed).to_string(), format!("sqlite:{meant}"));
    }
    assert!("sqlite:".parse::<Location>().is_err() && "a.db".parse::<Location>().is_err());
}

#[tokio::test]
async fn no_error_shows_a_password() {
    let server = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = server.local_addr().unwrap();
    tokio::spawn(async move { while server.accept().await.is_ok() {} });
    for url in [
        format!("postgres://mullion:planted@{address}/db"),
        format!("postgres://mullion:planted/x@{address}/db"),
        format!("postgres://mullion@{address}/db?password=planted&sslmode=planted"),
        format!("mysql://mullion:planted@{address}/db"),
    ] {
        let error = Store::open(&url).await.unwrap_err();
        let location = url.parse::<Location>().map(|location| format!("{location} {location:?}"));
        assert!(!format!("{error} {error:?} {location:?}").contains("planted"));
    }
}
