//! The least that a server or a proxy can do: no authentication, decision, validation or record.

use anyhow::Result;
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

use crate::work::STATELESS;

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    id: &'a RawValue,
    method: &'a str,
    params: Params<'a>,
}

#[derive(Deserialize)]
struct Params<'a> {
    #[serde(borrow)]
    arguments: Option<Arguments<'a>>,
}

#[derive(Deserialize)]
struct Arguments<'a> {
    #[serde(borrow)]
    text: &'a RawValue,
}

pub fn server(tools: &str) -> Router {
    let tools: &'static str = tools.to_owned().leak();
    Router::new().route("/mcp", post(answer)).with_state(tools)
}

async fn answer(State(tools): State<&'static str>, body: Bytes) -> Result<Response, StatusCode> {
    const UNCACHED: &str = r#","ttlMs":0,"cacheScope":"private""#;
    let Envelope { id, method, params } =
        serde_json::from_slice(&body).map_err(|_| StatusCode::BAD_REQUEST)?;
    let [open, value, close, caching] = match (method, params.arguments) {
        ("tools/call", Some(Arguments { text })) => {
            [r#""content":[{"type":"text","text":"#, text.get(), "}]", ""]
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
