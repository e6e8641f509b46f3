//! New settings that replace an upstream while it serves.

use std::time::Duration;

use mullion::access::Principal;
use mullion::provider::{IntoProvider, ToolSelection};
use mullion::store::Store;
use mullion::{App, AppState, Endpoint, Settings};
use mullion_upstream::{Timeouts, Upstream};
use serde_json::json;

use crate::gateway::*;
use crate::health::says_restarted;
use crate::mock::*;

fn bare(provider: impl IntoProvider) -> App {
    App::derived("app".parse().unwrap()).provider(provider)
}

async fn edit(gateway: &Gateway, app: App) {
    gateway.0.reconfigure(Settings::new().app(app)).await;
}

fn typo() -> Upstream {
    Upstream::command("mullion-no-such-program")
}

#[tokio::test]
async fn the_old_upstream_serves_until_the_new_one_has_listed_and_then_finishes_its_calls() {
    let ((gateway, old), new) = (Gateway::with_mock(OLD_HTTP).await, Mock::new(OLD_STDIO).await);
    let (mut slow, mut quick) =
        (gateway.user("a", Era::Stateless).await, gateway.user("b", Era::Stateless).await);
    slow.work().await;
    let call = old.next("tools/call").await;

    new.script(|it| (it.method() == "tools/list").then(String::new));
    edit(&gateway, app("app", new.upstream())).await;
    let listing = new.next("tools/list").await;
    assert!(!says_restarted(&quick.call("app_echo", json!({})).await));
    assert_eq!((gateway.status("app").state, new.all("tools/call").len()), (AppState::Ready, 0));

    listing.reply(json!({ "tools": [tool("echo")] }));
    gateway.0.ready().await;
    assert!(says_restarted(&quick.call("app_echo", json!({})).await));
    assert_eq!(new.all("tools/call").len(), 1);

    tokio::time::sleep(Duration::from_millis(1500)).await;
    call.reply(said("finished"));
    assert_eq!(text(&slow.response().await), "finished");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_replaced_process_ends_after_its_last_call_or_at_shutdown() {
    let is_alive = |mock: &Mock| std::path::Path::new(&format!("/proc/{}", mock.pids()[0])).exists();
    let ((gateway, first), second) = (Gateway::with_mock(OLD_STDIO).await, Mock::new(OLD_STDIO).await);
    let mut user = gateway.user("a", Era::Stateless).await;
    user.ok("app_echo").await;
    edit(&gateway, app("app", second.upstream())).await;
    until("the first has ended", || !is_alive(&first)).await;

    user.work().await;
    second.next("tools/call").await;
    gateway.0.reconfigure(Settings::new()).await;
    assert!(is_alive(&second));
    gateway.0.shutdown().await;
    assert!(!is_alive(&second));
}

#[tokio::test]
async fn an_edit_that_does_not_start_leaves_the_old_process_serving_and_can_be_undone() {
    let mock = Mock::new(OLD_STDIO).await;
    let working = bare(mock.upstream()).bind("*", everyone());
    let gateway = Gateway::new(Settings::new().app(working.clone())).await;
    let mut user = gateway.user("a", Era::Stateless).await;
    user.ok("app_echo").await;
    for _ in 0..2 {
        edit(&gateway, app("app", typo())).await;
        gateway.0.ready().await;
        let status = gateway.status("app");
        assert_eq!((status.state, status.needs_attention()), (AppState::Ready, true));
        assert_has(&status.failed_edit.unwrap(), "`mullion-no-such-program` was not found");
        assert_eq!(user.ok("app_connection").await, "1");
    }
    edit(&gateway, working).await;
    assert_eq!(gateway.status("app").failed_edit, None);
    tokio::time::sleep(Duration::from_millis(1500)).await;
    assert_eq!((user.ok("app_connection").await, mock.pids().len()), ("1".to_owned(), 1));
}

#[tokio::test]
async fn what_an_edit_takes_away_holds_for_the_old_upstream_and_what_it_gives_does_not() {
    let mock = Mock::new(OLD_STDIO).await;
    let user = |name| Principal::user(name).unwrap();
    let before = bare(mock.upstream()).bind("*", user("stays")).bind("*", user("leaves"));
    let gateway = Gateway::new(Settings::new().app(before)).await;
    gateway.0.ready().await;

    let mut selection = ToolSelection::default();
    selection.disabled.push("work".parse().unwrap());
    let after = bare(typo()).bind("writer", user("stays")).bind("*", user("joins"));
    edit(&gateway, after.every_tenant().select(selection)).await;
    assert_eq!(gateway.user("stays", Era::Stateless).await.tools().await, ["app_connection", "app_echo"]);
    for name in ["leaves", "joins", "stays@acme"] {
        assert!(gateway.user(name, Era::Stateless).await.tools().await.is_empty(), "{name}");
    }
}

#[tokio::test]
async fn a_time_out_changes_with_no_restart() {
    let (mock, timeouts) = (Mock::new(OLD_STDIO).await, Timeouts::default());
    let gateway = Gateway::of(mock.upstream().timeouts(timeouts.clone())).await;
    let mut user = gateway.user("a", Era::Stateless).await;
    user.ok("app_echo").await;
    timeouts.set_call(Some(Duration::from_millis(300)));
    assert_has(&user.fails("app_work").await, "did not answer within 300.0ms");
    assert_eq!(mock.pids().len(), 1);
}

#[tokio::test]
async fn uninstalling_for_a_tenant_ends_that_tenants_instance_alone() {
    let (mock, store) = (Mock::new(OLD_STDIO).await, Store::open("sqlite::memory:").await.unwrap());
    let settings = Settings::new().app(app("app", mock.upstream()));
    let gateway = Gateway(Endpoint::builder(settings).store(store).start().await.unwrap());
    let connections = async || {
        let mut found = Vec::new();
        for name in ["a", "a@acme", "a@globex"] {
            found.push(gateway.user(name, Era::Stateless).await.ok("app_connection").await);
        }
        found
    };
    assert_eq!(connections().await, ["1", "2", "3"]);
    for (tenant, expected) in [("acme", ["1", "4", "3"]), ("default", ["5", "4", "3"])] {
        let admin = gateway.0.operator("test", None).unwrap().within(tenant.parse().unwrap()).unwrap();
        let slug = "app".parse().unwrap();
        admin.uninstall(&slug, true).await.unwrap();
        admin.install(&slug, false, []).await.unwrap();
        assert_eq!(connections().await, expected);
    }
}
