//! The questions that wait for a handshake-era client's answer.

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::Answer;

/// Random, so that an answer meant for an earlier process matches nothing here.
pub(crate) type QuestionNumber = u64;

/// A question's id is its number, sealed to the caller.
#[derive(Default)]
pub(crate) struct PendingQuestions(Mutex<HashMap<QuestionNumber, oneshot::Sender<Answer>>>);

impl PendingQuestions {
    pub fn insert(&self, number: QuestionNumber) -> oneshot::Receiver<Answer> {
        let (sender, answer) = oneshot::channel();
        self.0.lock().insert(number, sender);
        answer
    }

    /// Where the answer goes, if the question is still open.
    pub fn remove(&self, number: QuestionNumber) -> Option<oneshot::Sender<Answer>> {
        self.0.lock().remove(&number)
    }
}
