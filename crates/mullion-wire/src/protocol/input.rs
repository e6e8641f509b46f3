//! Asking the client for input in the middle of a request.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use crate::rpc::error::RpcError;
use crate::{Json, Object};

/// A reply that asks for input.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct InputRequired {
    /// The questions, by key.
    pub requests: BTreeMap<String, InputRequest>,
    /// Comes back in [`Resume::state`]. A server seals it before a client sees it.
    pub state: Option<String>,
    /// The result's other members, such as `_meta`. They pass through.
    pub rest: Object,
    /// Set when work waits in this process for the answers, so that only this process can resume it.
    pub hold: Option<Hold>,
}

/// One question: an elicitation, a sampling request or a request for roots.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct InputRequest {
    /// `elicitation/create`, `sampling/createMessage` or `roots/list`.
    pub method: String,
    /// The method's parameters.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub params: Option<Json>,
}

impl InputRequest {
    /// The method that asks the user.
    pub const ELICIT: &str = "elicitation/create";
    /// The method that asks the client's model.
    pub const SAMPLE: &str = "sampling/createMessage";
    /// The method that asks for the client's roots.
    pub const LIST_ROOTS: &str = "roots/list";

    /// A question by one of those methods.
    pub fn new(method: impl Into<String>, params: Option<Json>) -> Self {
        Self { method: method.into(), params }
    }
}

/// The client's result for one question. Only a handshake-era client can answer with an error.
pub type Answer = Result<Json, RpcError>;

/// What a client brings when it repeats a request. Empty on the first attempt.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Resume {
    /// The answers, by the keys of their questions.
    pub answers: BTreeMap<String, Answer>,
    /// The [`InputRequired::state`] of the last reply.
    pub state: Option<String>,
}

/// Work that waits for answers. Dropping the hold abandons the work, unless it was released.
pub struct Hold {
    abandon: Option<Box<dyn FnOnce() + Send + Sync>>,
    /// Cancelled when the questions are withdrawn, and the work is to be resumed without answers.
    pub(crate) withdrawn: CancellationToken,
}

impl Hold {
    /// A hold that calls `abandon` when it is dropped.
    pub fn new(abandon: impl FnOnce() + Send + Sync + 'static) -> Self {
        Self { abandon: Some(Box::new(abandon)), withdrawn: CancellationToken::new() }
    }

    /// A second hold on the same work. Dropping either abandons it.
    #[doc(hidden)]
    pub fn share(&mut self) -> Self {
        let abandon = Arc::new(Mutex::new(self.abandon.take()));
        let run = move || abandon.lock().take().into_iter().for_each(|abandon| abandon());
        self.abandon = Some(Box::new(run.clone()));
        Self::new(run)
    }

    /// Leaves the work waiting, until it is resumed or times out.
    pub fn release(mut self) {
        self.abandon = None;
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        if let Some(abandon) = self.abandon.take() {
            abandon();
        }
    }
}

impl fmt::Debug for Hold {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Hold")
    }
}
