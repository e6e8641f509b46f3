use jiff::Timestamp;
use mullion_access::{Binding, Principal, Rule, Target};
use mullion_store::{Change, ConfigVersion, Key, Outcome, Owner, SecretId, Store};

use crate::database::{TestDatabase, commit, member, p, tree};

on_each_database!(
    removing_a_user_leaves_nothing_of_theirs_and_all_of_others,
    a_late_replica_spares_the_next_person
);

/// Each has the other's name inside its own, or a character that a pattern would take for any.
const USERS: [&str; 3] = [r#"a"_%"#, r#"a"_%2"#, r#"a"bc"#];

fn token(user: &str, tenant: &str) -> SecretId {
    SecretId { app: p("crm"), owner: Owner::User(p(tenant), p(user)), name: "token".into() }
}

async fn give_everything(store: &Store, user: &str, tenant: &str) {
    let (who, reach) = (|| p::<Principal>(user), || p(&format!("tenant:{tenant}")));
    let changes = [
        Change::AddKey(Key::mint(who(), p(tenant)).unwrap().0),
        Change::AddMember(member(user).within(reach())),
        Change::Bind { app: p("crm"), binding: Binding::new("*", who()).within(reach()) },
        Change::AddRule(
            Rule::allow(who(), p::<mullion_access::Operations>("all"), Target::Cluster).within(reach()),
        ),
        Change::AddRule(Rule::denies(&who(), Some(&p("crm")), None).remove(0).within(reach())),
    ];
    commit(store, changes).await;
    store.secrets(&"key".into()).put(&token(user, tenant), &"t".into()).await.unwrap();
    store.workflow(&p(tenant), &who(), &p("crm"), "deal").compare_and_swap(None, Some("open")).await.unwrap();
}

/// Keys, memberships, bindings, rules, tenants, secrets and workflow states.
async fn holdings(store: &Store, user: &str, tenant: &str) -> [usize; 7] {
    let (state, who, reach) = (store.load().await.unwrap(), p(user), p(&format!("tenant:{tenant}")));
    [
        state.keys.values().filter(|it| it.user == who && it.tenant == p(tenant)).count(),
        state.memberships.keys().filter(|it| it.member == who && it.reach == reach).count(),
        state.apps["crm"].bindings.keys().filter(|it| it.who == who && it.reach == reach).count(),
        state.rules.values().filter(|it| it.who == who && it.reach == reach).count(),
        state.users[&who].tenants.get(tenant).iter().count(),
        store.secrets(&"key".into()).get(&token(user, tenant)).await.unwrap().iter().count(),
        store.workflow(&p(tenant), &who, &p("crm"), "deal").get().await.unwrap().iter().count(),
    ]
}

async fn removing_a_user_leaves_nothing_of_theirs_and_all_of_others(database: &TestDatabase) {
    const ALL: [usize; 7] = [1, 1, 1, 2, 1, 1, 1];
    let store = database.open().await;
    for (user, tenant) in [(USERS[0], "acme"), (USERS[0], "globex"), (USERS[1], "acme"), (USERS[2], "acme")] {
        give_everything(&store, user, tenant).await;
    }
    let named_alike = tree("acme", USERS[0]);
    store.tree(&named_alike).put("k", b"v").await.unwrap();
    let mut follower = store.load().await.unwrap();

    commit(&store, [Change::RemoveUser { user: p(USERS[0]), reach: p("tenant:acme"), keep_denies: true }])
        .await;
    assert_eq!(holdings(&store, USERS[0], "acme").await, [0, 0, 0, 1, 0, 0, 0]);
    assert_eq!(holdings(&store, USERS[0], "globex").await, ALL);

    commit(&store, [Change::RemoveUser { user: p(USERS[0]), reach: p("cluster"), keep_denies: false }]).await;
    for tenant in ["acme", "globex"] {
        assert_eq!(holdings(&store, USERS[0], tenant).await, [0; 7]);
    }
    for other in &USERS[1..] {
        assert_eq!(holdings(&store, other, "acme").await, ALL);
    }
    assert!(store.tree(&named_alike).get("k").await.unwrap().is_some());
    store.refresh(&mut follower).await.unwrap();
    assert_eq!(follower, store.load().await.unwrap());
}

async fn a_late_replica_spares_the_next_person(database: &TestDatabase) {
    let store = database.open().await;
    let config =
        ConfigVersion { host: "localhost".into(), path: "mullion.toml".into(), modified: Timestamp::now() };
    commit(&store, [Change::DeclareUser { user: p("analyst"), config }]).await;
    commit(&store, [Change::RemoveUndeclaredUser(p("analyst"))]).await;
    commit(&store, [Change::AddMember(member("analyst"))]).await;

    let late = [
        Change::SetUserMissing { user: p("analyst"), since: Some(Timestamp::now()) },
        Change::RemoveUndeclaredUser(p("analyst")),
    ];
    assert_eq!(commit(&store, late).await.outcomes, [Outcome::Unchanged; 2]);
    assert_eq!(store.load().await.unwrap().memberships.len(), 1);
}
