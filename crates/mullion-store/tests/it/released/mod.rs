//! A store as each release wrote it. These files are never made again.

use mullion_access::{Reach, TreeName};
use mullion_store::{AuditFilter, InstallState, Owner, SecretId, Store};
use secrecy::ExposeSecret;

use crate::place::p;

#[tokio::test]
async fn format_1_opens_whole() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.db");
    std::fs::write(&path, include_bytes!("format_1.sqlite")).unwrap();
    let store = Store::open(&format!("sqlite:{}", path.display())).await.unwrap();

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
    assert_eq!(files.bindings.first().unwrap().who, p("group:staff"));
    assert_eq!(files.pin.as_ref().unwrap()[0].name, "read");
    assert!(files.first_seen_read_only.as_ref().unwrap().contains("read"));
    assert_eq!(state.memberships.first().unwrap().member, p("analyst"));
    assert_eq!(
        state.rules[&1].to_string(),
        r#"deny call on prefix "wi" of a/files/tools to group:staff (rule 1)"#
    );
    assert_eq!(state.rules[&2].to_string(), "allow read,write on notes to analyst (rule 2)");
    assert_eq!(state.keys["9640e35c2d68acf1"].label, "fixture");

    let notes = p::<TreeName>("notes").in_tenant(p("default"));
    assert_eq!(store.tree(&notes).get("k").await.unwrap().unwrap(), b"v");
    let secrets = store.secrets(&"the secret of the fixture, which guards nothing".into());
    let token = SecretId { app: p("crm"), owner: Owner::Tenant(p("acme")), name: "token".into() };
    assert!(secrets.get(&token).await.unwrap().unwrap().value.expose_secret().contains("not-a-real-token"));
    let records = store.audit(&AuditFilter::default(), 100).await.unwrap();
    assert_eq!((records.len(), records[0].action.as_str()), (11, "mullion_data_put"));
}
