//! Kills a process that is writing. The process is this test binary, running only `writer`.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use mullion_store::{AuditFilter, Change, Store};

use crate::database::{TestDatabase, commit, member, tree};

const STORE: &str = "MULLION_TEST_CRASH_STORE";

on_each_database!(no_acknowledged_write_is_lost_in_100_kills);

/// Each step puts a key and then commits two changes. The store says which step is next.
async fn write_steps(url: &str, steps: usize) {
    println!("\nopening");
    let (store, id) = (Store::open(url).await.unwrap(), tree("acme", "ledger"));
    let next = store.revision(crate::database::LONG).await.unwrap() + 1;
    for step in (next..).take(steps) {
        store.tree(&id).put(&step.to_string(), &step.to_le_bytes().repeat(700)).await.unwrap();
        println!("put {step}");
        commit(&store, ["a", "b"].map(|side| Change::AddMember(member(&format!("{side}{step}"))))).await;
        println!("committed {step}");
    }
}

/// Run by itself, it checks that the steps are what `check` expects.
#[tokio::test]
async fn writer() {
    if let Ok(url) = std::env::var(STORE) {
        return write_steps(&url, 100_000).await;
    }
    let database = TestDatabase::sqlite();
    write_steps(&database.url, 3).await;
    check(&database, &["put 3".into(), "committed 3".into()]).await;
}

/// Returns all that the writer printed.
fn kill_after(url: &str, lines: usize, pause: Duration) -> Vec<String> {
    let mut child = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "crash::writer", "--nocapture"])
        .env(STORE, url)
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let output = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut output = output.skip_while(|line| line != "opening");
    let mut printed: Vec<_> = output.by_ref().take(1 + lines).collect();
    std::thread::sleep(pause);
    assert!(child.try_wait().unwrap().is_none(), "the writer ended by itself: {printed:?}");
    child.kill().unwrap();
    child.wait().unwrap();
    printed.extend(output);
    printed
}

async fn check(database: &TestDatabase, acknowledged: &[String]) {
    let (store, id) = (database.open().await, tree("acme", "ledger"));
    let state = store.load().await.unwrap();
    assert_eq!(state.memberships.len() as i64, state.revision * 2, "half a commit");
    let records = store.audit(&AuditFilter::default(), u32::MAX).await.unwrap();
    assert!(records.len() >= state.memberships.len(), "a change without its record");
    for line in acknowledged {
        match line.split_once(' ') {
            Some(("put", step)) => {
                let expected = step.parse::<i64>().unwrap().to_le_bytes().repeat(700);
                assert!(store.tree(&id).get(step).await.unwrap() == Some(expected), "lost: {line}");
            }
            Some((_, step)) => {
                assert!(state.memberships.contains_key(&member(&format!("b{step}"))), "lost: {line}")
            }
            None => assert_eq!(line, "opening"),
        }
    }
    store.close().await;
}

async fn no_acknowledged_write_is_lost_in_100_kills(database: &TestDatabase) {
    let mut acknowledged = Vec::new();
    for round in 0..100 {
        let printed = kill_after(&database.url, round % 7, Duration::from_micros(round as u64 * 37));
        check(database, &printed).await;
        acknowledged.extend(printed);
    }
    check(database, &acknowledged).await;
}

#[tokio::test]
async fn a_store_whose_making_was_killed_opens() {
    for round in 0..30 {
        let database = TestDatabase::sqlite();
        check(&database, &kill_after(&database.url, 0, Duration::from_micros(round * 500))).await;
    }
}
