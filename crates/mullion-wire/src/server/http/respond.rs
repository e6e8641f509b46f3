//! Turns an exchange into an HTTP response: plain JSON if the response comes first, else an event stream.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use std::vec;

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use http::header::{CACHE_CONTROL, CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderValue, StatusCode};
use http_body::{Frame, SizeHint};
use serde_json::value::RawValue;
use tokio::time::{Sleep, sleep};

use crate::RpcError;
use crate::json::members::Members;
use crate::protocol::notice::Interim;
use crate::server::exchange::{Exchange, Response as RpcResponse, Step};

const COMMENT: Bytes = Bytes::from_static(b":\n\n");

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

pub(crate) async fn with_exchange(
    mut exchange: Exchange,
    statuses: StatusMapping,
    keep_alive: Duration,
) -> Response {
    let first = match exchange.next().await {
        Step::End(Some(response)) => {
            return json(
                response.error.as_ref().map_or(StatusCode::OK, |error| statuses.of(error.code)),
                response,
            );
        }
        first => first,
    };
    let events =
        EventStreamBody { exchange, first: Some(first), keep_alive, quiet: Box::pin(sleep(keep_alive)) };
    let mut response = Response::new(Body::new(events));
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("text/event-stream"));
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

fn json(status: StatusCode, message: RpcResponse) -> Response {
    let mut response =
        Response::new(Body::new(JsonBody { first: Some(message.first), rest: message.rest.into_iter() }));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, const { HeaderValue::from_static("application/json") });
    if status == StatusCode::TOO_MANY_REQUESTS {
        let wait =
            message.error.and_then(|error| Members::of(error.data.as_deref()?)?.read::<u64>("retryAfterMs"));
        response.headers_mut().insert(RETRY_AFTER, wait.map_or(1, |millis| millis.div_ceil(1000)).into());
    }
    response
}

type NextFrame = Poll<Option<Result<Frame<Bytes>, Infallible>>>;

/// A body of known length, whose pieces go to the socket as they are.
struct JsonBody {
    first: Option<Bytes>,
    rest: vec::IntoIter<Bytes>,
}

impl http_body::Body for JsonBody {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> NextFrame {
        Poll::Ready(self.first.take().or_else(|| self.rest.next()).map(|chunk| Ok(Frame::data(chunk))))
    }

    fn is_end_stream(&self) -> bool {
        self.first.is_none() && self.rest.len() == 0
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(
            self.first.iter().chain(self.rest.as_slice()).map(|chunk| chunk.len() as u64).sum(),
        )
    }
}

struct EventStreamBody {
    exchange: Exchange,
    first: Option<Step>,
    keep_alive: Duration,
    quiet: Pin<Box<Sleep>>,
}

impl http_body::Body for EventStreamBody {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> NextFrame {
        let step = self.first.take().map_or_else(|| self.exchange.poll_next(context), Poll::Ready);
        let data = match step {
            Poll::Ready(Step::End(None)) => return Poll::Ready(None),
            Poll::Ready(Step::End(Some(response))) => event(response.into_chunks()),
            Poll::Ready(Step::Interim(Interim::Message(message))) => event([message]),
            Poll::Ready(Step::Interim(Interim::Opened)) => COMMENT,
            Poll::Pending => {
                ready!(self.quiet.as_mut().poll(context));
                let next = sleep(self.keep_alive);
                self.quiet.set(next);
                COMMENT
            }
        };
        Poll::Ready(Some(Ok(Frame::data(data))))
    }
}

fn event(message: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Bytes {
    let mut event = b"event: message\ndata: ".to_vec();
    message.into_iter().for_each(|chunk| event.extend_from_slice(chunk.as_ref()));
    event.extend_from_slice(b"\n\n");
    event.into()
}
