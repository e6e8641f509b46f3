//! Each caller is shown the prompts, resources and instructions of its own instance, and of no other.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use mullion_upstream::{Isolation, Start};
use serde_json::json;

use crate::gateway::*;
use crate::mock::*;

const LISTS: [&str; 4] = ["prompts/list", "resources/list", "resources/templates/list", "server/discover"];

/// A server that puts a mark of its connection, or of the header `X-Owner`, in all that it lists.
pub async fn marking(kind: Kind, has_grown: Arc<AtomicBool>) -> Arc<Mock> {
    let mock = Mock::new(kind).await;
    mock.script(move |it| {
        let owner = it.header("x-owner");
        let mark = if owner.is_empty() { format!("mark{}x", it.connection) } else { format!("mark{}x", owner.len()) };
        let name = if has_grown.load(Ordering::Relaxed) { "grown" } else { "note" };
        Some(it.result(match it.method() {
            "initialize" => json!({
                "protocolVersion": "2025-11-25",
                "capabilities": { "tools": {}, "prompts": {}, "resources": { "listChanged": true } },
                "serverInfo": { "name": "mock", "version": "1" },
                "instructions": mark,
            }),
            "prompts/list" => json!({ "prompts": [{ "name": mark }] }),
            "resources/list" => json!({ "resources": [{ "uri": format!("note://{mark}"), "name": name }] }),
            "resources/templates/list" => json!({ "resourceTemplates": [{ "uriTemplate": format!("note://{mark}/{{id}}"), "name": "any" }] }),
            "prompts/get" => json!({ "description": mark, "messages": [] }),
            _ => return None,
        }))
    });
    mock
}

/// Asserts that each list has the mark `own`, and no other.
pub async fn assert_shown_only(user: &mut User, own: &str) {
    let own = format!("mark{own}x");
    for method in LISTS {
        let response = user.rpc(method, json!({})).await.to_string();
        assert!(response.contains(&own) && !response.replace(&own, "").contains("mark"), "{own}: {response}");
    }
    assert_eq!(
        user.rpc("prompts/get", json!({ "name": format!("app_{own}") })).await["result"]["description"],
        own
    );
}

#[tokio::test]
async fn what_one_instance_lists_is_shown_to_its_own_callers_alone() {
    for isolation in [Isolation::Shared, Isolation::Tenant, Isolation::Caller] {
        let mock = marking(OLD_HTTP, Arc::default()).await;
        let gateway = Gateway::of(mock.upstream().isolation(isolation)).await;
        for name in ["a@acme", "b@acme", "a@globex", "a", "b"] {
            let mut user = gateway.user(name, Era::Stateless).await;
            user.rpc("resources/list", json!({})).await;
            let own = user.ok("app_connection").await;
            assert_shown_only(&mut user, &own).await;
            let of_the_first = user.rpc("prompts/get", json!({ "name": "app_mark1x" })).await;
            assert_eq!(of_the_first["error"].is_object(), own != "1", "{isolation:?} {name}");
        }
    }
}

#[tokio::test]
async fn a_kept_list_is_shown_to_the_tenant_that_it_is_of() {
    let (mock, root) = (marking(OLD_STDIO, Arc::default()).await, tempfile::tempdir().unwrap());
    let upstream = || mock.upstream().data_root(root.path()).starting(Start::OnDemand);
    let first = Gateway::of(upstream()).await;
    first.0.ready().await;
    first.0.shutdown().await;

    let gateway = Gateway::of(upstream()).await;
    assert_has(
        &gateway.user("a", Era::Stateless).await.rpc("resources/list", json!({})).await.to_string(),
        "mark1x",
    );
    let mut other = gateway.user("a@acme", Era::Stateless).await;
    assert!(!other.rpc("resources/list", json!({})).await.to_string().contains("mark1x"));
    let own = other.ok("app_connection").await;
    assert_shown_only(&mut other, &own).await;
}

#[tokio::test]
async fn a_change_is_announced_to_the_callers_of_that_instance() {
    const CHANGED: &str = "notifications/resources/list_changed";
    let has_grown = Arc::<AtomicBool>::default();
    let mock = marking(OLD_STDIO, has_grown.clone()).await;
    let gateway = Gateway::of(mock.upstream()).await;
    gateway.0.ready().await;
    for (name, other) in [("a@acme", "a"), ("a", "a@acme")] {
        let (mut user, mut other) =
            (gateway.user(name, Era::Handshake).await, gateway.user(other, Era::Handshake).await);
        user.work().await;
        let call = mock.next("tools/call").await;
        has_grown.store(true, Ordering::Relaxed);
        call.notify(CHANGED, json!({}));
        user.next(CHANGED).await;
        assert_has(&user.rpc("resources/list", json!({})).await.to_string(), "grown");
        other.ok("app_echo").await;
        assert!(other.heard(CHANGED).is_empty());
    }
}

#[tokio::test]
async fn no_instance_is_started_for_content_that_the_server_does_not_have() {
    let mock = Mock::new(OLD_STDIO).await;
    let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": { "tools": {} }, "serverInfo": { "name": "mock", "version": "1" } });
    mock.script(move |it| (it.method() == "initialize").then(|| it.result(&hello)));
    let gateway = Gateway::of(mock.upstream()).await;
    let mut user = gateway.user("a@acme", Era::Stateless).await;
    for method in LISTS {
        assert!(user.rpc(method, json!({})).await["result"].is_object());
    }
    assert_eq!(mock.pids().len(), 1);
}
