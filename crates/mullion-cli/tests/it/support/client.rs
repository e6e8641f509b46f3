//! A JSON-RPC client that shares no code with the product.

use serde_json::{Value, json};

use super::{PATIENCE, RUNTIME, Running, tool_names};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Era {
    Handshake,
    Stateless,
}

impl Era {
    pub const BOTH: [Self; 2] = [Self::Handshake, Self::Stateless];

    fn revision(self) -> &'static str {
        if self == Self::Handshake { "2025-11-25" } else { "2026-07-28" }
    }
}

pub struct Client {
    transport: Transport,
    era: Era,
    last_id: u64,
}

enum Transport {
    Stdio(Running),
    Http { url: String, key: String, session: Option<String> },
}

pub fn http() -> &'static reqwest::Client {
    static CLIENT: std::sync::OnceLock<reqwest::Client> = std::sync::OnceLock::new();
    CLIENT.get_or_init(|| reqwest::Client::builder().no_proxy().timeout(PATIENCE).build().unwrap())
}

impl Client {
    pub(super) fn stdio(process: Running, era: Era) -> Self {
        Self::connect(Transport::Stdio(process), era)
    }

    pub(super) fn http(url: String, key: &str, era: Era) -> Self {
        Self::connect(Transport::Http { url, key: key.to_owned(), session: None }, era)
    }

    fn connect(transport: Transport, era: Era) -> Self {
        let mut client = Self { transport, era, last_id: 0 };
        if era == Era::Handshake {
            let info = json!({"name": "test", "version": "1"});
            client.request(
                "initialize",
                json!({"protocolVersion": era.revision(), "capabilities": {}, "clientInfo": info}),
            );
            client.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        }
        client
    }

    /// The process behind a stdio connection.
    pub fn process(&mut self) -> &mut Running {
        match &mut self.transport {
            Transport::Stdio(process) => process,
            Transport::Http { .. } => panic!("an HTTP client has no process"),
        }
    }

    /// The whole response. If HTTP carries none, `{"status": N}`.
    pub fn request(&mut self, method: &str, mut params: Value) -> Value {
        self.last_id += 1;
        if self.era == Era::Stateless {
            params["_meta"]["io.modelcontextprotocol/protocolVersion"] = self.era.revision().into();
            params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
        }
        self.send(&json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}))
    }

    pub fn tools(&mut self) -> Vec<String> {
        let response = self.request("tools/list", json!({}));
        tool_names(response.get("result").unwrap_or(&response))
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.request("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    fn send(&mut self, message: &Value) -> Value {
        let answers = |reply: &Value| reply["id"] == message["id"] && reply.get("method").is_none();
        match &mut self.transport {
            Transport::Stdio(process) => {
                process.send(&message.to_string());
                let parse =
                    |line: String| serde_json::from_str(&line).unwrap_or_else(|_| panic!("not JSON: {line}"));
                let replies = std::iter::from_fn(|| message.get("id").map(|_| parse(process.receive())));
                { replies }.find(answers).unwrap_or_default()
            }
            Transport::Http { url, key, session } => {
                let headers = [
                    ("accept", Some("application/json, text/event-stream")),
                    ("authorization", Some(&*format!("Bearer {key}")).filter(|_| !key.is_empty())),
                    ("mcp-protocol-version", Some(self.era.revision())),
                    ("mcp-session-id", session.as_deref()),
                    ("mcp-method", message["method"].as_str()),
                    ("mcp-name", message["params"]["name"].as_str()),
                ]
                .into_iter()
                .filter_map(|(name, value)| Some((name.parse().unwrap(), value?.parse().unwrap())))
                .collect();
                let request = http().post(&*url).headers(headers).json(message);
                let response = RUNTIME.block_on(async { request.send().await }).unwrap();
                if let Some(id) = response.headers().get("mcp-session-id") {
                    *session = Some(id.to_str().unwrap().to_owned());
                }
                let status = response.status().as_u16();
                let body = RUNTIME.block_on(response.text()).unwrap();
                let replies = body
                    .lines()
                    .filter_map(|line| serde_json::from_str(line.trim_start_matches("data:")).ok());
                { replies }.find(answers).unwrap_or(json!({"status": status}))
            }
        }
    }
}
