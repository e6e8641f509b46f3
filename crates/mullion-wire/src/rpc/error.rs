//! JSON-RPC errors.

use serde::de::Error as _;
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::json;

use crate::{Json, Object, to_json};

/// The `error` of a JSON-RPC response.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct RpcError {
    /// What kind of error it is.
    pub code: i64,
    /// One sentence for a person.
    pub message: String,
    /// The details that the sender added.
    pub data: Option<Json>,
    /// The members that JSON-RPC does not define. They pass through.
    pub rest: Object,
}

impl RpcError {
    /// The message is not JSON.
    pub const PARSE_ERROR: i64 = -32700;
    /// The message is JSON but not a request.
    pub const INVALID_REQUEST: i64 = -32600;
    /// The method is not served.
    pub const METHOD_NOT_FOUND: i64 = -32601;
    /// The parameters are wrong, or name something that is not there.
    pub const INVALID_PARAMS: i64 = -32602;
    /// The server failed.
    pub const INTERNAL_ERROR: i64 = -32603;
    /// No such resource. Stateless clients are sent [`Self::INVALID_PARAMS`] in its place.
    pub const RESOURCE_NOT_FOUND: i64 = -32002;
    /// The HTTP headers disagree with the body.
    pub const HEADER_MISMATCH: i64 = -32020;
    /// The request needs a capability that the client did not declare.
    pub const MISSING_CAPABILITY: i64 = -32021;
    /// The revision is not served.
    pub const UNSUPPORTED_REVISION: i64 = -32022;
    /// The user must open a URL first. Only revision 2025-11-25 has it: a stateless client is asked for input instead.
    pub const URL_ELICITATION_REQUIRED: i64 = -32042;
    /// The caller has too many calls or streams open. The request did not run.
    pub const TOO_BUSY: i64 = -31429;

    /// An error with no data.
    pub fn new(code: i64, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: None, rest: Object::default() }
    }

    /// An [`Self::INVALID_PARAMS`] error.
    pub fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(Self::INVALID_PARAMS, message)
    }

    /// An [`Self::INTERNAL_ERROR`].
    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(Self::INTERNAL_ERROR, message)
    }

    /// The error for a resource that is not there.
    pub fn resource_not_found(uri: &str) -> Self {
        Self::new(Self::RESOURCE_NOT_FOUND, "Resource not found").with_data(&json!({ "uri": uri }))
    }

    pub(crate) fn missing_capability(names: &str, required: &impl Serialize) -> Self {
        let message = format!("The request needs a capability that the client did not declare: {names}");
        Self::new(Self::MISSING_CAPABILITY, message).with_data(&json!({ "requiredCapabilities": required }))
    }

    /// Adds `data`.
    pub fn with_data(mut self, data: &impl Serialize) -> Self {
        self.data = Some(to_json(data));
        self
    }
}

impl Serialize for RpcError {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut members = serializer.serialize_map(None)?;
        members.serialize_entry("code", &self.code)?;
        members.serialize_entry("message", &self.message)?;
        if let Some(data) = &self.data {
            members.serialize_entry("data", data)?;
        }
        for (key, value) in self.rest.iter().filter(|(key, _)| !matches!(*key, "code" | "message" | "data")) {
            members.serialize_entry(key, value)?;
        }
        members.end()
    }
}

// By hand, because serde's `flatten` cannot keep raw values.
impl<'de> Deserialize<'de> for RpcError {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut rest = Object::deserialize(deserializer)?;
        let code = rest.read("code").ok_or_else(|| D::Error::custom("an error's code must be an integer"))?;
        let message =
            rest.read("message").ok_or_else(|| D::Error::custom("an error's message must be a string"))?;
        let data = rest.remove("data");
        rest.retain(|key| !matches!(key, "code" | "message"));
        Ok(Self { code, message, data, rest })
    }
}
