//! Both eras on one pair of pipes.

use std::sync::Arc;
use std::time::Duration;

use mullion_wire::{Change, Server, ServerOptions};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, Lines, duplex};
use tokio::task::JoinHandle;

use super::fake::Fake;
use super::harness::*;

pub struct Piped {
    fake: Arc<Fake>,
    input: DuplexStream,
    output: Lines<BufReader<DuplexStream>>,
    serving: JoinHandle<std::io::Result<()>>,
}

impl Piped {
    pub fn start(options: ServerOptions) -> Self {
        let (fake, (input, reader), (writer, output)) = (Fake::new(), duplex(4096), duplex(4096));
        let server = Server::new(Arc::clone(&fake), options);
        let serving = tokio::spawn(async move { server.serve_lines("analyst".into(), reader, writer).await });
        Self { fake, input, output: BufReader::new(output).lines(), serving }
    }

    async fn send(&mut self, message: impl ToString) {
        soon(self.input.write_all((message.to_string() + "\n").as_bytes())).await.unwrap();
    }

    async fn next(&mut self) -> Value {
        serde_json::from_str(&soon(self.output.next_line()).await.unwrap().unwrap()).unwrap()
    }

    pub async fn rpc(&mut self, message: impl ToString) -> Value {
        self.send(message).await;
        self.next().await
    }

    /// Ends the input, and collects what is still written.
    async fn finish(mut self) -> Vec<Value> {
        self.input.shutdown().await.unwrap();
        let mut rest = Vec::new();
        while let Some(line) = soon(self.output.next_line()).await.unwrap() {
            rest.push(serde_json::from_str(&line).unwrap());
        }
        soon(self.serving).await.unwrap().unwrap();
        rest
    }
}

fn call(id: impl Into<Value>, name: &str) -> Value {
    request(id, "tools/call", json!({ "name": name }))
}

#[tokio::test]
async fn both_eras_share_the_stream() {
    let mut piped = Piped::start(ServerOptions::default());
    assert_eq!(piped.rpc(request(1, "server/discover", json!({}))).await["error"]["code"], -32602);
    assert_eq!(piped.rpc(initialize(HANDSHAKE, capable())).await["result"]["protocolVersion"], HANDSHAKE);
    piped.fake.changes.send(Change::Tools).unwrap();
    assert_eq!(piped.next().await["method"], "notifications/tools/list_changed");

    let question = piped.rpc(call(1, "ask")).await;
    assert_eq!(
        piped.rpc(stateless(call(2, "ask"), &capable())).await["result"]["resultType"],
        "input_required"
    );
    let response = piped.rpc(accept(&question)).await;
    assert_eq!((&response["id"], &response["result"]["resultType"]), (&json!(1), &Value::Null));
    assert_eq!(piped.rpc(request(3, "tools/list", json!({}))).await["result"]["tools"][3]["name"], "d");
    assert!(piped.finish().await.is_empty());
}

#[tokio::test]
async fn a_cancelled_request_gets_no_response() {
    let mut piped = Piped::start(ServerOptions::default());
    piped.send(call(1, "wait")).await;
    piped.send(stateless(call("1", "wait"), &json!({}))).await;
    piped
        .rpc(stateless(request(2, "subscriptions/listen", json!({ "notifications": {} })), &json!({})))
        .await;
    piped.fake.saw("waiting", 2).await;
    piped.send(cancel("ID").to_string().replace("ID", "\\u0031")).await;
    piped.send(cancel(2)).await;
    piped.fake.saw("cancelled", 1).await;
    piped.fake.saw("unwatched", 1).await;
    piped.fake.gate.add_permits(2);
    assert_eq!(piped.finish().await.iter().map(|response| &response["id"]).collect::<Vec<_>>(), [1]);
}

#[tokio::test]
async fn at_the_end_of_input_calls_finish_and_questions_fail() {
    let mut piped = Piped::start(limited(|limits| limits.drain_timeout = Duration::MAX));
    piped.rpc(initialize(HANDSHAKE, capable())).await;
    piped.rpc(call(1, "ask")).await;
    piped.input.write_all(call(2, "wait").to_string().as_bytes()).await.unwrap();
    piped.input.shutdown().await.unwrap();
    assert_eq!(piped.next().await["method"], "notifications/cancelled");
    assert_eq!(piped.next().await["error"]["message"], "The server stopped before the client answered");
    piped.fake.gate.add_permits(1);
    assert_eq!(text(&piped.finish().await[0]), "waited");
}

#[tokio::test]
async fn a_call_that_hangs_does_not_keep_the_server() {
    let mut piped = Piped::start(limited(|limits| limits.drain_timeout = Duration::from_millis(10)));
    piped.send(call(1, "wait")).await;
    let fake = Arc::clone(&piped.fake);
    fake.saw("waiting", 1).await;
    assert!(piped.finish().await.is_empty());
    fake.saw("cancelled", 1).await;
}

#[tokio::test]
async fn an_oversized_line_fails_its_own_request() {
    let mut piped = Piped::start(limited(|limits| limits.message_bytes = 1000));
    piped.rpc(initialize(HANDSHAKE, capable())).await;
    let bulk = json!({ "id": 0, "x": "}\"".repeat(50_000) });
    let refused = piped.rpc(json!({ "method": "ping", "params": bulk, "jsonrpc": "2.0", "id": 7 })).await;
    assert_eq!((&refused["id"], &refused["error"]["code"]), (&json!(7), &json!(-32600)));

    let question = piped.rpc(call(8, "ask")).await;
    let response = piped.rpc(json!({ "result": bulk, "jsonrpc": "2.0", "id": question["id"] })).await;
    assert_eq!(text(&response), "private-state The message is larger than the limit of 1000 bytes");
}
