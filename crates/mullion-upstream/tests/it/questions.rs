//! Elicitation, sampling and roots, between any two eras.

use std::time::Duration;

use mullion::Settings;
use mullion_upstream::Isolation;
use serde_json::{Value, json};

use crate::gateway::*;
use crate::mock::*;

pub const ELICIT: &str = "elicitation/create";
const SAMPLE: &str = "sampling/createMessage";
const ROOTS: &str = "roots/list";

pub fn form() -> Value {
    json!({ "message": "Which?", "requestedSchema": { "type": "object", "properties": {} }, "novel": 1 })
}

pub fn accepted() -> Value {
    json!({ "action": "accept", "content": { "which": "this" } })
}

/// An old server asks under the very id of the call that it serves.
fn ask(mock: &Mock, call: &Received, method: &str, params: &Value) {
    match mock.kind.0 {
        Era::Handshake => {
            call.send(json!({ "jsonrpc": "2.0", "id": call.json["id"], "method": method, "params": params }))
        }
        Era::Stateless => call.reply(json!({
            "resultType": "input_required",
            "inputRequests": { "q": { "method": method, "params": params } },
            "requestState": "parked:its own",
        })),
    }
}

/// The answer, and the call that is now to be replied to.
async fn answered(mock: &Mock, call: Received) -> (Value, Received) {
    if mock.kind.0 == Era::Handshake {
        let response = mock.next("response").await;
        assert_eq!(response.json["id"], call.json["id"]);
        return (response.json["result"].clone(), call);
    }
    let again = mock.next("tools/call").await;
    assert_eq!(again.params()["requestState"], "parked:its own");
    (again.params()["inputResponses"]["q"].clone(), again)
}

#[tokio::test]
async fn elicitation_and_sampling_cross_the_eras_both_ways() {
    let sampling = json!({ "messages": [], "maxTokens": 5 });
    let sample = json!({ "role": "assistant", "content": { "type": "text", "text": "hi" }, "model": "m" });
    for (kind, era) in pairs() {
        let (gateway, mock) = Gateway::with_mock(kind).await;
        let mut user = gateway.user("a", era).await;
        user.work().await;
        let mut call = mock.next("tools/call").await;
        for (method, params, answer) in [(ELICIT, &form(), &accepted()), (SAMPLE, &sampling, &sample)] {
            ask(&mock, &call, method, params);
            assert_eq!(user.answer(method, answer.clone()).await, *params);
            let given;
            (given, call) = answered(&mock, call).await;
            assert_eq!(given, *answer);
        }
        call.reply(said("done"));
        assert_eq!(text(&user.response().await), "done");
        assert_eq!(mock.all("tools/call").len(), if kind.0 == Era::Handshake { 1 } else { 3 });
    }
}

#[tokio::test]
async fn a_question_that_the_server_gives_up_on_is_withdrawn() {
    for (kind, says_so) in [(OLD_STDIO, true), (OLD_STDIO, false), (OLD_HTTP, true), (OLD_HTTP, false)] {
        let (gateway, mock) = Gateway::with_mock(kind).await;
        let mut user = gateway.user("a", Era::Handshake).await;
        user.work().await;
        let call = mock.next("tools/call").await;
        ask(&mock, &call, ELICIT, &form());
        let question = user.next(ELICIT).await;
        if says_so {
            let params = json!({ "requestId": call.json["id"] });
            call.send(json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": params }));
        } else {
            call.reply(said("done"));
        }
        let withdrawal = user.next("notifications/cancelled").await;
        assert_eq!(withdrawal["params"]["requestId"], question["id"]);
        if says_so {
            call.reply(said("done"));
        }
        assert_eq!(text(&user.response().await), "done");
    }
}

#[tokio::test]
async fn a_question_that_could_be_either_callers_is_refused() {
    for kind in [OLD_STDIO, OLD_SSE, OLD_HTTP] {
        let (gateway, mock) = Gateway::with_mock(kind).await;
        let (mut first, mut second) =
            (gateway.user("a", Era::Handshake).await, gateway.user("b", Era::Stateless).await);
        first.work().await;
        let firsts = mock.next("tools/call").await;
        second.work().await;
        let seconds = mock.next("tools/call").await;
        ask(&mock, &firsts, ELICIT, &form());
        if kind == OLD_HTTP {
            first.answer(ELICIT, accepted()).await;
            assert_eq!(mock.next("response").await.json["result"], accepted());
        } else {
            assert!(mock.next("response").await.json["error"].is_object());
        }
        for (user, call) in [(&mut first, firsts), (&mut second, seconds)] {
            call.reply(said("done"));
            assert_eq!(text(&user.response().await), "done");
            assert!(user.heard(ELICIT).is_empty());
        }
    }
}

#[tokio::test]
async fn an_old_server_is_told_that_its_caller_cannot_be_asked() {
    for era in ERAS {
        let (gateway, mock) = Gateway::with_mock(OLD_STDIO).await;
        let mut user = gateway.user_with("a", era, json!({})).await;
        user.work().await;
        let call = mock.next("tools/call").await;
        ask(&mock, &call, ELICIT, &form());
        assert_eq!(mock.next("response").await.json["error"]["code"], -32601);
        call.reply(said("did without"));
        assert_eq!(text(&user.response().await), "did without");
    }
}

#[tokio::test]
async fn a_waiting_call_is_resumed_once_and_by_its_own_caller() {
    let (gateway, mock) = Gateway::with_mock(OLD_STDIO).await;
    let (mut user, mut other) =
        (gateway.user("a", Era::Stateless).await, gateway.user("b", Era::Stateless).await);
    user.work().await;
    let call = mock.next("tools/call").await;
    ask(&mock, &call, ELICIT, &form());
    let asked = user.response().await["result"].take();
    let key = asked["inputRequests"].as_object().unwrap().keys().next().unwrap();
    let again = json!({ "name": "app_work", "inputResponses": { key: accepted() }, "requestState": asked["requestState"] });
    assert_eq!(other.rpc("tools/call", again.clone()).await["error"]["code"], -32602);
    user.send("tools/call", again.clone()).await;
    mock.next("response").await;
    call.reply(said("done"));
    assert_eq!(text(&user.response().await), "done");
    assert_eq!(user.rpc("tools/call", again).await["error"]["code"], -32602);
    assert_eq!(mock.all("tools/call").len(), 1);
}

#[tokio::test]
async fn a_call_whose_question_is_never_answered_is_cancelled() {
    for era in ERAS {
        let mock = Mock::new(OLD_STDIO).await;
        let patience = if era == Era::Stateless { Duration::from_millis(50) } else { Duration::MAX };
        let gateway = Gateway::of(mock.upstream().answer_timeout(patience)).await;
        let mut user = gateway.user("a", era).await;
        user.work().await;
        let call = mock.next("tools/call").await;
        ask(&mock, &call, ELICIT, &form());
        if era == Era::Handshake {
            user.next(ELICIT).await;
            user.cancel().await;
        }
        assert_eq!(mock.next("notifications/cancelled").await.params()["requestId"], call.json["id"]);
        assert!(mock.next("response").await.json["error"].is_object());
    }
}

#[tokio::test]
async fn roots_are_relayed_on_request_to_a_callers_own_instance() {
    let roots = json!({ "roots": [{ "uri": "file:///work" }] });
    for (kind, era) in pairs() {
        let mock = Mock::new(kind).await;
        let gateway = Gateway::of(mock.upstream().isolation(Isolation::Caller).relay_roots(true)).await;
        let mut user = gateway.user("a", era).await;
        user.work().await;
        let call = mock.next("tools/call").await;
        ask(&mock, &call, ROOTS, &json!({}));
        user.answer(ROOTS, roots.clone()).await;
        assert_eq!(answered(&mock, call).await.0, roots);
    }
}

#[tokio::test]
async fn roots_that_are_wanted_at_the_start_have_been_read_before_the_first_call_is_sent() {
    for era in ERAS {
        let mock = Mock::new(OLD_STDIO).await;
        mock.script(|it| match it.method() {
            "notifications/initialized" if it.connection == 2 => {
                Some(json!({ "jsonrpc": "2.0", "id": 0, "method": ROOTS }).to_string())
            }
            _ => None,
        });
        let gateway = Gateway::of(mock.upstream().isolation(Isolation::Caller).relay_roots(true)).await;
        let mut user = gateway.user("a", era).await;
        user.work().await;
        user.answer(ROOTS, json!({ "roots": [] })).await;
        let call = mock.next("tools/call").await;
        let (answer, ping) = (mock.next("response").await, mock.all("ping").pop().unwrap());
        assert_eq!(answer.json["result"], json!({ "roots": [] }));
        assert!(answer.order < ping.order && ping.order < call.order);
    }
}

#[tokio::test]
async fn roots_are_read_again_when_the_client_changes_them_or_another_session_calls() {
    const CHANGED: &str = "notifications/roots/list_changed";
    let mock = Mock::new(OLD_STDIO).await;
    mock.script(|it| match it.method() {
        CHANGED => Some(json!({ "jsonrpc": "2.0", "id": it.order, "method": ROOTS }).to_string()),
        "tools/call" => Some(it.result(said("done"))),
        _ => None,
    });
    let gateway = Gateway::of(mock.upstream().isolation(Isolation::Caller).relay_roots(true)).await;
    let (mut user, other) =
        (gateway.user("a", Era::Handshake).await, gateway.user("a", Era::Handshake).await);
    for _ in 0..2 {
        user.work().await;
        assert_eq!(text(&user.response().await), "done");
    }
    assert!(mock.all(CHANGED).is_empty());

    user.write(json!({ "jsonrpc": "2.0", "method": CHANGED })).await;
    for (mut user, uri) in [(user, "file:///narrower"), (other, "file:///elsewhere")] {
        let roots = json!({ "roots": [{ "uri": uri }] });
        user.work().await;
        user.answer(ROOTS, roots.clone()).await;
        assert_eq!(text(&user.response().await), "done");
        let (answer, call) = (mock.next("response").await, mock.all("tools/call").pop().unwrap());
        assert_eq!(answer.json["result"], roots);
        assert!(answer.order < call.order);
    }
}

#[tokio::test]
async fn roots_are_withheld_unless_both_settings_allow_them() {
    for (isolation, relay) in [(Isolation::Caller, false), (Isolation::Tenant, true)] {
        for kind in [OLD_STDIO, NEW_HTTP] {
            let mock = Mock::new(kind).await;
            let gateway = Gateway::of(mock.upstream().isolation(isolation).relay_roots(relay)).await;
            let mut user = gateway.user("a", Era::Handshake).await;
            user.work().await;
            let call = mock.next("tools/call").await;
            assert!(mock.all("initialize").iter().chain([&call]).all(|it| !it.raw.contains("roots")));
            ask(&mock, &call, ROOTS, &json!({}));
            match kind.0 {
                Era::Handshake => assert_eq!(mock.next("response").await.json["error"]["code"], -32601),
                Era::Stateless => assert_has(&user.response().await["error"].to_string(), "not relayed"),
            }
        }
    }
}

#[tokio::test]
async fn a_replaced_upstream_is_still_given_the_answer_that_it_waits_for() {
    for era in ERAS {
        let ((gateway, old), new) = (Gateway::with_mock(OLD_STDIO).await, Mock::new(OLD_STDIO).await);
        let mut user = gateway.user("a", era).await;
        user.work().await;
        let call = old.next("tools/call").await;
        ask(&old, &call, ELICIT, &form());
        gateway.replace(new.upstream()).await;
        user.answer(ELICIT, accepted()).await;
        let (answer, call) = answered(&old, call).await;
        call.reply(said("done"));
        assert_eq!((answer, text(&user.response().await)), (accepted(), "done"));
    }
}

#[tokio::test]
async fn a_server_never_keeps_one_stateless_clients_roots_for_another() {
    const CHANGED: &str = "notifications/roots/list_changed";
    let mock = Mock::new(OLD_STDIO).await;
    mock.script(|it| match it.method() {
        "notifications/initialized" | CHANGED if it.connection == 2 => {
            Some(json!({ "jsonrpc": "2.0", "id": it.order, "method": ROOTS }).to_string())
        }
        "tools/call" => Some(it.result(said("done"))),
        _ => None,
    });
    let gateway = Gateway::of(mock.upstream().isolation(Isolation::Caller).relay_roots(true)).await;
    for (uri, changes) in [("file:///a", 0), ("file:///a", 0), ("file:///b", 1)] {
        let (mut user, roots) =
            (gateway.user("a", Era::Stateless).await, json!({ "roots": [{ "uri": uri }] }));
        user.work().await;
        user.answer(ROOTS, roots.clone()).await;
        assert_eq!(text(&user.response().await), "done");
        assert_eq!(mock.all("response").pop().unwrap().json["result"], roots);
        assert_eq!(mock.all(CHANGED).len(), changes);
    }
}

#[tokio::test]
async fn a_call_whose_next_round_is_refused_is_cancelled_at_its_server() {
    for era in ERAS {
        let mock = Mock::new(OLD_STDIO).await;
        let app = mullion::App::derived("app".parse().unwrap()).provider(mock.upstream());
        let gateway = Gateway::new(Settings::new().app(app.clone().bind("*", everyone()))).await;
        let mut user = gateway.user("a", era).await;
        user.work().await;
        ask(&mock, &mock.next("tools/call").await, ELICIT, &form());
        user.await_question(ELICIT).await;
        gateway.0.reconfigure(Settings::new().app(app)).await;
        user.answer(ELICIT, accepted()).await;
        assert_eq!(user.response().await["error"]["code"], -32602);
        mock.next("notifications/cancelled").await;
    }
}

#[tokio::test]
async fn an_answer_for_a_server_that_has_restarted_says_that_the_call_may_have_run() {
    for era in ERAS {
        let (gateway, mock) = Gateway::with_mock(OLD_STDIO).await;
        let mut user = gateway.user("a", era).await;
        user.work().await;
        ask(&mock, &mock.next("tools/call").await, ELICIT, &form());
        user.await_question(ELICIT).await;
        mock.broadcast("!close").await;
        until("the restart", || mock.all("tools/list").len() == 2).await;
        user.answer(ELICIT, accepted()).await;
        assert_has(failure(&user.response().await), "may have run");
    }
}
