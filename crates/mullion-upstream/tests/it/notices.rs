//! Progress and logs reach the caller that they belong to, and no other.

use serde_json::{Value, json};

use crate::gateway::*;
use crate::mock::*;

const LOG: &str = "notifications/message";
const PROGRESS: &str = "notifications/progress";

fn log(level: &str, data: &str) -> Value {
    json!({ "level": level, "logger": "mock", "data": data })
}

#[tokio::test]
async fn progress_tokens_that_collide_between_callers_are_kept_apart() {
    for (kind, era) in pairs() {
        let (gateway, mock) = Gateway::with_mock(kind).await;
        let mut calls = Vec::new();
        for name in ["a", "b"] {
            let mut user = gateway.user(name, era).await;
            user.work().await;
            calls.push((name, user, mock.next("tools/call").await));
        }
        for (name, _, call) in &calls {
            let token = &call.params()["_meta"]["progressToken"];
            call.notify(PROGRESS, json!({ "progressToken": token, "progress": 0.5, "message": name }));
            call.notify(PROGRESS, json!({ "progressToken": "mine", "progress": 1 }));
        }
        for (name, mut user, call) in calls {
            call.reply(said("done"));
            user.response().await;
            assert_eq!(
                user.heard(PROGRESS),
                [json!({ "progressToken": "mine", "progress": 0.5, "message": name })]
            );
        }
    }
}

#[tokio::test]
async fn a_lone_caller_hears_logs_from_its_level_up() {
    for (kind, era) in pairs() {
        let (gateway, mock) = Gateway::with_mock(kind).await;
        let mut user = gateway.user("a", era).await;
        user.work().await;
        let call = mock.next("tools/call").await;
        match kind.0 {
            Era::Handshake => assert_eq!(mock.all("logging/setLevel")[0].params()["level"], "info"),
            Era::Stateless => assert_eq!(call.params()["_meta"]["io.modelcontextprotocol/logLevel"], "info"),
        }
        call.notify(LOG, log("debug", "detail"));
        call.notify(LOG, log("error", "trouble"));
        call.reply(said("done"));
        user.response().await;
        assert_eq!(user.heard(LOG), [log("error", "trouble")]);
    }
}

#[tokio::test]
async fn a_log_that_could_be_either_callers_is_kept_local() {
    for (kind, era) in pairs() {
        let local = Log::capture();
        let (gateway, mock) = Gateway::with_mock(kind).await;
        let (mut first, mut second) = (gateway.user("a", era).await, gateway.user("b", era).await);
        first.work().await;
        let firsts = mock.next("tools/call").await;
        second.work().await;
        let seconds = mock.next("tools/call").await;
        firsts.notify(LOG, log("error", "private"));
        firsts.reply(said("done"));
        first.response().await;
        seconds.reply(said("done"));
        second.response().await;
        // Only a response's own stream says which call a log is for.
        let is_known = kind.1 == Transport::Http;
        assert_eq!([first.heard(LOG).len(), second.heard(LOG).len()], [usize::from(is_known), 0]);
        assert_eq!(local.text().contains("log: private"), !is_known);
    }
}

#[tokio::test]
async fn what_a_cancelled_call_still_logs_does_not_reach_the_next_caller() {
    let (gateway, mock) = Gateway::with_mock(OLD_STDIO).await;
    let (mut first, mut second) =
        (gateway.user("a", Era::Handshake).await, gateway.user("b", Era::Handshake).await);
    first.work().await;
    let cancelled = mock.next("tools/call").await;
    second.work().await;
    let running = mock.next("tools/call").await;
    first.cancel().await;
    mock.next("notifications/cancelled").await;
    cancelled.notify(LOG, log("error", "private"));
    running.reply(said("done"));
    second.response().await;
    assert!(second.heard(LOG).is_empty());
}

#[tokio::test]
async fn a_flood_of_notices_does_not_lose_the_result() {
    let (gateway, mock) = Gateway::with_mock(OLD_STDIO).await;
    let mut user = gateway.user("a", Era::Stateless).await;
    user.send("tools/call", json!({ "name": "app_work" })).await;
    let call = mock.next("tools/call").await;
    for _ in 0..5000 {
        call.notify(LOG, log("debug", "noise"));
        call.notify("notifications/novel", json!({}));
    }
    call.reply(said("done"));
    assert_eq!(text(&user.response().await), "done");
}

#[tokio::test]
async fn a_servers_ping_is_answered_and_an_unknown_request_refused() {
    for kind in [OLD_STDIO, OLD_HTTP, OLD_SSE] {
        let (gateway, mock) = Gateway::with_mock(kind).await;
        gateway.user("a", Era::Stateless).await.tools().await;
        mock.broadcast(json!({ "jsonrpc": "2.0", "id": "p", "method": "ping" })).await;
        assert_eq!(mock.next("response").await.json, json!({ "jsonrpc": "2.0", "id": "p", "result": {} }));
        mock.broadcast(json!({ "jsonrpc": "2.0", "id": 0, "method": "novel" })).await;
        assert_eq!(mock.next("response").await.json["error"]["code"], -32601);
    }
}
