//! Servers that do not start, crash or hang.

use std::time::Duration;

use mullion::{AppState, Settings};
use mullion_upstream::Upstream;
use serde_json::json;
use tokio::time::Instant;

use crate::gateway::*;
use crate::mock::*;

#[tokio::test]
async fn apps_that_exit_or_never_answer_do_not_hold_up_the_others() {
    let (healthy, silent) = (Mock::new(OLD_STDIO).await, Mock::new(OLD_STDIO).await);
    silent.script(|_| Some(String::new()));
    let settings = Settings::new()
        .app(app("app", Upstream::command(PUPPET)))
        .app(app("healthy", healthy.upstream()))
        .app(app("silent", silent.upstream().start_timeout(Duration::MAX)));
    let gateway = Gateway::exactly(settings.first_list_wait(Duration::from_millis(50))).await;
    let mut user = gateway.user("a", Era::Stateless).await;
    assert_eq!(user.ok("healthy_echo").await, "{}");
    assert_eq!(user.tools().await, ["healthy_connection", "healthy_echo", "healthy_work"]);
    assert_eq!(gateway.status("silent").state, AppState::Starting);
    assert_has(&gateway.last_error().await, "it ended (exit status: 1) after writing: Error: \"usage");
}

#[tokio::test]
async fn a_bad_setting_is_named() {
    let (mock, refusing) = (Mock::new(OLD_HTTP).await, Mock::new(OLD_HTTP).await);
    mock.script(|_| Some(String::new()));
    refusing.script(|_| Some("!401".to_owned()));
    let cases = [
        (Upstream::command("mullion-no-such-program"), "the command `mullion-no-such-program` was not found"),
        (Upstream::command(PUPPET).cwd("no-such-folder"), "its folder `no-such-folder` does not exist"),
        (Upstream::url("nonsense"), "its URL is not valid"),
        (Upstream::url(mock.url().replace("http", "ftp")), "must begin with http"),
        (mock.upstream().header("a b", "c"), "`a b` is not a header's name"),
        (mock.upstream().header("a", "b\nc"), "the header `a` has a line break"),
        (mock.upstream().start_timeout(Duration::from_millis(50)), "it did not answer within"),
        (Upstream::url(mock.url() + "/wrong"), "HTTP 404"),
        (refusing.upstream(), "HTTP 401"),
    ];
    for (upstream, cause) in cases {
        let gateway = Gateway::of(upstream).await;
        assert!(gateway.user("a", Era::Stateless).await.tools().await.is_empty());
        assert_has(&gateway.status("app").failures.concat(), cause);
    }
}

#[tokio::test]
async fn a_failing_server_is_tried_ever_less_often_and_served_once_it_works() {
    let mock = Mock::new(NEW_HTTP).await;
    let tries = std::sync::Arc::new(parking_lot::Mutex::new(Vec::new()));
    let noted = tries.clone();
    mock.script(move |it| {
        noted.lock().extend((it.method() == "server/discover").then(Instant::now));
        (noted.lock().len() <= 4).then(|| "!503".to_owned())
    });
    let gateway = Gateway::of(mock.upstream()).await;
    let mut user = gateway.user("a", Era::Stateless).await;
    eventually("the tools", async || user.tools().await.pop()).await;
    for (pair, least) in tries.lock().windows(2).zip([100, 200, 400, 800]) {
        assert!(pair[1] - pair[0] >= Duration::from_millis(least));
    }
}

#[tokio::test]
async fn a_crash_shows_in_the_status_but_not_in_the_list_and_its_last_words_reach_no_caller() {
    let log = Log::capture();
    let mock = Mock::new(OLD_STDIO).await;
    let upstream =
        mock.upstream().env("API_TOKEN", "planted-one").env("DATABASE", "postgres://u:planted-two@db/x");
    let gateway = Gateway::of(upstream).await;
    let mut user = gateway.user("a", Era::Handshake).await;
    user.work().await;
    let call = mock.next("tools/call").await;
    (0..100).for_each(|line| call.send(format!("!stderr line {line}")));
    call.send("!stderr fatal:\x1bplanted-one planted-two");
    call.send("!close");
    assert!(!failure(&user.response().await).contains("fatal"));
    assert_eq!(user.tools().await.len(), 3);
    assert_eq!(user.ok("app_connection").await, "2");
    let status = gateway.status("app");
    assert_eq!(
        status.last_error.unwrap(),
        "it ended (exit status: 3) after writing: fatal: [secret] [secret]"
    );
    assert_eq!((status.stderr.len(), status.stderr[0].as_str()), (40, "line 61"));
    assert!(log.text().contains("stderr: line 99") && !log.text().contains("planted"));
}

#[tokio::test]
async fn a_call_times_out_and_is_cancelled() {
    let mock = Mock::new(OLD_STDIO).await;
    let gateway = Gateway::of(mock.upstream().call_timeout(Duration::from_millis(300))).await;
    assert_has(
        &gateway.user("a", Era::Stateless).await.fails("app_work").await,
        "did not answer within 300.0ms",
    );
    assert_eq!(
        mock.next("notifications/cancelled").await.params()["requestId"],
        mock.next("tools/call").await.json["id"]
    );
}

#[tokio::test]
async fn progress_keeps_a_call_from_timing_out() {
    let mock = Mock::new(NEW_HTTP).await;
    let gateway = Gateway::of(mock.upstream().call_timeout(Duration::from_secs(20))).await;
    let mut user = gateway.user("a", Era::Stateless).await;
    user.work().await;
    let call = mock.next("tools/call").await;
    for step in 0..3 {
        tokio::time::pause();
        tokio::time::advance(Duration::from_secs(9)).await;
        tokio::time::resume();
        call.notify(
            "notifications/progress",
            json!({ "progressToken": call.params()["_meta"]["progressToken"], "progress": step }),
        );
        user.next("notifications/progress").await;
    }
    call.reply(said("done"));
    assert_eq!(text(&user.response().await), "done");
}

#[tokio::test]
async fn a_server_that_hangs_is_replaced() {
    for kind in [OLD_STDIO, OLD_HTTP] {
        let mock = Mock::new(kind).await;
        let gateway = Gateway::of(mock.upstream().call_timeout(Duration::from_millis(300))).await;
        let mut user = gateway.user("a", Era::Stateless).await;
        user.tools().await;
        mock.script(|it| (it.connection == 1).then(String::new));
        assert_has(&user.fails("app_echo").await, "did not answer");
        until("a new greeting", || mock.all("notifications/initialized").len() > 1).await;
        eventually("an answer", async || {
            user.call("app_echo", json!({})).await["result"].get("isError").is_none().then_some(())
        })
        .await;
    }
}

#[tokio::test]
async fn an_upstream_that_was_stopped_can_be_started_again() {
    let mock = Mock::new(OLD_HTTP).await;
    let settings = Settings::new().app(app("app", mock.upstream()));
    for session in ["1", "2"] {
        let gateway = Gateway::new(settings.clone()).await;
        assert_eq!(gateway.user("a", Era::Stateless).await.ok("app_connection").await, session);
        gateway.0.shutdown().await;
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_script_whose_interpreter_is_missing_is_not_called_missing() {
    use std::os::unix::fs::PermissionsExt;

    let folder = tempfile::tempdir().unwrap();
    let script = folder.path().join("server");
    for (text, cause) in
        [("#!/bin/sh\r\ntrue\r\n", "CRLF"), ("#! /no/python -u\n", "\"/no/python\" was not found")]
    {
        std::fs::write(&script, text).unwrap();
        std::fs::set_permissions(&script, PermissionsExt::from_mode(0o755)).unwrap();
        let gateway = Gateway::of(Upstream::command(&script)).await;
        gateway.0.ready().await;
        assert_has(&gateway.status("app").failures.concat(), cause);
    }
}
