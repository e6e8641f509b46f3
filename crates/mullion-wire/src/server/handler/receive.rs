//! Handles batches, notifications and answers, for both transports.

use std::sync::Arc;

use serde_json::value::RawValue;

use super::context::CallerContext;
use super::{dispatch, questions};
use crate::json::members::Members;
use crate::rpc::message::{Malformed, Message};
use crate::server::decode::{Incoming, Job};
use crate::server::exchange::Exchange;
use crate::server::params::{ClientMessage, parse_message};
use crate::server::service::Service;
use crate::server::session::state::Session;
use crate::{Revision, RpcError};

/// Acts on one parsed message of a session, and leaves a request to `on_request`.
pub(crate) fn message<'a, S: Service>(
    client: &CallerContext<S>,
    session: &Session,
    message: Result<ClientMessage<'a>, Malformed<'a>>,
    on_request: impl FnOnce(Incoming<'a>) -> Result<Exchange, RpcError>,
) -> Option<Exchange> {
    match message {
        Ok(Message::Request { id, method, params }) => {
            let started = on_request(Incoming::new(id, method, params));
            return Some(started.unwrap_or_else(|error| Exchange::refusal(Some(id), &error)));
        }
        Ok(Message::Notification { method, params }) => notification(session, &method, &params.members),
        Ok(Message::Response { id, outcome }) => {
            questions::answer(client, id, outcome.map(ToOwned::to_owned))
        }
        Err(Malformed { id, is_response: true, error }) => questions::answer(client, id, Err(error)),
        Err(Malformed { id, error, .. }) => return Some(Exchange::refusal(id, &error)),
    }
    None
}

/// `None` if no entry calls for a response.
pub(crate) fn batch<S: Service>(
    client: &CallerContext<S>,
    session: &Arc<Session>,
    entries: &[&RawValue],
) -> Result<Option<Exchange>, RpcError> {
    let invalid = |why: String| RpcError::new(RpcError::INVALID_REQUEST, why);
    let (revision, limits) = (session.negotiated.revision, &client.state().limits);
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
        let job = Job { is_batched: true, ..client.decode_in(session, incoming)? };
        Ok(dispatch::start(client.clone(), job, Some(Arc::clone(session))))
    };
    let messages = entries.iter().map(|entry| parse_message(entry.get().as_bytes(), limits.nesting));
    let exchanges: Vec<_> = messages.filter_map(|parsed| message(client, session, parsed, start)).collect();
    Ok((!exchanges.is_empty()).then(|| Exchange::batch(exchanges)))
}

pub(crate) fn notification(session: &Session, method: &str, params: &Members<'_>) {
    match (method, params.get("requestId")) {
        ("notifications/cancelled", Some(id)) => session.in_flight.cancel(id, params.get("reason")),
        ("notifications/roots/list_changed", _) => session.note_new_roots(),
        _ => {}
    }
}
