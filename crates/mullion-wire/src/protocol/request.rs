//! Requests that reach an app, in one shape for every revision.

use super::input::Resume;
use crate::{Json, Object};

/// A request for one tool, prompt, resource or task.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Request {
    /// What is asked for.
    pub method: Method,
    /// The members of `_meta`, less the progress token and the protocol's per-hop keys.
    pub meta: Object,
    /// The members of `params` that have no field here. They pass through.
    pub rest: Object,
    /// What the client brought back after a reply that asked for input.
    pub resume: Resume,
    /// The arguments that an HTTP request must repeat in headers.
    pub mirrors: Vec<Mirror>,
    /// Whether a task's result is left out of the response. A handshake-era client asks for it separately.
    pub omits_result: bool,
}

impl From<Method> for Request {
    fn from(method: Method) -> Self {
        let (meta, rest) = Default::default();
        Self { method, meta, rest, resume: Resume::default(), mirrors: Vec::new(), omits_result: false }
    }
}

/// A request's method, with the parameters that decide where it goes.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Method {
    /// `tools/call`.
    CallTool {
        /// The tool's name.
        name: String,
        /// An object, unless the client sent none.
        arguments: Option<Json>,
    },
    /// `prompts/get`.
    GetPrompt {
        /// The prompt's name.
        name: String,
        /// An object, unless the client sent none.
        arguments: Option<Json>,
    },
    /// `resources/read`.
    ReadResource {
        /// The resource's URI.
        uri: String,
    },
    /// `completion/complete`. Its `argument` and `context` are in [`Request::rest`].
    Complete {
        /// Whose argument is being completed.
        reference: Reference,
    },
    /// `tasks/get`, `tasks/update` or `tasks/cancel`.
    Task {
        /// The [`Task::id`](crate::Task::id) of an earlier reply.
        id: String,
        /// What to do with it.
        operation: TaskOperation,
    },
}

/// What a completion is for.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reference {
    /// A prompt, by name.
    Prompt(String),
    /// A resource or template, by URI.
    Resource(String),
}

/// What a client can do with a task.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum TaskOperation {
    /// Read its state. The reply is a [`Reply::Task`](crate::Reply::Task).
    Get,
    /// Give it the answers in [`Request::resume`]. The reply is an empty result.
    Update,
    /// Ask it to stop. The reply is an empty result.
    Cancel,
}

/// An argument marked `x-mcp-header`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mirror {
    /// The property names that lead from the arguments to the value.
    pub path: Vec<String>,
    /// The header's name, after `Mcp-Param-`.
    pub header: String,
}

impl Mirror {
    /// The argument at `path`, repeated in `Mcp-Param-{header}`.
    pub fn new(path: Vec<String>, header: impl Into<String>) -> Self {
        Self { path, header: header.into() }
    }
}
