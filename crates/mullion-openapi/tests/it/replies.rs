//! What a caller gets.

use mullion_openapi::OpenApi;
use mullion_upstream::Upstream;
use serde_json::{Value, json};

use crate::support::*;

const JSON: (&str, &str) = ("content-type", "application/json");

fn pets() -> Value {
    let pet = json!({ "type": "object", "required": ["id", "key"], "properties": { "id": {}, "key": { "writeOnly": true } } });
    let content = json!({ "application/xml": {}, "application/json": { "schema": pet } });
    one_operation(
        "get",
        "/a",
        json!({ "responses": { "200": { "content": content, "headers": { "ETag": {} } } } }),
    )
}

async fn result(gateway: &Gateway, status: u16, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> Value {
    gateway.mock.reply("/a", status, headers, body);
    serde_json::to_value(gateway.call("op", json!({})).await.members()).unwrap()
}

fn texts(texts: &[&str]) -> Value {
    texts.iter().map(|text| json!({ "type": "text", "text": text })).collect()
}

#[tokio::test]
async fn a_reply_is_relayed_whatever_its_schema_says() {
    let gateway = Gateway::of(pets()).await;
    assert_eq!(gateway.tool("op").await.get("outputSchema"), None);
    let body = r#"[18446744073709551616, {"b":1,"a":2}]"#;
    assert_eq!(result(&gateway, 200, &[JSON], body).await, json!({ "content": texts(&[body]) }));
    assert_eq!(gateway.mock.last().header("accept"), Some("application/json"));
    assert_eq!(result(&gateway, 204, &[], "").await, json!({ "content": texts(&["HTTP 204 No Content"]) }));
    let latin =
        result(&gateway, 200, &[("content-type", "text/plain; charset=ISO-8859-1")], b"caf\xe9").await;
    assert_eq!(latin["content"], texts(&["café"]));
}

#[tokio::test]
async fn output_schemas_are_listed_when_asked_for() {
    let gateway =
        Gateway::with(|mock| OpenApi::new(text_source(pets()), mock.upstream()).output_schemas(true)).await;
    assert_eq!(
        gateway.tool("op").await["outputSchema"],
        json!({ "type": "object", "properties": { "id": {} }, "required": ["id"] })
    );
    assert_eq!(result(&gateway, 200, &[JSON], r#"{"id":1}"#).await["structuredContent"], json!({ "id": 1 }));
}

#[tokio::test]
async fn paging_headers_follow_the_body() {
    let headers = [
        ("link", "</a?page=2>; rel=\"next\""),
        ("x-total-count", "9"),
        ("etag", "\"1\""),
        ("set-cookie", "a=b"),
        ("server", "s"),
    ];
    let gateway = Gateway::of(pets()).await;
    let head = "HTTP 200 OK\nLink: </a?page=2>; rel=\"next\"\nX-Total-Count: 9\nEtag: \"1\"";
    assert_eq!(result(&gateway, 200, &headers, "[]").await["content"], texts(&["[]", head]));
    assert_eq!(gateway.sent(json!({})).await.header("cookie"), None);
}

#[tokio::test]
async fn a_failure_has_the_status_the_body_and_when_to_retry() {
    let gateway = Gateway::of(pets()).await;
    let text = "HTTP 429 Too Many Requests\nRetry-After: 7\n\n{\"message\":\"slow\"}";
    let failed = result(&gateway, 429, &[JSON, ("retry-after", "7")], r#"{"message":"slow"}"#).await;
    assert_eq!(failed, json!({ "content": texts(&[text]), "isError": true }));
    assert_eq!(result(&gateway, 500, &[], "").await["isError"], true);
    assert_eq!(gateway.mock.seen.lock().len(), 2);
}

#[tokio::test]
async fn bytes_become_blocks_of_their_kind() {
    let gateway =
        Gateway::with(|mock| OpenApi::new(text_source(pets()), mock.upstream().query("key", "k"))).await;
    let resource = |media_type| {
        let uri = format!("{}/a", gateway.mock.origin);
        json!({ "type": "resource", "resource": { "uri": uri, "mimeType": media_type, "blob": "AP8=" } })
    };
    for (media_type, block) in [
        ("image/png", json!({ "type": "image", "data": "AP8=", "mimeType": "image/png" })),
        ("audio/wav", json!({ "type": "audio", "data": "AP8=", "mimeType": "audio/wav" })),
        ("application/pdf", resource("application/pdf")),
        ("text/plain", resource("text/plain")),
    ] {
        assert_eq!(
            result(&gateway, 200, &[("content-type", media_type)], b"\x00\xff").await["content"],
            json!([block])
        );
    }
}

#[tokio::test]
async fn only_a_redirect_on_the_same_origin_is_followed() {
    let (gateway, other) = (Gateway::of(pets()).await, Mock::start());
    gateway.mock.reply("/b", 200, &[], "moved");
    for status in [301, 302, 303, 307, 308] {
        assert_eq!(result(&gateway, status, &[("location", "/b")], "").await["content"], texts(&["moved"]));
        let stopped = result(&gateway, status, &[("location", &other.origin)], "").await;
        assert_has(
            stopped["content"][0]["text"].as_str().unwrap(),
            &format!("(not followed)\nLocation: {}", other.origin),
        );
    }
    assert_has(result(&gateway, 302, &[("location", "/a")], "").await.to_string(), "not followed");
    assert!(other.seen.lock().is_empty());
}

#[tokio::test]
async fn a_write_is_not_turned_into_a_read_unless_the_server_asks() {
    let gateway = Gateway::of(one_operation("delete", "/a", json!({}))).await;
    let moved = result(&gateway, 301, &[("location", "/b")], "").await;
    assert_has(moved.to_string(), "not followed");
    assert_eq!(moved["isError"], true);
    result(&gateway, 303, &[("location", "/b")], "").await;
    assert_eq!(gateway.mock.last().head.method, "GET");
}

#[tokio::test]
async fn a_failed_call_says_whether_it_may_have_run() {
    let gateway =
        Gateway::with(|mock| OpenApi::new(text_source(pets()), mock.upstream().max_message_bytes(3))).await;
    assert_has(
        result(&gateway, 200, &[], "four").await.to_string(),
        "larger than 3 bytes. The call may have run",
    );

    let port = closed_port();
    let closed = Upstream::url(origin(&port));
    let gateway = Gateway::with(|_| OpenApi::new(text_source(pets()), closed)).await;
    assert_has(gateway.refused(json!({})).await, "The call did not run");
}
