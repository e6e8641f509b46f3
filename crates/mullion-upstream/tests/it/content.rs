//! Prompts, resources, completions and subscriptions.

use std::sync::Arc;

use mullion::{App, Settings};
use serde_json::json;

use crate::gateway::*;
use crate::mock::*;

const NOTE: &str = "note://one";
const UPDATED: &str = "notifications/resources/updated";

/// A server whose every resource reads as `name`.
pub async fn library(kind: Kind, name: &'static str) -> Arc<Mock> {
    let mock = Mock::new(kind).await;
    *mock.capabilities.lock() =
        json!({ "tools": {}, "prompts": {}, "resources": { "subscribe": true }, "completions": {} });
    mock.script(move |it| {
        let params = it.params();
        Some(it.result(match it.method() {
            "prompts/list" => json!({ "prompts": [{ "name": "greet", "arguments": [{ "name": "who" }] }] }),
            "resources/list" if params["cursor"].is_null() => json!({ "resources": [], "nextCursor": "2" }),
            "resources/list" => json!({ "resources": [{ "uri": NOTE, "name": "one" }] }),
            "resources/templates/list" => json!({ "resourceTemplates": [{ "uriTemplate": "note://by/{id}", "name": "any" }] }),
            "prompts/get" => json!({ "description": format!("{} {}", params["name"], params["arguments"]), "messages": [] }),
            "resources/read" => json!({ "contents": [{ "uri": params["uri"], "text": name }] }),
            "completion/complete" => json!({ "completion": { "values": [params["ref"].to_string(), params["argument"]["value"]] } }),
            "resources/subscribe" | "resources/unsubscribe" => json!({}),
            _ => return None,
        }))
    });
    mock
}

#[tokio::test]
async fn prompts_resources_and_completions_are_served() {
    for (kind, era) in pairs() {
        let mock = library(kind, "text").await;
        let gateway = Gateway::of(mock.upstream()).await;
        let mut user = gateway.user("a", era).await;
        eventually("the prompt", async || {
            user.rpc("prompts/list", json!({})).await["result"]["prompts"].get(0).cloned()
        })
        .await;
        let prompt =
            user.rpc("prompts/get", json!({ "name": "app_greet", "arguments": { "who": "x" } })).await;
        assert_eq!(prompt["result"]["description"], r#""greet" {"who":"x"}"#);
        assert_eq!(user.rpc("resources/list", json!({})).await["result"]["resources"][0]["uri"], NOTE);
        for uri in [NOTE, "note://by/7", "note://unlisted"] {
            let read = user.rpc("resources/read", json!({ "uri": uri })).await;
            assert_eq!(read["result"]["contents"], json!([{ "uri": uri, "text": "text" }]));
        }
        let template = json!({ "type": "ref/resource", "uri": "note://by/{id}" });
        let prompts = ["app_greet", "greet"].map(|name| json!({ "type": "ref/prompt", "name": name }));
        for [asked, passed] in [prompts, [template.clone(), template]] {
            let completed = user
                .rpc(
                    "completion/complete",
                    json!({ "ref": asked, "argument": { "name": "id", "value": "v" } }),
                )
                .await;
            assert_eq!(completed["result"]["completion"]["values"], json!([passed.to_string(), "v"]));
        }
        if era == Era::Stateless {
            assert_has(
                user.rpc("server/discover", json!({})).await["result"]["instructions"].as_str().unwrap(),
                "Be brief.",
            );
        }
    }
}

#[tokio::test]
async fn a_uri_that_two_apps_claim_goes_to_the_first_that_the_caller_has() {
    let (first, second) = (library(OLD_HTTP, "first").await, library(OLD_HTTP, "second").await);
    let private =
        App::derived("a".parse().unwrap()).provider(first.upstream()).bind("*", "insider".parse().unwrap());
    let gateway = Gateway::new(Settings::new().app(app("b", second.upstream())).app(private)).await;
    for (name, expected) in [("insider", "first"), ("outsider", "second")] {
        let mut user = gateway.user(name, Era::Stateless).await;
        assert_eq!(
            user.rpc("resources/list", json!({})).await["result"]["resources"].as_array().unwrap().len(),
            1
        );
        assert_eq!(
            user.rpc("resources/read", json!({ "uri": NOTE })).await["result"]["contents"][0]["text"],
            expected
        );
        assert_eq!(
            user.rpc("prompts/get", json!({ "name": "a_greet" })).await["error"].is_object(),
            name == "outsider"
        );
    }
    assert_eq!([first.all("resources/read").len(), first.all("prompts/get").len()], [1, 1]);
}

async fn subscribe(gateway: &Gateway, name: &str, era: Era) -> User {
    let mut user = gateway.user(name, era).await;
    user.tools().await;
    if era == Era::Handshake {
        assert_eq!(user.rpc("resources/subscribe", json!({ "uri": NOTE })).await["result"], json!({}));
    } else {
        user.send("subscriptions/listen", json!({ "notifications": { "resourceSubscriptions": [NOTE] } }))
            .await;
        user.next("notifications/subscriptions/acknowledged").await;
    }
    user
}

fn subscriptions(mock: &Mock) -> usize {
    let asked = [mock.all("resources/subscribe"), mock.all("subscriptions/listen")].concat();
    asked.iter().filter(|it| it.raw.contains(NOTE)).count()
}

#[tokio::test]
async fn subscribers_share_one_subscription_and_hear_only_of_their_resource() {
    for (kind, era) in pairs() {
        let mock = library(kind, "text").await;
        let gateway = Gateway::of(mock.upstream()).await;
        let users = [subscribe(&gateway, "a", era).await, subscribe(&gateway, "b", era).await];
        assert_eq!(subscriptions(&mock), 1);
        for uri in ["note://one-more", NOTE] {
            mock.broadcast(json!({ "jsonrpc": "2.0", "method": UPDATED, "params": { "uri": uri } })).await;
        }
        for mut user in users {
            assert_eq!(user.next(UPDATED).await["params"]["uri"], NOTE);
        }
        if kind.0 == Era::Handshake {
            until("the last to leave", || mock.all("resources/unsubscribe").len() == 1).await;
        }
    }
}

#[tokio::test]
async fn a_subscription_outlasts_a_restart() {
    for kind in [OLD_STDIO, OLD_SSE, NEW_STDIO, NEW_HTTP] {
        let mock = library(kind, "text").await;
        let gateway = Gateway::of(mock.upstream()).await;
        let mut user = subscribe(&gateway, "a", Era::Stateless).await;
        mock.broadcast("!close").await;
        assert_eq!(user.next(UPDATED).await["params"]["uri"], NOTE);
        assert_eq!(subscriptions(&mock), 2);
    }
}

#[tokio::test]
async fn a_subscriber_is_told_to_read_again_when_the_upstream_is_replaced() {
    let (old, new) = (library(OLD_STDIO, "old").await, library(OLD_STDIO, "new").await);
    let gateway = Gateway::of(old.upstream()).await;
    let mut user = subscribe(&gateway, "a", Era::Stateless).await;
    gateway.replace(new.upstream()).await;
    assert_eq!(user.next(UPDATED).await["params"]["uri"], NOTE);
}
