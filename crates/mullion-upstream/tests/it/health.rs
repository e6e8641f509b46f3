//! What an app's status and its callers are told while its server does not work.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use mullion::access::{Principal, Rule};
use mullion::{App, AppState, Settings};
use mullion_upstream::{Isolation, Upstream};
use serde_json::{Value, json};

use crate::gateway::*;
use crate::mock::*;

/// Has `mock` answer with `fault` to each message that `is_hit` picks, for as long as the flag is set.
fn faulty(mock: &Mock, fault: &'static str, is_hit: fn(&Received) -> bool) -> Arc<AtomicBool> {
    let is_on = Arc::new(AtomicBool::new(false));
    let flag = is_on.clone();
    mock.script(move |it| (flag.load(Ordering::SeqCst) && is_hit(it)).then(|| fault.to_owned()));
    is_on
}

pub fn says_restarted(response: &Value) -> bool {
    let note = response["result"]["content"][1]["text"].as_str().unwrap_or_default();
    assert_eq!(
        note.contains("`app` was restarted"),
        response["result"]["_meta"]["mullion/restarted"] == true
    );
    !note.is_empty()
}

#[tokio::test]
async fn an_app_is_down_for_as_long_as_its_server_does_not_come_back() {
    for (kind, fault) in [(OLD_STDIO, "!close"), (OLD_HTTP, "!500"), (NEW_HTTP, "!502")] {
        let (gateway, mock) = Gateway::with_mock(kind).await;
        let (mut user, is_broken) = (gateway.user("a", Era::Stateless).await, faulty(&mock, fault, |_| true));
        user.ok("app_echo").await;
        assert_eq!((gateway.status("app").state, gateway.status("app").restarts), (AppState::Ready, 0));

        is_broken.store(true, Ordering::SeqCst);
        user.fails("app_echo").await;
        until("restarts", || gateway.status("app").restarts >= 2).await;
        assert_eq!(gateway.status("app").state, AppState::Down);
        assert_eq!(user.tools().await.len(), 3);

        is_broken.store(false, Ordering::SeqCst);
        until("it is ready", || gateway.status("app").state == AppState::Ready).await;
        user.ok("app_echo").await;
    }
}

#[tokio::test]
async fn a_server_that_starts_and_dies_at_each_call_is_down_until_a_call_succeeds() {
    let (gateway, mock) = Gateway::with_mock(OLD_STDIO).await;
    let is_broken = faulty(&mock, "!close", |it| it.method() == "tools/call");
    let mut user = gateway.user("a", Era::Stateless).await;
    is_broken.store(true, Ordering::SeqCst);
    user.fails("app_echo").await;
    user.fails("app_echo").await;
    until("it has listed again", || mock.all("tools/list").iter().any(|it| it.connection == 3)).await;
    assert_eq!(gateway.status("app").state, AppState::Down);
    is_broken.store(false, Ordering::SeqCst);
    user.ok("app_echo").await;
    assert_eq!(gateway.status("app").state, AppState::Ready);
}

#[tokio::test]
async fn an_app_is_down_in_the_tenant_whose_instance_is() {
    let (gateway, mock) = Gateway::with_mock(OLD_STDIO).await;
    let mut member = gateway.user("a@acme", Era::Stateless).await;
    faulty(&mock, "!close", |it| it.connection > 1).store(true, Ordering::SeqCst);
    member.fails("app_echo").await;
    assert_eq!(gateway.status("app").state, AppState::Down);

    gateway.user("b", Era::Stateless).await.ok("app_echo").await;
    let status = gateway.status("app");
    assert_eq!(status.state, AppState::Ready);
    assert_eq!(status.tenants, [("acme".parse().unwrap(), AppState::Down)].into());
    assert!(status.needs_attention());
}

#[tokio::test]
async fn a_search_says_which_of_the_callers_apps_are_down() {
    let (gateway, mock) = Gateway::with_mock(OLD_STDIO).await;
    faulty(&mock, "!close", |it| it.connection > 1).store(true, Ordering::SeqCst);
    let search = async |name| {
        let client = gateway.0.client(caller(name)).form(mullion::Form::Search);
        client.call("mullion_search", &json!({ "query": "echo" })).await.unwrap().text()
    };
    assert!(!search("a@acme").await.contains("not available"));
    gateway.user("a@acme", Era::Stateless).await.fails("app_echo").await;
    assert_has(&search("a@acme").await, "Note: `app` is not available: it is down.");
}

#[tokio::test]
async fn only_those_who_would_have_its_tool_are_told_that_an_app_is_down() {
    let user = |name| Principal::user(name).unwrap();
    let app = App::derived("app".parse().unwrap()).provider(Upstream::command(PUPPET));
    let app =
        ["reader", "denied", "limited"].into_iter().fold(app, |app, name| app.bind("reader", user(name)));
    let mut rules = Rule::denies(&user("denied"), Some(app.slug()), None);
    rules.extend(Rule::denies(&user("limited"), Some(app.slug()), Some(&["echo".parse().unwrap()])));
    let gateway = Gateway::new(Settings::new().app(app).rules(rules)).await;
    gateway.0.ready().await;

    let mut reader = gateway.user("reader", Era::Stateless).await;
    let told = "`app` is not available: it is down. The call did not run. Try again later.";
    assert_eq!(reader.fails("app_echo").await, told);
    assert_eq!(reader.rpc("prompts/get", json!({ "name": "app_hello" })).await["error"]["message"], told);
    assert_eq!(gateway.user("limited", Era::Stateless).await.fails("app_work").await, told);
    for name in ["denied", "limited", "stranger", "reader@acme"] {
        let response = gateway.user(name, Era::Stateless).await.call("app_echo", json!({})).await;
        assert_eq!(
            response["error"],
            json!({ "code": -32602, "message": "Unknown tool: app_echo" }),
            "{name}"
        );
    }
}

#[tokio::test]
async fn each_caller_is_told_once_that_a_crash_has_replaced_its_instance() {
    let log = Log::capture();
    let (gateway, mock) = Gateway::with_mock(NEW_STDIO).await;
    let (mut first, mut second) =
        (gateway.user("a", Era::Stateless).await, gateway.user("b", Era::Handshake).await);
    assert!(!says_restarted(&first.call("app_echo", json!({})).await));
    assert!(!says_restarted(&second.call("app_echo", json!({})).await));
    first.work().await;
    mock.next("tools/call").await.send("!close");
    failure(&first.response().await);
    for user in [&mut first, &mut second] {
        assert!(says_restarted(&user.call("app_echo", json!({})).await));
        assert!(!says_restarted(&user.call("app_echo", json!({})).await));
    }
    assert!(!says_restarted(&gateway.user("c", Era::Stateless).await.call("app_echo", json!({})).await));
    assert_eq!(log.text().matches("instance was replaced").count(), 2);
}

#[tokio::test]
async fn a_caller_is_told_that_its_instance_was_ended_for_room_or_for_being_idle() {
    let log = Log::capture();
    for (kind, has_state) in [(OLD_STDIO, true), (OLD_HTTP, true), (NEW_HTTP, false)] {
        let mock = Mock::new(kind).await;
        let gateway = Gateway::of(mock.upstream().isolation(Isolation::Caller).max_instances(1)).await;
        let mut user = gateway.user("a", Era::Stateless).await;
        user.ok("app_echo").await;
        gateway.user("b", Era::Stateless).await.ok("app_echo").await;
        assert_eq!(says_restarted(&user.call("app_echo", json!({})).await), has_state, "{kind:?}");
    }
    assert_has(&log.text(), "an instance is ended to make room for another");

    let mock = Mock::new(OLD_STDIO).await;
    let gateway = Gateway::of(mock.upstream().idle_timeout(Duration::from_millis(50))).await;
    let mut user = gateway.user("a@acme", Era::Stateless).await;
    user.ok("app_echo").await;
    until("it has ended", || log.text().contains("an instance is ended for being idle")).await;
    assert!(says_restarted(&user.call("app_echo", json!({})).await));
}

#[tokio::test]
async fn a_caller_is_told_that_a_forgotten_session_was_opened_anew() {
    let (gateway, mock) = Gateway::with_mock(OLD_HTTP).await;
    let mut user = gateway.user("a", Era::Stateless).await;
    user.ok("app_echo").await;
    faulty(&mock, "!404", |it| it.connection == 1 && it.method() == "tools/call")
        .store(true, Ordering::SeqCst);
    assert!(says_restarted(&user.call("app_echo", json!({})).await));
}
