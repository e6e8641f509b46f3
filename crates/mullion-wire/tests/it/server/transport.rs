//! What HTTP adds: admission, limits, time-outs and shutdown.

use std::time::Duration;

use mullion_wire::{HttpOptions, RpcError};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::harness::*;

/// Sends `bytes`, and reads until the server closes the connection.
async fn converse(server: &Running, bytes: &str) -> String {
    let mut socket = TcpStream::connect(&server.address).await.unwrap();
    socket.write_all(bytes.as_bytes()).await.unwrap();
    let mut reply = String::new();
    soon(socket.read_to_string(&mut reply)).await.unwrap();
    reply
}

const HEAD: &str =
    "POST /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer analyst\r\nConnection: close\r\n";

#[test]
fn hosts_and_origins_are_loopback_or_listed() {
    let mut options = HttpOptions::default();
    options.hosts = vec!["mcp.example.com".into(), "inner.example.com:8080".into()];
    options.origins = vec!["https://app.example.com/".into()];
    let accepts = |options: &HttpOptions, host, origin: Option<&str>| {
        let request = origin
            .into_iter()
            .fold(http::Request::builder(), |request, origin| request.header("origin", origin));
        options.check(&request.header("host", host).body(()).unwrap().into_parts().0).is_ok()
    };
    for (host, origin, accepted) in [
        ("LOCALHOST:1", None, true),
        ("[::1]:7420", Some("http://127.0.0.1:6274"), true),
        ("mcp.example.com:443", Some("https://app.example.com"), true),
        ("mcp.example.com", Some("https://mcp.example.com"), true),
        ("inner.example.com:8080", None, true),
        ("inner.example.com:80", None, false),
        ("localhost.example.org", None, false),
        ("localhost:80@example.org", None, false),
        ("localhost", Some("http://localhost.example.org"), false),
        ("localhost", Some("http://app.example.com"), false),
        ("localhost", Some("null"), false),
    ] {
        assert_eq!(accepts(&options, host, origin), accepted, "{host} {origin:?}");
    }
    options.hosts = vec!["*".into()];
    assert!(accepts(&options, "example.org", None));
    assert!(!accepts(&options, "example.org", Some("http://example.org")));
}

#[tokio::test]
async fn a_request_is_admitted_before_it_is_read() {
    let server = Running::start().await;
    let mut client = server.client("analyst");
    assert_eq!(client.with("origin", "http://example.org").post("").await.status, 403);
    assert_eq!(client.with("host", "example.org").post("").await.status, 403);
    assert_eq!(client.with("content-type", "text/plain").post("").await.status, 415);
    assert_eq!(client.bare("PUT", String::new()).await.status, 405);
    assert_eq!(server.client("unknowable").post("").await.status, 503);
    client.headers.remove("authorization");
    let reply = client.post("").await;
    assert_eq!((reply.status, reply.header("www-authenticate")), (401, "Bearer realm=\"fake\""));
}

#[tokio::test]
async fn other_paths_go_to_the_router_where_the_endpoint_can_be_mounted_too() {
    let server = Running::start().await;
    let mut client = server.client("analyst");
    client.url = format!("http://{}/whoami", server.address);
    assert_eq!(client.stream().await.raw().await.unwrap(), "127.0.0.1");
    client.url = format!("http://{}/nested", server.address);
    assert_eq!(text(&client.call("notify", json!({})).await), "notified");
}

#[tokio::test]
async fn a_large_or_slow_request_is_refused() {
    let brief = Duration::from_millis(50);
    let server = Running::with(limited(|limits| limits.message_bytes = 100)).await;
    assert_eq!(server.client("analyst").post("x".repeat(4 << 20)).await.failure().await, (413, -32600));
    let chunks =
        format!("{HEAD}Transfer-Encoding: chunked\r\n\r\n{}0\r\n\r\n", "a\r\n0123456789\r\n".repeat(11));
    assert!(converse(&server, &chunks).await.starts_with("HTTP/1.1 413"));

    let server = Running::with(limited(|limits| limits.body_timeout = brief)).await;
    assert!(
        converse(&server, &format!("{HEAD}Content-Length: 9\r\n\r\n{{")).await.starts_with("HTTP/1.1 408")
    );
    let server = Running::with(limited(|limits| limits.header_timeout = brief)).await;
    assert_eq!(converse(&server, "").await, "");
}

#[tokio::test]
async fn one_callers_calls_do_not_crowd_out_anothers() {
    let server = Running::with(limited(|limits| limits.calls_per_caller = 1)).await;
    let client = server.client("analyst");
    let held = client.send("tools/call", json!({ "name": "wait", "_meta": { "progressToken": 1 } })).await;
    assert_eq!(client.send("tools/list", json!({})).await.failure().await, (429, RpcError::TOO_BUSY));
    assert_eq!(client.post(request(1, "ping", json!({}))).await.status, 200);
    assert_eq!(server.client("reader").send("tools/list", json!({})).await.status, 200);
    server.fake.gate.add_permits(1);
    held.all().await;
    assert_eq!(client.send("tools/list", json!({})).await.status, 200);
}

#[tokio::test]
async fn streams_are_limited_for_each_caller_and_overall() {
    let server = Running::with(limited(|limits| (limits.streams, limits.streams_per_caller) = (2, 1))).await;
    let listen = async |caller| {
        server.client(caller).send("subscriptions/listen", json!({ "notifications": {} })).await
    };
    let first = listen("analyst").await;
    assert_eq!(server.session("analyst", HANDSHAKE).await.stream().await.status, 429);
    let second = listen("reader").await;
    assert_eq!([first.status, second.status, listen("support-bot").await.status], [200, 200, 429]);
    drop(first);
    server.fake.saw("unwatched", 1).await;
    assert_eq!(listen("support-bot").await.status, 200);
}

#[tokio::test]
async fn a_quiet_stream_carries_comments() {
    let server = Running::with(limited(|limits| limits.keep_alive = Duration::from_millis(5))).await;
    let mut stream = server.session("analyst", HANDSHAKE).await.stream().await;
    for _ in 0..3 {
        assert_eq!(stream.raw().await.unwrap(), ":\n\n");
    }
}

#[tokio::test]
async fn a_panic_fails_its_own_call_and_says_nothing_more() {
    let server = Running::with(limited(|limits| limits.calls_per_caller = 1)).await;
    let client = server.client("analyst");
    assert_eq!(
        client.call("panic", json!({})).await["error"],
        json!({ "code": -32603, "message": "Internal error" })
    );
    assert_eq!(text(&client.call("notify", json!({})).await), "notified");
}

#[tokio::test]
async fn shutdown_lets_calls_finish_within_a_bound() {
    let wait = || json!({ "name": "wait", "_meta": { "progressToken": 1 } });
    let server = Running::with(limited(|limits| limits.drain_timeout = Duration::MAX)).await;
    let (fake, client) = (server.fake.clone(), server.session("analyst", HANDSHAKE).await);
    let (call, stream) = (client.send("tools/call", wait()).await, client.stream().await);
    tokio::join!(server.stop(), async {
        assert!(stream.all().await.is_empty());
        fake.gate.add_permits(1);
        assert_eq!(text(call.all().await.last().unwrap()), "waited");
    });

    let server = Running::with(limited(|limits| limits.drain_timeout = Duration::from_millis(10))).await;
    let fake = server.fake.clone();
    let _call = server.session("analyst", HANDSHAKE).await.send("tools/call", wait()).await;
    server.stop().await;
    fake.saw("cancelled", 1).await;
}
