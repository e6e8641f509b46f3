//! What a response with a failing status means.

use std::time::{Duration, SystemTime};

use http::header::RETRY_AFTER;
use http::{HeaderMap, StatusCode};
use reqwest::Response;

use super::body::read_body;
use super::challenge::Challenge;
use crate::client::connection::state::Connection;
use crate::client::error::ClientError;
use crate::rpc::message::Message;
use crate::{Object, RpcError, to_json};

const MAX_ERROR_BYTES: usize = 64 * 1024;

/// The error of a POST. Of the body only a JSON-RPC error is ever repeated.
pub(crate) async fn error_of(connection: &Connection, response: Response, stateless: bool) -> ClientError {
    let status = response.status();
    if status.is_redirection() {
        let why = "only a 307 or 308 to the same origin is followed".to_owned();
        return ClientError::Status(status.as_u16(), why);
    }
    let (advice, wait) = (advice(&response), retry_after(response.headers()));
    let body = read_body(response, MAX_ERROR_BYTES).await.ok().flatten().unwrap_or_default();
    let Ok(Message::Response { id, outcome: Err(mut error) }) =
        Message::parse(&body, connection.options.max_depth)
    else {
        return ClientError::Status(status.as_u16(), advice.unwrap_or_default());
    };
    // The caller can do nothing about the gateway's own credentials or session.
    let is_about_connection = matches!(status.as_u16(), 401 | 403)
        || (status == StatusCode::NOT_FOUND && !stateless && !is_from_handler(&error));
    if let Some(advice) = advice {
        error.message = format!("{} ({advice})", error.message);
    }
    if id.is_none() || is_about_connection {
        return ClientError::Status(status.as_u16(), error.message);
    }
    if let Some(wait) = wait {
        add_retry_after(&mut error, wait);
    }
    ClientError::Rpc(error)
}

/// What the headers say would make the request succeed.
pub(crate) fn advice(response: &Response) -> Option<String> {
    let challenge = Challenge::of(response.status(), response.headers());
    match challenge.filter(Challenge::is_insufficient_scope) {
        Some(Challenge { scope: Some(scope), .. }) => Some(format!("insufficient_scope: it needs `{scope}`")),
        Some(_) => Some("insufficient_scope".to_owned()),
        None => retry_after(response.headers()).map(|wait| format!("retry after {} seconds", wait.as_secs())),
    }
}

/// `Retry-After` in whole seconds, whether it gives a delay or a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    let seconds = match httpdate::parse_http_date(value) {
        Ok(date) => date.duration_since(SystemTime::now()).unwrap_or_default().as_secs_f64(),
        Err(_) => value.parse().ok()?,
    };
    Duration::try_from_secs_f64(seconds.ceil()).ok()
}

/// Puts the delay where a program finds it, as in a refusal by a quota.
fn add_retry_after(error: &mut RpcError, wait: Duration) {
    let Ok(mut data) = error.data.as_deref().map_or(Ok(Object::default()), Object::parse) else { return };
    if data.get("retryAfterMs").is_none() {
        data.set("retryAfterMs", to_json(&wait.as_millis()));
        error.data = Some(to_json(&data));
    }
}

/// Some servers give 404 for a thing that a call did not find. That call ran, and must not be sent again.
fn is_from_handler(error: &RpcError) -> bool {
    let is_reserved = (-32768..=-32000).contains(&error.code);
    (!is_reserved || matches!(error.code, RpcError::INVALID_PARAMS | RpcError::RESOURCE_NOT_FOUND))
        && !error.message.to_ascii_lowercase().contains("session")
}
