//! What a client asks for, and how each reply is checked.

use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, ensure};
use bytes::BytesMut;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::client::Connection;

pub const STATELESS: &str = "2026-07-28";
const HANDSHAKE: &str = "2025-11-25";
pub const INITIALIZE: &str = r#"{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}}"#;
pub const INITIALIZED: &str = r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;
pub const LIST: &str = r#"{"jsonrpc":"2.0","id":1,"method":"tools/list"}"#;
/// Mullion lists one tool of its own to every caller who has signed in.
pub const BUILT_IN: usize = 1;
const META: &str = r#""_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientInfo":{"name":"bench","version":"1"},"io.modelcontextprotocol/clientCapabilities":{}}"#;

#[derive(Clone)]
pub enum Ask {
    /// A call that must give back its text, which is new each time.
    Echo,
    /// The same, as the action `echo` of a grouped tool.
    GroupedEcho,
    /// The same, with two more arguments for guards to test.
    Order,
    /// The request that `Echo` comes to at a REST API, sent there directly.
    Rest,
    /// A list that must have this many tools, besides the built-in ones.
    List(usize),
    /// A list of issues that must have this many bytes.
    Issues { kilobytes: &'static str, bytes: usize },
    /// A search whose first hit must start so.
    Search { query: &'static str, first_hit: &'static str },
}

/// A credential, and the tool that is called with it.
pub struct Caller {
    pub bearer: String,
    pub tool: String,
}

impl Caller {
    pub fn new(bearer: impl Into<String>, tool: impl Into<String>) -> Self {
        Self { bearer: bearer.into(), tool: tool.into() }
    }
}

/// One kind of request, sent by each of some callers in turn.
pub struct Work {
    ask: Ask,
    callers: Vec<Caller>,
    has_handshake: bool,
    sent: AtomicUsize,
}

impl Work {
    pub fn new(ask: Ask, callers: impl IntoIterator<Item = Caller>) -> Self {
        Self { ask, callers: callers.into_iter().collect(), has_handshake: false, sent: AtomicUsize::new(0) }
    }

    /// In a session of the handshake era, which one caller opens.
    pub fn after_handshake(self) -> Self {
        Self { has_handshake: true, ..self }
    }

    fn caller(&self, number: usize) -> &Caller {
        &self.callers[number % self.callers.len()]
    }
}

/// One connection's share of a [`Work`].
pub struct Worker<'a> {
    work: &'a Work,
    connection: Connection,
    session: Option<String>,
    /// A list that passed its check. Comparing is cheaper than parsing again.
    checked: BytesMut,
}

#[derive(Deserialize)]
struct Response<T> {
    id: usize,
    result: T,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Called {
    content: Vec<Text>,
    #[serde(default)]
    is_error: bool,
}

impl Called {
    pub fn text(&self) -> Result<&str> {
        let Text { text } = self.content.first().context("the result is empty")?;
        ensure!(!self.is_error, "the call failed: {text}");
        Ok(text)
    }
}

#[derive(Deserialize)]
struct Text {
    text: String,
}

#[derive(Deserialize)]
struct Listed {
    tools: Vec<IgnoredAny>,
}

impl<'a> Worker<'a> {
    pub async fn connect(port: u16, work: &'a Work) -> Result<Self> {
        let connection = Connection::open(port).await?;
        let mut worker = Self { work, connection, session: None, checked: BytesMut::new() };
        if work.has_handshake {
            let caller = work.caller(0);
            let headers = format!("authorization: Bearer {}\r\n", caller.bearer);
            let (head, _) = worker.connection.post("/mcp", &headers, INITIALIZE).await?;
            worker.session = Some(head.session.context("no session was opened")?);
            worker.connection.post("/mcp", &worker.headers(caller, ""), INITIALIZED).await?;
        }
        Ok(worker)
    }

    /// Sends the next request, and checks its reply.
    pub async fn step(&mut self) -> Result<()> {
        let number = self.work.sent.fetch_add(1, Ordering::Relaxed);
        let caller = self.work.caller(number);
        let (arguments, expected) = match self.work.ask {
            Ask::List(count) => return self.list(caller, count).await,
            Ask::Rest => return self.rest(number).await,
            Ask::Echo => (format!(r#""text":"hello {number}.""#), format!("hello {number}.")),
            Ask::GroupedEcho => {
                (format!(r#""action":"echo","text":"hello {number}.""#), format!("hello {number}."))
            }
            Ask::Order => (
                format!(r#""text":"hello {number}.","path":"/srv/docs/orders/a.txt","amount":42"#),
                format!("hello {number}."),
            ),
            Ask::Issues { kilobytes, .. } => {
                (format!(r#""query":"{kilobytes}""#), crate::payload::START.to_owned())
            }
            Ask::Search { query, first_hit } => (format!(r#""query":"{query}""#), first_hit.to_owned()),
        };
        let params = format!(r#""name":"{}","arguments":{{{arguments}}}"#, caller.tool);
        let reply = self.request(caller, number, "tools/call", &params).await?;
        let called: Called = result(&reply, number)?;
        let text = called.text()?;
        ensure!(
            !matches!(self.work.ask, Ask::Issues { bytes, .. } if bytes != text.len()),
            "the result is not whole"
        );
        ensure!(text.starts_with(&expected), "expected {expected:?}, and got {text:?}");
        Ok(())
    }

    async fn rest(&mut self, number: usize) -> Result<()> {
        let (_, text) = self.connection.post(&format!("/echo/hello%20{number}."), "", "").await?;
        ensure!(text == format!("hello {number}.").as_bytes(), "got {text:?}");
        Ok(())
    }

    async fn list(&mut self, caller: &Caller, count: usize) -> Result<()> {
        let reply = self.request(caller, 1, "tools/list", "").await?;
        if reply.is_empty() || reply != self.checked {
            let Listed { tools } = result(&reply, 1)?;
            ensure!(tools.len() == count + BUILT_IN, "expected {count} tools, and got {}", tools.len());
            self.checked = reply[..].into();
        }
        Ok(())
    }

    /// Asks for the list, and says how many tools it has besides the built-in ones.
    pub async fn count_tools(&mut self) -> Result<usize> {
        let reply = self.request(self.work.caller(0), 1, "tools/list", "").await?;
        let Listed { tools } = result(&reply, 1)?;
        Ok(tools.len().saturating_sub(BUILT_IN))
    }

    /// The list that was checked last.
    pub fn last_list(&self) -> &[u8] {
        &self.checked
    }

    /// Opens a stream of changes to the next caller's tool list.
    pub async fn listen(&mut self) -> Result<()> {
        let caller = self.work.caller(self.work.sent.fetch_add(1, Ordering::Relaxed));
        let (method, params) = ("subscriptions/listen", r#""notifications":{"toolsListChanged":true}"#);
        self.connection.begin("/mcp", &self.headers(caller, method), &self.body(1, method, params)).await?;
        self.hear("notifications/subscriptions/acknowledged").await
    }

    /// Waits for a notification on the stream.
    pub async fn hear(&mut self, method: &str) -> Result<()> {
        loop {
            let event = self.connection.chunk().await?.context("the stream ended")?;
            if str::from_utf8(&event)?.contains(method) {
                return Ok(());
            }
        }
    }

    async fn request(&mut self, caller: &Caller, id: usize, method: &str, params: &str) -> Result<BytesMut> {
        let (headers, body) = (self.headers(caller, method), self.body(id, method, params));
        Ok(self.connection.post("/mcp", &headers, &body).await?.1)
    }

    fn headers(&self, Caller { bearer, tool }: &Caller, method: &str) -> String {
        let era = match (&self.session, method) {
            (Some(session), _) => format!("{HANDSHAKE}\r\nmcp-session-id: {session}"),
            (None, "tools/call") => format!("{STATELESS}\r\nmcp-method: {method}\r\nmcp-name: {tool}"),
            (None, _) => format!("{STATELESS}\r\nmcp-method: {method}"),
        };
        format!("authorization: Bearer {bearer}\r\nmcp-protocol-version: {era}\r\n")
    }

    fn body(&self, id: usize, method: &str, params: &str) -> String {
        let meta = if self.session.is_some() { "" } else { META };
        let comma = if meta.is_empty() || params.is_empty() { "" } else { "," };
        format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"{method}","params":{{{params}{comma}{meta}}}}}"#)
    }
}

/// The result in a reply to the request `id`.
pub fn result<'a, T: Deserialize<'a>>(reply: &'a [u8], id: usize) -> Result<T> {
    let response: Response<T> = serde_json::from_slice(reply)
        .with_context(|| format!("unexpected reply: {:.400}", String::from_utf8_lossy(reply)))?;
    ensure!(response.id == id, "the reply to {id} has the id {}", response.id);
    Ok(response.result)
}
