use std::sync::Arc;

use futures_util::future::join_all;
use mullion_access::{Authority, Binding, Manifest, Membership, Operation, Reach, Role, Rule, Scope, Target};
use mullion_store::{AuditFilter, Change, Digest, Error, InstallState, Key, Outcome, PinnedTool, State};
use secrecy::ExposeSecret;

use crate::database::{TestDatabase, actor, bind, commit, member, p, tree};

on_each_database!(
    every_kind_of_entry_survives_reopening,
    a_failed_change_undoes_its_whole_commit,
    removing_what_is_absent_names_it,
    a_commit_that_changes_nothing_leaves_no_trace,
    an_install_goes_through_its_lifecycle,
    a_purge_deletes_one_apps_data_within_its_reach,
    rule_ids_are_never_reused,
    racing_commits_get_distinct_revisions,
);

fn manifest(tool: &str) -> Arc<Manifest> {
    let role = Role::new("reader").can(Operation::Read).on(Scope::adopted("crm").prefix("eu\0/"));
    Manifest::new(p("notes")).adopt("crm").role(role).tool(tool, "reader").into()
}

fn install(reach: &str) -> Change {
    Change::Install {
        manifest: manifest("find"),
        reach: p(reach),
        consented: manifest("find").needs_consent(&[]),
    }
}

fn rule() -> Rule {
    Rule::deny(p("analyst"), Operation::Write, Target::Cluster).within(p("tenant:acme"))
}

async fn every_kind_of_entry_survives_reopening(database: &TestDatabase) {
    let (mut key, secret) = Key::mint(p("analyst"), p("acme")).unwrap();
    key.other_tenants.insert(p("globex"));
    key.expires = Some(p("2030-01-01T00:00:00Z"));
    let definition = r#"{"b":18446744073709551616,"a":1}"#.to_owned();
    let tools = vec![PinnedTool { name: "find".into(), digest: Digest::of("x"), definition }];
    let store = database.open().await;
    let changes = [
        install("cluster"),
        bind("notes", "cluster"),
        Change::AddMember(member("analyst")),
        Change::AddRule(rule()),
        Change::AddKey(key.clone()),
        Change::Pin { app: p("notes"), tools: tools.clone() },
        Change::FirstSeen { app: p("notes"), read_only: ["find".into()].into() },
    ];
    commit(&store, changes).await;
    store.close().await;

    let state = database.open().await.load().await.unwrap();
    let notes = &state.apps["notes"];
    assert_eq!(state.revision, 1);
    assert_eq!(notes.installs[&Reach::Cluster].manifest, Some(manifest("find")));
    assert_eq!(manifest("find").needs_consent(&notes.installs[&Reach::Cluster].consented), []);
    assert_eq!(notes.bindings, [(Binding::new("reader", p("group:staff")), Authority::Cluster)].into());
    assert_eq!(notes.pin.as_deref(), Some(tools.as_slice()));
    assert_eq!(notes.first_seen_read_only, Some(["find".into()].into()));
    assert_eq!(state.memberships, [(member("analyst"), Authority::Cluster)].into());
    assert_eq!(*state.rules[&1], rule().origin("rule 1"));
    assert_eq!(*state.keys[&key.id], key);
    assert_eq!(key.sha256, Digest::of(secret.expose_secret()));
    assert_eq!(key.expires, Some(p("2030-01-01T00:00:00Z")));
}

async fn a_failed_change_undoes_its_whole_commit(database: &TestDatabase) {
    let store = database.open().await;
    let (key, _) = Key::mint(p("group:staff"), p("acme")).unwrap();
    let into_a_user = Change::AddMember(Membership::new(p("reader"), p("analyst")));
    for bad in [Change::RemoveRule(9), Change::AddKey(key), into_a_user] {
        store.commit(&actor(), [bind("notes", "cluster"), bad]).await.unwrap_err();
    }
    assert_eq!(store.load().await.unwrap(), State::default());
    assert_eq!(store.audit(&AuditFilter::default(), 9).await.unwrap(), []);
}

async fn removing_what_is_absent_names_it(database: &TestDatabase) {
    let store = database.open().await;
    commit(&store, [bind("notes", "tenant:acme")]).await;
    let unbind = Change::Unbind { app: p("notes"), binding: Binding::new("reader", p("group:staff")) };
    let upgrade = Change::Upgrade { manifest: manifest("find"), reach: Reach::Cluster, consented: vec![] };
    for (change, missing) in [
        (unbind, "binding of role reader of notes to group:staff (cluster)"),
        (upgrade, "install of notes (cluster)"),
        (Change::RemoveMember(member("analyst")), "membership of analyst in group:staff (cluster)"),
        (Change::RemoveRule(7), "rule 7"),
        (Change::Unpin(p("notes")), "pin of notes"),
        // Someone may paste the secret here, so it is not echoed.
        (Change::RevokeKey("mullion_1_2\0".into()), "key with that id"),
    ] {
        let error = store.commit(&actor(), [change]).await.unwrap_err();
        assert_eq!(error.to_string(), format!("the store holds no {missing}"));
    }
}

async fn a_commit_that_changes_nothing_leaves_no_trace(database: &TestDatabase) {
    let store = database.open().await;
    let seen = |name: &str| Change::FirstSeen { app: p("notes"), read_only: [name.into()].into() };
    commit(&store, [bind("notes", "cluster"), seen("find")]).await;
    let before = store.load().await.unwrap();

    let again = commit(&store, [bind("notes", "cluster"), seen("erase")]).await;
    assert_eq!((again.revision, again.outcomes), (1, vec![Outcome::Unchanged; 2]));
    assert_eq!(store.load().await.unwrap(), before);
    assert_eq!(store.audit(&AuditFilter::default(), 9).await.unwrap().len(), 2);
}

async fn an_install_goes_through_its_lifecycle(database: &TestDatabase) {
    let (store, data) = (database.open().await, tree("acme", "a/notes/pages"));
    let (app, acme) = (|| p("notes"), || p::<Reach>("tenant:acme"));
    let notes = async || store.load().await.unwrap().apps["notes"].clone();
    store.tree(&data).put("k", b"v").await.unwrap();
    commit(&store, [install("tenant:acme"), install("tenant:globex"), bind("wiki", "tenant:acme")]).await;
    commit(&store, [bind("notes", "tenant:acme"), bind("notes", "tenant:globex"), bind("notes", "cluster")])
        .await;

    let upgrade = Change::Upgrade { manifest: manifest("search"), reach: acme(), consented: vec![] };
    commit(&store, [Change::Disable { app: app(), reach: acme() }, upgrade]).await;
    let upgraded = notes().await.installs[&acme()].clone();
    assert_eq!((upgraded.state, upgraded.manifest), (InstallState::Disabled, Some(manifest("search"))));
    commit(&store, [Change::Enable { app: app(), reach: acme() }]).await;
    assert_eq!(notes().await.installs[&acme()].state, InstallState::Enabled);

    commit(&store, [Change::Uninstall { app: app(), reach: acme() }]).await;
    assert_eq!(notes().await.installs[&acme()].state, InstallState::Uninstalled);
    assert_eq!(notes().await.bindings.len(), 2);
    let enable = store.commit(&actor(), [Change::Enable { app: app(), reach: acme() }]).await;
    assert!(matches!(enable, Err(Error::NotFound(_))));

    commit(&store, [Change::Uninstall { app: app(), reach: Reach::Cluster }]).await;
    assert_eq!(notes().await.installs.keys().collect::<Vec<_>>(), [&Reach::Cluster]);
    assert!(notes().await.bindings.is_empty());
    assert_eq!(store.load().await.unwrap().apps["wiki"].bindings.len(), 1);
    assert!(store.tree(&data).get("k").await.unwrap().is_some());
}

async fn a_purge_deletes_one_apps_data_within_its_reach(database: &TestDatabase) {
    let store = database.open().await;
    let ids = [
        tree("acme", "a/notes/t"),
        tree("globex", "a/notes/t"),
        tree("acme", "a/wiki/t"),
        tree("acme", "notes"),
    ];
    for id in &ids {
        store.tree(id).put("k", b"v").await.unwrap();
    }
    for (reach, left) in [("tenant:acme", [false, true, true, true]), ("cluster", [false, false, true, true])]
    {
        commit(&store, [Change::Purge { app: p("notes"), reach: p(reach) }]).await;
        for (id, left) in ids.iter().zip(left) {
            assert_eq!(store.tree(id).get("k").await.unwrap().is_some(), left, "{id:?}");
        }
    }
}

async fn rule_ids_are_never_reused(database: &TestDatabase) {
    let store = database.open().await;
    let done =
        commit(&store, [Change::AddRule(rule()), Change::RemoveRule(1), Change::AddRule(rule())]).await;
    assert_eq!(done.outcomes, [Outcome::RuleAdded(1), Outcome::Applied, Outcome::RuleAdded(2)]);
}

async fn racing_commits_get_distinct_revisions(database: &TestDatabase) {
    let stores = [database.open().await, database.open().await];
    let racers = stores.iter().cycle().take(20).map(|store| commit(store, [Change::AddRule(rule())]));
    let mut revisions: Vec<_> = join_all(racers).await.iter().map(|done| done.revision).collect();
    revisions.sort();
    assert_eq!(revisions, Vec::from_iter(1..=20));
    assert_eq!(stores[0].load().await.unwrap().rules.len(), 20);
}
