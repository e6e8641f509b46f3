//! Gives a handshake-era server its caller's roots before a call runs.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::json;
use tokio::time::{sleep, timeout};

use super::context::{Call, PREPARATION_TIMEOUT};
use crate::client::error::ClientError;
use crate::client::request::builder::RequestBuilder;
use crate::protocol::peer::RootsVersion;
use crate::rpc::writer;
use crate::{Hold, InputRequest, InputRequired, Object, RpcError};

/// The key of the question, and the state of a call that waits for its answer.
pub(crate) const ROOTS: &str = "roots";
/// The protocol has no sign that a server is about to ask for roots, or has applied them. This long is allowed for each.
const GRACE: Duration = Duration::from_millis(100);

/// Deals with a request for roots that came between calls, or is about to come.
pub(crate) async fn update(call: Call<'_>) -> Result<Option<InputRequired>, ClientError> {
    if !call.may_be_asked() {
        return Ok(None);
    }
    let has_roots = call.peer.capabilities().has(ROOTS);
    let mut last_version = call.state.roots.lock().await;
    if has_roots {
        let Some(version) = version(call) else { return Ok(Some(question())) };
        let are_missed = std::mem::take(&mut call.connection.requests.lock().roots_missed);
        // A server that still waits for its first roots has none that could be stale.
        let has_none = *last_version == Some(RootsVersion::default())
            && !call.connection.requests.lock().roots_wanted.is_empty();
        let are_stale = are_missed || (!has_none && last_version.is_some_and(|last| last != version));
        if are_stale {
            let changed = writer::notification("notifications/roots/list_changed", &json!({}));
            let _ = timeout(PREPARATION_TIMEOUT, call.connection.send_one_way(changed)).await;
        }
        if (are_stale || last_version.is_none()) && call.connection.requests.lock().roots_wanted.is_empty() {
            wait_for_server(call).await;
        }
        *last_version = Some(version);
    }

    let refusal = Err(RpcError::new(RpcError::METHOD_NOT_FOUND, "The caller's client has no roots"));
    let answer = match call.request.resume.answers.get(ROOTS) {
        Some(answer) => answer,
        None if !has_roots => &refusal,
        None if call.connection.requests.lock().roots_wanted.is_empty() => return Ok(None),
        None => return Ok(Some(question())),
    };
    let wanted = std::mem::take(&mut call.connection.requests.lock().roots_wanted);
    call.connection.requests.lock().roots_missed |= !has_roots && !wanted.is_empty();
    for id in &wanted {
        call.connection.answer(id, answer).await?;
    }
    if answer.is_ok() && !wanted.is_empty() {
        wait_for_server(call).await;
    }
    Ok(None)
}

/// `None` if the caller must be asked first. With no session it cannot say that its roots changed, or that it is another client.
fn version(call: Call<'_>) -> Option<RootsVersion> {
    if call.peer.roots != RootsVersion::default() {
        return Some(call.peer.roots);
    }
    match call.request.resume.answers.get(ROOTS) {
        Some(answer) => Some(RootsVersion::of(answer)),
        None => (!call.connection.requests.lock().uses_roots).then_some(call.peer.roots),
    }
}

/// Waits until the server has read all that was sent, and has had a moment to act on it.
async fn wait_for_server(call: Call<'_>) {
    let _ = RequestBuilder::new(call.connection, "ping").start().result_within(PREPARATION_TIMEOUT).await;
    sleep(GRACE).await;
}

fn question() -> InputRequired {
    let question = InputRequest { method: InputRequest::LIST_ROOTS.to_owned(), params: None };
    InputRequired {
        requests: BTreeMap::from([(ROOTS.to_owned(), question)]),
        state: Some(ROOTS.to_owned()),
        rest: Object::default(),
        hold: Some(Hold::new(|| {})),
    }
}
