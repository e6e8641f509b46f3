//! What passes through a call, and what must not.

use mullion::{Form, Options, Settings};
use serde_json::json;

use crate::gateway::*;
use crate::mock::*;

const ODD_JSON: &str =
    r#"{"z":18446744073709551616,"a":[1.10,-0.0,1e2,0.1000000000000000055511],"s":"\u00e9é\/"}"#;

#[tokio::test]
async fn digits_key_order_and_unknown_fields_survive() {
    for (kind, era) in pairs() {
        let (gateway, mock) = Gateway::with_mock(kind).await;
        let mut user = gateway.user("a", era).await;
        let request =
            user.request("tools/call", json!({ "name": "app_work", "arguments": "ODD", "novel": [1] }));
        user.write(request.to_string().replace(r#""ODD""#, ODD_JSON)).await;
        let call = mock.next("tools/call").await;
        assert_has(&call.raw, &format!(r#""name":"work","arguments":{ODD_JSON},"novel":[1]"#));
        let members = format!(r#""structuredContent":{ODD_JSON},"novel":true,"content":[]"#);
        call.reply(format!(r#"{{{members},"_meta":{{"x/y":1}}}}"#));
        let response = user.raw_response().await;
        assert_has(&response, &members);
        assert_has(&response, r#""x/y":1"#);
    }
}

#[tokio::test]
async fn a_long_number_survives_a_grouped_tool() {
    let mock = Mock::new(OLD_STDIO).await;
    let gateway =
        Gateway::new(Settings::new().options(in_form(Form::Grouped)).app(app("app", mock.upstream()))).await;
    let mut user = gateway.user("a", Era::Stateless).await;
    let request =
        user.request("tools/call", json!({ "name": "app", "arguments": { "action": "work", "n": "ODD" } }));
    user.write(request.to_string().replace(r#""ODD""#, ODD_JSON)).await;
    assert_has(&mock.next("tools/call").await.raw, &format!(r#""arguments":{{"n":{ODD_JSON}}}"#));
}

pub fn in_form(form: Form) -> Options {
    let mut options = Options::default();
    options.form = form;
    options
}

#[tokio::test]
async fn empty_content_beside_structured_content_is_relayed_unchanged() {
    let (gateway, mock) = Gateway::with_mock(OLD_HTTP).await;
    let mut user = gateway.user("a", Era::Handshake).await;
    user.work().await;
    let result = json!({ "content": [], "structuredContent": { "rows": [] } });
    mock.next("tools/call").await.reply(&result);
    assert_eq!(user.response().await["result"], result);
}

#[tokio::test]
async fn a_new_clients_meta_reaches_an_old_upstream_without_the_protocols_keys() {
    for kind in [OLD_STDIO, OLD_HTTP, OLD_SSE] {
        let (gateway, mock) = Gateway::with_mock(kind).await;
        let mut user = gateway.user("a", Era::Stateless).await;
        user.send("tools/call", json!({ "name": "app_work", "_meta": { "x/y": 1, "traceparent": "00" } }))
            .await;
        assert_eq!(mock.next("tools/call").await.params()["_meta"], json!({ "x/y": 1, "traceparent": "00" }));
    }
}

#[tokio::test]
async fn a_new_upstreams_own_keys_do_not_reach_an_old_client() {
    let (gateway, mock) = Gateway::with_mock(NEW_HTTP).await;
    let mut user = gateway.user("a", Era::Handshake).await;
    user.work().await;
    let meta = json!({ "io.modelcontextprotocol/serverInfo": { "name": "mock", "version": "1" }, "x/y": 1 });
    mock.next("tools/call").await.reply(json!({ "resultType": "complete", "content": [], "_meta": meta }));
    assert_eq!(user.response().await["result"], json!({ "content": [], "_meta": { "x/y": 1 } }));
}

#[tokio::test]
async fn an_error_passes_whole_but_for_secrets() {
    for (kind, era) in pairs() {
        let mock = Mock::new(kind).await;
        let gateway = Gateway::of(mock.upstream().secrets(["hunter2"])).await;
        let mut user = gateway.user("a", era).await;
        user.work().await;
        let call = mock.next("tools/call").await;
        call.send(
            call.error(json!({ "code": 7, "message": "bad key hunter2", "data": { "key": "hunter2" } })),
        );
        let masked = json!({ "code": 7, "message": "bad key [secret]", "data": { "key": "[secret]" } });
        assert_eq!(user.response().await["error"], masked);
    }
}

#[tokio::test]
async fn an_unusable_reply_fails_its_own_call_and_no_other() {
    let replies = [
        (r#"{"content":[],"isError":true,"isError":false}"#.to_owned(), "isError"),
        (format!(r#"{{"content":[],"pad":"{}"}}"#, "x".repeat(5000)), "larger than 4096 bytes"),
        (format!(r#"{{"deep":{}{}}}"#, "[".repeat(40), "]".repeat(40)), "32"),
        (r#"{"content":[],"structuredContent":{"mean":NaN}}"#.to_owned(), "not JSON"),
        ("null".to_owned(), "not an object"),
    ];
    for kind in KINDS {
        let mock = Mock::new(kind).await;
        let gateway = Gateway::of(mock.upstream().max_message_bytes(4096).max_depth(32)).await;
        let mut user = gateway.user("a", Era::Stateless).await;
        let connection = user.ok("app_connection").await;
        for (reply, cause) in &replies {
            user.work().await;
            mock.next("tools/call").await.reply(reply);
            assert_has(failure(&user.response().await), cause);
        }
        assert_eq!(user.ok("app_connection").await, connection);
    }
}

#[tokio::test]
async fn ids_that_collide_between_callers_are_kept_apart() {
    for (kind, era) in pairs() {
        let (gateway, mock) = Gateway::with_mock(kind).await;
        let (mut first, mut second) = (gateway.user("a", era).await, gateway.user("b", era).await);
        first.work().await;
        let firsts = mock.next("tools/call").await;
        second.work().await;
        let seconds = mock.next("tools/call").await;
        assert_ne!(firsts.json["id"], seconds.json["id"]);
        seconds.reply(said("second"));
        firsts.reply(said("first"));
        assert_eq!(text(&first.response().await), "first");
        assert_eq!(text(&second.response().await), "second");
    }
}

#[tokio::test]
async fn an_id_that_comes_back_as_a_string_twice_or_in_a_batch_is_understood() {
    let (gateway, mock) = Gateway::with_mock(OLD_STDIO).await;
    let mut user = gateway.user("a", Era::Handshake).await;
    user.work().await;
    let call = mock.next("tools/call").await;
    call.send(json!({ "jsonrpc": "2.0", "id": 9999, "result": said("unasked") }));
    call.send(json!([{ "jsonrpc": "2.0", "id": call.json["id"].to_string(), "result": said("once") }]));
    call.reply(said("twice"));
    assert_eq!(text(&user.response().await), "once");
    assert_eq!(user.ok("app_echo").await, "{}");
}

#[tokio::test]
async fn a_cancellation_reaches_only_the_owning_upstream_under_its_own_id() {
    for (kind, era) in pairs() {
        let (mock, other) = (Mock::new(kind).await, Mock::new(kind).await);
        let settings = Settings::new().app(app("app", mock.upstream())).app(app("other", other.upstream()));
        let gateway = Gateway::new(settings).await;
        let (mut quitter, mut stayer) = (gateway.user("a", era).await, gateway.user("b", era).await);
        stayer.work().await;
        let kept = mock.next("tools/call").await;
        quitter.work().await;
        let dropped = mock.next("tools/call").await;
        quitter.cancel().await;
        if kind == NEW_HTTP {
            until("the stream to close", || dropped.is_abandoned()).await;
        } else {
            let expected = json!({ "requestId": dropped.json["id"], "reason": "no longer needed" });
            assert_eq!(*mock.next("notifications/cancelled").await.params(), expected);
        }
        dropped.reply(said("late"));
        kept.reply(said("kept"));
        assert_eq!(text(&stayer.response().await), "kept");
        assert_eq!(quitter.ok("other_echo").await, "{}");
        assert!(other.all("notifications/cancelled").is_empty());
    }
}

#[tokio::test]
async fn a_hidden_tool_is_unknown_in_each_era_and_form_and_its_upstream_sees_nothing() {
    for form in [Form::Authored, Form::Flat, Form::Grouped, Form::Brief, Form::Search] {
        let mock = Mock::new(OLD_HTTP).await;
        mock.tools.lock()[1]["annotations"] = json!({ "readOnlyHint": true });
        let readable = mullion::App::derived("app".parse().unwrap())
            .provider(mock.upstream())
            .bind("reader", everyone());
        let gateway = Gateway::new(Settings::new().options(in_form(form)).app(readable)).await;
        for era in ERAS {
            let mut user = gateway.user("a", era).await;
            let unknown = json!({ "code": -32602, "message": "Unknown tool: app_work" });
            assert_eq!(user.call("app_work", json!({})).await["error"], unknown);
            for (tool, arguments) in
                [("app", json!({ "action": "work" })), ("mullion_call", json!({ "name": "app_work" }))]
            {
                let response = user.call(tool, arguments).await;
                assert!(response["error"].is_object() || response["result"]["isError"] == true, "{response}");
            }
            if form == Form::Search {
                assert!(
                    !user
                        .call("mullion_search", json!({ "query": "work" }))
                        .await
                        .to_string()
                        .contains("app_work")
                );
                assert_has(text(&user.call("mullion_search", json!({ "query": "echo" })).await), "app_echo");
            }
            assert_eq!(user.ok("app_echo").await, "{}");
        }
        assert!(mock.all("tools/call").iter().all(|call| call.params()["name"] == "echo"));
    }
}
