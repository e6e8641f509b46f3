//! A server on any transport. It answers what is routine, and leaves the rest for a test to answer by hand.
//!
//! In place of a message it can be told to send `!close`, an HTTP status such as `!404`, or a puppet's order.
//! A status that is followed by ` Bearer …` has that as its challenge.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::Router;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use futures_util::StreamExt;
use http::{HeaderMap, StatusCode};
use mullion_upstream::Upstream;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::gateway::eventually;

pub const PUPPET: &str = env!("CARGO_BIN_EXE_mullion-puppet");

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Era {
    Handshake,
    Stateless,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Transport {
    Stdio,
    Http,
    Sse,
}

pub type Kind = (Era, Transport);
pub const OLD_STDIO: Kind = (Era::Handshake, Transport::Stdio);
pub const OLD_HTTP: Kind = (Era::Handshake, Transport::Http);
pub const OLD_SSE: Kind = (Era::Handshake, Transport::Sse);
pub const NEW_STDIO: Kind = (Era::Stateless, Transport::Stdio);
pub const NEW_HTTP: Kind = (Era::Stateless, Transport::Http);
pub const KINDS: [Kind; 5] = [OLD_STDIO, OLD_HTTP, OLD_SSE, NEW_STDIO, NEW_HTTP];
pub const ERAS: [Era; 2] = [Era::Handshake, Era::Stateless];

/// Every kind of server with either era of client. The last line printed names the pair that failed.
pub fn pairs() -> impl Iterator<Item = (Kind, Era)> {
    KINDS.into_iter().flat_map(|kind| ERAS.map(|era| (kind, era))).inspect(|pair| println!("{pair:?}"))
}

/// A message that the server got.
#[derive(Clone)]
pub struct Received {
    pub json: Value,
    pub raw: String,
    pub headers: HeaderMap,
    /// Numbers the process or session.
    pub connection: usize,
    /// How many messages came before it.
    pub order: usize,
    back: UnboundedSender<String>,
}

impl Received {
    pub fn method(&self) -> &str {
        self.json["method"].as_str().unwrap_or("response")
    }

    pub fn params(&self) -> &Value {
        &self.json["params"]
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    pub fn result(&self, result: impl ToString) -> String {
        format!(r#"{{"jsonrpc":"2.0","id":{},"result":{}}}"#, self.json["id"], result.to_string())
    }

    pub fn error(&self, error: Value) -> String {
        json!({ "jsonrpc": "2.0", "id": self.json["id"], "error": error }).to_string()
    }

    pub fn send(&self, line: impl ToString) {
        let _ = self.back.send(line.to_string());
    }

    pub fn reply(&self, result: impl ToString) {
        self.send(self.result(result));
    }

    pub fn notify(&self, method: &str, params: Value) {
        self.send(json!({ "jsonrpc": "2.0", "method": method, "params": params }));
    }

    pub fn is_abandoned(&self) -> bool {
        self.back.is_closed()
    }
}

pub fn said(text: &str) -> Value {
    json!({ "content": [{ "type": "text", "text": text }] })
}

pub fn tool(name: &str) -> Value {
    json!({ "name": name, "inputSchema": { "type": "object" } })
}

type Script = Arc<dyn Fn(&Received) -> Option<String> + Send + Sync>;

pub struct Mock {
    pub kind: Kind,
    pub address: String,
    pub capabilities: Mutex<Value>,
    /// `echo` answers with its arguments, and `connection` with its number. Any other waits for the test.
    pub tools: Mutex<Vec<Value>>,
    /// Each process's `pid`, `env` and `cwd`.
    pub processes: Mutex<Vec<Value>>,
    pub resource_metadata: Mutex<Value>,
    script: Mutex<Option<Script>>,
    /// With whether a test has taken it.
    received: Mutex<Vec<(Received, bool)>>,
    /// The ways to each connection, outside any request.
    streams: Mutex<Vec<(usize, UnboundedSender<String>)>>,
    connections: AtomicUsize,
}

impl Mock {
    pub async fn new(kind: Kind) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (processes, resource_metadata, script, received, streams, connections) = Default::default();
        let mock = Arc::new(Self {
            kind,
            address: listener.local_addr().unwrap().to_string(),
            capabilities: Mutex::new(json!({ "tools": { "listChanged": true }, "logging": {} })),
            tools: Mutex::new(["connection", "echo", "work"].map(tool).into()),
            processes,
            resource_metadata,
            script,
            received,
            streams,
            connections,
        });
        tokio::spawn(mock.clone().serve(listener));
        mock
    }

    pub fn url(&self) -> String {
        format!("http://{}/mcp", self.address)
    }

    pub fn upstream(&self) -> Upstream {
        let upstream = match self.kind.1 {
            Transport::Stdio => Upstream::command(PUPPET).args([&self.address]),
            Transport::Http | Transport::Sse => Upstream::url(self.url()),
        };
        upstream.name("app")
    }

    /// Answers ahead of the routine. An empty answer leaves the message for the test.
    pub fn script(&self, script: impl Fn(&Received) -> Option<String> + Send + Sync + 'static) {
        *self.script.lock() = Some(Arc::new(script));
    }

    /// The first message with this method that is neither answered nor taken.
    pub async fn next(&self, method: &str) -> Received {
        eventually(method, async || {
            let mut received = self.received.lock();
            let (message, taken) = received.iter_mut().find(|(it, taken)| !taken && it.method() == method)?;
            *taken = true;
            Some(message.clone())
        })
        .await
    }

    pub fn all(&self, method: &str) -> Vec<Received> {
        self.received.lock().iter().map(|(it, _)| it).filter(|it| it.method() == method).cloned().collect()
    }

    /// Sends a line to every connection that listens, once there is one.
    pub async fn broadcast(&self, line: impl ToString) {
        let send = |(_, stream): &&(_, UnboundedSender<_>)| stream.send(line.to_string()).is_ok();
        eventually("a listener", async || {
            (self.streams.lock().iter().filter(send).count() > 0).then_some(())
        })
        .await;
    }

    pub fn pids(&self) -> Vec<u64> {
        self.processes.lock().iter().map(|process| process["pid"].as_u64().unwrap()).collect()
    }

    fn routine(&self, message: &Received) -> Option<String> {
        message.json.get("id").and(message.json.get("method"))?;
        let (is_stateless, capabilities) = (self.kind.0 == Era::Stateless, self.capabilities.lock().clone());
        let mut result = match (message.method(), is_stateless) {
            ("server/discover", true) => {
                json!({ "supportedVersions": ["2026-07-28"], "capabilities": capabilities, "instructions": "Be brief." })
            }
            ("initialize", false) => json!({
                "protocolVersion": if self.kind.1 == Transport::Sse { "2024-11-05" } else { "2025-11-25" },
                "capabilities": capabilities,
                "serverInfo": { "name": "mock", "version": "1" },
                "instructions": "Be brief.",
            }),
            ("server/discover" | "initialize", _) => {
                return Some(message.error(json!({ "code": -32601, "message": "Method not found" })));
            }
            ("ping" | "logging/setLevel", false) => json!({}),
            ("tools/list", _) => json!({ "tools": *self.tools.lock() }),
            ("tools/call", _) => match message.params()["name"].as_str()? {
                "echo" => said(&message.params()["arguments"].to_string()),
                "connection" => said(&message.connection.to_string()),
                _ => return None,
            },
            ("subscriptions/listen", true) => {
                if self.kind.1 == Transport::Http {
                    self.streams.lock().push((0, message.back.clone()));
                }
                let meta = json!({ "io.modelcontextprotocol/subscriptionId": message.json["id"] });
                let params = json!({ "_meta": meta, "notifications": message.params()["notifications"] });
                message.notify("notifications/subscriptions/acknowledged", params);
                return None;
            }
            _ => return None,
        };
        if is_stateless {
            result["resultType"] = "complete".into();
        }
        Some(message.result(result))
    }

    /// Records a message, and gives what is to be sent at once.
    fn receive(
        &self,
        raw: String,
        headers: HeaderMap,
        connection: usize,
        back: &UnboundedSender<String>,
    ) -> Option<String> {
        let json = serde_json::from_str(&raw).unwrap();
        let order = self.received.lock().len();
        let message = Received { json, raw, headers, connection, order, back: back.clone() };
        let script = self.script.lock().clone();
        let answer = script.and_then(|script| script(&message)).or_else(|| self.routine(&message));
        let answer = answer.filter(|answer| !answer.is_empty());
        self.received.lock().push((message, answer.is_some()));
        answer
    }

    fn open_connection(&self) -> usize {
        self.connections.fetch_add(1, Ordering::Relaxed) + 1
    }

    fn open_stream(&self, connection: usize) -> (UnboundedSender<String>, UnboundedReceiver<String>) {
        let (back, lines) = unbounded_channel();
        self.streams.lock().push((connection, back.clone()));
        (back, lines)
    }

    async fn serve(self: Arc<Self>, listener: TcpListener) {
        let router = match self.kind.1 {
            Transport::Stdio => loop {
                tokio::spawn(self.clone().serve_puppet(listener.accept().await.unwrap().0));
            },
            Transport::Http => Router::new().route("/mcp", post(on_post).get(on_get).delete(on_delete)),
            Transport::Sse => {
                Router::new().route("/mcp", get(on_sse_get)).route("/messages/{id}", post(on_sse_post))
            }
        };
        let describe =
            async |State(mock): State<Arc<Self>>| axum::Json(mock.resource_metadata.lock().clone());
        let router = router.route("/.well-known/oauth-protected-resource/mcp", get(describe));
        axum::serve(listener, router.with_state(self)).await.unwrap();
    }

    async fn serve_puppet(self: Arc<Self>, socket: TcpStream) {
        socket.set_nodelay(true).unwrap();
        let (reader, mut writer) = socket.into_split();
        let mut reader = BufReader::new(reader).lines();
        let Ok(Some(hello)) = reader.next_line().await else { return };
        self.processes.lock().push(serde_json::from_str(&hello).unwrap());
        let connection = self.open_connection();
        let (back, mut lines) = self.open_stream(connection);
        loop {
            tokio::select! {
                Some(line) = lines.recv() => drop(writer.write_all((line + "\n").as_bytes()).await),
                line = reader.next_line() => {
                    let Ok(Some(line)) = line else { return };
                    self.receive(line, HeaderMap::new(), connection, &back).map(|answer| back.send(answer));
                }
            }
        }
    }
}

fn session(headers: &HeaderMap) -> usize {
    headers.get("mcp-session-id").map_or(0, |id| id.to_str().unwrap().parse().unwrap())
}

/// A line that begins with `!raw ` is sent with no framing, and `|` for a line end.
fn events(mut lines: UnboundedReceiver<String>) -> Response {
    let lines = futures_util::stream::poll_fn(move |context| lines.poll_recv(context));
    let events = lines.take_while(|line| std::future::ready(line != "!close")).map(|line| {
        let raw = line.strip_prefix("!raw ").map(|raw| raw.replace('|', "\n"));
        Ok::<_, Infallible>(raw.unwrap_or_else(|| format!("event: message\r\ndata: {line}\r\n\r\n")))
    });
    ([("content-type", "text/event-stream")], Body::from_stream(events)).into_response()
}

fn status(answer: &str) -> Option<Response> {
    let (status, body) = answer.strip_prefix('!')?.split_at_checked(3)?;
    let challenge = body.starts_with(" Bearer ").then(|| [("www-authenticate", body.trim())]);
    Some((status.parse::<StatusCode>().ok()?, challenge, body.to_owned()).into_response())
}

async fn on_post(State(mock): State<Arc<Mock>>, headers: HeaderMap, body: String) -> Response {
    let json: Value = serde_json::from_str(&body).unwrap();
    let opens = json["method"] == "initialize";
    let connection = if opens { mock.open_connection() } else { session(&headers) };
    let (back, lines) = unbounded_channel();
    match mock.receive(body, headers, connection, &back) {
        Some(answer) => status(&answer).unwrap_or_else(|| {
            let session = opens.then(|| [("mcp-session-id", connection.to_string())]);
            (session, [("content-type", "application/json")], answer).into_response()
        }),
        None if json.get("id").and(json.get("method")).is_some() => events(lines),
        None => StatusCode::ACCEPTED.into_response(),
    }
}

async fn on_get(State(mock): State<Arc<Mock>>, headers: HeaderMap) -> Response {
    let (back, lines) = mock.open_stream(session(&headers));
    let method = if headers.contains_key("last-event-id") { "resume" } else { "GET" };
    let answer =
        mock.receive(json!({ "method": method }).to_string(), headers.clone(), session(&headers), &back);
    answer.as_deref().and_then(status).unwrap_or_else(|| events(lines))
}

async fn on_delete(State(mock): State<Arc<Mock>>, headers: HeaderMap) {
    mock.receive(
        json!({ "method": "DELETE" }).to_string(),
        headers.clone(),
        session(&headers),
        &unbounded_channel().0,
    );
}

async fn on_sse_get(State(mock): State<Arc<Mock>>, headers: HeaderMap) -> Response {
    let connection = mock.open_connection();
    let (back, lines) = mock.open_stream(connection);
    let answer = mock.receive(json!({ "method": "GET" }).to_string(), headers, connection, &back);
    if let Some(refusal) = answer.as_deref().and_then(status) {
        return refusal;
    }
    back.send(answer.unwrap_or(format!("!raw event: endpoint|data: /messages/{connection}||"))).unwrap();
    events(lines)
}

async fn on_sse_post(
    State(mock): State<Arc<Mock>>,
    Path(connection): Path<usize>,
    headers: HeaderMap,
    body: String,
) -> Response {
    let back = mock.streams.lock().iter().find(|(id, _)| *id == connection).unwrap().1.clone();
    let answer = mock.receive(body, headers, connection, &back);
    answer.as_deref().and_then(status).unwrap_or_else(|| {
        answer.map(|answer| back.send(answer));
        StatusCode::ACCEPTED.into_response()
    })
}
