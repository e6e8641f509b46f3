//! Clients that hold connections, send slowly, or do not read.

use std::time::Duration;

use mullion_wire::{Limits, RpcError};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};

use super::fake::LARGE;
use super::harness::*;

const HEAD: &str = "POST /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer analyst\r\n";

async fn send(server: &Running, bytes: &str) -> TcpStream {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_recv_buffer_size(64 << 10).unwrap();
    let mut socket = socket.connect(server.address.parse().unwrap()).await.unwrap();
    socket.write_all(bytes.as_bytes()).await.unwrap();
    socket
}

/// Sends a request, and reads only the first bytes of its reply.
async fn begin(server: &Running, method: &str, params: Value) -> TcpStream {
    let body = request(1, method, params).to_string();
    let mut socket = send(server, &format!("{HEAD}Content-Length: {}\r\n\r\n{body}", body.len())).await;
    soon(socket.read_exact(&mut [0; 12])).await.unwrap();
    socket
}

/// How many bytes come before the connection ends.
async fn rest_of(mut socket: TcpStream) -> usize {
    let mut bytes = Vec::new();
    let _ = soon(socket.read_to_end(&mut bytes)).await;
    bytes.len()
}

async fn list_status(server: &Running, caller: &str) -> u16 {
    server.client(caller).send("tools/list", json!({})).await.status
}

async fn until_list_is(server: &Running, status: u16) {
    soon(async { while list_status(server, "analyst").await != status {} }).await;
}

#[tokio::test]
async fn an_unread_reply_counts_as_a_call_until_it_is_sent() {
    let server =
        Running::with(limited(|limits| (limits.calls_per_caller, limits.send_timeout) = (1, Duration::MAX)))
            .await;
    for params in [json!({ "name": "large" }), json!({ "name": "large", "_meta": { "progressToken": 1 } })] {
        let mut unread = begin(&server, "tools/call", params).await;
        assert_eq!((list_status(&server, "analyst").await, list_status(&server, "reader").await), (429, 200));
        soon(unread.read_exact(&mut vec![0; LARGE])).await.unwrap();
        until_list_is(&server, 200).await;
    }
}

#[tokio::test]
async fn a_reply_that_is_not_read_in_time_is_dropped() {
    let brief = Duration::from_millis(200);
    let server =
        Running::with(limited(|limits| (limits.calls_per_caller, limits.send_timeout) = (1, brief))).await;
    let unread = begin(&server, "tools/call", json!({ "name": "large" })).await;
    until_list_is(&server, 200).await;
    assert!(rest_of(unread).await < LARGE);
}

#[tokio::test]
async fn a_caller_with_too_much_unread_is_refused_and_its_stalled_replies_are_dropped() {
    let limits = limited(|limits| (limits.unsent_bytes_per_caller, limits.send_timeout) = (1, Duration::MAX));
    let server = Running::with(limits).await;
    let unread = begin(&server, "tools/call", json!({ "name": "large" })).await;
    let refused = server.client("analyst").send("tools/list", json!({})).await;
    assert_eq!(refused.failure().await, (429, RpcError::TOO_BUSY));
    assert_eq!(list_status(&server, "reader").await, 200);
    until_list_is(&server, 200).await;
    assert!(rest_of(unread).await < LARGE);
}

#[tokio::test]
async fn a_slow_body_counts_as_a_call() {
    let server = Running::with(limited(|limits| limits.calls_per_caller = 1)).await;
    let slow = send(&server, &format!("{HEAD}Content-Length: 9\r\n\r\n{{")).await;
    tokio::time::sleep(Duration::from_millis(1500)).await;
    until_list_is(&server, 429).await;
    drop(slow);
    until_list_is(&server, 200).await;
}

#[tokio::test]
async fn at_the_limit_on_connections_the_idle_and_silent_ones_give_way() {
    let limits = limited(|limits| (limits.connections, limits.header_timeout) = (4, Duration::MAX));
    let server = Running::with(limits).await;
    let wait = json!({ "name": "wait", "_meta": { "progressToken": 1 } });
    let busy = server.client("analyst").send("tools/call", wait).await;
    let others =
        [begin(&server, "ping", json!({})).await, send(&server, "").await, send(&server, HEAD).await];
    assert_eq!(list_status(&server, "reader").await, 200);
    for socket in others {
        rest_of(socket).await;
    }
    server.fake.gate.add_permits(1);
    assert_eq!(text(busy.all().await.last().unwrap()), "waited");
}

#[test]
fn one_caller_cannot_take_all_of_few_open_files() {
    let fitted = |open_files| {
        let mut limits = Limits::default();
        limits.fit_to_open_files(open_files);
        (limits.connections, limits.calls_per_caller, limits.streams, limits.streams_per_caller)
    };
    assert_eq!(fitted(1024), (704, 256, 616, 272));
    assert_eq!(fitted(1 << 20), (131_072, 1024, 65_536, 16_384));
    assert_eq!(fitted(0), (1, 1, 1, 1));
}
