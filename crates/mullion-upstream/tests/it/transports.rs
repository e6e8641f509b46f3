//! Greetings, sessions and headers.

use serde_json::json;

use crate::gateway::*;
use crate::mock::*;

#[tokio::test]
async fn a_banner_on_stdout_is_logged_under_the_apps_name() {
    let log = Log::capture();
    let mock = Mock::new(OLD_STDIO).await;
    mock.script(|it| {
        for line in ["Server v1 ready", "", "[INFO] up", "42", r#"{"level":30,"id":2,"msg":"hello"}"#] {
            it.send(line);
        }
        None
    });
    let gateway = Gateway::of(mock.upstream()).await;
    assert_eq!(gateway.user("a", Era::Stateless).await.ok("app_echo").await, "{}");
    assert_has(&log.text(), "output: Server v1 ready app=app");
    assert_eq!(gateway.status("app").last_error, None);
}

#[tokio::test]
async fn an_old_server_is_greeted_however_it_takes_the_probe() {
    let no_session =
        r#"!400{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"No valid session ID"}}"#;
    let reactions =
        [(OLD_STDIO, ""), (OLD_STDIO, "!close"), (OLD_HTTP, no_session), (OLD_HTTP, "!500"), (OLD_HTTP, "")];
    for (kind, reaction) in reactions {
        let mock = Mock::new(kind).await;
        mock.script(move |it| (it.method() == "server/discover").then(|| reaction.to_owned()));
        let gateway = Gateway::of(mock.upstream()).await;
        assert_eq!(gateway.user("a", Era::Stateless).await.ok("app_echo").await, "{}");
        assert_eq!(mock.all("notifications/initialized").len(), 1);
    }
}

#[tokio::test]
async fn a_new_server_that_is_slow_to_start_is_not_taken_for_an_old_one() {
    let mock = Mock::new(NEW_STDIO).await;
    mock.script(|it| matches!(it.method(), "server/discover" | "initialize").then(String::new));
    let gateway = Gateway::of(mock.upstream()).await;
    let (probe, handshake) = (mock.next("server/discover").await, mock.next("initialize").await);
    probe.reply(json!({ "resultType": "complete", "supportedVersions": ["2026-07-28"], "capabilities": {} }));
    handshake.send(handshake.error(json!({ "code": -32022, "message": "Unsupported" })));
    assert_eq!(gateway.user("a", Era::Handshake).await.ok("app_echo").await, "{}");
    assert_has(&mock.all("tools/call")[0].raw, "2026-07-28");
}

#[tokio::test]
async fn a_forgotten_session_is_opened_again_and_the_call_retried_once() {
    let as_the_sdk_examples = r#"!400{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"Bad Request: No valid session ID provided"}}"#;
    for (kind, refusal) in [(OLD_HTTP, "!404"), (OLD_HTTP, as_the_sdk_examples), (OLD_SSE, "!404")] {
        let (gateway, mock) = Gateway::with_mock(kind).await;
        let mut user = gateway.user("a", Era::Stateless).await;
        assert_eq!(user.ok("app_connection").await, "1");
        mock.script(move |it| (it.connection == 1).then(|| refusal.to_owned()));
        assert_eq!(user.ok("app_connection").await, "2");

        mock.script(move |it| (it.method() == "tools/call").then(|| refusal.to_owned()));
        let before = mock.all("tools/call").len();
        assert_has(&user.fails("app_echo").await, "did not run");
        assert_eq!(mock.all("tools/call").len(), before + 2);
    }
}

#[tokio::test]
async fn calls_that_find_the_session_gone_together_open_one_new_session() {
    let (gateway, mock) = Gateway::with_mock(OLD_HTTP).await;
    let mut users = Vec::new();
    for name in ["a", "b", "c"] {
        users.push(gateway.user(name, Era::Stateless).await);
    }
    users[0].ok("app_echo").await;
    mock.script(|it| (it.connection == 1).then(|| "!404".to_owned()));
    let sessions =
        futures_util::future::join_all(users.iter_mut().map(|user| user.ok("app_connection"))).await;
    assert_eq!(sessions, ["2", "2", "2"]);
}

#[tokio::test]
async fn a_call_that_may_have_run_is_never_sent_again() {
    for kind in KINDS {
        let (gateway, mock) = Gateway::with_mock(kind).await;
        let mut user = gateway.user("a", Era::Stateless).await;
        user.work().await;
        mock.next("tools/call").await.send("!close");
        assert_has(failure(&user.response().await), "may have run");
        assert_eq!(user.ok("app_echo").await, "{}");
        assert_eq!(mock.all("tools/call").len(), 2);
        if kind.1 != Transport::Stdio {
            mock.script(|it| (it.method() == "tools/call").then(|| "!502<html>internal</html>".to_owned()));
            assert_eq!(
                user.fails("app_echo").await,
                "`app` failed: it answered HTTP 502. The call may have run, and was not repeated."
            );
            assert_eq!(mock.all("tools/call").len(), 3);
        }
    }
}

#[tokio::test]
async fn a_broken_stream_is_resumed_where_it_left_off() {
    let (gateway, mock) = Gateway::with_mock(OLD_HTTP).await;
    let mut user = gateway.user("a", Era::Stateless).await;
    user.work().await;
    let call = mock.next("tools/call").await;
    call.send("!raw id: seventh|retry: 1|data:||");
    call.send("!close");
    let resumed = mock.next("resume").await;
    assert_eq!(resumed.header("last-event-id"), "seventh");
    resumed.send(call.result(said("done")));
    assert_eq!(text(&user.response().await), "done");
}

#[tokio::test]
async fn a_server_with_no_stream_of_its_own_works_and_its_session_is_ended() {
    let mock = Mock::new(OLD_HTTP).await;
    mock.script(|it| (it.method() == "GET").then(|| "!405".to_owned()));
    let gateway = Gateway::of(mock.upstream().header("X-Key", " abc ")).await;
    gateway.user("a", Era::Stateless).await.ok("app_echo").await;
    gateway.0.shutdown().await;
    for method in ["GET", "tools/call", "DELETE"] {
        let [request] = &mock.all(method)[..] else { panic!("not one {method}") };
        assert_eq!(
            ["x-key", "mcp-session-id", "mcp-protocol-version"].map(|name| request.header(name)),
            ["abc", "1", "2025-11-25"]
        );
    }
}

#[tokio::test]
async fn marked_arguments_are_repeated_in_headers() {
    for era in ERAS {
        let mock = Mock::new(NEW_HTTP).await;
        let marked = |kind: &str, header: &str| json!({ "type": kind, "x-mcp-header": header });
        mock.tools.lock()[1]["inputSchema"]["properties"] = json!({ "zone": marked("string", "Zone"), "n": marked("integer", "N"), "unused": marked("string", "Unused") });
        let gateway = Gateway::of(mock.upstream()).await;
        gateway.user("a", era).await.call("app_echo", json!({ "zone": "é\n", "n": 7 })).await;
        let call = mock.all("tools/call").remove(0);
        let names = ["mcp-method", "mcp-name", "mcp-param-zone", "mcp-param-n", "mcp-param-unused"];
        assert_eq!(names.map(|name| call.header(name)), ["tools/call", "echo", "=?base64?w6kK?=", "7", ""]);
    }
}

#[tokio::test]
async fn a_server_that_drops_its_revision_is_greeted_anew() {
    let (gateway, mock) = Gateway::with_mock(NEW_HTTP).await;
    let mut user = gateway.user("a", Era::Stateless).await;
    user.work().await;
    let call = mock.next("tools/call").await;
    call.send(call.error(json!({ "code": -32022, "message": "Unsupported" })));
    assert_has(failure(&user.response().await), "refused the call");
    user.ok("app_echo").await;
    assert_eq!(mock.all("server/discover").len(), 2);
}

#[tokio::test]
async fn an_older_servers_own_error_is_relayed_once_whatever_its_code_or_status() {
    for (kind, status, code) in [(OLD_STDIO, "", -32022), (OLD_HTTP, "", -32020), (OLD_HTTP, "!404", -32602)]
    {
        let (gateway, mock) = Gateway::with_mock(kind).await;
        let mut user = gateway.user("a", Era::Handshake).await;
        let error = json!({ "code": code, "message": "No", "data": [3], "more": 4 });
        let sent = error.clone();
        mock.script(move |it| {
            (it.params()["name"] == "work").then(|| format!("{status}{}", it.error(sent.clone())))
        });
        user.work().await;
        assert_eq!(user.response().await["error"], error);
        user.ok("app_echo").await;
        assert_eq!((mock.all("initialize").len(), mock.all("tools/call").len()), (1, 2));
    }
}

#[tokio::test]
async fn a_reply_is_found_after_a_colour_reset_or_another_message() {
    for before in ["\u{1b}[0m", r#"{"jsonrpc":"2.0","method":"notifications/novel"}"#] {
        let (gateway, mock) = Gateway::with_mock(OLD_STDIO).await;
        let mut user = gateway.user("a", Era::Stateless).await;
        user.work().await;
        let call = mock.next("tools/call").await;
        call.send(format!(
            "{before}{}",
            json!({ "jsonrpc": "2.0", "id": call.json["id"], "result": said("done") })
        ));
        assert_eq!(text(&user.response().await), "done");
    }
}

#[tokio::test]
async fn a_log_that_quotes_a_message_is_not_taken_for_it() {
    let (gateway, mock) = Gateway::with_mock(OLD_STDIO).await;
    let mut user = gateway.user("a", Era::Stateless).await;
    user.work().await;
    let call = mock.next("tools/call").await;
    let id = &call.json["id"];
    let ping = json!({ "jsonrpc": "2.0", "id": "logged", "method": "ping" }).to_string();
    for message in [call.result(said("logged")), call.error(json!({ "code": 1, "message": "logged" })), ping]
    {
        let members = &message[1..];
        call.send(format!("debug: sent {message}"));
        call.send(format!("{message} was sent"));
        call.send(format!("1767225600 {message}"));
        call.send(format!(r#"["sent",{message}]"#));
        call.send(format!(r#"{{"level":"debug"}} {message}"#));
        call.send(format!(r#"{{"level":30,"msg":"sent",{members}"#));
        call.send(format!(r#"{{"level":30,"mean":NaN,{members}"#));
    }
    call.send(json!({ "id": id, "result": said("logged") }));
    call.reply(said("done"));
    assert_eq!(text(&user.response().await), "done");
    user.ok("app_echo").await;
    assert!(mock.all("response").is_empty());
}

#[tokio::test]
async fn an_error_with_no_id_fails_the_one_call_that_it_can_be_for() {
    let anonymous = json!({ "jsonrpc": "2.0", "id": null, "error": { "code": -32603, "message": "Lost" } });
    for kind in [OLD_STDIO, NEW_STDIO, OLD_SSE] {
        let (gateway, mock) = Gateway::with_mock(kind).await;
        let mut first = gateway.user("a", Era::Stateless).await;
        let mut second = gateway.user("b", Era::Stateless).await;
        first.work().await;
        mock.next("tools/call").await.send(&anonymous);
        assert_eq!(first.response().await["error"], anonymous["error"]);

        first.work().await;
        let answered = mock.next("tools/call").await;
        second.work().await;
        mock.next("tools/call").await.send(&anonymous);
        answered.reply(said("done"));
        assert_eq!(text(&first.response().await), "done");
        assert_eq!(second.response().await["error"], anonymous["error"]);
    }
}

#[tokio::test]
async fn an_error_that_answers_a_notification_fails_no_request() {
    let mock = Mock::new(OLD_STDIO).await;
    let anonymous = json!({ "jsonrpc": "2.0", "id": null, "error": { "code": -32603, "message": "No id" } });
    // It comes late: after the first list has been asked for.
    mock.script(move |it| {
        let list = it.result(json!({ "tools": [{ "name": "echo", "inputSchema": { "type": "object" } }] }));
        (it.method() == "tools/list").then(|| format!("{anonymous}\n{list}"))
    });
    let gateway = Gateway::of(mock.upstream()).await;
    assert_eq!(gateway.user("a", Era::Stateless).await.ok("app_echo").await, "{}");
    assert_eq!(mock.pids().len(), 1);
}

#[tokio::test]
async fn an_event_stream_cannot_send_the_credentials_elsewhere() {
    let (mock, elsewhere) = (Mock::new(OLD_SSE).await, Mock::new(OLD_HTTP).await);
    let endpoint = format!("!raw event: endpoint|data: {}||", elsewhere.url());
    mock.script(move |_| Some(endpoint.clone()));
    let gateway = Gateway::of(mock.upstream().sse(true)).await;
    assert_has(&gateway.last_error().await, "another origin");
    assert!(elsewhere.all("initialize").is_empty());
}
