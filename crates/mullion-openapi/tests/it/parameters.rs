//! Which arguments a tool has, and where each goes.

use mullion_openapi::OpenApi;
use mullion_upstream::Upstream;
use serde_json::{Value, json};

use crate::support::*;

fn parameter(name: &str, place: &str) -> Value {
    json!({ "name": name, "in": place, "schema": {} })
}

fn argument_names(tool: &Value) -> Vec<&String> {
    tool["inputSchema"]["properties"].as_object().unwrap().keys().collect()
}

#[tokio::test]
async fn names_that_clash_stay_distinct() {
    let operation = json!({
        "parameters": [parameter("id", "query"), parameter("id", "path"), parameter("body", "query"), parameter("id_query", "header")],
        "requestBody": { "content": { "application/json": {} } },
    });
    let gateway = Gateway::of(one_operation("post", "/a/{id}", operation)).await;
    assert_eq!(
        argument_names(&gateway.tool("op").await),
        ["id", "id_query_query", "body_query", "id_query", "body"]
    );
    let seen = gateway
        .sent(json!({ "id": 1, "id_query_query": 2, "body_query": 3, "id_query": 4, "body": 5 }))
        .await;
    assert_eq!(
        (&*seen.target(), seen.header("id_query"), &*seen.text()),
        ("/a/1?id=2&body=3", Some("4"), "5")
    );
}

#[tokio::test]
async fn a_path_items_parameters_are_merged_and_the_operations_win() {
    let gateway = Gateway::of(document(json!({ "/a/{id}/{undeclared}": {
        "parameters": [parameter("id", "path"), parameter("q", "query"), parameter("unused", "path")],
        "get": { "operationId": "op", "parameters": [{ "name": "q", "in": "query", "required": true, "schema": { "type": "integer" } }] },
    } })))
    .await;
    let properties = json!({ "id": {}, "undeclared": { "type": "string" }, "q": { "type": "integer" } });
    let schema = json!({ "type": "object", "properties": properties, "required": ["id", "undeclared", "q"] });
    assert_eq!(gateway.tool("op").await["inputSchema"], schema);
}

#[tokio::test]
async fn what_is_left_out_is_not_sent() {
    let optional = ["query", "header", "cookie"]
        .map(|place| json!({ "name": place, "in": place, "schema": { "default": "x" } }));
    let gateway = Gateway::of(one_operation("post", "/a", json!({ "parameters": optional }))).await;
    for arguments in [json!({}), json!({ "query": null, "header": null, "cookie": [] })] {
        let seen = gateway.sent(arguments).await;
        assert_eq!((&*seen.target(), seen.header("header"), seen.header("cookie")), ("/a", None, None));
        assert_eq!((seen.header("content-length"), seen.header("content-type")), (Some("0"), None));
    }
}

#[tokio::test]
async fn an_argument_that_could_not_be_sent_is_refused() {
    let gateway =
        Gateway::of(one_operation("post", "/a", json!({ "requestBody": { "content": { "*/*": {} } } })))
            .await;
    assert_has(gateway.refused(json!({ "title": "x" })).await, "`title` is no parameter of this operation");
}

#[tokio::test]
async fn every_digit_arrives() {
    let operation = json!({ "parameters": [parameter("q", "query")], "requestBody": { "content": { "application/json": {} } } });
    let gateway = Gateway::of(one_operation("put", "/a", operation)).await;
    let seen = gateway.sent(r#"{"q":18446744073709551616,"body":{"b":0.10,"a":18446744073709551616}}"#).await;
    assert_eq!(
        (&*seen.target(), &*seen.text()),
        ("/a?q=18446744073709551616", r#"{"b":0.10,"a":18446744073709551616}"#)
    );
}

#[tokio::test]
async fn a_path_keeps_its_shape() {
    let gateway = Gateway::of(document(json!({
        "/users/{name}": { "get": { "operationId": "op" } },
        "/users/{first}..{last}": { "get": {} },
        "/users/me": { "get": { "parameters": [{ "$ref": "#/gone" }] } },
        "/users/{name}/keys/": { "get": {} },
    })))
    .await;
    let kept = [
        ("a/b", "a%2Fb"),
        ("a?b#c", "a%3Fb%23c"),
        ("%2e%2e", "%252e%252e"),
        ("é \\\n", "%C3%A9%20%5C%0A"),
        ("a..b", "a..b"),
    ];
    for (name, segment) in kept {
        assert_eq!(gateway.sent(json!({ "name": name })).await.target(), format!("/users/{segment}"));
    }
    for name in [".", "..", "../admin", "a/../b", "a\\..", "..;x"] {
        assert_has(
            gateway.refused(json!({ "name": name })).await,
            "`name` would put `.` or `..` in the path",
        );
    }
    for name in ["me", "ME", "ann/keys", "ann/keys/"] {
        assert_has(gateway.refused(json!({ "name": name })).await, "the path of another operation");
    }
    assert_has(gateway.refused(json!({ "name": "" })).await, "`name` cannot be empty");
}

#[tokio::test]
async fn a_slash_reaches_no_operation_with_a_less_literal_path() {
    let gateway = Gateway::of(document(json!({
        "/projects/{name}/files/{file}": { "get": { "operationId": "op" } },
        "/{kind}/{id}/{part}/{item}/raw": { "get": {} },
        "/{kind}/{id}/keys": { "get": {} },
        "/{kind}/{id}/{part}/log": { "get": {} },
    })))
    .await;
    // With more segments, with fewer, and with as many in other places.
    for (name, file) in [("a", "b/raw"), ("/", "keys"), ("/", "b/log")] {
        assert_has(
            gateway.refused(json!({ "name": name, "file": file })).await,
            "the path of another operation",
        );
    }
    for (file, segment) in [("log", "log"), ("b/c", "b%2Fc"), ("b/", "b%2F")] {
        let sent = gateway.sent(json!({ "name": "a", "file": file })).await;
        assert_eq!(sent.target(), format!("/projects/a/files/{segment}"));
    }
}

#[tokio::test]
async fn a_header_stays_one_header() {
    let gateway =
        Gateway::of(one_operation("get", "/a", json!({ "parameters": [parameter("X-Note", "header")] })))
            .await;
    assert_has(gateway.refused(json!({ "X-Note": "a\r\nX-Admin: 1" })).await, "line break");
}

#[tokio::test]
async fn no_caller_sets_a_credential() {
    let headers =
        ["Authorization", "x_api_key", "X-Version", "Host", "Mullion_Identity", "X-HTTP-Method-Override"];
    let mut parameters = Vec::from(headers.map(|name| parameter(name, "header")));
    parameters.extend([parameter("key", "query"), parameter("owner", "query"), parameter("filter", "query")]);
    parameters.extend([parameter("session", "cookie"), parameter("theme", "cookie")]);
    let mut document = one_operation("get", "/a", json!({ "parameters": parameters }));
    document["components"] =
        json!({ "securitySchemes": { "a": { "type": "apiKey", "in": "header", "name": "X-Api-Key" } } });
    let gateway = Gateway::with(|mock| {
        let upstream =
            mock.upstream().header("X-Version", "2").header("Cookie", "session=s").query("key", "k+");
        OpenApi::new(text_source(document), upstream)
    })
    .await;
    assert_eq!(argument_names(&gateway.tool("op").await), ["owner", "filter", "theme"]);
    gateway.refused(json!({ "Authorization": "Bearer mine" })).await;
    for key in ["key", "Owner", "owner[]", "_method"] {
        assert_has(gateway.refused(json!({ "filter": { key: "x" } })).await, "the name of another value");
    }
    let seen = gateway.sent(json!({ "filter": { "state": "open" }, "theme": "dark" })).await;
    assert_eq!(seen.target(), "/a?state=open&key=k%2B");
    assert_eq!((seen.header("x-version"), seen.header("cookie")), (Some("2"), Some("session=s; theme=dark")));
}

#[tokio::test]
async fn a_credential_takes_its_name_only_in_its_own_place() {
    let parameters = [parameter("version", "query"), parameter("key", "Header")];
    let source = text_source(one_operation("get", "/a", json!({ "parameters": parameters })));
    let gateway =
        Gateway::with(|mock| OpenApi::new(source, mock.upstream().header("Version", "2").query("key", "k")))
            .await;
    let seen = gateway.sent(json!({ "version": 7, "key": "mine" })).await;
    assert_eq!((&*seen.target(), seen.header("key")), ("/a?version=7&key=k", Some("mine")));
}

#[tokio::test]
async fn the_base_url_is_joined_whatever_it_ends_in() {
    for (base, path, target) in [
        ("/v1", "/a/", "/v1/a/"),
        ("/v1/", "a", "/v1/a"),
        ("/v1?code=1#top", "/a?fixed=yes#Action", "/v1/a?fixed=yes&code=1"),
    ] {
        let source = text_source(one_operation("get", path, json!({})));
        let gateway =
            Gateway::with(|mock| OpenApi::new(source, Upstream::url(mock.origin.clone() + base))).await;
        assert_eq!(gateway.sent(json!({})).await.target(), target);
    }
}
