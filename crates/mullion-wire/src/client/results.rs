//! Reads a result, and removes what belongs to this hop alone.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use super::error::ClientError;
use crate::json::members::{Members, text};
use crate::protocol::meta;
use crate::{InputRequest, InputRequired, Json, Object, Reply, Task, to_json};

const RESULT_TYPE: &str = "resultType";

/// What a server's result means. Only a `stateless` server's can be anything but complete.
pub(crate) fn read(result: Json, stateless: bool) -> Result<Reply, ClientError> {
    let not_an_object = || ClientError::Malformed("the result is not an object".to_owned());
    if !result.get().starts_with('{') {
        return Err(not_an_object());
    }
    // Every key to be removed has one of these in it, unless it is written with escapes.
    let marks = [RESULT_TYPE, "io.modelcontextprotocol", meta::PROGRESS_TOKEN, "\\u00"];
    if !marks.iter().any(|mark| result.get().contains(mark)) {
        return Ok(Reply::Complete(result));
    }
    let members = Members::of(&result).ok_or_else(not_an_object)?;
    match members.get(RESULT_TYPE).and_then(text).filter(|_| stateless).as_deref() {
        None | Some("complete") => Ok(Reply::Complete(without_hop_keys(&members).unwrap_or(result))),
        Some("input_required") => input_required(open(members)).map(Reply::InputRequired),
        Some("task") => task(open(members)).map(Reply::Task),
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
    let requests = result.get("inputRequests").map_or("null", RawValue::get);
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
    Ok(Task::new(id, state))
}

/// The members of a result, less those of this hop.
pub(crate) fn open_result(result: &RawValue) -> Result<Object, ClientError> {
    Members::of(result)
        .map(open)
        .ok_or_else(|| ClientError::Malformed("the result is not an object".to_owned()))
}

/// A result or parameters, less what belongs to this hop.
pub(crate) fn open(members: Members<'_>) -> Object {
    match without_hop_keys(&members) {
        Some(json) => Object::parse(&json).unwrap_or_default(),
        None => members.into_object(),
    }
}

/// A result or parameters with no `resultType` and no per-hop `_meta` key; `None` if they had neither.
pub(crate) fn without_hop_keys(members: &Members<'_>) -> Option<Json> {
    let meta = members.get("_meta").and_then(Members::of).unwrap_or_default();
    let meta_changes = meta.iter().any(|(key, _)| meta::is_per_hop(key));
    if !meta_changes && members.get(RESULT_TYPE).is_none() {
        return None;
    }
    let passing = Pairs(meta.iter().filter(|(key, _)| !meta::is_per_hop(key)).collect());
    let passing = (!passing.0.is_empty()).then(|| to_json(&passing));
    let kept = members.iter().filter_map(|(key, value)| match key {
        RESULT_TYPE => None,
        "_meta" if meta_changes => Some((key, passing.as_deref()?)),
        _ => Some((key, value)),
    });
    Some(to_json(&Pairs(kept.collect())))
}

struct Pairs<'a>(Vec<(&'a str, &'a RawValue)>);

impl Serialize for Pairs<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().copied())
    }
}
