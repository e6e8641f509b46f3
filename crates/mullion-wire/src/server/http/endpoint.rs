//! Handles one HTTP request: admits it, reads it, routes it, and runs or forwards it.

use std::net::IpAddr;
use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::header::ORIGIN;
use http::request::Parts;
use http::{Method, Request, StatusCode};
use http_body::Body;

use super::admission::{Authenticate, HttpOptions, Refusal};
use super::batching::Batching;
use super::header_checks::{self, McpHeaders};
use super::replicas::Replicas;
use super::respond::{self, ErrorResponse, StatusMapping, invalid, refuse};
use super::response_body::Framing;
use super::route::{NotServed, ReceivedRequest, Route};
use super::{cors, request_body};
use crate::RpcError;
use crate::concurrency::LARGE_REPLY_BYTES;
use crate::protocol::headers;
use crate::server::handler::context::CallerContext;
use crate::server::state::Server;
use crate::server::task_scope::TaskScope;

pub(crate) struct Endpoint<S: Authenticate> {
    pub server: Server<S>,
    pub scope: Arc<TaskScope>,
    pub options: HttpOptions,
    replicas: Replicas,
    batching: Batching,
}

impl<S: Authenticate> Endpoint<S> {
    pub fn new(server: Server<S>, options: HttpOptions) -> Self {
        Self {
            server,
            scope: Arc::default(),
            replicas: Replicas::new(&options),
            batching: Batching::default(),
            options,
        }
    }

    pub async fn respond<B>(&self, request: Request<B>, peer: Option<IpAddr>) -> Response
    where
        B: Body<Data = Bytes, Error: Send> + Send + Unpin + 'static,
    {
        let (parts, body) = request.into_parts();
        if let Err(refusal) = self.options.check(&parts) {
            self.server.0.service.note_refusal(&parts, peer, &refusal);
            return refusal.into_response();
        }
        let origin = parts.headers.get(ORIGIN).cloned();
        let mut response = match cors::preflight(&parts) {
            Some(_) if Box::pin(self.is_open_to_unlisted_page(&parts)).await => {
                let reason =
                    "This endpoint takes no credential, so a page's origin must be listed as allowed";
                return Refusal::Forbidden(reason.to_owned()).into_response();
            }
            Some(response) => response,
            None => self.serve(parts, body, peer).await.unwrap_or_else(|refused| *refused),
        };
        if let Some(origin) = origin {
            cors::allow(&mut response, origin);
        }
        response
    }

    /// Any page on localhost has an accepted origin. With no credential to hold it back, it would act as the user.
    async fn is_open_to_unlisted_page(&self, preflight: &Parts) -> bool {
        let origin = preflight.headers.get(ORIGIN).and_then(|origin| origin.to_str().ok());
        !origin.is_some_and(|origin| self.options.lists(origin))
            && !matches!(
                self.server.0.service.authenticate(preflight, None).await,
                Err(Refusal::Unauthorized { .. })
            )
    }

    async fn serve<B>(&self, parts: Parts, body: B, peer: Option<IpAddr>) -> Result<Response, ErrorResponse>
    where
        B: Body<Data = Bytes, Error: Send> + Send + Unpin + 'static,
    {
        let state = &self.server.0;
        let refused = |refusal: Refusal| Box::new(refusal.into_response());
        let caller = state.service.authenticate(&parts, peer).await.map_err(refused)?;
        let (key, advice) = (state.calls.key(S::identity(&caller)), state.service.advice(&caller));
        let body = match parts.method {
            Method::POST if header_checks::is_json(&parts.headers) => {
                request_body::read(body, &state.limits, || state.calls.acquire(key)).await?
            }
            Method::POST => {
                return Err(invalid(StatusCode::UNSUPPORTED_MEDIA_TYPE, "The body must be application/json"));
            }
            _ => Bytes::new(),
        };
        let streams = header_checks::accepts_events(&parts.headers);
        let framing = if streams || parts.method == Method::GET { Framing::Events } else { Framing::Json };
        let client =
            CallerContext { server: self.server.clone(), caller, scope: Arc::clone(&self.scope), streams };
        let headers =
            McpHeaders::of(&parts.headers).map_err(|error| refuse(StatusCode::BAD_REQUEST, None, &error))?;
        let mut received = ReceivedRequest {
            client,
            method: &parts.method,
            headers,
            body: &body,
            may_forward: Replicas::may_forward(&parts),
        };
        let route = loop {
            match received.route() {
                Ok(route) => break route,
                Err(NotServed::Refused(refused)) => return Err(refused),
                Err(NotServed::OtherReplica { replica, id, is_required }) => {
                    let forwarded =
                        Box::pin(self.replicas.forward(&replica, &parts, body.clone(), &self.scope)).await;
                    // A request's failure is a JSON-RPC response like any other.
                    let status = if id.is_some() { StatusCode::OK } else { StatusCode::BAD_GATEWAY };
                    if let Some(response) = forwarded.map_err(|error| refuse(status, id, &error))? {
                        return Ok(response);
                    }
                    if is_required {
                        let gone = RpcError::internal(
                            "The replica that held this work is gone: start the request again",
                        );
                        return Err(refuse(status, id, &gone));
                    }
                    received.may_forward = false;
                }
            }
        };
        // A call may take long, and has its own copy of what it needs.
        drop(received);
        drop((parts, body));

        let (exchange, statuses, session_id) = match route {
            Route::Done(response) => return Ok(*response),
            Route::Run(exchange, statuses) => (exchange, statuses, None),
            Route::Initialize(exchange, session_id) => (exchange, StatusMapping::Handshake, Some(session_id)),
        };
        let is_batched = self.batching.gather().await;
        let mut response = respond::with_exchange(exchange, statuses, framing, state.limits.keep_alive).await;
        if is_batched {
            tokio::task::yield_now().await;
        }
        // For the listener, which gives a caller with too much unread less time to read.
        if response.body().size_hint().exact().is_none_or(|bytes| bytes >= LARGE_REPLY_BYTES as u64) {
            response.extensions_mut().insert(key);
        }
        if let Some(session_id) = session_id {
            response.headers_mut().insert(headers::SESSION_ID, session_id);
        }
        if let Some(advice) = advice {
            response.headers_mut().insert(http::header::WWW_AUTHENTICATE, advice);
        }
        Ok(response)
    }
}
