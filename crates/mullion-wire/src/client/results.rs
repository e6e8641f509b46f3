//! Reads a result, and removes what belongs to this hop alone.

use std::collections::BTreeMap;

use super::error::ClientError;
use crate::json::members::Members;
use crate::protocol::meta;
use crate::{InputRequest, InputRequired, Object, Reply, Task, to_json};

const RESULT_TYPE: &str = "resultType";

/// What a server's result means. Only a `stateless` server's can be anything but complete.
pub(crate) fn read(result: Object, stateless: bool) -> Result<Reply, ClientError> {
    let kind: Option<String> = result.read(RESULT_TYPE).filter(|_| stateless);
    let result = without_hop_keys(result);
    match kind.as_deref() {
        None | Some("complete") => Ok(Reply::Complete(result)),
        Some("input_required") => input_required(result).map(Reply::InputRequired),
        Some("task") => task(result).map(Reply::Task),
        Some(_) => Err(ClientError::Malformed("the result is of an unknown type".to_owned())),
    }
}

fn input_required(mut rest: Object) -> Result<InputRequired, ClientError> {
    let requests = input_requests(&rest)?;
    let state = rest.read("requestState");
    rest.retain(|key| !matches!(key, "inputRequests" | "requestState"));
    if requests.is_empty() && state.is_none() {
        return Err(ClientError::Malformed("it asks for input without saying which".to_owned()));
    }
    Ok(InputRequired { requests, state, rest, hold: None })
}

pub(crate) fn input_requests(result: &Object) -> Result<BTreeMap<String, InputRequest>, ClientError> {
    let requests = result.text("inputRequests").unwrap_or("null");
    let requests: Option<_> = serde_json::from_str(requests)
        .map_err(|error| ClientError::Malformed(format!("inputRequests: {error}")))?;
    Ok(requests.unwrap_or_default())
}

/// A task of either era, in the form of the stateless one.
pub(crate) fn task(mut state: Object) -> Result<Task, ClientError> {
    let id = state.read("taskId").ok_or_else(|| ClientError::Malformed("the task has no id".to_owned()))?;
    state.remove("taskId");
    for (earlier, later) in [("ttl", "ttlMs"), ("pollInterval", "pollIntervalMs")] {
        if let Some(value) = state.remove(earlier) {
            state.set(later, value);
        }
    }
    let mut task = Task::new(id, state);
    // What is left is no object, so the task has no result.
    task.state.remove("result");
    task.result = task.result.map(without_hop_keys);
    Ok(task)
}

/// A result or parameters, less what belongs to this hop.
pub(crate) fn without_hop_keys(mut object: Object) -> Object {
    object.retain(|key| key != RESULT_TYPE);
    match object.text("_meta").and_then(passing_meta) {
        Some(passing) if passing.is_empty() => object.retain(|key| key != "_meta"),
        Some(passing) => object.set("_meta", to_json(&passing)),
        None => {}
    }
    object
}

/// What passes on of a `_meta`; `None` if all of it does.
fn passing_meta(meta: &str) -> Option<Members<'_>> {
    let mut meta: Members<'_> = serde_json::from_str(meta).ok()?;
    let has_hop_keys = meta.iter().any(|(key, _)| meta::is_per_hop(key));
    meta.retain(|key| !meta::is_per_hop(key));
    has_hop_keys.then_some(meta)
}
