//! The requests in flight, and which of them a message from the server is for.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use foldhash::HashMap;
use serde_json::value::RawValue;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::anonymous_errors::{AnonymousErrors, Failed};
use crate::client::error::ClientError;
use crate::protocol::peer::CancelReason;
use crate::rpc::message;
use crate::{Backlog, InputRequest, Json, Notice, Object, RpcError};

/// What one request keeps unread. Past either limit its oldest notices go.
const MAX_NOTICES: usize = 1024;
const MAX_NOTICE_BYTES: usize = 1 << 20;
const MAX_QUESTIONS: usize = 32;
/// A server may go on with a cancelled call for a while, and what it then says must not reach another caller.
const CANCELLATION_GRACE: Duration = Duration::from_secs(5);
/// Calls made within this time of each other are taken to ask their questions in the same order.
const SIMULTANEOUS: Duration = Duration::from_millis(50);

/// A request from a handshake-era server.
pub(crate) struct Question {
    pub id: Json,
    pub request: InputRequest,
}

pub(crate) enum Event {
    Notice(Notice),
    Question(Question),
    /// The server has shown that it is working on the request.
    Alive,
    Done(Result<Object, ClientError>),
}

/// What is known about the request that a message belongs to.
#[derive(Default, Clone, Copy)]
pub(crate) struct RoutingHints<'a> {
    /// The request on whose HTTP response it came.
    pub stream: Option<u64>,
    pub task: Option<&'a str>,
    /// Whom it is already known to be for.
    pub owner: Option<&'a str>,
}

/// One request, and what has come for it.
pub(crate) struct PendingRequest {
    /// None for the client's own requests.
    pub owner: Option<Arc<str>>,
    /// The task whose result this waits for, and the id of the request that made the task.
    pub task: Option<(String, u64)>,
    pub cancel_reason: Option<CancelReason>,
    pub backlog: Backlog,
    /// Whether its result says nothing, in which case some servers send `null`.
    pub ignores_result: bool,
    pub sent: bool,
    /// Whether nobody is reading its events just now.
    pub suspended: bool,
    pub since: Instant,
    pub waker: Option<Waker>,
    pub questions: VecDeque<Question>,
    /// The ids of the questions that its caller has been asked, and the server has not withdrawn.
    pub relayed: Vec<Json>,
    /// Cancelled when the server withdraws one of those, or finishes without them.
    pub withdrawn: Option<CancellationToken>,
    notices: VecDeque<(Notice, usize)>,
    notice_bytes: usize,
    alive: bool,
    outcome: Option<Result<Object, ClientError>>,
    /// Whether the server is known to be done with it.
    answered: bool,
}

impl PendingRequest {
    pub fn new(owner: Option<&str>) -> Self {
        Self {
            owner: owner.map(Arc::from),
            task: None,
            cancel_reason: None,
            backlog: Backlog::default(),
            ignores_result: false,
            sent: false,
            suspended: false,
            since: Instant::now(),
            waker: None,
            questions: VecDeque::new(),
            relayed: Vec::new(),
            withdrawn: None,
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
        let bytes = params.size();
        while (self.notices.len() >= MAX_NOTICES || self.notice_bytes + bytes > MAX_NOTICE_BYTES)
            && let Some((_, freed)) = self.notices.pop_front()
        {
            self.notice_bytes -= freed;
        }
        self.notice_bytes += bytes;
        self.notices.push_back((notice, bytes));
        self.wake();
    }

    pub fn mark_alive(&mut self) {
        self.alive = true;
        self.wake();
    }

    fn complete(&mut self, outcome: Result<Object, ClientError>) {
        if !self.answered && self.outcome.is_none() {
            self.answered = !matches!(outcome, Err(ClientError::Interrupted(_)));
            self.outcome = Some(outcome);
            self.withdraw_questions();
            self.wake();
        }
    }

    fn withdraw_questions(&self) {
        if let Some(withdrawn) = &self.withdrawn {
            withdrawn.cancel();
        }
    }

    fn wake(&mut self) {
        if let Some(waker) = self.waker.take() {
            waker.wake();
        }
    }
}

#[derive(Default)]
pub(crate) struct PendingRequests {
    entries: HashMap<u64, PendingRequest>,
    /// When each owner last gave up a call that was running.
    cancelled: HashMap<Arc<str>, Instant>,
    /// The ids of requests for roots that wait for the next call.
    pub roots_wanted: Vec<Json>,
    /// Whether the server asked for roots and went without.
    pub roots_missed: bool,
    /// Whether the server has ever asked for roots, and so may hold some.
    pub uses_roots: bool,
    pub anonymous_errors: AnonymousErrors,
    closed: Option<String>,
}

impl PendingRequests {
    pub fn insert(&mut self, id: u64, mut pending: PendingRequest) {
        if let Some(reason) = &self.closed {
            pending.complete(Err(ClientError::Unreachable(reason.clone())));
        }
        self.entries.insert(id, pending);
    }

    pub fn remove(&mut self, id: u64) -> Option<PendingRequest> {
        let pending = self.entries.remove(&id)?;
        self.anonymous_errors.abandoned(id);
        if let Some(owner) = pending.owner.as_ref().filter(|_| pending.is_running()) {
            self.forget_old_cancellations();
            self.cancelled.insert(owner.clone(), Instant::now());
        }
        Some(pending)
    }

    pub fn get(&mut self, id: u64) -> Option<&mut PendingRequest> {
        self.entries.get_mut(&id)
    }

    /// Notes that a request is about to be sent. False if it is no longer to be.
    pub fn mark_sent(&mut self, id: u64) -> bool {
        let Some(pending) = self.get(id).filter(|pending| !pending.answered) else { return false };
        pending.sent = true;
        true
    }

    pub fn is_complete(&self, id: u64) -> bool {
        self.entries.get(&id).is_none_or(|pending| pending.answered || pending.outcome.is_some())
    }

    pub fn complete(&mut self, id: u64, outcome: Result<Object, ClientError>) {
        if let Some(pending) = self.get(id) {
            pending.complete(outcome);
        }
    }

    /// Completes a request with the response that names it.
    pub fn respond(&mut self, id: u64, outcome: Result<Object, ClientError>) {
        let Some(pending) = self.entries.get_mut(&id) else { return };
        pending.complete(outcome);
        let failed = self.anonymous_errors.answered(id, pending.since);
        self.fail(failed);
    }

    /// Fails the request that an error with no id answers, as soon as it is clear which that is.
    pub fn respond_without_id(&mut self, error: &RpcError) {
        self.forget_old_cancellations();
        // It may answer a call that was cancelled.
        if !self.cancelled.is_empty() {
            return;
        }
        let is_subscription = |pending: &PendingRequest| pending.owner.is_none() && pending.suspended;
        let running =
            self.entries.iter().filter(|(_, pending)| pending.is_running() && !is_subscription(pending));
        let failed = self.anonymous_errors.received(error, running.map(|(id, _)| *id).collect());
        self.fail(failed);
    }

    fn fail(&mut self, failed: Option<Failed>) {
        let Some((ids, error)) = failed else { return };
        for id in ids {
            self.complete(id, Err(error.clone()));
        }
    }

    pub fn close(&mut self, reason: &str) {
        let reason = self.closed.get_or_insert_with(|| reason.to_owned());
        for pending in self.entries.values_mut() {
            let error = if pending.sent { ClientError::Interrupted } else { ClientError::Unreachable };
            pending.complete(Err(error(reason.clone())));
        }
    }

    pub fn has_calls(&self) -> bool {
        self.entries.values().any(|pending| pending.owner.is_some())
    }

    pub fn closed(&self) -> Option<&str> {
        self.closed.as_deref()
    }

    /// The request that was given this progress token, or the one that waits for its task.
    pub fn with_token(&mut self, token: u64) -> Option<&mut PendingRequest> {
        if self.entries.contains_key(&token) {
            return self.get(token);
        }
        self.entries
            .values_mut()
            .find(|pending| pending.task.as_ref().is_some_and(|(_, origin)| *origin == token))
    }

    pub fn with_task(&mut self, task: &str) -> Option<&mut PendingRequest> {
        self.get(self.waiting_for_task(task)?)
    }

    fn waiting_for_task(&self, task: &str) -> Option<u64> {
        let follows = |pending: &PendingRequest| pending.task.as_ref().is_some_and(|(id, _)| id == task);
        self.entries.iter().find_map(|(id, pending)| follows(pending).then_some(*id))
    }

    /// The call that a log or a question may be relayed to.
    pub fn recipient(&mut self, hints: RoutingHints<'_>) -> Option<&mut PendingRequest> {
        let id = hints.task.and_then(|task| self.waiting_for_task(task)).or(hints.stream);
        let id = id.or_else(|| self.guess_call())?;
        let is_recipient = |owner: &str| hints.owner.is_none_or(|known| known == owner);
        self.get(id).filter(|pending| pending.owner.as_deref().is_some_and(is_recipient))
    }

    /// Hands a question to its call, or back if it has none.
    pub fn ask(&mut self, question: Question, hints: RoutingHints<'_>) -> Result<(), Question> {
        let Some(pending) = self.recipient(hints).filter(|pending| pending.questions.len() < MAX_QUESTIONS)
        else {
            return Err(question);
        };
        pending.questions.push_back(question);
        pending.wake();
        Ok(())
    }

    /// Drops a question that the server no longer wants answered.
    pub fn withdraw(&mut self, id: &RawValue) {
        for pending in self.entries.values_mut() {
            pending.questions.retain(|question| !message::same_id(&question.id, id));
            if pending.relayed.extract_if(.., |relayed| message::same_id(relayed, id)).count() > 0 {
                pending.withdraw_questions();
            }
        }
        let before = self.roots_wanted.len();
        self.roots_wanted.retain(|wanted| !message::same_id(wanted, id));
        self.roots_missed |= self.roots_wanted.len() < before;
    }

    /// If one owner alone has calls in flight, the one that most likely caused a message.
    fn guess_call(&mut self) -> Option<u64> {
        self.forget_old_cancellations();
        let calls =
            || self.entries.iter().filter(|(_, pending)| pending.owner.is_some() && pending.is_running());
        let mut owners =
            calls().filter_map(|(_, pending)| pending.owner.as_ref()).chain(self.cancelled.keys());
        let first = owners.next()?;
        if owners.any(|owner| owner != first) {
            return None;
        }
        let is_free = |pending: &PendingRequest| !pending.suspended && pending.questions.is_empty();
        let any_free = calls().any(|(_, pending)| is_free(pending));
        let candidates = || calls().filter(|(_, pending)| is_free(pending) == any_free);
        let latest = candidates().map(|(_, pending)| pending.since).max()?;
        candidates().filter(|(_, pending)| latest - pending.since <= SIMULTANEOUS).map(|(id, _)| *id).min()
    }

    fn forget_old_cancellations(&mut self) {
        self.cancelled.retain(|_, when| when.elapsed() < CANCELLATION_GRACE);
    }
}
