//! How a step ends a request.

use mullion_wire::{Reply, RpcError};

use crate::observer::Ending;

/// A request that goes no further: what the caller gets, and what is recorded.
pub(crate) struct Stop(pub Box<Stopped>);

pub(crate) struct Stopped {
    pub ending: Ending,
    /// For the audit log, in place of the access decision's reason.
    pub refusal: Option<String>,
    pub response: Result<Reply, RpcError>,
}

impl Stop {
    /// The caller gets a JSON-RPC error.
    pub fn error(ending: Ending, error: RpcError) -> Self {
        Self::reply(ending, Err(error))
    }

    /// The caller gets a tool error, which a model can read and act on.
    pub fn tool_error(ending: Ending, message: &str) -> Self {
        Self::reply(ending, Ok(Reply::tool_error(message)))
    }

    pub fn reply(ending: Ending, response: Result<Reply, RpcError>) -> Self {
        Self(Box::new(Stopped { ending, refusal: None, response }))
    }

    /// Tells the audit log why a request that was allowed is refused all the same.
    pub fn because(mut self, refusal: impl Into<String>) -> Self {
        self.0.refusal = Some(refusal.into());
        self
    }
}
