//! Masking each kind of thing that a provider gives back.

use std::borrow::Cow;

use mullion::provider::{Reply, RpcError};
use mullion_wire::Notice;

use super::masker::Masker;

impl Masker {
    /// Masks a result, a request for input, or a task's state.
    ///
    /// A task's id and the state for another round stay: the server needs them back, and a client gets them sealed.
    pub fn reply(&self, reply: &mut Reply) {
        match reply {
            Reply::Complete(result) => self.object(result),
            Reply::InputRequired(input) => {
                input
                    .requests
                    .values_mut()
                    .flat_map(|it| &mut it.params)
                    .for_each(|params| self.json(params));
                self.object(&mut input.rest);
            }
            Reply::Task(task) => {
                task.result.iter_mut().chain([&mut task.state]).for_each(|it| self.object(it))
            }
            _ => *reply = Reply::tool_error("The reply is of a kind in which secrets cannot be masked."),
        }
    }

    /// Masks an error.
    pub fn error(&self, error: &mut RpcError) {
        self.string(&mut error.message);
        error.data.iter_mut().for_each(|data| self.json(data));
        self.object(&mut error.rest);
    }

    /// Masks a progress report or a log message.
    pub fn notice(&self, notice: &mut Notice) {
        if let Notice::Progress(params) | Notice::Log(_, params) = notice {
            self.object(params);
        }
    }

    /// Masks a text in place.
    pub fn string(&self, text: &mut String) {
        if let Cow::Owned(masked) = self.text(text) {
            *text = masked;
        }
    }
}
