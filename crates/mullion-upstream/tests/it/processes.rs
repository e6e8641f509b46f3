//! What a child is given, and that none is left behind.

use std::process::Stdio;

use mullion::Settings;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::gateway::*;
use crate::mock::*;

/// An orphan that has ended is the system's to reap.
fn is_running(pid: u64) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

/// Gives the child two children that ignore SIGTERM, one of them in a group of its own.
async fn stubborn_family(mock: &Mock) -> [u64; 3] {
    let fork = async |manner: &str| {
        mock.broadcast(format!("!fork {manner}")).await;
        mock.next("forked").await.json["pid"].as_u64().unwrap()
    };
    let family = [fork("attached").await, fork("detached").await, mock.pids()[0]];
    assert!(family.into_iter().all(is_running));
    family
}

async fn all_end(family: &[u64]) {
    until("the processes to end", || !family.iter().copied().any(is_running)).await;
}

#[tokio::test]
async fn a_child_inherits_few_variables() {
    let (mock, folder) = (Mock::new(OLD_STDIO).await, tempfile::tempdir().unwrap());
    let gateway =
        Gateway::of(mock.upstream().env("GIVEN", "a b").env("HOME", "/elsewhere").cwd(folder.path())).await;
    gateway.user("a", Era::Stateless).await.tools().await;
    let process = mock.processes.lock()[0].clone();
    assert_eq!([&process["env"]["GIVEN"], &process["env"]["HOME"]], ["a b", "/elsewhere"]);
    assert_eq!(process["env"]["PATH"], std::env::var("PATH").unwrap());
    assert!(std::env::var("CARGO_PKG_NAME").is_ok() && process["env"].get("CARGO_PKG_NAME").is_none());
    assert_eq!(process["cwd"], folder.path().canonicalize().unwrap().to_str().unwrap());
}

#[tokio::test]
async fn a_launchers_children_that_ignore_sigterm_are_killed_at_shutdown() {
    let (gateway, mock) = Gateway::with_mock(OLD_STDIO).await;
    let family = stubborn_family(&mock).await;
    gateway.0.shutdown().await;
    assert!(!std::fs::exists(format!("/proc/{}", family[2])).unwrap(), "the child is not reaped");
    all_end(&family).await;
}

#[tokio::test]
async fn removing_an_app_ends_its_processes() {
    let (gateway, mock) = Gateway::with_mock(OLD_STDIO).await;
    let family = stubborn_family(&mock).await;
    gateway.0.reconfigure(Settings::new()).await;
    all_end(&family).await;
}

#[tokio::test]
async fn a_child_that_crashes_leaves_no_children() {
    let (gateway, mock) = Gateway::with_mock(OLD_STDIO).await;
    let mut user = gateway.user("a", Era::Stateless).await;
    user.tools().await;
    mock.broadcast("!fork attached").await;
    let orphan = mock.next("forked").await.json["pid"].as_u64().unwrap();
    mock.broadcast("!close").await;
    all_end(&[orphan]).await;
    assert_eq!(user.ok("app_connection").await, "2");
}

#[tokio::test]
async fn no_descendant_outlives_a_gateway_that_is_killed() {
    let mock = Mock::new(OLD_STDIO).await;
    mock.script(|it| (it.method() == "initialize").then(String::new));
    let mut command = tokio::process::Command::new(PUPPET);
    let mut gateway =
        command.args(["--gateway", &mock.address]).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let handshake = mock.next("initialize").await;
    let family = stubborn_family(&mock).await;
    handshake.reply(r#"{"protocolVersion":"2025-11-25","capabilities":{}}"#);
    BufReader::new(gateway.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();
    gateway.kill().await.unwrap();
    all_end(&family).await;
}
