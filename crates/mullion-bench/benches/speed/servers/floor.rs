//! The least that a server or a proxy can do: no authentication, decision, validation or record.

use std::fs::File;
use std::io::{self, Read, Write};
use std::process::{Command, Stdio};
use std::thread;

use anyhow::{Context, Result};
use axum::Router;
use axum::extract::State;
use axum::http::header::{CONTENT_TYPE, HOST};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use bytes::Bytes;
use reqwest::{Client, Url};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::payload;
use crate::work::STATELESS;

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    id: &'a RawValue,
    method: &'a str,
    #[serde(default)]
    params: Params<'a>,
}

#[derive(Default, Deserialize)]
struct Params<'a> {
    #[serde(borrow)]
    arguments: Option<Arguments<'a>>,
}

#[derive(Deserialize)]
struct Arguments<'a> {
    #[serde(borrow)]
    text: Option<&'a RawValue>,
    /// Kilobytes.
    query: Option<&'a str>,
}

impl<'a> Arguments<'a> {
    /// The members of the result, in pieces.
    fn result(self) -> Option<[&'a str; 3]> {
        let text = self.text.map(RawValue::get).or_else(|| payload::quoted_issues(self.query?))?;
        Some([r#""content":[{"type":"text","text":"#, text, "}]"])
    }
}

/// The tools of a server that gives large results.
pub const ECHO_AND_ISSUES: &str = r#"[
    {"name":"bench_echo","description":"Send a text back.","annotations":{"readOnlyHint":true},
     "inputSchema":{"type":"object","properties":{"text":{"type":"string"}},"required":["text"]}},
    {"name":"bench_issues","description":"List issues.","annotations":{"readOnlyHint":true},
     "inputSchema":{"type":"object","properties":{"query":{"type":"string"}},"required":["query"]}}]"#;

pub fn server(tools: &str) -> Router {
    let tools: &'static str = tools.to_owned().leak();
    Router::new().route("/mcp", post(answer)).with_state(tools)
}

async fn answer(State(tools): State<&'static str>, body: Bytes) -> Result<Response, StatusCode> {
    const UNCACHED: &str = r#","ttlMs":0,"cacheScope":"private""#;
    let Envelope { id, method, params } =
        serde_json::from_slice(&body).map_err(|_| StatusCode::BAD_REQUEST)?;
    let [open, value, close, caching] = match (method, params.arguments) {
        ("tools/call", Some(arguments)) => {
            let [open, text, close] = arguments.result().ok_or(StatusCode::BAD_REQUEST)?;
            [open, text, close, ""]
        }
        ("tools/list", _) => [r#""tools":"#, tools, "", UNCACHED],
        ("server/discover", _) => {
            [r#""capabilities":{"tools":{}},"supportedVersions":[""#, STATELESS, r#""]"#, UNCACHED]
        }
        _ => return Err(StatusCode::NOT_FOUND),
    };
    let (envelope, result) = (r#"{"jsonrpc":"2.0","id":"#, r#","result":{"resultType":"complete","#);
    Ok(json([envelope, id.get(), result, open, value, close, caching, "}}"].concat().into()))
}

/// A server of the handshake era on standard input and output, as most servers are today.
pub fn serve_stdio() -> Result<()> {
    const INITIALIZED: &str = r#""protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"floor","version":"1"}"#;
    let (tools, mut output) = (ECHO_AND_ISSUES.replace('\n', ""), standard_output()?);
    for line in io::stdin().lines() {
        let line = line?;
        // A notification has no id.
        let Ok(Envelope { id, method, params }) = serde_json::from_str(&line) else { continue };
        let (member, [open, value, close]) = match (method, params.arguments.and_then(Arguments::result)) {
            ("tools/call", Some(result)) => ("result", result),
            ("tools/list", _) => ("result", [r#""tools":"#, &tools, ""]),
            ("initialize", _) => ("result", [INITIALIZED, "", ""]),
            ("ping", _) => ("result", [""; 3]),
            _ => ("error", [r#""code":-32601,"message":"Method not found""#, "", ""]),
        };
        let reply =
            [r#"{"jsonrpc":"2.0","id":"#, id.get(), ",\"", member, "\":{", open, value, close, "}}\n"];
        output.write_all(reply.concat().as_bytes())?;
    }
    Ok(())
}

/// Copies bytes to and from a child, with a thread for each direction.
pub fn relay_stdio(mut upstream: Command) -> Result<()> {
    fn copy(mut from: impl Read, mut to: impl Write) -> io::Result<()> {
        let mut buffer = vec![0; 64 << 10];
        loop {
            match from.read(&mut buffer)? {
                0 => return Ok(()),
                length => to.write_all(&buffer[..length])?,
            }
        }
    }
    let mut child = upstream.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (input, output) = child.stdin.take().zip(child.stdout.take()).context("no pipes")?;
    thread::spawn(|| copy(io::stdin(), input));
    copy(output, standard_output()?)?;
    Ok(child.wait().map(drop)?)
}

/// Without the standard library's search for line ends.
fn standard_output() -> io::Result<File> {
    File::options().write(true).open("/dev/stdout")
}

pub fn proxy(upstream: &str) -> Result<Router> {
    let state: &'static (Client, Url) =
        Box::leak(Box::new((Client::builder().no_proxy().build()?, upstream.parse()?)));
    Ok(Router::new().route("/mcp", post(relay)).with_state(state))
}

async fn relay(
    State((client, url)): State<&'static (Client, Url)>,
    mut headers: HeaderMap,
    body: Bytes,
) -> Result<Response, StatusCode> {
    headers.remove(HOST);
    let relayed = async { client.post(url.clone()).headers(headers).body(body).send().await?.bytes().await };
    relayed.await.map(json).map_err(|_| StatusCode::BAD_GATEWAY)
}

fn json(body: Bytes) -> Response {
    ([(CONTENT_TYPE, HeaderValue::from_static("application/json"))], body).into_response()
}
