//! What a tenant's authority can and cannot do to what the cluster's has set.

use mullion_access::{Authority, Binding, Membership, Operation, Rule, Target};
use mullion_store::{Change, Error, InstallState, Key, Outcome, Owner, Result, SecretId, Store};

use crate::database::{TestDatabase, actor, bind, commit, member, p};

on_each_database!(
    a_tenant_removes_only_what_it_set,
    the_cluster_takes_over_what_it_sets_again,
    a_tenants_purge_spares_the_secret_that_the_operator_set,
    a_tenants_changes_never_touch_the_clusters_install,
);

async fn as_tenant(store: &Store, change: Change) -> Result<Outcome> {
    Ok(store.commit_as(&actor(), Authority::Tenant, vec![change]).await?.outcomes[0])
}

fn binding() -> Binding {
    Binding::new("reader", p("group:staff")).within(p("tenant:acme"))
}

fn membership() -> Membership {
    member("analyst").within(p("tenant:acme"))
}

async fn a_tenant_removes_only_what_it_set(database: &TestDatabase) {
    let store = database.open().await;
    let (key, _) = Key::mint(p("analyst"), p("acme")).unwrap();
    let deny = Rule::deny(p("analyst"), Operation::Read, Target::Cluster).within(p("tenant:acme"));
    let additions =
        [bind("notes", "tenant:acme"), Change::AddMember(membership()), Change::AddKey(key.clone())];
    commit(&store, additions.clone()).await;
    commit(&store, [Change::AddRule(deny.clone())]).await;
    let before = store.load().await.unwrap();

    for again in additions {
        assert_eq!(as_tenant(&store, again).await.unwrap(), Outcome::Unchanged);
    }
    for removal in [
        Change::Unbind { app: p("notes"), binding: binding() },
        Change::RemoveMember(membership()),
        Change::RemoveRule(1),
        Change::RevokeKey(key.id),
        Change::RemoveUser { user: p("analyst"), reach: p("tenant:acme"), keep_denies: false },
    ] {
        assert!(matches!(as_tenant(&store, removal).await, Err(Error::SetByCluster(_))));
    }
    assert_eq!(store.load().await.unwrap(), before);

    as_tenant(&store, Change::AddRule(deny)).await.unwrap();
    assert_eq!(store.load().await.unwrap().rules[&2].set_by, Authority::Tenant);
    as_tenant(&store, Change::RemoveRule(2)).await.unwrap();
}

async fn the_cluster_takes_over_what_it_sets_again(database: &TestDatabase) {
    let store = database.open().await;
    as_tenant(&store, Change::AddMember(membership())).await.unwrap();
    let mut follower = store.load().await.unwrap();
    assert_eq!(follower.memberships[&membership()], Authority::Tenant);

    commit(&store, [Change::AddMember(membership())]).await;
    store.refresh(&mut follower).await.unwrap();
    assert_eq!(follower.memberships[&membership()], Authority::Cluster);
}

async fn a_tenants_changes_never_touch_the_clusters_install(database: &TestDatabase) {
    let store = database.open().await;
    let (app, reach) = (|| p("notes"), || p("tenant:acme"));
    commit(&store, [bind("notes", "tenant:acme"), Change::Disable { app: app(), reach: reach() }]).await;
    let before = store.load().await.unwrap().apps["notes"].clone();

    as_tenant(&store, Change::Disable { app: app(), reach: reach() }).await.unwrap();
    as_tenant(&store, Change::Enable { app: app(), reach: reach() }).await.unwrap();
    as_tenant(&store, Change::Uninstall { app: app(), reach: reach() }).await.unwrap();
    let after = &store.load().await.unwrap().apps["notes"];
    assert_eq!((&after.installs, &after.bindings), (&before.installs, &before.bindings));
    assert_eq!(after.tenant_installs["acme"].state, InstallState::Uninstalled);

    commit(&store, [Change::Uninstall { app: app(), reach: p("cluster") }]).await;
    assert!(store.load().await.unwrap().apps["notes"].tenant_installs.is_empty());
}

async fn a_tenants_purge_spares_the_secret_that_the_operator_set(database: &TestDatabase) {
    let store = database.open().await;
    let secrets = store.secrets(&"key".into());
    let ids = [Owner::Tenant(p("acme")), Owner::User(p("acme"), p("analyst"))].map(|owner| SecretId {
        app: p("crm"),
        owner,
        name: "token".into(),
    });
    for id in &ids {
        secrets.put(id, &"t".into()).await.unwrap();
    }
    as_tenant(&store, Change::Purge { app: p("crm"), reach: p("tenant:acme") }).await.unwrap();
    assert!(secrets.get(&ids[0]).await.unwrap().is_some() && secrets.get(&ids[1]).await.unwrap().is_none());
}
