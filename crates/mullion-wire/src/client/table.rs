//! The requests in flight, and which of them a message from the server is for.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use foldhash::HashMap;
use serde_json::value::RawValue;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::ClientError;
use crate::peer::CancelReason;
use crate::{InputRequest, Json, Notice, message};

/// What one request keeps unread. Past either limit its oldest notices go.
const MAX_NOTICES: usize = 1024;
const MAX_NOTICE_BYTES: usize = 1 << 20;
const MAX_QUESTIONS: usize = 32;
/// A server may go on with a cancelled call for a while, and what it then says must not reach another caller.
const CANCELLED_LINGERS: Duration = Duration::from_secs(5);
/// Calls made within this time of each other are taken to ask their questions in the same order.
const TOGETHER: Duration = Duration::from_millis(50);

/// A request from a handshake-era server.
pub(super) struct Question {
    pub id: Json,
    pub request: InputRequest,
}

pub(super) enum Event {
    Notice(Notice),
    Question(Question),
    /// A sign that the server has the request in hand.
    Alive,
    Done(Result<Json, ClientError>),
}

/// What a message tells of the request that it belongs to.
#[derive(Default, Clone, Copy)]
pub(super) struct Clues<'a> {
    /// The request on whose HTTP response it came.
    pub stream: Option<u64>,
    pub task: Option<&'a str>,
    /// Whom it is already known to be for.
    pub owner: Option<&'a str>,
}

/// One request, and what has come for it.
pub(super) struct Entry {
    /// None for the client's own requests.
    pub owner: Option<Arc<str>>,
    /// The task whose result this waits for, and the id of the request that made the task.
    pub task: Option<(String, u64)>,
    pub cancel_reason: Option<CancelReason>,
    pub sent: bool,
    /// Whether nobody is reading its events just now.
    pub parked: bool,
    pub since: Instant,
    pub waker: Option<Waker>,
    pub questions: VecDeque<Question>,
    /// The ids of the questions that its caller has been asked, and the server has not withdrawn.
    pub put: Vec<Json>,
    /// Cancelled when the server withdraws one of those, or finishes without them.
    pub moot: Option<CancellationToken>,
    notices: VecDeque<(Notice, usize)>,
    notice_bytes: usize,
    alive: bool,
    outcome: Option<Result<Json, ClientError>>,
    /// Whether the server is known to be done with it.
    answered: bool,
}

impl Entry {
    pub fn new(owner: Option<&str>) -> Self {
        Self {
            owner: owner.map(Arc::from),
            task: None,
            cancel_reason: None,
            sent: false,
            parked: false,
            since: Instant::now(),
            waker: None,
            questions: VecDeque::new(),
            put: Vec::new(),
            moot: None,
            notices: VecDeque::new(),
            notice_bytes: 0,
            alive: false,
            outcome: None,
            answered: false,
        }
    }

    /// Whether the server may still be at work on it.
    pub fn is_running(&self) -> bool {
        self.sent && !self.answered
    }

    pub fn next_event(&mut self) -> Option<Event> {
        if let Some((notice, bytes)) = self.notices.pop_front() {
            self.notice_bytes -= bytes;
            return Some(Event::Notice(notice));
        }
        let done = self.outcome.take().map(Event::Done);
        done.or_else(|| self.questions.pop_front().map(Event::Question))
            .or_else(|| std::mem::take(&mut self.alive).then_some(Event::Alive))
    }

    pub fn notify(&mut self, notice: Notice) {
        let (Notice::Progress(params) | Notice::Log(_, params)) = &notice;
        let bytes = params.iter().map(|(key, value)| key.len() + value.get().len()).sum();
        while (self.notices.len() >= MAX_NOTICES || self.notice_bytes + bytes > MAX_NOTICE_BYTES)
            && let Some((_, freed)) = self.notices.pop_front()
        {
            self.notice_bytes -= freed;
        }
        self.notice_bytes += bytes;
        self.notices.push_back((notice, bytes));
        self.wake();
    }

    pub fn show_life(&mut self) {
        self.alive = true;
        self.wake();
    }

    fn settle(&mut self, outcome: Result<Json, ClientError>) {
        if !self.answered && self.outcome.is_none() {
            self.answered = !matches!(outcome, Err(ClientError::Interrupted(_)));
            self.outcome = Some(outcome);
            self.moot.iter().for_each(CancellationToken::cancel);
            self.wake();
        }
    }

    fn wake(&mut self) {
        if let Some(waker) = self.waker.take() {
            waker.wake();
        }
    }
}

#[derive(Default)]
pub(super) struct Table {
    entries: HashMap<u64, Entry>,
    /// When each owner last gave up a call that was running.
    cancelled: HashMap<Arc<str>, Instant>,
    /// The ids of requests for roots that wait for the next call.
    pub roots_wanted: Vec<Json>,
    /// Whether the server asked for roots and went without.
    pub roots_missed: bool,
    closed: Option<String>,
}

impl Table {
    pub fn insert(&mut self, id: u64, mut entry: Entry) {
        if let Some(reason) = &self.closed {
            entry.settle(Err(ClientError::Unreachable(reason.clone())));
        }
        self.entries.insert(id, entry);
    }

    pub fn remove(&mut self, id: u64) -> Option<Entry> {
        let entry = self.entries.remove(&id)?;
        if let Some(owner) = entry.owner.as_ref().filter(|_| entry.is_running()) {
            self.forget_old_cancellations();
            self.cancelled.insert(owner.clone(), Instant::now());
        }
        Some(entry)
    }

    pub fn get(&mut self, id: u64) -> Option<&mut Entry> {
        self.entries.get_mut(&id)
    }

    /// Notes that a request is about to be sent. False if it is no longer to be.
    pub fn depart(&mut self, id: u64) -> bool {
        self.get(id).filter(|entry| !entry.answered).map(|entry| entry.sent = true).is_some()
    }

    pub fn is_settled(&self, id: u64) -> bool {
        self.entries.get(&id).is_none_or(|entry| entry.answered || entry.outcome.is_some())
    }

    pub fn settle(&mut self, id: u64, outcome: Result<Json, ClientError>) {
        if let Some(entry) = self.get(id) {
            entry.settle(outcome);
        }
    }

    pub fn close(&mut self, reason: &str) {
        let reason = self.closed.get_or_insert_with(|| reason.to_owned());
        for entry in self.entries.values_mut() {
            let error = if entry.sent { ClientError::Interrupted } else { ClientError::Unreachable };
            entry.settle(Err(error(reason.clone())));
        }
    }

    pub fn closed(&self) -> Option<&str> {
        self.closed.as_deref()
    }

    /// The request that was given this progress token, or the one that waits for its task.
    pub fn with_token(&mut self, token: u64) -> Option<&mut Entry> {
        if self.entries.contains_key(&token) {
            return self.get(token);
        }
        self.entries
            .values_mut()
            .find(|entry| entry.task.as_ref().is_some_and(|(_, origin)| *origin == token))
    }

    pub fn with_task(&mut self, task: &str) -> Option<&mut Entry> {
        self.get(self.following(task)?)
    }

    fn following(&self, task: &str) -> Option<u64> {
        let follows = |entry: &Entry| entry.task.as_ref().is_some_and(|(id, _)| id == task);
        self.entries.iter().find_map(|(id, entry)| follows(entry).then_some(*id))
    }

    /// The call that a log or a question may be relayed to.
    pub fn addressee(&mut self, clues: Clues<'_>) -> Option<&mut Entry> {
        let id = clues.task.and_then(|task| self.following(task)).or(clues.stream);
        let id = id.or_else(|| self.sole_owners_call())?;
        let may_hear = |owner: &str| clues.owner.is_none_or(|known| known == owner);
        self.get(id).filter(|entry| entry.owner.as_deref().is_some_and(may_hear))
    }

    /// Hands a question to its call, or back if it has none.
    pub fn ask(&mut self, question: Question, clues: Clues<'_>) -> Result<(), Question> {
        let Some(entry) = self.addressee(clues).filter(|entry| entry.questions.len() < MAX_QUESTIONS) else {
            return Err(question);
        };
        entry.questions.push_back(question);
        entry.wake();
        Ok(())
    }

    /// Drops a question that the server no longer wants answered.
    pub fn withdraw(&mut self, id: &RawValue) {
        for entry in self.entries.values_mut() {
            entry.questions.retain(|question| !message::same_id(&question.id, id));
            if entry.put.extract_if(.., |put| message::same_id(put, id)).count() > 0 {
                entry.moot.iter().for_each(CancellationToken::cancel);
            }
        }
        let before = self.roots_wanted.len();
        self.roots_wanted.retain(|wanted| !message::same_id(wanted, id));
        self.roots_missed |= self.roots_wanted.len() < before;
    }

    /// If one owner alone has calls in flight, the likeliest of them to have said something.
    fn sole_owners_call(&mut self) -> Option<u64> {
        self.forget_old_cancellations();
        let calls = || self.entries.iter().filter(|(_, entry)| entry.owner.is_some() && entry.is_running());
        let mut owners = calls().filter_map(|(_, entry)| entry.owner.as_ref()).chain(self.cancelled.keys());
        let first = owners.next()?;
        if owners.any(|owner| owner != first) {
            return None;
        }
        let is_free = |entry: &Entry| !entry.parked && entry.questions.is_empty();
        let any_free = calls().any(|(_, entry)| is_free(entry));
        let candidates = || calls().filter(|(_, entry)| is_free(entry) == any_free);
        let latest = candidates().map(|(_, entry)| entry.since).max()?;
        candidates().filter(|(_, entry)| latest - entry.since <= TOGETHER).map(|(id, _)| *id).min()
    }

    fn forget_old_cancellations(&mut self) {
        self.cancelled.retain(|_, when| when.elapsed() < CANCELLED_LINGERS);
    }
}
