//! An API learns who calls as an upstream does.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use mullion::AppState;
use mullion_openapi::{OpenApi, Source};
use mullion_upstream::credentials::{GrantType, Needs, OAuth};
use serde_json::{Value, json};

use crate::support::*;

async fn gateway(needs: Needs) -> Gateway {
    let source = text_source(one_operation("get", "/a", json!({})));
    Gateway::needing(needs, |_, upstream| OpenApi::new(source, upstream)).await.0
}

fn claims(jwt: &str) -> Value {
    serde_json::from_slice(&URL_SAFE_NO_PAD.decode(jwt.split('.').nth(1).unwrap()).unwrap()).unwrap()
}

fn tokens_of(issuer: &Mock, grant: GrantType) -> Needs {
    let mut oauth = OAuth::default();
    (oauth.grant, oauth.token_url) = (grant, Some(format!("{}/token", issuer.origin)));
    (oauth.client_id, oauth.client_secret) = (Some("gateway".into()), Some("the client's secret".into()));
    Needs::default().oauth(oauth)
}

fn issue(issuer: &Mock, token: &str) {
    let reply = json!({ "access_token": token, "token_type": "Bearer", "expires_in": 600 });
    issuer.reply("/token", 200, &[("content-type", "application/json")], reply.to_string());
}

#[tokio::test]
async fn a_signed_header_names_each_caller_and_does_not_come_back() {
    let gateway = gateway(Needs::default().forward_identity(true)).await;
    for (user, tenant) in [("ann", "acme"), ("bob", "acme"), ("ann", "globex")] {
        let name = format!("{user}@{tenant}");
        gateway.call_as(&name, "op", json!({})).await;
        let jwt = gateway.mock.last().header("mullion-identity").unwrap().to_owned();
        let claims = claims(&jwt);
        let expected = json!([user, tenant, ["writers"], gateway.mock.origin]);
        assert_eq!(json!([claims["sub"], claims["tenant"], claims["groups"], claims["aud"]]), expected);
        gateway.mock.reply("/a", 200, &[], jwt);
        assert_eq!(gateway.call_as(&name, "op", json!({})).await.text(), "[secret]");
    }
}

#[tokio::test]
async fn a_fetched_document_cannot_point_an_identity_elsewhere() {
    let (other, mut document) = (Mock::start(), one_operation("get", "/a", json!({})));
    document["servers"] = json!([{ "url": other.origin }]);
    let (gateway, _vault) = Gateway::needing(Needs::default().forward_identity(true), |mock, upstream| {
        mock.reply("/api.json", 200, &[], document.to_string());
        let source = Source::Url(format!("{}/api.json", mock.origin).parse().unwrap());
        OpenApi::new(source, upstream).document_server(true)
    })
    .await;
    assert_has(gateway.failure(), "gets no credentials");
    assert_eq!(claims(gateway.mock.last().header("mullion-identity").unwrap())["sub"], "mullion:gateway");
}

#[tokio::test]
async fn each_caller_has_an_exchanged_token_of_its_own() {
    let issuer = Mock::start();
    let gateway = gateway(tokens_of(&issuer, GrantType::TokenExchange)).await;
    for user in ["ann", "bob"] {
        issue(&issuer, &format!("token-of-{user}"));
        gateway.call_as(user, "op", json!({})).await;
        let request = issuer.last().body;
        let subject = url::form_urlencoded::parse(&request).find(|(name, _)| name == "subject_token");
        assert_eq!(claims(&subject.unwrap().1)["sub"], user);
    }
    assert_eq!(gateway.sent(json!({})).await.header("authorization"), Some("Bearer token-of-ann"));
    assert!(issuer.seen.lock().is_empty());

    issuer.reply("/token", 400, &[("content-type", "application/json")], r#"{"error":"invalid_grant"}"#);
    assert_has(gateway.call_as("barred", "op", json!({})).await.text(), "invalid_grant");
    assert_eq!((gateway.status().state, gateway.status().last_error), (AppState::Ready, None));
}

#[tokio::test]
async fn one_token_serves_all_and_the_api_is_down_without_it() {
    let issuer = Mock::start();
    issuer.reply("/token", 401, &[("content-type", "application/json")], r#"{"error":"invalid_client"}"#);
    let gateway = gateway(tokens_of(&issuer, GrantType::ClientCredentials)).await;
    assert_has(gateway.refused(json!({})).await, "invalid_client");
    eventually("the state", async || gateway.status().state == AppState::Down).await;

    issue(&issuer, "the-first-token");
    eventually("the recovery", async || gateway.status().state == AppState::Ready).await;
    assert_eq!(gateway.sent(json!({})).await.header("authorization"), Some("Bearer the-first-token"));

    issue(&issuer, "the-second-token");
    gateway.mock.reply("/a", 401, &[], "not the-second-token");
    assert_eq!(gateway.call_as("bob", "op", json!({})).await.text(), "HTTP 401 Unauthorized\n\nnot [secret]");
    assert_eq!(gateway.mock.last().header("authorization"), Some("Bearer the-second-token"));
}
