//! What both transports do with the messages that are not single requests.

use std::sync::Arc;

use serde_json::value::RawValue;

use super::decode::Incoming;
use super::dispatch::Visit;
use super::exchange::Exchange;
use super::session::Session;
use crate::members::Members;
use crate::message::{Malformed, Message};
use crate::{Revision, RpcError, Service};

impl<S: Service> Visit<S> {
    /// Acts on one parsed message of a session, and leaves a request to `on_request`.
    pub(super) fn receive<'a>(
        &self,
        session: &Session,
        message: Result<Message<'a>, Malformed<'a>>,
        on_request: impl FnOnce(Incoming<'a>) -> Result<Exchange, RpcError>,
    ) -> Option<Exchange> {
        match message {
            Ok(Message::Request { id, method, params }) => {
                let started = Incoming::new(id, method, params).and_then(on_request);
                return Some(started.unwrap_or_else(|error| Exchange::refusal(Some(id), &error)));
            }
            Ok(Message::Notification { method, params }) => notified(session, &method, &params),
            Ok(Message::Response { id, outcome }) => self.answer(id, outcome.map(ToOwned::to_owned)),
            Err(Malformed { id, is_response: true, error }) => self.answer(id, Err(error)),
            Err(Malformed { id, error, .. }) => return Some(Exchange::refusal(id, &error)),
        }
        None
    }

    /// `None` if no entry calls for a response.
    pub(super) fn batch(
        &self,
        session: &Arc<Session>,
        entries: &[&RawValue],
    ) -> Result<Option<Exchange>, RpcError> {
        let invalid = |why: String| RpcError::new(RpcError::INVALID_REQUEST, why);
        let (revision, limits) = (session.terms.revision, &self.shared().limits);
        if revision > Revision::V2025_03_26 {
            return Err(invalid(format!("Revision {revision} has no batches")));
        }
        if !(1..=limits.calls_per_caller).contains(&entries.len()) {
            return Err(invalid(format!("A batch must have 1 to {} messages", limits.calls_per_caller)));
        }
        let start = |incoming: Incoming<'_>| {
            if incoming.is_stateless() || incoming.method == "initialize" {
                return Err(invalid("This request cannot be part of a batch".to_owned()));
            }
            Ok(self.clone().start(self.decode_in(session, incoming)?, Some(Arc::clone(session))))
        };
        let messages = entries.iter().map(|entry| Message::parse(entry.get().as_bytes(), limits.nesting));
        let exchanges: Vec<_> =
            messages.filter_map(|message| self.receive(session, message, start)).collect();
        Ok((!exchanges.is_empty()).then(|| Exchange::batch(exchanges)))
    }
}

pub(super) fn notified(session: &Session, method: &str, params: &Members<'_>) {
    match (method, params.get("requestId")) {
        ("notifications/cancelled", Some(id)) => session.in_flight.cancel(id, params.get("reason")),
        ("notifications/roots/list_changed", _) => session.note_new_roots(),
        _ => {}
    }
}

pub(super) fn too_large(limit: usize) -> String {
    format!("The message is larger than the limit of {limit} bytes")
}
