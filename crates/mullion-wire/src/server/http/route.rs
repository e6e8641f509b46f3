//! Takes an authenticated request to its era, its session and its replica.

use std::sync::Arc;

use axum::response::Response;
use http::header::ALLOW;
use http::{HeaderValue, Method, StatusCode};
use serde_json::value::RawValue;

use super::checks::McpHeaders;
use super::respond::{self, Refused, Statuses, invalid, refuse};
use crate::message::{self, Malformed, Message};
use crate::server::decode::{Incoming, Operation, unsupported_revision};
use crate::server::dispatch::Visit;
use crate::server::exchange::Exchange;
use crate::server::receive::notified;
use crate::server::seal::Home;
use crate::server::session::{Session, Terms};
use crate::{Revision, RpcError, Service};

pub(super) struct Arrival<'a, S: Service> {
    pub visit: Visit<S>,
    pub method: &'a Method,
    pub headers: McpHeaders<'a>,
    pub body: &'a [u8],
    /// Whether it may still be forwarded to another replica.
    pub may_leave: bool,
}

/// What is left to do for a request.
pub(super) enum Outcome {
    Done(Box<Response>),
    Run(Exchange, Statuses),
    /// Run this `initialize`, and name the new session.
    Begin(Exchange, HeaderValue),
}

/// Why a request goes no further here. Nothing of it has run.
pub(super) enum Stop<'a> {
    Refused(Refused),
    /// It belongs to another replica. A session can do without its home; a task or held work cannot.
    Belongs {
        home: Home,
        id: Option<&'a RawValue>,
        only_there: bool,
    },
}

impl From<Refused> for Stop<'_> {
    fn from(refused: Refused) -> Self {
        Self::Refused(refused)
    }
}

impl<'a, S: Service> Arrival<'a, S> {
    pub fn route(&self) -> Result<Outcome, Stop<'a>> {
        match *self.method {
            Method::POST => self.post(),
            Method::GET if self.headers.session.is_some() => {
                let session = self.local_session()?;
                Ok(Outcome::Run(self.visit.clone().session_stream(session), Statuses::Stream))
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

    fn post(&self) -> Result<Outcome, Stop<'a>> {
        if let Some(entries) = message::batch(self.body) {
            let batch =
                self.visit.batch(&self.local_session()?, &entries).map_err(|error| bad(None, &error))?;
            return Ok(batch.map_or_else(
                || done(StatusCode::ACCEPTED),
                |batch| Outcome::Run(batch, Statuses::Handshake),
            ));
        }
        match Message::parse(self.body, self.visit.shared().limits.nesting) {
            Ok(Message::Request { id, method, params }) => {
                let incoming = Incoming::new(id, method, params).map_err(|error| bad(Some(id), &error))?;
                return if self.is_stateless(&incoming) {
                    self.stateless(incoming)
                } else {
                    self.in_session(incoming)
                };
            }
            Ok(Message::Notification { .. }) if self.announces_stateless() => {}
            Ok(Message::Notification { method, params }) => {
                notified(&*self.local_session()?, &method, &params)
            }
            Ok(Message::Response { id, outcome }) => {
                self.check_asked_here(id)?;
                self.visit.answer(id, outcome.map(ToOwned::to_owned));
            }
            Err(Malformed { id, is_response: true, error }) => {
                self.check_asked_here(id)?;
                let refused = bad(None, &error);
                self.visit.answer(id, Err(error));
                return Err(refused.into());
            }
            Err(Malformed { id, error, .. }) => return Err(bad(id, &error).into()),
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

    fn stateless(&self, incoming: Incoming<'a>) -> Result<Outcome, Stop<'a>> {
        let id = incoming.id;
        let peer = self.headers.stateless_peer(&incoming).map_err(|error| bad(Some(id), &error))?;
        let job = self
            .visit
            .decode_stateless(incoming, peer)
            .map_err(|error| Statuses::Stateless.refuse(id, &error))?;
        self.check_here(job.elsewhere.as_ref(), Some(id), true)?;
        Ok(Outcome::Run(self.visit.clone().start(job, None), Statuses::Stateless))
    }

    fn in_session(&self, incoming: Incoming<'a>) -> Result<Outcome, Stop<'a>> {
        let id = incoming.id;
        let failed = |error| Statuses::Handshake.refuse(id, &error);
        let session =
            if incoming.method == "initialize" { unnamed(Terms::NEWEST) } else { self.session(Some(id))? };
        let job = self.visit.decode_in(&session, incoming).map_err(failed)?;
        match &job.operation {
            Operation::Initialize(terms) => {
                let sealed =
                    terms.seal(&self.visit.shared().sealer, self.visit.identity()).map_err(failed)?;
                let session_id =
                    sealed.try_into().map_err(|_| failed(RpcError::internal("Sealing failed")))?;
                return Ok(Outcome::Begin(self.visit.clone().start(job, None), session_id));
            }
            Operation::Task(_) => self.check_here(job.elsewhere.as_ref(), Some(id), true)?,
            _ => self.check_here(session.elsewhere.as_ref(), Some(id), false)?,
        }
        Ok(Outcome::Run(self.visit.clone().start(job, Some(session)), Statuses::Handshake))
    }

    /// The session that the request names; if it names none, one that lasts for this request.
    fn session(&self, id: Option<&RawValue>) -> Result<Arc<Session>, Refused> {
        let revision = match (self.headers.revision, self.announced_revision()) {
            (Some(date), None) => return Err(bad(id, &unsupported_revision(&String::from_utf8_lossy(date)))),
            // The header came with the revision after this one.
            (_, announced) => announced.unwrap_or(Revision::V2025_03_26),
        };
        let Some(session_id) = self.headers.session else { return Ok(unnamed(revision)) };
        let (shared, session_id) = (self.visit.shared(), str::from_utf8(session_id).unwrap_or_default());
        shared.sessions.find(&shared.sealer, self.visit.identity(), session_id).ok_or_else(|| {
            let unknown = RpcError::new(RpcError::INVALID_REQUEST, "Session not found: initialize again");
            refuse(StatusCode::NOT_FOUND, id, &unknown)
        })
    }

    fn local_session(&self) -> Result<Arc<Session>, Stop<'a>> {
        let session = self.session(None)?;
        self.check_here(session.elsewhere.as_ref(), None, false)?;
        Ok(session)
    }

    fn check_asked_here(&self, id: Option<&RawValue>) -> Result<(), Stop<'a>> {
        // An error with no id answers nothing.
        let Some(id) = id else { return Ok(()) };
        let question = self.visit.question(id);
        let question = question.ok_or_else(|| {
            invalid(StatusCode::BAD_REQUEST, "No request with this id was sent to this caller")
        })?;
        self.check_here(question.elsewhere.as_ref(), None, true)
    }

    fn check_here(
        &self,
        elsewhere: Option<&Home>,
        id: Option<&'a RawValue>,
        only_there: bool,
    ) -> Result<(), Stop<'a>> {
        match elsewhere {
            Some(home) if self.may_leave => Err(Stop::Belongs { home: home.clone(), id, only_there }),
            _ => Ok(()),
        }
    }
}

fn unnamed(revision: Revision) -> Arc<Session> {
    Arc::new(Session::new(Terms::assumed(revision), Arc::default()))
}

fn done(status: StatusCode) -> Outcome {
    Outcome::Done(Box::new(respond::empty(status)))
}

fn bad(id: Option<&RawValue>, error: &RpcError) -> Refused {
    refuse(StatusCode::BAD_REQUEST, id, error)
}
