//! Reads a result, and removes what belongs to this hop alone.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::error::ClientError;
use crate::json::members::{Members, Text};
use crate::json::scan::{self, Member};
use crate::protocol::meta;
use crate::rpc::writer::MessageWriter;
use crate::{InputRequest, InputRequired, Json, Object, Reply, Task, to_json};

const RESULT_TYPE: &str = "resultType";

/// What a server's result means. Only a `stateless` server's can be anything but complete.
pub(crate) fn read(result: Json, stateless: bool) -> Result<Reply, ClientError> {
    if !result.get().starts_with('{') {
        return Err(not_an_object());
    }
    let members: Vec<_> = scan::members(result.get().as_bytes()).collect();
    let kind = members.iter().find(|member| member.has_key(RESULT_TYPE)).filter(|_| stateless);
    match kind.and_then(|kind| serde_json::from_slice(kind.value).ok()).map(|Text(kind)| kind).as_deref() {
        None | Some("complete") => Ok(Reply::Complete(rewrite(&members).unwrap_or(result))),
        Some("input_required") => input_required(open_result(&result)?).map(Reply::InputRequired),
        Some("task") => task(open_result(&result)?).map(Reply::Task),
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
    Members::of(result).map(open).ok_or_else(not_an_object)
}

fn not_an_object() -> ClientError {
    ClientError::Malformed("the result is not an object".to_owned())
}

/// A result or parameters, less what belongs to this hop.
pub(crate) fn open(members: Members<'_>) -> Object {
    let mut object = members.into_object();
    object.remove(RESULT_TYPE);
    match object.get("_meta").and_then(|meta| passing_meta(meta.get().as_bytes())) {
        Some(passing) if passing.is_empty() => drop(object.remove("_meta")),
        Some(passing) => object.set("_meta", to_json(&passing)),
        None => {}
    }
    object
}

/// The same as [`open`], with one copy of a result that may be large. `None` if it needs no change.
pub(crate) fn without_hop_keys(result: &RawValue) -> Option<Json> {
    rewrite(&scan::members(result.get().as_bytes()).collect::<Vec<_>>())
}

/// The same for a `result` that is not checked yet. `None` unless it is complete, needs the change and is then valid.
pub(crate) fn complete_without_hop_keys(result: &[u8]) -> Option<Json> {
    let members: Vec<_> = scan::members(result).collect();
    let mut kinds = members.iter().filter(|member| member.has_key(RESULT_TYPE));
    kinds.all(|kind| kind.value == b"\"complete\"").then(|| rewrite(&members))?
}

fn rewrite(members: &[Member<'_>]) -> Option<Json> {
    let passing = members.iter().find(|it| it.has_key("_meta")).and_then(|meta| passing_meta(meta.value));
    if passing.is_none() && !members.iter().any(|member| member.has_key(RESULT_TYPE)) {
        return None;
    }
    let mut writer = MessageWriter::object(members.iter().map(|member| member.text.len()).sum());
    for member in members.iter().filter(|member| !member.has_key(RESULT_TYPE)) {
        writer = match passing.as_ref().filter(|_| member.has_key("_meta")) {
            Some(passing) if passing.is_empty() => writer,
            Some(passing) => writer.member("_meta", passing),
            None => writer.verbatim(*member),
        };
    }
    RawValue::from_string(String::from_utf8(writer.finish()).ok()?).ok()
}

/// What passes on of a `_meta`; `None` if all of it does.
fn passing_meta(meta: &[u8]) -> Option<Members<'_>> {
    let mut meta: Members<'_> = serde_json::from_slice(meta).ok()?;
    let has_hop_keys = meta.iter().any(|(key, _)| meta::is_per_hop(key));
    meta.retain(|key| !meta::is_per_hop(key));
    has_hop_keys.then_some(meta)
}
