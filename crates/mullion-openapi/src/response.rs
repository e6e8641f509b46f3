//! An HTTP reply as a tool's result. Its body is passed on as it is, whatever the document promised.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8};
use http::header::CONTENT_TYPE;
use http::{HeaderName, Method, Response, StatusCode};
use mime::Mime;
use mullion::wire::{Object, to_object};
use serde::Serialize;
use serde_json::value::RawValue;
use url::{Position, Url};

use crate::operation::media::Kind;
use crate::tools::Tool;

/// The headers that say where to go on, or when.
const NAVIGATION_HEADERS: &[&str] =
    &["link", "location", "operation-location", "content-range", "retry-after"];
/// A header with one of these in its name is about paging.
const PAGING_WORDS: &[&str] =
    &["page", "pagin", "total", "count", "cursor", "next", "continuation", "more", "offset"];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ToolResult<'a> {
    content: Vec<Block<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    structured_content: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_error: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "lowercase", rename_all_fields = "camelCase")]
enum Block<'a> {
    Text { text: Cow<'a, str> },
    Image { data: String, mime_type: &'a str },
    Audio { data: String, mime_type: &'a str },
    Resource { resource: Blob<'a> },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Blob<'a> {
    uri: String,
    mime_type: &'a str,
    blob: String,
}

/// The body is the first block, so that a program can read it. The status and headers follow where they say
/// something. An error is one text, which begins with the status.
pub(crate) fn tool_result(tool: &Tool, url: &Url, reply: &Response<Bytes>) -> Object {
    let status = reply.status();
    // These say that the request must be made again elsewhere, so a write has not happened.
    let is_undone = matches!(status.as_u16(), 301 | 307 | 308) && !tool.operation.method.is_safe();
    let is_error = status.as_u16() >= 400 || is_undone;
    let headers = shown_headers(tool, reply);
    let head = || {
        let note = if status.is_redirection() && status != StatusCode::NOT_MODIFIED {
            " (not followed)"
        } else {
            ""
        };
        format!("HTTP {} {}{note}{headers}", status.as_str(), status.canonical_reason().unwrap_or_default())
    };
    let content = match (!reply.body().is_empty()).then(|| block(url, reply)) {
        None => vec![Block::Text { text: head().into() }],
        Some(Block::Text { text }) if !status.is_success() => {
            vec![Block::Text { text: format!("{}\n\n{text}", head()).into() }]
        }
        Some(body) if !status.is_success() => vec![Block::Text { text: head().into() }, body],
        Some(body) if headers.is_empty() && status != StatusCode::ACCEPTED => vec![body],
        Some(body) => vec![body, Block::Text { text: head().into() }],
    };
    let structured =
        (tool.has_output_schema && status.is_success()).then(|| serde_json::from_slice(reply.body()));
    let structured_content =
        structured.and_then(Result::ok).filter(|json: &&RawValue| json.get().starts_with('{'));
    to_object(&ToolResult { content, structured_content, is_error })
}

fn block<'a>(url: &Url, reply: &'a Response<Bytes>) -> Block<'a> {
    let (body, declared) = (reply.body(), reply.headers().get(CONTENT_TYPE));
    let declared = declared.and_then(|value| value.to_str().ok()).unwrap_or_default();
    let mime_type = declared.split(';').next().unwrap_or_default().trim();
    let charset =
        || Encoding::for_label(declared.parse::<Mime>().ok()?.get_param(mime::CHARSET)?.as_str().as_bytes());
    let kind = Kind::of(declared);
    if matches!(kind, Kind::Json | Kind::Text | Kind::Form | Kind::Any) || charset().is_some() {
        // Bytes that are not the text which they claim to be are kept as bytes.
        let encoding = declared.contains(';').then(charset).flatten().unwrap_or(UTF_8);
        if let (text, _, false) = encoding.decode(body)
            && !matches!(kind, Kind::Image | Kind::Audio)
        {
            return Block::Text { text };
        }
    }
    let data = STANDARD.encode(body);
    match kind {
        Kind::Image => Block::Image { data, mime_type },
        Kind::Audio => Block::Audio { data, mime_type },
        _ => {
            // The rest of a URL can hold credentials.
            let uri = format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPath]);
            let mime_type = if mime_type.is_empty() { "application/octet-stream" } else { mime_type };
            Block::Resource { resource: Blob { uri, mime_type, blob: data } }
        }
    }
}

/// A line for each header that the caller may need, each after a line break.
fn shown_headers(tool: &Tool, reply: &Response<Bytes>) -> String {
    let is_shown = |name: &HeaderName| {
        let text = name.as_str();
        if text.contains("ratelimit") || text.contains("rate-limit") {
            return matches!(reply.status(), StatusCode::TOO_MANY_REQUESTS | StatusCode::FORBIDDEN);
        }
        let is_for_paging =
            |word: &str| PAGING_WORDS.iter().any(|it| word.starts_with(it) || word.ends_with(it));
        // The headers are all that these methods give.
        let is_wanted = matches!(tool.operation.method, Method::HEAD | Method::OPTIONS)
            || NAVIGATION_HEADERS.contains(&text)
            || tool.operation.replies.headers.contains(name)
            || text.split('-').any(|word| word != "account" && is_for_paging(word));
        is_wanted && !matches!(text, "set-cookie" | "authorization")
    };
    let shown = reply.headers().iter().filter(|(name, _)| is_shown(name));
    shown
        .map(|(name, value)| format!("\n{}: {}", title_case(name), String::from_utf8_lossy(value.as_bytes())))
        .collect()
}

/// `Retry-After`, as documents spell it.
fn title_case(name: &HeaderName) -> String {
    let before = ['-'].into_iter().chain(name.as_str().chars());
    name.as_str()
        .chars()
        .zip(before)
        .map(|(c, before)| if before == '-' { c.to_ascii_uppercase() } else { c })
        .collect()
}
