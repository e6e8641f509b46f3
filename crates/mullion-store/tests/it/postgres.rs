//! PostgreSQL as people run it: with certificates, and with backups.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use mullion_store::{AuditFilter, Change, Store};

use crate::database::{TestDatabase, bind, commit, tree};
use crate::pgbouncer::PgBouncer;
use crate::released;

const STORE: &str = "MULLION_TEST_TLS_STORE";

fn shell(folder: &Path, variables: &[(&str, &str)], script: &str) {
    let mut command = Command::new("sh");
    let output =
        command.args(["-ec", script]).envs(variables.iter().copied()).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
}

/// The system's CAs are chosen by the environment, so the test runs itself in a child to open the store.
#[tokio::test]
#[ignore = "needs PostgreSQL, PgBouncer and OpenSSL"]
async fn a_certificate_is_trusted_if_the_system_trusts_its_ca() {
    if let Ok(url) = std::env::var(STORE) {
        return println!("\nopened: {:?}", Store::open(&url).await.map(drop));
    }
    let mut database = TestDatabase::postgres().await;
    let folder = database.folder.path().to_owned();
    let certificates = "new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
        $new -subj /CN=ca -keyout ca.key -out ca.pem
        $new -subj /CN=other -keyout other.key -out other.pem
        $new -subj /CN=store -keyout store.key -out store.pem -CA ca.pem -CAkey ca.key \
            -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    shell(&folder, &[], certificates);
    for file in ["store.key", "store.pem"] {
        std::fs::set_permissions(folder.join(file), PermissionsExt::from_mode(0o644)).unwrap();
    }
    let tls =
        "client_tls_sslmode = require\nclient_tls_key_file = store.key\nclient_tls_cert_file = store.pem";
    let _pooler = PgBouncer::start(&mut database, tls).await;

    let open = |system_cas: &str, more: &str| {
        let output = Command::new(std::env::current_exe().unwrap())
            .args(["postgres::a_certificate_is_trusted", "--ignored", "--nocapture"])
            .env(STORE, format!("{}?sslmode=verify-full{more}", database.url))
            .env("SSL_CERT_FILE", system_cas)
            .current_dir(&folder)
            .output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    for (printed, expected) in [
        (open("ca.pem", ""), "opened: Ok"),
        (open("other.pem", ""), "UnknownIssuer"),
        (open("other.pem", "&sslrootcert=ca.pem"), "opened: Ok"),
    ] {
        assert!(printed.contains(expected), "{printed}");
    }
    database.remove().await;
}

// A script blocks this thread, while another must end the transactions that it waits for.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and its client programs"]
async fn the_manuals_backup_restores_the_whole_store() {
    let manual = std::fs::read_to_string(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../docs/runbooks/back-up-and-restore.md"
    ))
    .unwrap();
    let line = |start| manual.lines().find(|line| line.starts_with(start)).unwrap();
    let (server, database) =
        (std::env::var("MULLION_TEST_POSTGRES").unwrap(), TestDatabase::postgres().await);
    let schema = database.schema.as_deref().unwrap();
    let run = |script| shell(database.folder.path(), &[("DATABASE", &server), ("SCHEMA", schema)], script);
    let contents = async |store: &Store| {
        let note = store.tree(&tree("default", "notes")).get("k").await.unwrap();
        (store.load().await.unwrap(), store.audit(&AuditFilter::default(), 999).await.unwrap(), note)
    };
    released::write_format_1(&database).await;
    let before = contents(&database.open().await).await;

    run(line("pg_dump "));
    database.sql(&format!("DROP SCHEMA {schema} CASCADE; CREATE SCHEMA {schema}")).await;
    run(line("pg_restore "));
    // Once more, over a store that has gone on since.
    commit(&database.open().await, [bind("later", "cluster")]).await;
    run(line("pg_restore "));

    let store = database.open().await;
    assert_eq!(contents(&store).await, before);
    commit(&store, [bind("notes", "cluster")]).await;
    assert!(contents(&store).await.1[0].id > before.1[0].id);
    database.remove().await;
}

// A script blocks this thread, while another must end the transactions that it waits for.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and its client programs"]
async fn a_plain_dump_that_is_loaded_over_the_tables_leaves_a_store_that_works() {
    let (server, database) =
        (std::env::var("MULLION_TEST_POSTGRES").unwrap(), TestDatabase::postgres().await);
    let schema = database.schema.as_deref().unwrap();
    let run = |script| shell(database.folder.path(), &[("DATABASE", &server), ("SCHEMA", schema)], script);
    released::write_format_1(&database).await;
    let store = database.open().await;
    let dumped = store.load().await.unwrap();
    run(r#"pg_dump --table "$SCHEMA.mullion_*" --file backup.sql "$DATABASE""#);
    let revoke = Change::RevokeKey(dumped.keys.keys().next().unwrap().clone());

    // Over the store that it was taken from.
    run(r#"psql --file backup.sql "$DATABASE""#);
    commit(&store, [revoke.clone()]).await;

    // Over a store that was made by a start before the restore.
    database.sql(&format!("DROP SCHEMA {schema} CASCADE; CREATE SCHEMA {schema}")).await;
    database.open().await;
    run(r#"psql --file backup.sql "$DATABASE""#);
    let store = database.open().await;
    let rule = Change::AddRule((*dumped.rules[&1]).clone());
    commit(&store, [revoke, Change::RemoveRule(1), rule]).await;
    let state = store.load().await.unwrap();
    assert_eq!(
        (state.keys.len(), Vec::from_iter(state.rules.into_keys())),
        (dumped.keys.len() - 1, vec![2, 3, 4])
    );
    assert_eq!(database.pairs("SELECT count(*), '' FROM mullion_meta").await[0].0, 1);
    database.remove().await;
}
