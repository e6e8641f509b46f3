//! Revision 2026-07-28 over HTTP.

use std::time::Duration;

use mullion_wire::Change;
use serde_json::{Value, json};

use super::harness::*;

const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";

#[tokio::test]
async fn discovery_agrees_with_what_is_served() {
    let server = Running::start().await;
    let found = &server.client("analyst").rpc("server/discover", json!({})).await["result"];
    assert_eq!(
        found["supportedVersions"],
        json!([STATELESS, HANDSHAKE, "2025-06-18", "2025-03-26", "2024-11-05"])
    );
    assert_eq!(found["instructions"], "For analyst");
    assert_eq!(found["_meta"]["io.modelcontextprotocol/serverInfo"]["name"], "fake");
    assert_eq!(server.client("analyst").rpc("prompts/list", json!({})).await["result"]["prompts"], json!([]));

    let reader = server.client("reader");
    assert_eq!(
        reader.rpc("server/discover", json!({})).await["result"]["capabilities"]["prompts"],
        Value::Null
    );
    assert_eq!(reader.send("prompts/list", json!({})).await.failure().await, (404, -32601));
    for method in
        ["initialize", "ping", "logging/setLevel", "resources/subscribe", "tasks/result", "tasks/list"]
    {
        assert_eq!(reader.send(method, json!({})).await.failure().await, (404, -32601), "{method}");
    }
}

#[tokio::test]
async fn a_list_is_its_pieces_joined_with_an_exact_length() {
    let server = Running::start().await;
    let client = server.client("analyst");
    let mut reply = client.send("tools/list", json!({})).await;
    let body = reply.raw().await.unwrap();
    assert_eq!(reply.header("content-length"), body.len().to_string());
    let result = &serde_json::from_str::<Value>(&body).unwrap()["result"];
    let names: Vec<_> = result["tools"].as_array().unwrap().iter().map(|tool| &tool["name"]).collect();
    assert_eq!(names, ["a", "b", "c", "d"]);
    assert_eq!((&result["cacheScope"], &result["ttlMs"]), (&json!("private"), &json!(0)));
    assert_eq!(client.send("tools/list", json!({ "cursor": "2" })).await.failure().await, (200, -32602));
}

#[tokio::test]
async fn results_and_errors_pass_as_they_were_written() {
    let server = Running::start().await;
    let client = server.client("analyst");
    let value = r#""z":18446744073709551616,"a":{"b":1.10,"a":"\u00e9"}"#;
    let call =
        stateless(request(0, "tools/call", json!({ "name": "reflect", "arguments": "HERE" })), &json!({}));
    let call = call.to_string().replace("\"HERE\"", &format!(r#"{{{value},"_meta":{{"x/y":1}}}}"#));
    let headed = client
        .with("mcp-protocol-version", STATELESS)
        .with("mcp-method", "tools/call")
        .with("mcp-name", "reflect");
    let reply = headed
        .post(call.replace("\"id\":0", "\"id\":123456789012345678901234567890"))
        .await
        .raw()
        .await
        .unwrap();
    let meta = r#"{"x/y":1,"io.modelcontextprotocol/serverInfo":{"name":"fake","version":"1"}}"#;
    let result = format!(r#"{{{value},"resultType":"complete","_meta":{meta}}}"#);
    assert_eq!(
        reply,
        format!(r#"{{"jsonrpc":"2.0","id":123456789012345678901234567890,"result":{result}}}"#)
    );

    let error = json!({ "code": -7, "message": "Unknown tool: other", "data": [1] });
    assert_eq!(client.call("other", json!({})).await["error"], error);
    let params = json!({ "name": "show", "more": 1, "task": {}, "_meta": { "x/y": 2, "progressToken": 3 } });
    assert_eq!(text(&client.rpc("tools/call", params).await), r#"{"meta":{"x/y":2},"rest":{"more":1}}"#);
}

#[tokio::test]
async fn a_resource_is_never_public_and_a_missing_one_is_an_invalid_parameter() {
    let server = Running::start().await;
    let client = server.client("analyst");
    let result = &client.rpc("resources/read", json!({ "uri": "test://a" })).await["result"];
    assert_eq!((&result["cacheScope"], &result["ttlMs"]), (&json!("private"), &json!(500)));
    let gone = json!({ "uri": "test://gone" });
    let error = &client.rpc("resources/read", gone.clone()).await["error"];
    assert_eq!((&error["code"], &error["data"]), (&json!(-32602), &gone));
    assert_eq!(
        server.session("analyst", HANDSHAKE).await.rpc("resources/read", gone).await["error"]["code"],
        -32002
    );
}

#[tokio::test]
async fn headers_and_meta_must_be_there_and_agree() {
    let server = Running::start().await;
    let client = server.client("analyst");
    let show = || json!({ "name": "show" });
    for (header, value) in [
        ("mcp-method", "TOOLS/CALL"),
        ("mcp-name", "other"),
        ("mcp-name", "=?base64?c2hvdw?="),
        ("mcp-protocol-version", HANDSHAKE),
    ] {
        assert_eq!(
            client.with(header, value).send("tools/call", show()).await.failure().await,
            (400, -32020),
            "{value}"
        );
    }
    assert_eq!(client.with("mcp-name", "=?base64?c2hvdw==?=").send("tools/call", show()).await.status, 200);

    let whole = stateless(request(1, "tools/call", show()), &json!({}));
    let versioned = client.with("mcp-protocol-version", STATELESS);
    for partial in [&client, &versioned, &versioned.with("mcp-method", "tools/call")] {
        assert_eq!(partial.post(&whole).await.failure().await, (400, -32020));
    }
    assert_eq!(versioned.post(request(1, "tools/list", json!({}))).await.failure().await, (400, -32602));
    assert_eq!(
        client.declaring(json!([])).send("tools/list", json!({})).await.failure().await,
        (400, -32602)
    );
    let future = whole.to_string().replace(STATELESS, "2099-01-01");
    let mut reply = client.with("mcp-protocol-version", "2099-01-01").post(future).await;
    let error = &reply.next().await["error"];
    assert_eq!(
        (reply.status, &error["code"], &error["data"]["requested"]),
        (400, &json!(-32022), &json!("2099-01-01"))
    );
}

#[tokio::test]
async fn marked_arguments_must_be_mirrored() {
    let server = Running::start().await;
    let client = server.client("analyst");
    for (argument, header, status) in [
        (json!("eu"), Some("eu"), 200),
        (json!(" é"), Some("=?base64?IMOp?="), 200),
        (json!(42), Some("42.0"), 200),
        (json!(true), Some("true"), 200),
        (json!(null), None, 200),
        (json!("eu"), None, 400),
        (json!("eu"), Some("us"), 400),
        (json!("42"), Some("42.0"), 400),
        (json!(9_007_199_254_740_993_u64), Some("9007199254740992"), 400),
        (json!(null), Some("eu"), 400),
    ] {
        let client = header.map_or(client.clone(), |value| client.with("mcp-param-region", value));
        let params = json!({ "name": "mirror", "arguments": { "at": { "region": argument } } });
        assert_eq!(client.send("tools/call", params).await.status, status, "{argument} {header:?}");
    }
    let older = server.session("analyst", HANDSHAKE).await;
    assert_eq!(text(&older.call("mirror", json!({ "at": { "region": "eu" } })).await), "agreed");
}

#[tokio::test]
async fn notices_come_first_and_only_when_asked_for() {
    let server = Running::start().await;
    let client = server.client("analyst");
    assert_eq!(
        client.send("tools/call", json!({ "name": "notify" })).await.header("content-type"),
        "application/json"
    );
    let meta = json!({ "progressToken": "t", "io.modelcontextprotocol/logLevel": "warning" });
    let params = json!({ "name": "notify", "_meta": meta });
    let messages = client.send("tools/call", params.clone()).await.all().await;
    assert_eq!(messages[0]["params"], json!({ "progressToken": "t", "progress": 1 }));
    assert_eq!(messages[1]["params"], json!({ "level": "error", "data": "trouble" }));
    assert_eq!((text(&messages[2]), messages.len()), ("notified", 3));
    assert_eq!(text(&client.with("accept", "application/json").rpc("tools/call", params).await), "notified");
}

#[tokio::test]
async fn closing_the_connection_cancels_the_call() {
    let server = Running::start().await;
    let client = server.client("analyst");
    drop(client.send("tools/call", json!({ "name": "wait", "_meta": { "progressToken": 1 } })).await);
    server.fake.saw("cancelled", 1).await;
    tokio::select! {
        reply = client.call("wait", json!({})) => panic!("{reply}"),
        () = server.fake.saw("waiting", 2) => {}
    }
    server.fake.saw("cancelled", 2).await;
}

pub fn resumed(arguments: Value, state: &Value) -> Value {
    json!({ "name": "ask", "arguments": arguments, "requestState": state, "inputResponses": { "q": { "action": "accept" } } })
}

#[tokio::test]
async fn request_state_opens_only_for_its_caller_and_request() {
    let server = Running::start().await;
    let client = server.client("analyst");
    let arguments = json!({ "hold": true, "list": [1, 2], "map": { "a": "x", "b": "y" } });
    let asked = &client.call("ask", arguments.clone()).await["result"];
    assert_eq!(
        (&asked["resultType"], &asked["inputRequests"]["q"]),
        (&json!("input_required"), &super::fake::question())
    );
    let state = &asked["requestState"];

    let reordered = json!({ "map": { "b": "y", "a": "x" }, "list": [1, 2], "hold": true });
    assert_eq!(
        text(&client.rpc("tools/call", resumed(reordered, state)).await),
        r#"private-state {"action":"accept"}"#
    );
    assert_eq!(server.fake.count("abandoned"), 0);

    let tampered = json!(format!("{}A", state.as_str().unwrap()));
    for (client, method, params) in [
        (&server.client("reader"), "tools/call", resumed(arguments.clone(), state)),
        (&client, "prompts/get", resumed(arguments.clone(), state)),
        (&client, "tools/call", resumed(arguments.clone(), &tampered)),
        (
            &client,
            "tools/call",
            resumed(json!({ "hold": true, "list": [2, 1], "map": { "a": "x", "b": "y" } }), state),
        ),
        (
            &client,
            "tools/call",
            resumed(json!({ "hold": true, "list": [12], "map": { "a": "x", "b": "y" } }), state),
        ),
        (
            &client,
            "tools/call",
            resumed(json!({ "hold": true, "list": [1, 2], "map": { "a": "y", "b": "x" } }), state),
        ),
        (&client, "tools/call", json!({ "name": "ask", "inputResponses": { "q": 5 } })),
    ] {
        assert_eq!(client.rpc(method, params.clone()).await["error"]["code"], -32602, "{params}");
    }
    assert!(text(&client.rpc("tools/call", resumed(json!({}), &Value::Null)).await).starts_with("stateless"));
}

#[tokio::test]
async fn request_state_expires() {
    let server = Running::with(limited(|limits| limits.input_timeout = Duration::ZERO)).await;
    let client = server.client("analyst");
    let state = &client.call("ask", json!({})).await["result"]["requestState"];
    let refused = client.rpc("tools/call", resumed(json!({}), state)).await;
    assert!(refused["error"]["message"].as_str().unwrap().contains("expired"));
}

#[tokio::test]
async fn a_question_needs_its_capability() {
    let server = Running::start().await;
    let form = super::fake::question();
    let url = json!({ "method": "elicitation/create", "params": { "mode": "url" } });
    let tools = json!({ "method": "sampling/createMessage", "params": { "tools": [] } });
    for (question, declared, required) in [
        (&form, json!({}), json!({ "elicitation": {} })),
        (&form, json!({ "elicitation": { "url": {} } }), json!({ "elicitation": { "form": {} } })),
        (&url, json!({ "elicitation": {} }), json!({ "elicitation": { "url": {} } })),
        (&tools, json!({ "sampling": {} }), json!({ "sampling": { "tools": {} } })),
        (&json!({ "method": "roots/list" }), json!({}), json!({ "roots": {} })),
    ] {
        let params = json!({ "name": "ask", "arguments": { "question": question, "hold": true } });
        let mut reply = server.client("analyst").declaring(declared).send("tools/call", params.clone()).await;
        let error = &reply.next().await["error"];
        assert_eq!(
            (reply.status, &error["code"], &error["data"]["requiredCapabilities"]),
            (400, &json!(-32021), &required)
        );
        let asked = server.client("analyst").declaring(required).rpc("tools/call", params).await;
        assert_eq!(asked["result"]["resultType"], "input_required");
    }
    assert_eq!(server.fake.count("abandoned"), 5);
}

#[tokio::test]
async fn a_subscription_carries_what_was_asked_for_and_ends_in_good_order() {
    let server = Running::start().await;
    let filter = json!({ "promptsListChanged": true, "resourceSubscriptions": ["test://a"] });
    let mut stream =
        server.client("analyst").send("subscriptions/listen", json!({ "notifications": filter })).await;
    assert_eq!(
        stream.next().await["params"],
        json!({ "_meta": { SUBSCRIPTION: 1 }, "notifications": filter })
    );
    for change in [Change::Tools, Change::Prompts, Change::Updated("test://a".into())] {
        server.fake.changes.send(change).unwrap();
    }
    assert_eq!(stream.next().await["method"], "notifications/prompts/list_changed");
    assert_eq!(stream.next().await["params"], json!({ "_meta": { SUBSCRIPTION: 1 }, "uri": "test://a" }));
    server.stop().await;
    assert_eq!(stream.next().await["result"]["_meta"][SUBSCRIPTION], 1);
    assert_eq!(stream.try_next().await, None);
}
