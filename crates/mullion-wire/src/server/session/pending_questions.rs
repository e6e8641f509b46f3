//! The questions that wait for a handshake-era client's answer.

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::Answer;

/// Random, so that an answer meant for an earlier process matches nothing here.
pub(crate) type QuestionNumber = u64;

/// A question's id is its number, sealed to the caller.
pub(crate) struct PendingQuestions<C>(Mutex<HashMap<QuestionNumber, oneshot::Sender<Answered<C>>>>);

/// An answer, and the caller as the request that brought it was authenticated.
pub(crate) struct Answered<C> {
    pub answer: Answer,
    pub caller: C,
}

impl<C> PendingQuestions<C> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    pub fn insert(&self, number: QuestionNumber) -> oneshot::Receiver<Answered<C>> {
        let (sender, answer) = oneshot::channel();
        self.0.lock().insert(number, sender);
        answer
    }

    /// Where the answer goes, if the question is still open.
    pub fn remove(&self, number: QuestionNumber) -> Option<oneshot::Sender<Answered<C>>> {
        self.0.lock().remove(&number)
    }
}
