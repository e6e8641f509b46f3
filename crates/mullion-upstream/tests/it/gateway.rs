//! An endpoint, and a bare client for it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use mullion::access::Principal;
use mullion::{App, AppStatus, Caller, Endpoint, Settings};
use mullion_upstream::Upstream;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, Lines};
use tracing::subscriber::DefaultGuard;

use crate::mock::{Era, Kind, Mock};

pub const TIMEOUT: Duration = Duration::from_secs(60);
pub const TASKS: &str = "io.modelcontextprotocol/tasks";

pub async fn eventually<T>(what: &str, mut found: impl AsyncFnMut() -> Option<T>) -> T {
    let search = async {
        loop {
            match found().await {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(5)).await,
            }
        }
    };
    tokio::time::timeout(TIMEOUT, search).await.unwrap_or_else(|_| panic!("waited in vain for {what}"))
}

pub async fn until(what: &str, holds: impl Fn() -> bool) {
    eventually(what, async || holds().then_some(())).await;
}

/// `name` is `user` or `user@tenant`.
pub fn caller(name: &str) -> Caller {
    let (user, tenant) = name.split_once('@').unwrap_or((name, "default"));
    Caller::new(Principal::user(user).unwrap()).in_tenant(tenant.parse().unwrap()).in_groups([everyone()])
}

pub fn everyone() -> Principal {
    Principal::group("everyone").unwrap()
}

pub fn app(slug: &str, upstream: Upstream) -> App {
    App::derived(slug.parse().unwrap()).provider(upstream).bind("*", everyone()).every_tenant()
}

pub struct Gateway(pub Endpoint);

impl Gateway {
    /// Serves a new mock as the app `app`.
    pub async fn with_mock(kind: Kind) -> (Self, Arc<Mock>) {
        let mock = Mock::new(kind).await;
        (Self::of(mock.upstream()).await, mock)
    }

    pub async fn of(upstream: Upstream) -> Self {
        Self::new(Settings::new().app(app("app", upstream))).await
    }

    pub async fn new(settings: Settings) -> Self {
        Self::exactly(settings.first_list_wait(TIMEOUT)).await
    }

    pub async fn exactly(settings: Settings) -> Self {
        Self(Endpoint::start(settings).await.unwrap())
    }

    /// Edits the app `app`, and waits for longer than an old upstream with no calls is kept.
    pub async fn replace(&self, upstream: Upstream) {
        self.0.reconfigure(Settings::new().app(app("app", upstream))).await;
        self.0.ready().await;
        tokio::time::sleep(Duration::from_millis(1500)).await;
    }

    pub fn status(&self, slug: &str) -> AppStatus {
        self.0.apps().into_iter().find(|status| status.slug.as_str() == slug).unwrap()
    }

    pub async fn last_error(&self) -> String {
        eventually("an error", async || self.status("app").last_error).await
    }

    pub async fn user(&self, name: &str, era: Era) -> User {
        self.user_with(name, era, json!({ "elicitation": {}, "sampling": {}, "roots": {} })).await
    }

    pub async fn user_with(&self, name: &str, era: Era, capabilities: Value) -> User {
        let ((input, reader), (writer, output)) = (tokio::io::duplex(1 << 20), tokio::io::duplex(1 << 20));
        let client = self.0.client(caller(name));
        tokio::spawn(async move { client.serve_lines(reader, writer).await });
        let output = BufReader::new(output).lines();
        let mut user = User { era, capabilities, input, output, skipped: VecDeque::new(), last_id: 100 };
        if era == Era::Handshake {
            let client = json!({ "name": "test", "version": "1" });
            let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": user.capabilities, "clientInfo": client });
            user.rpc("initialize", hello).await;
            user.write(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })).await;
            user.last_id = 100;
        }
        user
    }
}

/// Every user numbers its requests from 101, so that their ids collide.
pub struct User {
    pub era: Era,
    capabilities: Value,
    input: DuplexStream,
    output: Lines<BufReader<DuplexStream>>,
    /// What was passed over in the wait for something else.
    skipped: VecDeque<String>,
    last_id: u64,
}

impl User {
    pub async fn write(&mut self, message: impl ToString) {
        self.input.write_all((message.to_string() + "\n").as_bytes()).await.unwrap();
    }

    /// A request as this user's era has it, not yet sent.
    pub fn request(&mut self, method: &str, mut params: Value) -> Value {
        self.last_id += 1;
        if self.era == Era::Stateless {
            params["_meta"]["io.modelcontextprotocol/protocolVersion"] = "2026-07-28".into();
            params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = self.capabilities.clone();
            params["_meta"]["io.modelcontextprotocol/logLevel"] = "info".into();
        }
        json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params })
    }

    pub async fn send(&mut self, method: &str, params: Value) {
        let request = self.request(method, params);
        self.write(request).await;
    }

    /// Starts the call that the mock leaves to the test.
    pub async fn work(&mut self) {
        self.send("tools/call", json!({ "name": "app_work", "_meta": { "progressToken": "mine" } })).await;
    }

    pub async fn cancel(&mut self) {
        let params = json!({ "requestId": self.last_id, "reason": "no longer needed" });
        self.write(json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": params })).await;
    }

    async fn raw_where(&mut self, wanted: impl Fn(&Value) -> bool) -> String {
        loop {
            if let Some(index) =
                self.skipped.iter().position(|line| wanted(&serde_json::from_str(line).unwrap()))
            {
                return self.skipped.remove(index).unwrap();
            }
            let line = tokio::time::timeout(TIMEOUT, self.output.next_line()).await;
            self.skipped
                .push_back(line.unwrap_or_else(|_| panic!("got only {:?}", self.skipped)).unwrap().unwrap());
        }
    }

    /// The response to the last request.
    pub async fn raw_response(&mut self) -> String {
        let id = self.last_id;
        self.raw_where(|message| message["id"] == id && message.get("method").is_none()).await
    }

    pub async fn response(&mut self) -> Value {
        serde_json::from_str(&self.raw_response().await).unwrap()
    }

    pub async fn next(&mut self, method: &str) -> Value {
        serde_json::from_str(&self.raw_where(|message| message["method"] == method).await).unwrap()
    }

    /// The parameters of the messages with this method that have been passed over.
    pub fn heard(&self, method: &str) -> Vec<Value> {
        let messages = self.skipped.iter().map(|line| serde_json::from_str::<Value>(line).unwrap());
        messages
            .filter(|message| message["method"] == method)
            .map(|message| message["params"].clone())
            .collect()
    }

    pub async fn rpc(&mut self, method: &str, params: Value) -> Value {
        self.send(method, params).await;
        self.response().await
    }

    pub async fn call(&mut self, name: &str, arguments: Value) -> Value {
        self.rpc("tools/call", json!({ "name": name, "arguments": arguments })).await
    }

    /// The text of a call that must succeed.
    pub async fn ok(&mut self, name: &str) -> String {
        text(&self.call(name, json!({})).await).to_owned()
    }

    /// The text of a call that must give a tool error.
    pub async fn fails(&mut self, name: &str) -> String {
        failure(&self.call(name, json!({})).await).to_owned()
    }

    pub async fn definitions(&mut self) -> Vec<Value> {
        let mut tools =
            self.rpc("tools/list", json!({})).await["result"]["tools"].as_array().unwrap().clone();
        tools.retain(|tool| !tool["name"].as_str().unwrap().starts_with("mullion_"));
        tools
    }

    pub async fn tools(&mut self) -> Vec<String> {
        let mut names: Vec<_> =
            self.definitions().await.iter().map(|tool| tool["name"].as_str().unwrap().to_owned()).collect();
        names.sort();
        names
    }

    /// Waits for the question that [`Self::answer`] is to answer.
    pub async fn await_question(&mut self, method: &str) {
        let line = match self.era {
            Era::Handshake => self.raw_where(|message| message["method"] == method).await,
            Era::Stateless => self.raw_response().await,
        };
        self.skipped.push_back(line);
    }

    /// Answers the one question that [`Self::work`] leads to, and gives its parameters.
    pub async fn answer(&mut self, method: &str, answer: Value) -> Value {
        if self.era == Era::Handshake {
            let question = self.next(method).await;
            self.write(json!({ "jsonrpc": "2.0", "id": question["id"], "result": answer })).await;
            return question["params"].clone();
        }
        let response = self.response().await;
        let requests =
            response["result"]["inputRequests"].as_object().unwrap_or_else(|| panic!("{response}"));
        let (key, question) = requests.iter().next().unwrap();
        assert_eq!(question["method"], method);
        let state = &response["result"]["requestState"];
        self.send(
            "tools/call",
            json!({ "name": "app_work", "inputResponses": { key: answer }, "requestState": state }),
        )
        .await;
        question["params"].clone()
    }
}

fn text_if(response: &Value, is_error: bool) -> &str {
    let text = response["result"]["content"][0]["text"].as_str();
    text.filter(|_| (response["result"]["isError"] == true) == is_error)
        .unwrap_or_else(|| panic!("{response}"))
}

pub fn text(response: &Value) -> &str {
    text_if(response, false)
}

pub fn failure(response: &Value) -> &str {
    text_if(response, true)
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in: {text}");
}

/// All that this thread logs, at every level.
pub struct Log {
    bytes: Arc<Mutex<Vec<u8>>>,
    _guard: DefaultGuard,
    _other: tracing::Dispatch,
}

struct LogWriter(Arc<Mutex<Vec<u8>>>);

impl std::io::Write for LogWriter {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().extend_from_slice(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

impl Log {
    pub fn capture() -> Self {
        let bytes = Arc::<Mutex<Vec<u8>>>::default();
        let shared = bytes.clone();
        // While there is only one subscriber, `tracing` lets a thread that has none switch a call site off for all.
        let other = tracing::Dispatch::new(tracing_subscriber::registry());
        let subscriber = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE).with_ansi(false);
        let subscriber = subscriber.with_writer(move || LogWriter(shared.clone())).finish();
        Self { bytes, _guard: tracing::subscriber::set_default(subscriber), _other: other }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock()).into_owned()
    }
}
