//! The handshake revisions over HTTP.

use std::time::Duration;

use mullion_wire::Change;
use serde_json::{Value, json};

use super::harness::*;

#[tokio::test]
async fn the_revision_is_the_clients_or_the_newest_with_a_handshake() {
    let server = Running::start().await;
    for (asked, agreed) in
        [("2024-11-05", "2024-11-05"), (HANDSHAKE, HANDSHAKE), (STATELESS, HANDSHAKE), ("1", HANDSHAKE)]
    {
        let client = server.client("analyst").with("mcp-protocol-version", asked);
        let result = &client.post(initialize(asked, json!({}))).await.next().await["result"];
        assert_eq!(result["protocolVersion"], agreed);
        assert_eq!(result["capabilities"]["tasks"].is_object(), agreed == HANDSHAKE);
    }
}

#[tokio::test]
async fn a_session_is_its_callers_until_it_is_deleted() {
    let server = Running::start().await;
    let client = server.session("analyst", HANDSHAKE).await;
    let stranger = client.with("authorization", "Bearer reader");
    // Once before the session is cached, and once after.
    for _ in 0..2 {
        assert_eq!(stranger.send("ping", json!({})).await.status, 404);
        assert_eq!(stranger.stream().await.status, 404);
        assert_eq!(stranger.bare("DELETE", String::new()).await.status, 404);
        assert_eq!(client.rpc("ping", json!({})).await["result"], json!({}));
    }
    assert_eq!(client.with("mcp-session-id", "made-up").send("ping", json!({})).await.status, 404);
    assert_eq!(
        client.with("mcp-protocol-version", "1").send("ping", json!({})).await.failure().await,
        (400, -32022)
    );
    assert_eq!(client.send("unknown", json!({})).await.failure().await, (200, -32601));

    let stream = client.stream().await;
    let call = client.send("tools/call", json!({ "name": "wait", "_meta": { "progressToken": 1 } })).await;
    assert_eq!(client.bare("DELETE", String::new()).await.status, 204);
    assert_eq!((stream.all().await.len(), call.all().await.len()), (0, 1));
    assert_eq!(server.fake.count("cancelled"), 1);
    assert_eq!(client.send("ping", json!({})).await.status, 404);
}

#[tokio::test]
async fn a_request_with_no_session_is_served() {
    let server = Running::start().await;
    let call = request(1, "tools/call", json!({ "name": "reflect", "arguments": { "content": [] } }));
    assert_eq!(server.client("analyst").post(call).await.next().await["result"], json!({ "content": [] }));
    assert_eq!(server.client("analyst").stream().await.status, 405);
}

#[tokio::test]
async fn a_busy_session_survives_a_flood_of_others() {
    let server =
        Running::with(limited(|limits| (limits.sessions, limits.session_idle) = (2, Duration::ZERO))).await;
    let client = server.session("analyst", HANDSHAKE).await;
    let call = client.send("tools/call", json!({ "name": "wait", "_meta": { "progressToken": 1 } })).await;
    let forgotten = server.session("reader", HANDSHAKE).await;
    forgotten.rpc("logging/setLevel", json!({ "level": "emergency" })).await;
    for _ in 0..8 {
        assert_eq!(server.session("reader", HANDSHAKE).await.send("ping", json!({})).await.status, 200);
    }
    assert_eq!(forgotten.call("notify", json!({})).await["params"]["level"], "error");
    client.post(cancel(1)).await;
    assert_eq!(call.all().await.len(), 1);
}

#[tokio::test]
async fn the_log_level_is_the_sessions_own() {
    let server = Running::start().await;
    let (client, other) =
        (server.session("analyst", HANDSHAKE).await, server.session("analyst", HANDSHAKE).await);
    client.rpc("logging/setLevel", json!({ "level": "debug" })).await;
    assert_eq!(client.call("notify", json!({})).await["params"]["level"], "debug");
    assert_eq!(other.call("notify", json!({})).await["params"]["level"], "error");
    assert_eq!(client.rpc("logging/setLevel", json!({ "level": "loud" })).await["error"]["code"], -32602);
}

#[tokio::test]
async fn only_its_own_session_cancels_a_call_and_a_disconnect_does_not() {
    let server = Running::start().await;
    let (client, other) =
        (server.session("analyst", HANDSHAKE).await, server.session("analyst", HANDSHAKE).await);
    let wait = || json!({ "name": "wait", "_meta": { "progressToken": 1 } });
    let cancelled = client.send("tools/call", wait()).await;
    drop(other.send("tools/call", wait()).await);
    assert_eq!(client.post(cancel(1)).await.status, 202);
    assert!(cancelled.all().await.iter().all(|message| message["id"].is_null()));
    server.fake.gate.add_permits(1);
    server.fake.saw("finished", 1).await;
    assert_eq!(server.fake.count("cancelled"), 1);

    drop(other.send("tools/call", wait()).await);
    other.post(cancel(1)).await;
    server.fake.saw("cancelled", 2).await;
}

#[tokio::test]
async fn a_question_goes_out_on_the_calls_stream_and_only_its_caller_can_answer() {
    let server = Running::start().await;
    let (client, stranger) =
        (server.session("analyst", HANDSHAKE).await, server.session("reader", HANDSHAKE).await);
    let ask = || json!({ "name": "ask", "arguments": { "hold": true } });
    let (mut call, mut strangers_call) =
        (client.send("tools/call", ask()).await, stranger.send("tools/call", ask()).await);
    let (question, strangers_question) = (call.next().await, strangers_call.next().await);
    assert_eq!(question["params"], super::fake::question()["params"]);

    let decline = |question: &Value| json!({ "jsonrpc": "2.0", "id": question["id"], "error": { "code": -1, "message": "No" } });
    assert_eq!(stranger.post(decline(&question)).await.status, 400);
    assert_eq!(client.post(accept(&question)).await.status, 202);
    assert_eq!(text(&call.next().await), r#"private-state {"action":"accept"}"#);
    stranger.post(decline(&strangers_question)).await;
    assert_eq!(text(&strangers_call.next().await), "private-state No");
    assert_eq!(server.fake.count("abandoned"), 0);
}

#[tokio::test]
async fn cancelling_a_call_withdraws_its_question_and_drops_its_hold() {
    let server = Running::start().await;
    let client = server.session("analyst", HANDSHAKE).await;
    let mut call = client.send("tools/call", json!({ "name": "ask", "arguments": { "hold": true } })).await;
    let question = call.next().await;
    client.post(cancel(1)).await;
    assert_eq!(call.all().await, [cancel(question["id"].clone())]);
    assert_eq!(server.fake.count("abandoned"), 1);
}

#[tokio::test]
async fn input_is_bounded_in_rounds_and_in_time() {
    let server = Running::with(limited(|limits| limits.input_rounds = 2)).await;
    let client = server.session("analyst", HANDSHAKE).await;
    let mut call =
        client.send("tools/call", json!({ "name": "ask", "arguments": { "forever": true } })).await;
    for _ in 0..2 {
        client.post(accept(&call.next().await)).await;
    }
    assert_eq!(call.next().await["error"]["message"], "The call asked for input more than 2 times");

    let server = Running::with(limited(|limits| limits.input_timeout = Duration::from_millis(1))).await;
    let client = server.session("analyst", HANDSHAKE).await;
    let messages =
        client.send("tools/call", json!({ "name": "ask", "arguments": { "hold": true } })).await.all().await;
    assert_eq!(messages.last().unwrap()["error"]["message"], "The client did not answer within 1ms");
    assert_eq!(server.fake.count("abandoned"), 1);
}

#[tokio::test]
async fn long_capabilities_still_make_a_short_session_id() {
    let server = Running::start().await;
    let capabilities = json!({ "elicitation": { "url": {} }, "experimental": { "x": "x".repeat(100_000) } });
    let client = server.client("analyst").initialized(HANDSHAKE, capabilities).await;
    assert!(client.headers["mcp-session-id"].len() < 200);
    let question = json!({ "method": "elicitation/create", "params": { "mode": "url" } });
    assert!(client.call("ask", json!({ "question": question })).await["params"]["elicitationId"].is_string());
    assert_eq!(client.call("ask", json!({})).await["error"]["code"], -32021);
}

#[tokio::test]
async fn the_sessions_stream_follows_its_subscriptions() {
    let server = Running::with(limited(|limits| limits.subscription_bytes = 40)).await;
    let client = server.session("analyst", HANDSHAKE).await;
    let update = |uri: &str| server.fake.changes.send(Change::Updated(uri.into())).unwrap();
    let subscribe = async |uri: &str| client.rpc("resources/subscribe", json!({ "uri": uri })).await;
    assert_eq!(subscribe("test://gone").await["error"]["code"], -32002);
    subscribe("test://a").await;
    let replaced = client.stream().await;
    let mut stream = client.stream().await;
    assert_eq!(replaced.all().await, [] as [Value; 0]);

    subscribe("test://b").await;
    assert_eq!(subscribe("test://gone").await["error"]["code"], -32002);
    assert_eq!(subscribe(&"x".repeat(40)).await["error"]["code"], -32602);
    for uri in ["test://a", "test://b"] {
        update(uri);
        assert_eq!(stream.next().await["params"], json!({ "uri": uri }));
    }
    client.rpc("resources/unsubscribe", json!({ "uri": "test://a" })).await;
    update("test://a");
    server.fake.changes.send(Change::Tools).unwrap();
    assert_eq!(stream.next().await["method"], "notifications/tools/list_changed");
}

#[tokio::test]
async fn batches_belong_to_their_revision() {
    let server = Running::start().await;
    let notify = request(2, "tools/call", json!({ "name": "notify" }));
    let batch =
        json!([request(1, "tools/list", json!({})), cancel(9), notify, 5, initialize(HANDSHAKE, json!({}))]);
    let client = server.session("analyst", "2025-03-26").await;
    let messages = client.post(&batch).await.all().await;
    assert_eq!(messages[0]["method"], "notifications/message");
    let outcomes: Vec<_> = messages[1]
        .as_array()
        .unwrap()
        .iter()
        .map(|each| json!([each["id"], each["error"]["code"]]))
        .collect();
    assert_eq!(json!(outcomes), json!([[1, null], [2, null], [null, -32600], [0, -32600]]));
    assert_eq!(client.post(json!([cancel(9)])).await.status, 202);
    assert_eq!(client.post("[]").await.failure().await, (400, -32600));
    assert_eq!(
        server.session("analyst", "2025-06-18").await.post(batch).await.failure().await,
        (400, -32600)
    );
}

#[tokio::test]
async fn content_takes_a_form_that_the_revision_can_hold() {
    let server = Running::start().await;
    let audio = json!({ "type": "audio", "data": "AA==", "mimeType": "audio/wav" });
    let blob = json!({ "type": "resource", "resource": { "uri": "attachment:audio", "mimeType": "audio/wav", "blob": "AA==" } });
    let link = json!({ "type": "resource_link", "uri": "test://a", "name": "a" });
    let said = |text: &str| json!({ "type": "text", "text": text });
    let both = json!({ "content": [audio, link] });
    let object = json!({ "content": [], "structuredContent": { "a": 1 } });
    for (revision, given, expected) in [
        ("2025-06-18", &both, both.clone()),
        ("2025-03-26", &both, json!({ "content": [audio, said(&link.to_string())] })),
        ("2024-11-05", &both, json!({ "content": [blob, said(&link.to_string())] })),
        (HANDSHAKE, &object, object.clone()),
        ("2025-03-26", &object, object.clone()),
        (HANDSHAKE, &json!({ "content": [], "structuredContent": [1] }), json!({ "content": [said("[1]")] })),
        (
            HANDSHAKE,
            &json!({ "content": [said("[ 1 ]")], "structuredContent": [1] }),
            json!({ "content": [said("[ 1 ]")] }),
        ),
    ] {
        let client = server.session("analyst", revision).await;
        assert_eq!(client.call("reflect", given.clone()).await["result"], expected, "{revision}");
    }
    let prompt =
        json!({ "name": "any", "arguments": { "messages": [{ "role": "user", "content": audio }] } });
    let result = &server.session("analyst", "2024-11-05").await.rpc("prompts/get", prompt).await["result"];
    assert_eq!(result, &json!({ "messages": [{ "role": "user", "content": blob }] }));
}
