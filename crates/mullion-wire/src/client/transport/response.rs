//! Reads an HTTP response: its body, its events, or its error.

use std::error::Error;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use http::StatusCode;
use http::header::CONTENT_TYPE;
use reqwest::Response;

use super::events::{EventParser, ResumePoint, ServerEvent};
use crate::RpcError;
use crate::client::connection::state::Connection;
use crate::client::error::ClientError;
use crate::rpc::message::Message;

const MAX_ERROR_BYTES: usize = 64 * 1024;

pub(crate) const EVENT_STREAM: &str = "text/event-stream";

/// The first cause of an error, which is the one that says what happened.
pub(crate) fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}

pub(crate) fn broken(error: reqwest::Error) -> ClientError {
    ClientError::Interrupted(format!("the connection broke: {}", describe(error)))
}

pub(crate) fn is_event_stream(response: &Response) -> bool {
    let kind =
        response.headers().get(CONTENT_TYPE).and_then(|kind| kind.as_bytes().get(..EVENT_STREAM.len()));
    kind.is_some_and(|kind| kind.eq_ignore_ascii_case(EVENT_STREAM.as_bytes()))
}

/// A response's body; `None` if it is larger than `max_bytes`.
pub(crate) async fn read_body(
    mut response: Response,
    max_bytes: usize,
) -> Result<Option<Bytes>, ClientError> {
    if response.content_length().is_some_and(|length| length > max_bytes as u64) {
        return Ok(None);
    }
    let first = response.chunk().await.map_err(broken)?.unwrap_or_default();
    let mut joined = BytesMut::new();
    while let Some(chunk) = response.chunk().await.map_err(broken)? {
        if joined.is_empty() {
            joined.extend_from_slice(&first);
        }
        if joined.len() + chunk.len() > max_bytes {
            return Ok(None);
        }
        joined.extend_from_slice(&chunk);
    }
    Ok(Some(if joined.is_empty() { first } else { joined.freeze() }).filter(|body| body.len() <= max_bytes))
}

/// The events of one response.
pub(crate) struct EventStream {
    response: Response,
    pub parser: EventParser,
}

impl EventStream {
    pub fn new(response: Response, max_bytes: usize, resume_point: ResumePoint) -> Self {
        Self { response, parser: EventParser::new(max_bytes, resume_point) }
    }

    pub async fn next(&mut self) -> Result<Option<ServerEvent>, ClientError> {
        loop {
            // One chunk can bring thousands of events.
            tokio::task::consume_budget().await;
            if let Some(event) = self.parser.pop() {
                return Ok(Some(event));
            }
            let Some(chunk) = self.response.chunk().await.map_err(broken)? else { return Ok(None) };
            self.parser.feed(&chunk);
        }
    }

    /// Reads to the end in the background, without which the connection could not be used again.
    pub fn drain(mut self) {
        tokio::spawn(tokio::time::timeout(Duration::from_secs(1), async move {
            while let Ok(Some(_)) = self.response.chunk().await {}
        }));
    }
}

/// What a response with a failing status means. Of its body only a JSON-RPC error is ever repeated.
pub(crate) async fn refusal(connection: &Connection, response: Response, stateless: bool) -> ClientError {
    let status = response.status();
    if status.is_redirection() {
        let why = "only a 307 or 308 to the same origin is followed".to_owned();
        return ClientError::Status(status.as_u16(), why);
    }
    let body = read_body(response, MAX_ERROR_BYTES).await.ok().flatten().unwrap_or_default();
    let Ok(Message::Response { id, outcome: Err(error) }) =
        Message::parse(&body, connection.options.max_depth)
    else {
        return ClientError::Status(status.as_u16(), String::new());
    };
    // A refusal of our credentials is not the caller's to act on.
    let is_about_us = matches!(status.as_u16(), 401 | 403)
        || (status == StatusCode::NOT_FOUND && !stateless && !is_from_handler(&error));
    if id.is_none() || is_about_us {
        return ClientError::Status(status.as_u16(), error.message);
    }
    ClientError::Rpc(error)
}

/// Some servers give 404 for a thing that a call did not find. That call ran, and must not be sent again.
fn is_from_handler(error: &RpcError) -> bool {
    let is_reserved = (-32768..=-32000).contains(&error.code);
    (!is_reserved || matches!(error.code, RpcError::INVALID_PARAMS | RpcError::RESOURCE_NOT_FOUND))
        && !error.message.to_ascii_lowercase().contains("session")
}
