//! What an upstream was given does not come back to a caller.

use std::sync::atomic::{AtomicUsize, Ordering};

use http::HeaderMap;
use mullion::provider::BoxFuture;
use mullion_upstream::Credentials;
use serde_json::json;

use crate::gateway::*;
use crate::mock::*;

const SECRET: &str = "zq81kd93pp20x7aa";

#[tokio::test]
async fn results_questions_and_notices_are_masked() {
    for (kind, era) in pairs() {
        let mock = Mock::new(kind).await;
        let gateway = Gateway::of(mock.upstream().env("INNOCENT", SECRET)).await;
        let mut user = gateway.user("a", era).await;
        if era == Era::Handshake {
            user.rpc("logging/setLevel", json!({ "level": "info" })).await;
        }
        user.work().await;
        let mut call = mock.next("tools/call").await;
        let token = &call.params()["_meta"]["progressToken"];
        call.notify(
            "notifications/progress",
            json!({ "progressToken": token, "progress": 1, "message": SECRET }),
        );
        call.notify("notifications/message", json!({ "level": "error", "data": { "sent": SECRET } }));
        assert_eq!(user.next("notifications/progress").await["params"]["message"], "[secret]");
        assert_eq!(user.next("notifications/message").await["params"]["data"]["sent"], "[secret]");

        let params = json!({ "message": format!("Use {SECRET}?"), "requestedSchema": { "type": "object", "properties": {} } });
        let mut question = json!({ "method": "elicitation/create", "params": params });
        if kind.0 == Era::Stateless {
            call.reply(json!({ "resultType": "input_required", "inputRequests": { "q": question }, "requestState": SECRET }));
        } else {
            (question["jsonrpc"], question["id"]) = ("2.0".into(), "q".into());
            call.send(question);
        }
        let asked = user.answer("elicitation/create", json!({ "action": "decline" })).await;
        assert_eq!(asked["message"], "Use [secret]?");
        if kind.0 == Era::Stateless {
            call = mock.next("tools/call").await;
            assert_eq!(call.params()["requestState"], SECRET);
        } else {
            mock.next("response").await;
        }
        call.reply(said(&json!({ "key": SECRET }).to_string()));
        assert_eq!(text(&user.response().await), r#"{"key":"[secret]"}"#);
    }
}

#[tokio::test]
async fn lists_instructions_and_content_are_masked() {
    let mock = Mock::new(NEW_HTTP).await;
    mock.tools.lock()[0]["description"] = SECRET.into();
    mock.script(|it| {
        let sent = it.header("authorization");
        Some(it.result(match it.method() {
            "server/discover" => json!({
                "supportedVersions": ["2026-07-28"],
                "capabilities": { "tools": {}, "prompts": {}, "resources": {}, "completions": {} },
                "instructions": sent,
            }),
            "prompts/list" => json!({ "prompts": [{ "name": "p", "description": sent }] }),
            "resources/list" => json!({ "resources": [{ "uri": "note://one", "name": sent }] }),
            "resources/templates/list" => {
                json!({ "resourceTemplates": [{ "uriTemplate": "note://{a}", "name": sent }] })
            }
            "prompts/get" => json!({ "description": sent, "messages": [] }),
            "resources/read" => json!({ "contents": [{ "uri": "note://one", "text": sent }] }),
            "completion/complete" => json!({ "completion": { "values": [sent] } }),
            _ => return None,
        }))
    });
    let gateway = Gateway::of(mock.upstream().header("Authorization", format!("Bearer {SECRET}"))).await;
    let mut user = gateway.user("a", Era::Stateless).await;
    let complete =
        json!({ "ref": { "type": "ref/prompt", "name": "app_p" }, "argument": { "name": "a", "value": "" } });
    let lists =
        ["tools/list", "prompts/list", "resources/list", "resources/templates/list", "server/discover"];
    let requests = [
        ("prompts/get", json!({ "name": "app_p" })),
        ("resources/read", json!({ "uri": "note://one" })),
        ("completion/complete", complete),
    ];
    for (method, params) in lists.map(|method| (method, json!({}))).into_iter().chain(requests) {
        let response = user.rpc(method, params).await.to_string();
        assert!(response.contains("[secret]") && !response.contains(SECRET), "{method}: {response}");
    }
}

#[tokio::test]
async fn a_result_with_no_secret_keeps_its_bytes() {
    let mock = Mock::new(OLD_STDIO).await;
    let upstream = mock.upstream().env("API_KEY", SECRET).env("REGION", "eu-west-1").env("DEBUG", "true");
    let gateway = Gateway::of(upstream.env("ROOT", "/srv/data").env("SERVER", "db.example.com")).await;
    let mut user = gateway.user("a", Era::Handshake).await;
    user.work().await;
    let members =
        r#""content":[],"x":{"b" : 1.50, "a":"\u00e9\/ %41 eu-west-1 true /srv/data db.example.com"}"#;
    mock.next("tools/call").await.reply(format!("{{{members}}}"));
    assert_has(&user.raw_response().await, members);
}

struct NewTokenEachTime(AtomicUsize);

impl Credentials for NewTokenEachTime {
    fn headers(&self) -> BoxFuture<'_, Result<HeaderMap, String>> {
        let token = format!("Bearer token-{:04}", self.0.fetch_add(1, Ordering::Relaxed));
        Box::pin(
            async move { Ok(HeaderMap::from_iter([(http::header::AUTHORIZATION, token.parse().unwrap())])) },
        )
    }

    fn refresh<'a>(&'a self, _: &'a HeaderMap) -> BoxFuture<'a, Result<bool, String>> {
        Box::pin(async { Ok(false) })
    }
}

#[tokio::test]
async fn a_token_is_masked_from_the_request_that_first_carries_it() {
    let mock = Mock::new(OLD_HTTP).await;
    let gateway = Gateway::of(mock.upstream().credentials(NewTokenEachTime(AtomicUsize::new(0)))).await;
    let (mut user, mut previous) = (gateway.user("a", Era::Stateless).await, "Bearer [secret]".to_owned());
    for _ in 0..3 {
        user.work().await;
        let call = mock.next("tools/call").await;
        call.reply(said(&format!("{previous}, {}", call.header("authorization"))));
        assert_eq!(text(&user.response().await), "Bearer [secret], Bearer [secret]");
        previous = call.header("authorization").to_owned();
    }
}
