//! JSON-RPC errors.

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::json::object::{Json, to_json};

/// The `error` of a JSON-RPC response.
#[derive(Debug, Clone, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct RpcError {
    /// What kind of error it is.
    pub code: i64,
    /// One sentence for a person.
    pub message: String,
    /// Whatever else the sender added.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Json>,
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
    /// The caller has too many calls or streams open. The request did not run.
    pub const TOO_BUSY: i64 = -31429;

    /// An error with no data.
    pub fn new(code: i64, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: None }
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
