//! A caller's request, from its first round to its reply.

pub(crate) mod context;
mod managed_task;
mod roots;
mod session;
mod stateless;
mod suspended;
mod task_registry;
mod tasks;
mod url_required;

use self::context::CallState;
use self::context::{Call, SUSPENDED};
use self::roots::ROOTS;
use self::stateless::RELAYED;
use self::suspended::{SuspendedWork, no_such_state};
use self::task_registry::Lookup;
use self::url_required::URL_REQUIRED;
use crate::client::error::ClientError;
use crate::{Method, Reply, Request};

/// Whether `request` resumes a call that is suspended in `state`, or is about a task that `owner` has there.
pub(crate) fn continues(state: &CallState, request: &Request, owner: &str) -> bool {
    if let Method::Task { id, .. } = &request.method {
        return matches!(state.tasks.find(id, owner), Lookup::Own(_));
    }
    let ticket = request.resume.state.as_deref().and_then(|state| state.strip_prefix(SUSPENDED));
    ticket.is_some_and(|ticket| state.suspended.contains(ticket))
}

// The rarer paths are boxed, to keep the future of an ordinary call small.
pub(crate) async fn run(call: Call<'_>) -> Result<Reply, ClientError> {
    if let Method::Task { id, operation } = &call.request.method {
        return Box::pin(tasks::operate(call, id, *operation)).await;
    }
    let state = call.request.resume.state.as_deref();
    if let Some(ticket) = state.and_then(|state| state.strip_prefix(SUSPENDED)) {
        let resumed = match call.state.suspended.resume(ticket, &call.identity())? {
            SuspendedWork::Awaited(exchange, task) => Box::pin(session::resume(call, exchange, task)).await,
            SuspendedWork::Polled(task) => Box::pin(stateless::resume(call, task)).await,
        };
        return resumed.map_err(ClientError::after_start);
    }
    match (call.connection.is_stateless(), state.map(|state| state.strip_prefix(RELAYED).ok_or(state))) {
        (true, None) => stateless::start(call, None).await,
        (true, Some(Ok(state))) => stateless::start(call, Some(state)).await,
        (false, state @ (None | Some(Err(ROOTS | URL_REQUIRED)))) => {
            if state == Some(Err(URL_REQUIRED))
                && let Some(outcome) = url_required::declined(call)
            {
                return outcome;
            }
            session::start(call).await
        }
        _ => Err(no_such_state()),
    }
}
