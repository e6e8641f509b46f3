use mullion_store::{Change, Error, Key, Owner, SecretId, Secrets, Store};
use secrecy::ExposeSecret;

use crate::database::{TestDatabase, commit, p};

on_each_database!(
    each_owner_has_its_own_secret,
    a_secret_opens_only_with_its_key_and_in_its_place,
    a_refresh_loses_to_any_write_since_its_read,
    all_secrets_are_listed_with_the_key_that_opens_each,
);

fn id(owner: Owner) -> SecretId {
    SecretId { app: p("mail"), owner, name: "token".into() }
}

fn user(name: &str) -> SecretId {
    id(Owner::User(p("acme"), p(name)))
}

async fn text(secrets: &Secrets, id: &SecretId) -> Option<String> {
    secrets.get(id).await.unwrap().map(|secret| secret.value.expose_secret().into())
}

async fn each_owner_has_its_own_secret(database: &TestDatabase) {
    let secrets = database.open().await.secrets(&"key".into());
    let elsewhere = id(Owner::User(p("globex"), p("analyst")));
    let ids = [id(Owner::Shared), id(Owner::Tenant(p("acme"))), user("analyst"), user("reader"), elsewhere];
    for id in &ids {
        secrets.put(id, &format!("{id:?}").into()).await.unwrap();
    }
    for id in &ids {
        assert_eq!(text(&secrets, id).await, Some(format!("{id:?}")));
        assert!(secrets.delete(id).await.unwrap());
        assert_eq!(text(&secrets, id).await, None);
    }
}

async fn a_secret_opens_only_with_its_key_and_in_its_place(database: &TestDatabase) {
    let store = database.open().await;
    let secrets = store.secrets(&"key".into());
    secrets.put(&user("analyst"), &"token".into()).await.unwrap();
    assert!(matches!(
        store.secrets(&"other".into()).get(&user("analyst")).await,
        Err(Error::Undecryptable(_))
    ));
    database.sql("UPDATE mullion_cells SET collection = 'reader'").await;
    assert!(matches!(secrets.get(&user("reader")).await, Err(Error::Undecryptable(_))));
}

async fn a_refresh_loses_to_any_write_since_its_read(database: &TestDatabase) {
    let (secrets, id) = (database.open().await.secrets(&"key".into()), user("analyst"));
    assert!(secrets.compare_and_swap(&id, None, &"one".into()).await.unwrap());
    let seen = secrets.get(&id).await.unwrap();
    assert!(secrets.compare_and_swap(&id, seen.as_ref(), &"one".into()).await.unwrap());
    assert!(!secrets.compare_and_swap(&id, seen.as_ref(), &"two".into()).await.unwrap());
    assert_eq!(text(&secrets, &id).await.unwrap(), "one");
}

async fn all_secrets_are_listed_with_the_key_that_opens_each(database: &TestDatabase) {
    let store = database.open().await;
    let ids = [id(Owner::Shared), id(Owner::Tenant(p("acme"))), user("https://id.example#a b")];
    for (id, key) in ids.iter().zip(["new", "old", "lost"]) {
        store.secrets(&key.into()).put(id, &key.into()).await.unwrap();
    }
    let secrets = store.secrets(&"new".into()).with_old_keys(&["other".into(), "old".into()]);
    let all = secrets.all().await.unwrap();
    assert!(all.iter().map(|(id, _)| id).eq(&ids));
    let opened = all.iter().map(|(_, it)| it.as_ref().map(|it| (it.value.expose_secret(), it.has_old_key)));
    assert_eq!(opened.collect::<Vec<_>>(), [Some(("new", false)), Some(("old", true)), None]);
}

#[tokio::test]
async fn the_database_file_holds_no_secret() {
    let database = TestDatabase::sqlite();
    let store = database.open().await;
    let server = store.server_secret().await.unwrap();
    let (key, minted) = Key::mint(p("support-bot"), p("acme")).unwrap();
    commit(&store, [Change::AddKey(key)]).await;
    store.secrets(&server).put(&user("analyst"), &"planted-token".into()).await.unwrap();
    let read = store.secrets(&server).get(&user("analyst")).await.unwrap();
    store.close().await;

    let seen = format!("{}{read:?}", String::from_utf8_lossy(&std::fs::read(database.file()).unwrap()));
    assert!(seen.contains("support-bot"));
    for secret in [server.expose_secret(), minted.expose_secret(), "planted-token"] {
        assert!(!seen.contains(secret));
    }
}

#[tokio::test]
async fn the_server_secret_is_made_once() {
    let database = TestDatabase::sqlite();
    let secret = async |store: Store| store.server_secret().await.map(|it| it.expose_secret().to_owned());
    let (first, second) =
        tokio::try_join!(secret(database.open().await), secret(database.open().await)).unwrap();
    assert_eq!((first.len(), &first), (64, &second));
    assert_ne!(secret(Store::open("sqlite::memory:").await.unwrap()).await.unwrap(), second);

    let file = database.folder.path().join("store.db.secret");
    std::fs::write(&file, format!("\u{feff}{first}\r\n")).unwrap();
    assert_eq!(secret(database.open().await).await.unwrap(), first);
    std::fs::write(&file, "").unwrap();
    assert!(matches!(secret(database.open().await).await, Err(Error::Corrupt(_))));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn replicas_must_be_given_their_secret() {
    let database = TestDatabase::postgres().await;
    assert!(matches!(database.open().await.server_secret().await, Err(Error::SecretRequired)));
    database.remove().await;
}
