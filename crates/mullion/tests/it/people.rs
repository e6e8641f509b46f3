//! Listing people, and removing them by command or from the settings.

use jiff::SignedDuration;
use mullion::access::{Principal, Rule, Target};
use mullion::store::{Actor, ConfigVersion, ExposeSecret, Store, Timestamp};
use mullion::*;
use mullion_store::{Change, Owner, SecretId};

use crate::support::*;

fn version(host: &str, path: &str, second: i64) -> ConfigVersion {
    ConfigVersion { host: host.into(), path: path.into(), modified: Timestamp::from_second(second).unwrap() }
}

fn without_analyst(version: ConfigVersion) -> Settings {
    Settings::new().app(files().app("files").bind("reader", parse("group:staff"))).version(version)
}

fn with_analyst(version: ConfigVersion) -> Settings {
    without_analyst(version).user(User::new(parse("analyst")).tenant(parse("acme")))
}

async fn serve(settings: Settings, store: &Store) -> Endpoint {
    let endpoint = start_on(settings, store.clone()).await;
    endpoint.follow_declared_users().await.unwrap();
    endpoint
}

fn analyst() -> Principal {
    parse("analyst")
}

async fn new_key(admin: &Admin) -> String {
    admin.create_key(NewKey::new(analyst())).await.unwrap().1.expose_secret().to_owned()
}

/// Gives `analyst` every tool, a credential and a key, whose secret it returns.
async fn equip(admin: &Admin, store: &Store) -> String {
    let key = new_key(admin).await;
    admin.add_member(parse("group:staff"), analyst()).await.unwrap();
    admin.bind(&parse("files"), "writer", analyst()).await.unwrap();
    let token =
        SecretId { app: parse("files"), owner: Owner::User(parse("acme"), analyst()), name: "token".into() };
    store.secrets(&"secret".into()).put(&token, &"t".into()).await.unwrap();
    key
}

/// A store in which a server at `/a.toml` on `one` has declared and equipped `analyst`.
async fn declared() -> (Store, Endpoint, String) {
    let store = Store::open("sqlite::memory:").await.unwrap();
    let endpoint = serve(with_analyst(version("one", "/a.toml", 10)), &store).await;
    let key = equip(&operator(&endpoint), &store).await;
    (store, endpoint, key)
}

/// How many tools the key has, if it signs in.
async fn tool_count(endpoint: &Endpoint, key: &str) -> Option<usize> {
    let caller = endpoint.sign_in(key, None).await.ok()?;
    Some(names(&endpoint.client(caller).form(Form::Flat)).await.len())
}

async fn assert_successor_inherits_nothing(endpoint: &Endpoint, old_key: &str) {
    assert_eq!(tool_count(endpoint, old_key).await, None);
    let key = new_key(&operator(endpoint)).await;
    assert_eq!((tool_count(endpoint, &key).await, tool_count(endpoint, old_key).await), (Some(0), None));
    let person = operator(endpoint).person(&analyst()).await.unwrap();
    assert_eq!((person.tenant, person.keys.len(), person.credentials.len()), (Some(parse("default")), 1, 0));
}

#[tokio::test]
async fn a_person_is_shown_with_all_that_names_them_and_removed_with_it() {
    let store = Store::open("sqlite::memory:").await.unwrap();
    let endpoint = serve(without_analyst(version("one", "/a.toml", 10)), &store).await;
    let root = operator(&endpoint);
    let key = equip(&root.clone().within(parse("acme")).unwrap(), &store).await;
    let person = json!(root.people().await.unwrap())[0].clone();
    assert_eq!(
        json!([person["id"], person["source"], person["tenant"], person["groups"], person["credentials"]]),
        json!(["analyst", "store", "acme", ["group:staff"], ["files"]])
    );
    assert_eq!(person["bindings"]["files"][0]["role"], "writer");
    let caller = endpoint.sign_in(&key, None).await.unwrap();
    let mut stream = watch_tools(&endpoint.client(caller.clone())).await;

    root.remove_user(&analyst()).await.unwrap();
    assert_eq!(next_change(&mut stream).await, None);
    assert!(root.people().await.unwrap().is_empty() && endpoint.removed_at(&caller).is_some());
    assert!(matches!(root.remove_user(&analyst()).await, Err(AdminError::UnknownUser(_))));
    assert_successor_inherits_nothing(&endpoint, &key).await;
}

#[tokio::test]
async fn a_declared_user_is_not_removed_by_command() {
    let (_, endpoint, key) = declared().await;
    let error = operator(&endpoint).remove_user(&analyst()).await.unwrap_err();
    assert!(error.to_string().contains("take the user out of it"), "{error}");
    assert_eq!(tool_count(&endpoint, &key).await, Some(4));
}

#[tokio::test]
async fn a_user_of_an_issuer_keeps_its_denies() {
    let root = operator(&start(Settings::new().app(files().app("files"))).await);
    let user = "https://login.example.com#7";
    root.bind(&parse("files"), "*", parse(user)).await.unwrap();
    root.add_rules(deny(user, "files", &["wipe"])).await.unwrap();
    root.remove_token_user(&parse(user)).await.unwrap();
    let person = root.person(&parse(user)).await.unwrap();
    assert_eq!((person.bindings.len(), person.rules.len()), (0, 1));
}

#[tokio::test]
async fn an_edit_removes_a_user_however_it_is_first_noticed() {
    let edited = || without_analyst(version("one", "/a.toml", 20));

    let (_, running, key) = declared().await;
    // An older file that is moved into place is an edit too.
    running.reconfigure(without_analyst(version("one", "/a.toml", 5))).await;
    assert_eq!(tool_count(&running, &key).await, None);
    assert_eq!(running.follow_declared_users().await.unwrap(), [analyst()]);
    assert_successor_inherits_nothing(&running, &key).await;

    let (store, _, key) = declared().await;
    serve(edited(), &store).await;
    let declared_again = serve(with_analyst(version("one", "/a.toml", 30)), &store).await;
    assert_eq!(tool_count(&declared_again, &key).await, None);
    assert!(flat_names(&declared_again, "analyst").await.is_empty());

    let (store, _, key) = declared().await;
    let command = start_on(edited(), store).await;
    assert_successor_inherits_nothing(&command, &key).await;
}

#[tokio::test]
async fn another_or_an_older_config_refuses_the_user_and_destroys_nothing() {
    let (store, _, key) = declared().await;
    for other in [version("one", "/b.toml", 20), version("one", "/a.toml", 5), version("two", "/a.toml", 20)]
    {
        let endpoint = serve(without_analyst(other), &store).await;
        assert_eq!(endpoint.follow_declared_users().await.unwrap(), []);
        assert_eq!(tool_count(&endpoint, &key).await, None);
        assert_eq!(operator(&endpoint).person(&analyst()).await.unwrap().source, PersonSource::Suspended);
        let error = operator(&endpoint).create_key(NewKey::new(analyst())).await.unwrap_err();
        assert!(error.to_string().contains("declared in /a.toml on one"), "{error}");
    }
    let current = serve(with_analyst(version("one", "/a.toml", 10)), &store).await;
    assert_eq!(tool_count(&current, &key).await, Some(4));
}

#[tokio::test]
async fn a_user_whom_no_replica_has_declared_for_a_day_is_removed() {
    let (store, first, key) = declared().await;
    let miss_for_a_day = async || {
        let since = Some(Timestamp::now() - SignedDuration::from_hours(25));
        store
            .commit(&Actor::new("test", "test"), [Change::SetUserMissing { user: analyst(), since }])
            .await
            .unwrap();
    };
    let second = serve(without_analyst(version("two", "/a.toml", 20)), &store).await;
    assert!(
        store.load().await.unwrap().users["analyst"].declaration.as_ref().unwrap().missing_since.is_some()
    );

    miss_for_a_day().await;
    serve(without_analyst(version("one", "/b.toml", 20)), &store).await;
    first.follow_declared_users().await.unwrap();
    assert_eq!(second.follow_declared_users().await.unwrap(), []);

    miss_for_a_day().await;
    assert_eq!(second.follow_declared_users().await.unwrap(), [analyst()]);
    assert_successor_inherits_nothing(&second, &key).await;
}

#[tokio::test]
async fn an_older_replica_does_not_claim_the_next_person_of_that_name() {
    let (store, ..) = declared().await;
    let current = serve(without_analyst(version("one", "/a.toml", 20)), &store).await;
    let key = new_key(&operator(&current)).await;
    serve(with_analyst(version("one", "/a.toml", 10)), &store).await;
    assert_eq!(current.follow_declared_users().await.unwrap(), []);
    assert_eq!(tool_count(&current, &key).await, Some(0));
}

#[tokio::test]
async fn a_new_key_never_moves_a_user() {
    let root = operator(&start(Settings::new()).await);
    let within = |tenant| root.clone().within(parse(tenant)).unwrap();
    let (first, _) = within("acme").create_key(NewKey::new(analyst())).await.unwrap();
    root.revoke_key(&first.id).await.unwrap();
    assert_eq!(root.create_key(NewKey::new(analyst())).await.unwrap().0.tenant, parse("acme"));

    within("globex").create_key(NewKey::new(analyst())).await.unwrap();
    let error = root.create_key(NewKey::new(analyst())).await.unwrap_err();
    assert!(error.to_string().contains("acme and globex"), "{error}");
}

#[tokio::test]
async fn off_boarding_a_declared_user_denies_it_everything_until_it_leaves_the_settings() {
    let (store, endpoint, key) = declared().await;
    let root = operator(&endpoint);
    for _ in 0..2 {
        assert_eq!(root.offboard(&analyst()).await.unwrap(), Offboarded::Denied);
    }
    let person = root.person(&analyst()).await.unwrap();
    assert_eq!((person.keys.len(), person.credentials.len(), person.rules.len()), (0, 0, 1));
    assert_eq!(tool_count(&endpoint, &key).await, None);
    root.add_member(parse("group:staff"), analyst()).await.unwrap();
    assert_eq!(tool_count(&endpoint, &new_key(&root).await).await, Some(0));

    let later = serve(without_analyst(version("one", "/a.toml", 20)), &store).await;
    assert!(operator(&later).rules().await.unwrap().is_empty());
}

/// Makes `lead` an admin in `group:leads`, and gives the secret of a key that it makes for `analyst`.
async fn key_from_lead(endpoint: &Endpoint) -> String {
    let root = operator(endpoint);
    let (_, secret) = root.create_key(NewKey::new(parse("lead"))).await.unwrap();
    root.add_rules([Rule::allow(parse("lead"), Operation::Admin, Target::Cluster)]).await.unwrap();
    root.add_member(parse("group:leads"), parse("lead")).await.unwrap();
    let lead = endpoint.sign_in(secret.expose_secret(), None).await.unwrap();
    let key = new_key(&endpoint.admin(&lead).unwrap()).await;
    root.add_member(parse("group:staff"), analyst()).await.unwrap();
    key
}

#[tokio::test]
async fn a_key_never_outlasts_a_deny_that_it_inherits() {
    for denied in ["lead", "group:leads"] {
        let store = Store::open("sqlite::memory:").await.unwrap();
        let endpoint = serve(without_analyst(version("one", "/a.toml", 10)), &store).await;
        let (root, key) = (operator(&endpoint), key_from_lead(&endpoint).await);
        root.add_rules(deny(denied, "files", &["read"])).await.unwrap();
        let error = root.remove_user(&parse("lead")).await.unwrap_err();
        assert!(error.to_string().contains("would lose a deny"), "{error}");
        assert_eq!(tool_count(&endpoint, &key).await, Some(1));

        assert_eq!(root.keys_revoked_with(&parse("lead"), Offboarded::Removed).await.unwrap().len(), 1);
        root.offboard(&parse("lead")).await.unwrap();
        assert_eq!(tool_count(&endpoint, &key).await, None);
    }
}

#[tokio::test]
async fn a_key_that_inherits_no_deny_outlasts_its_maker() {
    let store = Store::open("sqlite::memory:").await.unwrap();
    let endpoint = serve(without_analyst(version("one", "/a.toml", 10)), &store).await;
    let key = key_from_lead(&endpoint).await;
    operator(&endpoint).remove_user(&parse("lead")).await.unwrap();
    assert_eq!(tool_count(&endpoint, &key).await, Some(2));
}

#[tokio::test]
async fn taking_a_maker_out_of_the_settings_revokes_the_key_that_inherits_its_stored_deny() {
    let store = Store::open("sqlite::memory:").await.unwrap();
    let settings = without_analyst(version("one", "/a.toml", 10)).user(User::new(parse("lead")));
    let before = serve(settings, &store).await;
    let key = key_from_lead(&before).await;
    operator(&before).add_rules(deny("lead", "files", &["read"])).await.unwrap();
    let after = serve(without_analyst(version("one", "/a.toml", 20)), &store).await;
    assert_eq!(tool_count(&after, &key).await, None);
}
