//! A body is sent in its declared media type.

use serde_json::{Value, json};

use crate::support::*;

async fn gateway(content: Value) -> Gateway {
    Gateway::of(one_operation(
        "post",
        "/a",
        json!({ "requestBody": { "required": true, "content": content } }),
    ))
    .await
}

/// The body, with `B` for its boundary and `\n` for its line ends.
fn multipart(seen: &Seen) -> String {
    let boundary =
        seen.header("content-type").unwrap().strip_prefix("multipart/form-data; boundary=").unwrap();
    seen.text().replace(boundary, "B").replace("\r\n", "\n").replace("Content-Disposition: form-data; ", "")
}

#[tokio::test]
async fn json_text_and_bytes() {
    let string = json!({ "schema": { "type": "string" } });
    let table = [
        (
            json!({ "application/json": { "schema": { "type": "array" } } }),
            json!([1, "a"]),
            "application/json",
            &br#"[1,"a"]"#[..],
        ),
        (
            json!({ "application/xml": {}, "application/json": string }),
            json!("a\"b"),
            "application/json",
            br#""a\"b""#,
        ),
        (
            json!({ "application/json-patch+json": {}, "application/merge-patch+json": {} }),
            json!({ "a": null }),
            "application/merge-patch+json",
            br#"{"a":null}"#,
        ),
        (json!({ "*/*": {} }), json!(null), "application/json", b"null"),
        (json!({ "text/plain": string }), json!("a\"b\n"), "text/plain", b"a\"b\n"),
        (
            json!({ "application/xml": { "schema": { "type": "object" } } }),
            json!("<a/>"),
            "application/xml",
            b"<a/>",
        ),
        (json!({ "application/octet-stream": {} }), json!("plain"), "application/octet-stream", b"plain"),
        (
            json!({ "image/*": {} }),
            json!({ "base64": "AP8", "contentType": "image/png" }),
            "image/png",
            b"\x00\xff",
        ),
    ];
    for (content, body, media_type, bytes) in table {
        let seen = gateway(content).await.sent(json!({ "body": body })).await;
        assert_eq!((seen.header("content-type"), &*seen.body), (Some(media_type), bytes));
    }
}

#[tokio::test]
async fn a_file_cannot_pass_for_a_form() {
    let gateway = gateway(json!({ "application/octet-stream": {} })).await;
    let file = |kind: &str| json!({ "body": { "text": "_method=DELETE", "contentType": kind } });
    for kind in ["application/x-www-form-urlencoded", "Multipart/Form-Data; boundary=a"] {
        assert_has(gateway.refused(file(kind)).await, "a form's `contentType`");
    }
    assert_eq!(gateway.sent(file("")).await.header("content-type"), Some("application/octet-stream"));
}

#[tokio::test]
async fn a_form_follows_its_encoding() {
    let encoding = json!({ "meta": { "style": "deepObject" }, "ids": { "explode": false }, "extra": { "explode": true } });
    let schema = json!({ "properties": { "name": {} } });
    let gateway =
        gateway(json!({ "application/x-www-form-urlencoded": { "schema": schema, "encoding": encoding } }))
            .await;
    let body = json!({ "name": "a b&c", "tags": [1, 2], "ids": [3, 4], "meta": { "k": "v" }, "json": { "a": 1 }, "none": null });
    let seen = gateway.sent(json!({ "body": body })).await;
    assert_eq!(seen.text(), "name=a%20b%26c&tags=1&tags=2&ids=3,4&meta%5Bk%5D=v&json=%7B%22a%22%3A1%7D");
    assert_eq!(seen.header("content-type"), Some("application/x-www-form-urlencoded"));
    assert_has(gateway.refused(json!({ "body": { "_method": "DELETE" } })).await, "cannot have `_method`");
    assert_has(
        gateway.refused(json!({ "body": { "extra": { "name": "x" } } })).await,
        "the name of another value",
    );
}

#[tokio::test]
async fn a_file_is_uploaded_as_text_or_base64() {
    let files = json!({ "type": "array", "items": { "type": "string", "contentMediaType": "application/octet-stream" } });
    let schema = json!({ "allOf": [{ "properties": { "one": { "type": "string", "format": "binary" }, "many": files } }] });
    let gateway = gateway(json!({ "multipart/form-data": { "schema": schema } })).await;
    let named = json!({ "filename": "a\"\r\n.txt", "contentType": "text/plain", "base64": "aGk=" });
    let seen = gateway
        .sent(json!({ "body": { "note": 1, "meta": { "a": 1 }, "one": "text", "many": [named] } }))
        .await;
    assert_eq!(
        multipart(&seen),
        "--B\nname=\"note\"\n\n1\n\
         --B\nname=\"meta\"\nContent-Type: application/json\n\n{\"a\":1}\n\
         --B\nname=\"one\"; filename=\"one\"\nContent-Type: application/octet-stream\n\ntext\n\
         --B\nname=\"many\"; filename=\"a%22%0D%0A.txt\"\nContent-Type: text/plain\n\nhi\n--B--\n"
    );
    for (file, why) in [
        (json!({ "base64": "not base64" }), "is not base64"),
        (json!({ "filename": "a" }), "either `text` or `base64`"),
        (json!({ "text": "", "contentType": "a\r\nb: c" }), "no media type"),
    ] {
        assert_has(gateway.refused(json!({ "body": { "one": file } })).await, why);
    }
}

#[tokio::test]
async fn swaggers_form_and_body_parameters_are_the_body() {
    let swagger = async |parameters: Value| {
        Gateway::of(json!({ "swagger": "2.0", "paths": { "/a": { "post": { "operationId": "op", "parameters": parameters } } } }))
            .await
    };
    let ids = json!({ "name": "ids", "in": "formData", "type": "array", "required": true });
    let form = swagger(json!([ids])).await;
    assert_eq!(form.sent(json!({ "body": { "ids": [1, 2] } })).await.text(), "ids=1,2");
    assert_has(form.refused(json!({ "body": {} })).await, "ids");

    let upload = swagger(json!([ids, { "name": "f", "in": "formData", "type": "file" }])).await;
    let seen =
        upload.sent(json!({ "body": { "ids": [1, 2], "f": { "text": "x", "filename": "x.txt" } } })).await;
    assert_has(multipart(&seen), "name=\"ids\"\n\n1,2\n--B\nname=\"f\"; filename=\"x.txt\"");

    let json = swagger(json!([{ "name": "pet", "in": "body", "schema": { "type": "object" } }])).await;
    let seen = json.sent(json!({ "body": { "a": 1 } })).await;
    assert_eq!((seen.header("content-type"), &*seen.text()), (Some("application/json"), r#"{"a":1}"#));
}

#[tokio::test]
async fn no_value_in_the_query_can_be_sent_a_second_time() {
    let query = |name: &str, kind: &str| json!({ "name": name, "in": "query", "schema": { "type": kind } });
    let parameters = [
        query("customer", "string"),
        query("name", "string"),
        query("filter", "object"),
        query("extra", "object"),
    ];
    for media_type in ["application/json", "application/x-www-form-urlencoded", "multipart/form-data"] {
        let schema = json!({ "type": "object", "properties": { "name": {} } });
        let body = json!({ "content": { media_type: { "schema": schema } } });
        let operation = json!({ "parameters": parameters, "requestBody": body });
        let gateway = Gateway::of(one_operation("post", "/a", operation)).await;
        for field in ["customer", "Customer", "customer[]", "owner", "extra"] {
            let twice =
                json!({ "customer": "acme", "filter": { "owner": "ann" }, "body": { field: "other" } });
            assert_has(gateway.refused(twice).await, "the name of a query parameter");
        }
        let twice = json!({ "filter": { "owner": "ann" }, "extra": { "owner": "bob" } });
        assert_has(gateway.refused(twice).await, "the key `owner`");
        let declared = json!({ "name": "old", "body": { "name": "new", "other": 1 } });
        assert_eq!(gateway.sent(declared).await.target(), "/a?name=old");
    }
}
