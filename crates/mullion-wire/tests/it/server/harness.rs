//! A running server, and a bare HTTP client for it.

use std::sync::Arc;
use std::time::Duration;

use http::HeaderMap;
use mullion_wire::{HttpOptions, Limits, Server, ServerOptions, serve};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::fake::Fake;

pub const STATELESS: &str = "2026-07-28";
pub const HANDSHAKE: &str = "2025-11-25";

pub async fn soon<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), work).await.expect("timed out")
}

pub fn limited(change: impl FnOnce(&mut Limits)) -> ServerOptions {
    let mut options = ServerOptions::default();
    change(&mut options.limits);
    options
}

pub fn request(id: impl Into<Value>, method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id.into(), "method": method, "params": params })
}

pub fn cancel(id: impl Into<Value>) -> Value {
    json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": id.into() } })
}

pub fn accept(question: &Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": question["id"], "result": { "action": "accept" } })
}

pub fn initialize(revision: &str, capabilities: Value) -> Value {
    let client = json!({ "name": "test", "version": "1" });
    request(
        0,
        "initialize",
        json!({ "protocolVersion": revision, "capabilities": capabilities, "clientInfo": client }),
    )
}

pub fn stateless(mut request: Value, capabilities: &Value) -> Value {
    let meta = &mut request["params"]["_meta"];
    meta["io.modelcontextprotocol/protocolVersion"] = STATELESS.into();
    meta["io.modelcontextprotocol/clientCapabilities"] = capabilities.clone();
    request
}

pub fn capable() -> Value {
    json!({ "elicitation": {}, "extensions": { "io.modelcontextprotocol/tasks": {} } })
}

pub fn text(response: &Value) -> &str {
    response["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("no text in {response}"))
}

pub struct Running {
    pub fake: Arc<Fake>,
    pub address: String,
    stop: oneshot::Sender<()>,
    serving: JoinHandle<()>,
}

impl Running {
    pub async fn start() -> Self {
        Self::with(ServerOptions::default()).await
    }

    pub async fn with(options: ServerOptions) -> Self {
        Self::on(TcpListener::bind("127.0.0.1:0").await.unwrap(), options)
    }

    pub fn on(listener: TcpListener, options: ServerOptions) -> Self {
        let (fake, address) = (Fake::new(), listener.local_addr().unwrap().to_string());
        let mcp = Server::new(Arc::clone(&fake), options).http(HttpOptions::default());
        let whoami = async |peer: axum::extract::ConnectInfo<std::net::SocketAddr>| peer.ip().to_string();
        let fallback = axum::Router::new()
            .route("/whoami", axum::routing::get(whoami))
            .route_service("/nested", mcp.clone());
        let (stop, stopped) = oneshot::channel();
        let serving = tokio::spawn(serve(listener, mcp, fallback, async { drop(stopped.await) }));
        Self { fake, address, stop, serving }
    }

    pub async fn stop(self) {
        drop(self.stop);
        soon(self.serving).await.unwrap();
    }

    pub fn client(&self, caller: &str) -> Client {
        let http = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .pool_max_idle_per_host(0)
            .build()
            .unwrap();
        let url = format!("http://{}/mcp", self.address);
        Client { http, url, headers: HeaderMap::new(), capabilities: Some(capable()) }
            .with("authorization", &format!("Bearer {caller}"))
            .with("content-type", "application/json")
            .with("accept", "application/json, text/event-stream")
    }

    pub async fn session(&self, caller: &str, revision: &str) -> Client {
        self.client(caller).initialized(revision, capable()).await
    }
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    pub url: String,
    pub headers: HeaderMap,
    /// Set while the client is stateless.
    pub capabilities: Option<Value>,
}

impl Client {
    pub fn with(&self, name: &'static str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.insert(name, value.parse().unwrap());
        client
    }

    pub fn at(&self, server: &Running) -> Self {
        Self { url: format!("http://{}/mcp", server.address), ..self.clone() }
    }

    pub fn declaring(&self, capabilities: Value) -> Self {
        Self { capabilities: Some(capabilities), ..self.clone() }
    }

    pub async fn initialized(&self, revision: &str, capabilities: Value) -> Self {
        let reply = self.post(initialize(revision, capabilities)).await;
        let client = self
            .with("mcp-session-id", reply.header("mcp-session-id"))
            .with("mcp-protocol-version", revision);
        Self { capabilities: None, ..client }
    }

    pub async fn bare(&self, method: &str, body: String) -> Answer {
        let request = self.http.request(method.parse().unwrap(), &self.url).headers(self.headers.clone());
        let response = soon(request.body(body).send()).await.unwrap();
        Answer { status: response.status().as_u16(), response, unread: Vec::new() }
    }

    pub async fn post(&self, message: impl ToString) -> Answer {
        self.bare("POST", message.to_string()).await
    }

    pub async fn stream(&self) -> Answer {
        self.bare("GET", String::new()).await
    }

    /// Sends a request as the client's era has it. Headers that were set by hand are kept.
    pub async fn send(&self, method: &str, params: Value) -> Answer {
        let Some(capabilities) = &self.capabilities else {
            return self.post(request(1, method, params)).await;
        };
        let mut client = self.clone();
        let name = ["name", "uri", "taskId"].into_iter().find_map(|key| params[key].as_str());
        for (header, value) in
            [("mcp-protocol-version", Some(STATELESS)), ("mcp-method", Some(method)), ("mcp-name", name)]
        {
            if let Some(value) = value {
                client.headers.entry(header).or_insert(value.parse().unwrap());
            }
        }
        client.post(stateless(request(1, method, params), capabilities)).await
    }

    /// The first message of the reply.
    pub async fn rpc(&self, method: &str, params: Value) -> Value {
        self.send(method, params).await.next().await
    }

    pub async fn call(&self, name: &str, arguments: Value) -> Value {
        self.rpc("tools/call", json!({ "name": name, "arguments": arguments })).await
    }
}

pub struct Answer {
    pub status: u16,
    response: reqwest::Response,
    unread: Vec<u8>,
}

impl Answer {
    pub fn header(&self, name: &str) -> &str {
        self.response.headers().get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// The next event as it was written, or the whole of a plain body.
    pub async fn raw(&mut self) -> Option<String> {
        loop {
            if let Some(end) = self.unread.windows(2).position(|pair| pair == b"\n\n") {
                return Some(String::from_utf8(self.unread.drain(..end + 2).collect()).unwrap());
            }
            match soon(self.response.chunk()).await.unwrap() {
                Some(chunk) => self.unread.extend(chunk),
                None if self.unread.is_empty() => return None,
                None => return Some(String::from_utf8(std::mem::take(&mut self.unread)).unwrap()),
            }
        }
    }

    pub async fn try_next(&mut self) -> Option<Value> {
        loop {
            let raw = self.raw().await?;
            if !raw.starts_with(':') {
                return Some(serde_json::from_str(raw.trim_start_matches("event: message\ndata: ")).unwrap());
            }
        }
    }

    pub async fn next(&mut self) -> Value {
        self.try_next().await.expect("the reply has ended")
    }

    pub async fn all(mut self) -> Vec<Value> {
        let mut messages = Vec::new();
        while let Some(message) = self.try_next().await {
            messages.push(message);
        }
        messages
    }

    /// The HTTP status and the JSON-RPC error code.
    pub async fn failure(mut self) -> (u16, i64) {
        let response = self.next().await;
        (self.status, response["error"]["code"].as_i64().unwrap_or_else(|| panic!("no error in {response}")))
    }
}
