//! Parses a JSON-RPC message, borrowing from its text.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::error::RpcError;
use crate::json::check::check;
use crate::json::members::{Members, Text, text};

/// One message. An id is a string or a number, in the text that it was sent in.
#[derive(Debug)]
pub(crate) enum Message<'a, P = Members<'a>> {
    Request {
        id: &'a RawValue,
        method: Cow<'a, str>,
        params: P,
    },
    Notification {
        method: Cow<'a, str>,
        params: P,
    },
    /// Only an error can lack an id.
    Response {
        id: Option<&'a RawValue>,
        outcome: Result<&'a RawValue, RpcError>,
    },
}

/// Why a message was refused, and what could still be read of it.
#[derive(Debug)]
pub(crate) struct Malformed<'a> {
    pub id: Option<&'a RawValue>,
    /// Whether it was meant as a response. Its id is then one of ours, and it must not be answered.
    pub is_response: bool,
    pub error: RpcError,
}

#[derive(Deserialize)]
struct Envelope<'a, P> {
    #[serde(borrow)]
    jsonrpc: Text<'a>,
    #[serde(borrow, default, deserialize_with = "even_if_null")]
    id: Option<&'a RawValue>,
    #[serde(borrow)]
    method: Option<Text<'a>>,
    params: Option<P>,
    #[serde(borrow, default, deserialize_with = "even_if_null")]
    result: Option<&'a RawValue>,
    error: Option<RpcError>,
}

fn even_if_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(deserializer).map(Some)
}

impl<'a> Message<'a> {
    /// Reads one message. Duplicate keys and nesting past `max_depth` are refused, wherever they are.
    pub fn parse(bytes: &'a [u8], max_depth: usize) -> Result<Self, Malformed<'a>> {
        Self::parse_with_params(bytes, max_depth)
    }
}

impl<'a, P: Deserialize<'a> + Default> Message<'a, P> {
    /// The same, with parameters of any type.
    pub fn parse_with_params(bytes: &'a [u8], max_depth: usize) -> Result<Self, Malformed<'a>> {
        let json = str::from_utf8(without_bom(bytes)).map_err(|error| Malformed::not_json(&error))?;
        let invalid = |why: &dyn std::fmt::Display| match serde_json::from_str::<&RawValue>(json) {
            Ok(_) => Malformed::of(json.as_bytes(), format!("Invalid message: {why}")),
            Err(error) => Malformed::not_json(&error),
        };
        if !json.trim_ascii_start().starts_with('{') {
            return Err(invalid(&"it is not an object"));
        }
        let envelope: Envelope<P> = serde_json::from_str(json).map_err(|error| invalid(&error))?;
        check(json, max_depth).map_err(|error| invalid(&error))?;
        if envelope.jsonrpc.0 != "2.0" {
            return Err(invalid(&"jsonrpc must be \"2.0\""));
        }
        let params = envelope.params.unwrap_or_default();
        let id = envelope.id.filter(|id| is_id(id));
        match (envelope.method, id, envelope.result, envelope.error) {
            (Some(Text(method)), Some(id), None, None) => Ok(Self::Request { id, method, params }),
            (Some(Text(method)), None, None, None) if envelope.id.is_none() => {
                Ok(Self::Notification { method, params })
            }
            (None, _, _, Some(error)) => Ok(Self::Response { id, outcome: Err(error) }),
            (None, Some(_), Some(result), None) => Ok(Self::Response { id, outcome: Ok(result) }),
            (Some(_), None, None, None) | (None, None, Some(_), None) => {
                Err(invalid(&"id must be a string or a number"))
            }
            _ => Err(invalid(&"it must have one of method, result and error")),
        }
    }
}

impl<'a> Malformed<'a> {
    /// Refuses a message as an invalid request, keeping its id if that can be read.
    pub fn of(json: &'a [u8], why: String) -> Self {
        let members: Members = serde_json::from_slice(json).unwrap_or_default();
        let has = |key| members.get(key).is_some();
        Self {
            id: members.get("id").filter(|id| is_id(id)),
            is_response: !has("method") && (has("result") || has("error")),
            error: RpcError::new(RpcError::INVALID_REQUEST, why),
        }
    }

    fn not_json(why: &dyn std::fmt::Display) -> Self {
        let error = RpcError::new(RpcError::PARSE_ERROR, format!("The message is not JSON: {why}"));
        Self { id: None, is_response: false, error }
    }
}

/// The entries of a batch, if `bytes` is an array. Each is still to be parsed.
pub(crate) fn batch(bytes: &[u8]) -> Option<Vec<&RawValue>> {
    let bytes = without_bom(bytes).trim_ascii_start();
    bytes.starts_with(b"[").then(|| serde_json::from_slice(bytes).ok())?
}

pub(crate) fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

/// Whether `json` can be an id or a progress token.
pub(crate) fn is_id(json: &RawValue) -> bool {
    json.get().starts_with(|first: char| first == '"' || first == '-' || first.is_ascii_digit())
}

/// Whether two ids are the same, however their strings are escaped.
pub(crate) fn same_id(one: &RawValue, other: &RawValue) -> bool {
    one.get() == other.get() || text(one).is_some_and(|one| Some(one) == text(other))
}
