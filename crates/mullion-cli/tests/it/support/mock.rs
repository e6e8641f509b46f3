//! An upstream on loopback, of the handshake era, that answers each call with what it received.
//!
//! It refuses the bearer token `expired`.

use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router, routing::post};
use serde_json::{Value, json};

use super::RUNTIME;

pub struct Mock {
    pub url: String,
    state: Arc<Mutex<Seen>>,
    task: tokio::task::JoinHandle<()>,
}

#[derive(Default)]
struct Seen {
    instructions: String,
    holds_start: bool,
    tools: Vec<Value>,
    requests: Vec<(HeaderMap, Value)>,
    release: Arc<tokio::sync::Notify>,
}

/// A tool that needs a `path`. The path `fail` makes it fail, and `held` makes it wait for [`Mock::release`].
pub fn tool(name: &str, read_only: bool) -> Value {
    json!({
        "name": name,
        "description": format!("Does {name}. It takes the path of a file, which must lie within the shared folder."),
        "inputSchema": {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
        "annotations": {"readOnlyHint": read_only},
    })
}

impl Mock {
    /// With `read_file`, which is read-only, and `write_file`.
    pub fn files() -> Self {
        Self::new(vec![tool("read_file", true), tool("write_file", false)])
    }

    pub fn new(tools: Vec<Value>) -> Self {
        let state = Arc::new(Mutex::new(Seen { tools, ..Seen::default() }));
        let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}/mcp", listener.local_addr().unwrap());
        let router = Router::new().route("/mcp", post(answer)).with_state(state.clone());
        Self { url, state, task: RUNTIME.spawn(async { axum::serve(listener, router).await.unwrap() }) }
    }

    /// It has these instructions, and does not finish starting before [`Mock::release`].
    pub fn starting_slowly(self, instructions: &str) -> Self {
        let mut seen = self.state.lock().unwrap();
        (seen.instructions, seen.holds_start) = (instructions.to_owned(), true);
        drop(seen);
        self
    }

    pub fn set_tools(&self, tools: Vec<Value>) {
        self.state.lock().unwrap().tools = tools;
    }

    pub fn set_instructions(&self, instructions: String) {
        self.state.lock().unwrap().instructions = instructions;
    }

    pub fn release(&self) {
        self.state.lock().unwrap().release.notify_one();
    }

    /// The headers of each request for `method` so far.
    pub fn received(&self, method: &str) -> Vec<HeaderMap> {
        self.requests(method).into_iter().map(|(headers, _)| headers).collect()
    }

    /// Each request for `method` so far.
    pub fn requests(&self, method: &str) -> Vec<(HeaderMap, Value)> {
        let seen = self.state.lock().unwrap();
        seen.requests.iter().filter(|(_, body)| body["method"] == method).cloned().collect()
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn answer(
    State(state): State<Arc<Mutex<Seen>>>,
    headers: HeaderMap,
    Json(request): Json<Value>,
) -> Response {
    if headers.get("authorization").is_some_and(|token| token == "Bearer expired") {
        return StatusCode::UNAUTHORIZED.into_response();
    }
    let (tools, release) = {
        let mut seen = state.lock().unwrap();
        seen.requests.push((headers, request.clone()));
        (seen.tools.clone(), seen.release.clone())
    };
    let holds_start =
        request["method"] == "initialize" && std::mem::take(&mut state.lock().unwrap().holds_start);
    if holds_start || request["params"]["arguments"]["path"] == "held" {
        release.notified().await;
    }
    let Some(id) = request.get("id") else { return StatusCode::ACCEPTED.into_response() };
    let (name, arguments) = (&request["params"]["name"], &request["params"]["arguments"]);
    let result = match request["method"].as_str() {
        Some("initialize") => json!({
            "protocolVersion": "2025-11-25",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "mock", "version": "1"},
            "instructions": state.lock().unwrap().instructions,
        }),
        Some("ping") => json!({}),
        Some("tools/list") => json!({"tools": tools}),
        Some("tools/call") => json!({
            "content": [{"type": "text", "text": format!("{} {}", name.as_str().unwrap(), arguments["path"].as_str().unwrap())}],
            "isError": arguments["path"] == "fail",
        }),
        _ => {
            let error = json!({"code": -32601, "message": "Method not found"});
            return Json(json!({"jsonrpc": "2.0", "id": id, "error": error})).into_response();
        }
    };
    Json(json!({"jsonrpc": "2.0", "id": id, "result": result})).into_response()
}
