//! Finds an authenticated request's era, session and replica.

use std::sync::Arc;

use axum::response::Response;
use http::header::ALLOW;
use http::{HeaderValue, Method, StatusCode};
use serde_json::value::RawValue;

use super::header_checks::McpHeaders;
use super::respond::{self, ErrorResponse, StatusMapping, invalid, refuse};
use crate::rpc::message::{self, Malformed, Message};
use crate::server::decode::{Incoming, Operation, unsupported_revision};
use crate::server::exchange::Exchange;
use crate::server::handler::context::CallerContext;
use crate::server::handler::{changes, dispatch, questions, receive};
use crate::server::params::parse_message;
use crate::server::sealed::sealer::ReplicaUrl;
use crate::server::service::Service;
use crate::server::session::negotiated::Negotiated;
use crate::server::session::state::Session;
use crate::{Revision, RpcError};

/// An authenticated request whose body has been read.
pub(crate) struct ReceivedRequest<'a, S: Service> {
    pub client: CallerContext<S>,
    pub method: &'a Method,
    pub headers: McpHeaders<'a>,
    pub body: &'a [u8],
    /// Whether it may still be forwarded to another replica.
    pub may_forward: bool,
}

/// What is left to do for a request.
pub(crate) enum Route {
    Done(Box<Response>),
    Run(Exchange, StatusMapping),
    /// Run this `initialize`, and name the new session.
    Initialize(Exchange, HeaderValue),
}

/// Why a request is not served here. Nothing of it has run.
pub(crate) enum NotServed<'a> {
    Refused(ErrorResponse),
    /// It belongs to another replica. If that is gone, a session can be served here, but a task or held work cannot.
    OtherReplica {
        replica: ReplicaUrl,
        id: Option<&'a RawValue>,
        is_required: bool,
    },
}

impl From<ErrorResponse> for NotServed<'_> {
    fn from(refused: ErrorResponse) -> Self {
        Self::Refused(refused)
    }
}

impl<'a, S: Service> ReceivedRequest<'a, S> {
    pub fn route(&self) -> Result<Route, NotServed<'a>> {
        match *self.method {
            Method::POST => self.post(),
            Method::GET if self.headers.session.is_some() => {
                let session = self.local_session()?;
                Ok(Route::Run(changes::session_stream(self.client.clone(), session), StatusMapping::Stream))
            }
            Method::DELETE if self.headers.session.is_some() => {
                self.local_session()?.end();
                Ok(done(StatusCode::NO_CONTENT))
            }
            _ => {
                let why =
                    "Send messages with POST. GET and DELETE need an Mcp-Session-Id; HTTP+SSE is not served";
                let mut refused = invalid(StatusCode::METHOD_NOT_ALLOWED, why);
                refused.headers_mut().insert(ALLOW, HeaderValue::from_static("POST"));
                Err(refused.into())
            }
        }
    }

    fn post(&self) -> Result<Route, NotServed<'a>> {
        if let Some(entries) = message::batch(self.body) {
            let batch = receive::batch(&self.client, &self.local_session()?, &entries)
                .map_err(|error| bad_request(None, &error))?;
            return Ok(batch.map_or_else(
                || done(StatusCode::ACCEPTED),
                |batch| Route::Run(batch, StatusMapping::Handshake),
            ));
        }
        match parse_message(self.body, self.client.state().limits.nesting) {
            Ok(Message::Request { id, method, params }) => {
                let incoming = Incoming::new(id, method, params);
                return if self.is_stateless(&incoming) {
                    self.stateless(incoming)
                } else {
                    self.in_session(incoming)
                };
            }
            Ok(Message::Notification { .. }) if self.announces_stateless() => {}
            Ok(Message::Notification { method, params }) => {
                receive::notification(&*self.local_session()?, &method, &params.members)
            }
            Ok(Message::Response { id, outcome }) => {
                self.check_question_replica(id)?;
                questions::answer(&self.client, id, outcome.map(ToOwned::to_owned));
            }
            Err(Malformed { id, is_response: true, error }) => {
                self.check_question_replica(id)?;
                let refused = bad_request(None, &error);
                questions::answer(&self.client, id, Err(error));
                return Err(refused.into());
            }
            Err(Malformed { id, error, .. }) => return Err(bad_request(id, &error).into()),
        }
        Ok(done(StatusCode::ACCEPTED))
    }

    fn announced_revision(&self) -> Option<Revision> {
        Revision::parse(str::from_utf8(self.headers.revision?).ok()?)
    }

    fn announces_stateless(&self) -> bool {
        self.announced_revision().is_some_and(|revision| !revision.has_handshake())
    }

    fn is_stateless(&self, incoming: &Incoming<'_>) -> bool {
        // Some clients announce the newest revision that they know on a plain handshake.
        incoming.is_stateless() || self.announces_stateless() && incoming.method != "initialize"
    }

    fn stateless(&self, incoming: Incoming<'a>) -> Result<Route, NotServed<'a>> {
        let id = incoming.id;
        let peer = self.headers.stateless_peer(&incoming).map_err(|error| bad_request(Some(id), &error))?;
        let job = self
            .client
            .decode_stateless(incoming, peer)
            .map_err(|error| StatusMapping::Stateless.refuse(id, &error))?;
        self.check_replica(job.other_replica.as_ref(), Some(id), true)?;
        Ok(Route::Run(dispatch::start(self.client.clone(), job, None), StatusMapping::Stateless))
    }

    fn in_session(&self, incoming: Incoming<'a>) -> Result<Route, NotServed<'a>> {
        let id = incoming.id;
        let failed = |error| StatusMapping::Handshake.refuse(id, &error);
        let session = if incoming.method == "initialize" {
            temporary_session(Negotiated::NEWEST)
        } else {
            self.session(Some(id))?
        };
        let job = self.client.decode_in(&session, incoming).map_err(failed)?;
        match &job.operation {
            Operation::Initialize(negotiated) => {
                let sealed =
                    negotiated.seal(&self.client.state().sealer, self.client.identity()).map_err(failed)?;
                let session_id =
                    sealed.try_into().map_err(|_| failed(RpcError::internal("Sealing failed")))?;
                return Ok(Route::Initialize(dispatch::start(self.client.clone(), job, None), session_id));
            }
            Operation::Task(_) => self.check_replica(job.other_replica.as_ref(), Some(id), true)?,
            _ => self.check_replica(session.other_replica.as_ref(), Some(id), false)?,
        }
        Ok(Route::Run(dispatch::start(self.client.clone(), job, Some(session)), StatusMapping::Handshake))
    }

    /// The session that the request names; if it names none, one that lasts for this request.
    fn session(&self, id: Option<&RawValue>) -> Result<Arc<Session>, ErrorResponse> {
        let revision = match (self.headers.revision, self.announced_revision()) {
            (Some(date), None) => {
                return Err(bad_request(id, &unsupported_revision(&String::from_utf8_lossy(date))));
            }
            // The header was introduced after 2025-03-26, so a request without it is of that revision.
            (_, announced) => announced.unwrap_or(Revision::V2025_03_26),
        };
        let Some(session_id) = self.headers.session else { return Ok(temporary_session(revision)) };
        let (state, session_id) = (self.client.state(), str::from_utf8(session_id).unwrap_or_default());
        state.sessions.find(&state.sealer, self.client.identity(), session_id).ok_or_else(|| {
            let unknown = RpcError::new(RpcError::INVALID_REQUEST, "Session not found: initialize again");
            refuse(StatusCode::NOT_FOUND, id, &unknown)
        })
    }

    fn local_session(&self) -> Result<Arc<Session>, NotServed<'a>> {
        let session = self.session(None)?;
        self.check_replica(session.other_replica.as_ref(), None, false)?;
        Ok(session)
    }

    fn check_question_replica(&self, id: Option<&RawValue>) -> Result<(), NotServed<'a>> {
        // An error with no id answers nothing.
        let Some(id) = id else { return Ok(()) };
        let question = questions::open_id(&self.client, id);
        let question = question.ok_or_else(|| {
            invalid(StatusCode::BAD_REQUEST, "No request with this id was sent to this caller")
        })?;
        self.check_replica(question.other_replica.as_ref(), None, true)
    }

    fn check_replica(
        &self,
        other_replica: Option<&ReplicaUrl>,
        id: Option<&'a RawValue>,
        is_required: bool,
    ) -> Result<(), NotServed<'a>> {
        match other_replica {
            Some(replica) if self.may_forward => {
                Err(NotServed::OtherReplica { replica: replica.clone(), id, is_required })
            }
            _ => Ok(()),
        }
    }
}

fn temporary_session(revision: Revision) -> Arc<Session> {
    Arc::new(Session::new(Negotiated::assumed(revision), Arc::default()))
}

fn done(status: StatusCode) -> Route {
    Route::Done(Box::new(respond::empty(status)))
}

fn bad_request(id: Option<&RawValue>, error: &RpcError) -> ErrorResponse {
    refuse(StatusCode::BAD_REQUEST, id, error)
}
