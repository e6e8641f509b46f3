//! Turns an exchange into an HTTP response: plain JSON if the response comes first and in time, else an event stream.

use std::time::Duration;

use axum::body::Body;
use axum::response::Response;

use http::header::{CACHE_CONTROL, CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderValue, StatusCode};

use serde_json::value::RawValue;
use tokio::time::sleep;

use super::response_body::{Framing, JsonBody, StreamedBody};
use crate::RpcError;
use crate::json::members::Members;
use crate::protocol::notice::Interim;
use crate::server::exchange::{Exchange, Response as RpcResponse, Step};

/// The response to a request that is not served.
pub(crate) type ErrorResponse = Box<Response>;

/// Which errors show in the HTTP status.
#[derive(Clone, Copy)]
pub(crate) enum StatusMapping {
    /// Only "too busy": to these clients, any other status is a failure of the transport.
    Handshake,
    Stateless,
    /// Every error, since a stream has no other way to fail.
    Stream,
}

impl StatusMapping {
    fn of(self, error_code: i64) -> StatusCode {
        match (self, error_code) {
            (_, RpcError::TOO_BUSY) => StatusCode::TOO_MANY_REQUESTS,
            (Self::Stateless, RpcError::METHOD_NOT_FOUND) => StatusCode::NOT_FOUND,
            (
                Self::Stateless,
                RpcError::HEADER_MISMATCH | RpcError::MISSING_CAPABILITY | RpcError::UNSUPPORTED_REVISION,
            ) => StatusCode::BAD_REQUEST,
            (Self::Stream, _) => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::OK,
        }
    }

    pub fn refuse(self, id: &RawValue, error: &RpcError) -> ErrorResponse {
        refuse(self.of(error.code), Some(id), error)
    }
}

/// Clients and proxies give up on a response whose headers take long, so those go out after `keep_alive` at the latest.
pub(crate) async fn with_exchange(
    mut exchange: Exchange,
    statuses: StatusMapping,
    framing: Framing,
    keep_alive: Duration,
) -> Response {
    // The block makes its timer when it is first polled, so a response that is ready at once needs none.
    let silence = async { sleep(keep_alive).await };
    let first = tokio::select! {
        biased;
        step = exchange.next() => step,
        () = silence => Step::Interim(Interim::Opened),
    };
    if let Step::End(Some(response)) = first {
        let status = response.error.as_ref().map_or(StatusCode::OK, |error| statuses.of(error.code));
        return json(status, response);
    }
    let mut response = Response::new(Body::new(StreamedBody::new(first, exchange, framing, keep_alive)));
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(framing.content_type()));
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-cache, no-transform"));
    headers.insert("x-accel-buffering", HeaderValue::from_static("no"));
    response
}

pub(crate) fn refuse(status: StatusCode, id: Option<&RawValue>, error: &RpcError) -> ErrorResponse {
    Box::new(json(status, RpcResponse::error(id, error)))
}

/// Refuses a request whose id is not known.
pub(crate) fn invalid(status: StatusCode, why: impl Into<String>) -> ErrorResponse {
    refuse(status, None, &RpcError::new(RpcError::INVALID_REQUEST, why))
}

pub(crate) fn empty(status: StatusCode) -> Response {
    let mut response = Response::default();
    *response.status_mut() = status;
    response
}

fn json(status: StatusCode, mut message: RpcResponse) -> Response {
    let error = message.error.take();
    let mut response = Response::new(Body::new(JsonBody::from(message)));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, const { HeaderValue::from_static("application/json") });
    if status == StatusCode::TOO_MANY_REQUESTS {
        let wait = error.and_then(|error| Members::of(error.data.as_deref()?)?.read::<u64>("retryAfterMs"));
        response.headers_mut().insert(RETRY_AFTER, wait.map_or(1, |millis| millis.div_ceil(1000)).into());
    }
    response
}
