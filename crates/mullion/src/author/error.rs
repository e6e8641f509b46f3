//! How a handler fails.

use std::error::Error;

use mullion_wire::RpcError;

/// Why a handler did not finish.
///
/// [`ToolError::new`] makes an error for the agent to read. Any other error that reaches it through `?`
/// is logged, and the caller learns only that the tool failed.
#[derive(Debug)]
pub struct ToolError(pub(crate) Failure);

#[derive(Debug)]
pub(crate) enum Failure {
    Message(String),
    Internal(Box<dyn Error + Send + Sync>),
    Protocol(RpcError),
    /// The context holds the questions.
    NeedsInput,
}

impl ToolError {
    /// An error whose message the caller sees.
    pub fn new(message: impl Into<String>) -> Self {
        Self(Failure::Message(message.into()))
    }

    /// An error that is sent as a JSON-RPC error, not as a tool result.
    pub fn protocol(error: RpcError) -> Self {
        Self(Failure::Protocol(error))
    }
}

impl<E: Into<Box<dyn Error + Send + Sync>>> From<E> for ToolError {
    fn from(error: E) -> Self {
        Self(Failure::Internal(error.into()))
    }
}
