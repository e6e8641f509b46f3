//! Stores as each release's binary wrote them. These files are never made again.

use futures_util::future::join_all;
use mullion_access::{Authority, Reach};
use mullion_store::{AuditFilter, AuditRecord, Change, Error, InstallState, Owner, SecretId, Store};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use crate::database::{TestDatabase, actor, bind, commit, p, tree};

on_each_database!(
    format_1_opens_whole,
    a_key_of_format_1_is_delegated_unless_the_log_shows_that_the_operator_made_it,
    every_record_of_format_1_keeps_its_id_and_fields,
    a_migration_that_fails_leaves_format_1_as_it_was,
    of_format_1_a_tenant_can_undo_only_its_own_keys,
);

pub async fn write_format_1(database: &TestDatabase) {
    if database.schema.is_some() {
        database.sql(include_str!("format_1.postgres.sql")).await;
    } else {
        std::fs::write(database.file(), include_bytes!("format_1.sqlite")).unwrap();
    }
}

async fn oldest_first(store: &Store) -> Vec<AuditRecord> {
    store.audit(&AuditFilter::default(), u32::MAX).await.unwrap().into_iter().rev().collect()
}

async fn format_1_opens_whole(database: &TestDatabase) {
    write_format_1(database).await;
    let store = database.open().await;

    let state = store.load().await.unwrap();
    let files = &state.apps["files"];
    let installs: Vec<_> =
        files.installs.iter().map(|(reach, it)| (reach.clone(), it.state, it.manifest.is_some())).collect();
    assert_eq!(
        installs,
        [
            (Reach::Cluster, InstallState::Enabled, true),
            (Reach::Tenant(p("acme")), InstallState::Disabled, false)
        ]
    );
    assert_eq!(files.bindings.keys().next().unwrap().who, p("group:staff"));
    assert_eq!(files.pin.as_ref().unwrap()[0].name, "read");
    assert!(files.first_seen_read_only.as_ref().unwrap().contains("read"));
    let members: Vec<_> = state.memberships.keys().map(|it| it.member.as_str()).collect();
    assert_eq!(members, ["intern", "analyst"]);
    assert_eq!(
        state.rules.values().map(ToString::to_string).collect::<Vec<_>>(),
        [
            r#"deny call on prefix "wi" of a/files/tools to group:staff (rule 1)"#,
            "allow read,write on notes to analyst (rule 2)",
            "allow admin on everything to lead in tenant acme (rule 3)"
        ]
    );
    let mut keys: Vec<_> =
        state.keys.values().map(|it| (it.user.as_str(), &*it.label, it.confined)).collect();
    keys.sort();
    assert_eq!(keys, [("analyst", "fixture", false), ("intern", "", true)]);

    assert_eq!(store.tree(&tree("default", "notes")).get("k").await.unwrap().unwrap(), b"v");
    let secrets = store.secrets(&"the secret of the fixture, which guards nothing".into());
    let token = SecretId { app: p("crm"), owner: Owner::Tenant(p("acme")), name: "token".into() };
    assert!(secrets.get(&token).await.unwrap().unwrap().value.expose_secret().contains("not-a-real-token"));
    let records = oldest_first(&store).await;
    assert_eq!((records.len(), records[0].action.as_str()), (40, "app.install"));
    assert!(
        records.iter().filter_map(|it| it.arguments.as_ref()).any(|it| it.contains("18446744073709551616"))
    );
}

async fn a_key_of_format_1_is_delegated_unless_the_log_shows_that_the_operator_made_it(
    database: &TestDatabase,
) {
    write_format_1(database).await;
    // A third key, whose record has been pruned.
    let copy = "INSERT INTO mullion_entries
        SELECT name || 'x', app, replace(replace(body, '\"id\":\"', '\"id\":\"x'), 'analyst', 'pruned'), revision, removed
        FROM mullion_entries WHERE name LIKE 'key%' AND body LIKE '%fixture%'";
    database.sql(copy).await;
    let state = database.open().await.load().await.unwrap();
    let mut keys: Vec<_> = state.keys.values().map(|it| (it.user.as_str(), it.delegated)).collect();
    keys.sort();
    assert_eq!(keys, [("analyst", false), ("intern", true), ("pruned", true)]);
}

async fn every_record_of_format_1_keeps_its_id_and_fields(database: &TestDatabase) {
    write_format_1(database).await;
    // Pruning leaves gaps, and a busy server fills blocks.
    let call = json!([1, "call", "analyst", "key", null, "acme", "notes_find", "allowed", "", 7, null]);
    let full: Value =
        (0..256).map(|position| if position < 3 { Value::Null } else { call.clone() }).collect();
    database
        .sql(&format!(
            "INSERT INTO mullion_audit (oldest, newest, size, records) VALUES (1, 1, 253, '{full}')"
        ))
        .await;
    let mut expected = Vec::new();
    for (block, json) in database.pairs("SELECT id, records FROM mullion_audit ORDER BY id").await {
        let slots: Vec<Value> = serde_json::from_str(&json.replace("\\u0000", "\u{fffd}")).unwrap();
        expected.extend((block * 256..).zip(slots).filter(|(_, slot)| !slot.is_null()));
    }

    let replicas = join_all((0..4).map(|_| database.open())).await;
    let records = oldest_first(&replicas[3]).await;
    let found = records.iter().map(|it| {
        let (time, duration, actor) = (it.time.as_microsecond(), it.duration.as_micros(), &it.actor);
        let fields = json!([
            time,
            it.kind,
            actor.who,
            actor.via,
            actor.os_user,
            it.tenant,
            it.action,
            it.verdict,
            it.reason,
            duration,
            it.arguments
        ]);
        (it.id, fields)
    });
    assert_eq!(found.collect::<Vec<_>>(), expected);
    assert_eq!(records.len(), 40 + 253);

    commit(&replicas[0], [bind("notes", "cluster")]).await;
    assert_eq!(oldest_first(&replicas[1]).await.pop().unwrap().action, "binding.add");
}

async fn a_migration_that_fails_leaves_format_1_as_it_was(database: &TestDatabase) {
    write_format_1(database).await;
    database.sql("INSERT INTO mullion_audit (oldest, newest, size, records) VALUES (0, 0, 1, '[[')").await;
    assert!(matches!(Store::open(&database.url).await, Err(Error::Corrupt(_))));
    assert_eq!(database.pairs("SELECT format, 'format' FROM mullion_meta").await[0].0, 1);

    database.sql("DELETE FROM mullion_audit WHERE oldest = 0").await;
    assert_eq!(oldest_first(&database.open().await).await.len(), 40);
}

async fn of_format_1_a_tenant_can_undo_only_its_own_keys(database: &TestDatabase) {
    write_format_1(database).await;
    let store = database.open().await;
    let state = store.load().await.unwrap();
    assert!(state.memberships.values().all(|set_by| *set_by == Authority::Cluster));
    assert!(state.rules.values().all(|rule| rule.set_by == Authority::Cluster));
    for key in state.keys.values() {
        let revoked =
            store.commit_as(&actor(), Authority::Tenant, vec![Change::RevokeKey(key.id.clone())]).await;
        assert_eq!(revoked.is_ok(), key.user == p("intern"));
    }
    assert!(store.load().await.unwrap().users["intern"].tenants.contains_key("acme"));
}
