//! A document that changes, and where a fetched one may send requests.

use std::time::Duration;

use mullion::AppState;
use mullion_openapi::{OpenApi, Source};
use mullion_upstream::Upstream;
use serde_json::{Value, json};

use crate::support::*;

const TOKEN: &str = "4f9a8b7c6d5e4f3a";

/// Serves `document` at `/docs/api.json`, and goes by its server.
fn fetched(mock: &Mock, document: &Value, upstream: Upstream) -> OpenApi {
    mock.reply("/docs/api.json", 200, &[("etag", "\"1\"")], document.to_string());
    OpenApi::new(Source::Url(format!("{}/docs/api.json", mock.origin).parse().unwrap()), upstream)
        .document_server(true)
}

fn with_server(url: &str) -> Value {
    let mut document = one_operation("get", "/a", json!({}));
    document["servers"] = json!([{ "url": url, "variables": { "v": { "default": 2 } } }]);
    document
}

#[tokio::test]
async fn a_file_is_followed_and_a_bad_edit_keeps_the_last_good_version() {
    let folder = tempfile::tempdir().unwrap();
    let (root, part) = (folder.path().join("api.json"), folder.path().join("a.yaml"));
    let gateway = Gateway::with(|mock| OpenApi::new(Source::File(root.clone()), mock.upstream())).await;
    assert_eq!(gateway.status().state, AppState::Failed);

    std::fs::write(&part, "get: {operationId: op}").unwrap();
    std::fs::write(&root, document(json!({ "/a": { "$ref": "a.yaml" } })).to_string()).unwrap();
    eventually("the first version", async || gateway.actions() == ["op"]).await;
    std::fs::write(&part, "get: {operationId: op}\nput: {}").unwrap();
    eventually("the second", async || gateway.actions() == ["op", "put_a"]).await;
    assert_eq!(gateway.status().last_error, None);

    std::fs::write(&root, "{").unwrap();
    eventually("the error", async || gateway.status().last_error.is_some()).await;
    assert_eq!(gateway.sent(json!({})).await.target(), "/a");
}

#[tokio::test]
async fn a_url_is_followed_with_the_apis_credentials() {
    let gateway = Gateway::with(|mock| {
        let upstream = mock.upstream().header("Authorization", format!("Bearer {TOKEN}"));
        fetched(mock, &with_server("/"), upstream).refresh_every(Duration::from_millis(20))
    })
    .await;
    let changed = document(json!({ "/b": { "get": { "summary": format!("For {TOKEN}") } } }));
    gateway.mock.reply("/docs/api.json", 200, &[], changed.to_string());
    eventually("the change", async || gateway.actions() == ["get_b"]).await;
    assert_eq!(gateway.tool("get_b").await["description"], "For [secret]");
    let seen = gateway.mock.seen.lock();
    assert!(seen.iter().all(|seen| seen.header("authorization").is_some()));
    assert_eq!(seen[1].header("if-none-match"), Some("\"1\""));
}

#[tokio::test]
async fn a_server_is_joined_to_the_documents_url() {
    let swagger = json!({ "swagger": "2.0", "schemes": ["https"], "basePath": "/api/", "paths": with_server("")["paths"] });
    let table = [
        (with_server("/v{v}/{v}"), "/v2/2/a"),
        (with_server("v1/"), "/docs/v1/a"),
        (with_server(""), "/a"),
        (swagger, "/api/a"),
    ];
    for (document, target) in table {
        let gateway = Gateway::with(|mock| fetched(mock, &document, Upstream::url(OpenApi::NO_URL))).await;
        assert_eq!(gateway.sent(json!({})).await.target(), target);
    }
    let local =
        OpenApi::new(text_source(with_server("/v1")), Upstream::url(OpenApi::NO_URL)).document_server(true);
    assert_has(Gateway::with(|_| local).await.failure(), "set `url`");
}

#[tokio::test]
async fn a_fetched_document_cannot_point_credentials_elsewhere() {
    let other = Mock::start();
    let document = with_server(&other.origin);
    let gateway =
        Gateway::with(|mock| fetched(mock, &document, mock.upstream().header("X-Key", TOKEN))).await;
    assert_has(gateway.failure(), "gets no credentials unless `url` names it");
    assert!(other.seen.lock().is_empty());

    // With `url` they go there, and not to the document's host.
    let keyed = other.upstream().header("X-Key", TOKEN).query("key", TOKEN);
    let gateway = Gateway::with(|mock| fetched(mock, &document, keyed).document_server(false)).await;
    gateway.call("op", json!({})).await;
    let (fetch, call) = (gateway.mock.last(), other.last());
    assert_eq!(
        (&*fetch.target(), fetch.header("x-key"), call.header("x-key")),
        ("/docs/api.json", None, Some(TOKEN))
    );

    Gateway::with(|mock| fetched(mock, &document, mock.upstream())).await.call("op", json!({})).await;
    assert_eq!(other.last().target(), "/a");
}
