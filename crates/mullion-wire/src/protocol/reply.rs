//! Replies, in one shape for every revision.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::input::InputRequired;
use crate::{Object, to_object};

/// What a [`Request`](crate::Request) led to.
#[derive(Debug)]
#[non_exhaustive]
pub enum Reply {
    /// The result object, without `resultType` and the protocol's per-hop `_meta` keys.
    Complete(Object),
    /// The request must be made again, with answers.
    InputRequired(InputRequired),
    /// The work goes on as a task, or this is the state of one.
    Task(Task),
}

impl Reply {
    /// A tool result that tells the agent what went wrong.
    pub fn tool_error(message: &str) -> Self {
        Self::Complete(to_object(
            &json!({ "content": [{ "type": "text", "text": message }], "isError": true }),
        ))
    }
}

/// A task, as the tasks extension of revision 2026-07-28 describes it.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Task {
    /// Names the task to whoever replied. A server seals it before a client sees it.
    pub id: String,
    /// Its `result`, once it has completed.
    pub result: Option<Object>,
    /// Its other members: `status`, `ttlMs`, `inputRequests` and so on.
    pub state: Object,
}

impl Task {
    /// A task in the given state, which may have its `result`.
    pub fn new(id: String, state: Object) -> Self {
        let mut task = Self { id, result: None, state };
        task.move_result();
        task
    }

    /// Moves a `result` from the state to its field. False if it is neither an object nor `null`, and so stays.
    #[doc(hidden)]
    pub fn move_result(&mut self) -> bool {
        if self.state.text("result").is_some_and(|result| result != "null" && !result.starts_with('{')) {
            return false;
        }
        self.result = self.state.take_object("result").or(self.result.take());
        true
    }
}

/// A task's `status`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum TaskStatus {
    Working,
    InputRequired,
    Completed,
    Failed,
    Cancelled,
}

impl TaskStatus {
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Working | Self::InputRequired)
    }
}
