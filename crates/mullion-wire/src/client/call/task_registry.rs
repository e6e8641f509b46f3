//! The tasks that callers have been told of.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::client::connection::pending::Event;
use crate::client::error::ClientError;
use crate::client::request::exchange::Exchange;
use crate::protocol::reply::TaskStatus;
use crate::{Object, Peer, Task};

const MAX_TASKS: usize = 1024;
/// How long a task is remembered at most, whatever the server allows it.
const MAX_RETENTION: Duration = Duration::from_secs(24 * 60 * 60);
/// How long a task is remembered once its caller has its outcome.
const RETENTION_AFTER_END: Duration = Duration::from_secs(10 * 60);

#[derive(Default)]
pub(crate) struct TaskRegistry(Mutex<HashMap<String, TaskRecord>>);

struct TaskRecord {
    owner: String,
    expires: Instant,
    collected: bool,
    result_request: Option<Arc<tokio::sync::Mutex<ResultRequest>>>,
}

/// The request for a handshake-era task's result, through which its questions come as well.
pub(crate) struct ResultRequest {
    pub exchange: Exchange,
    /// The client that made the task.
    creator: Peer,
    pub outcome: Option<Result<Object, ClientError>>,
}

impl ResultRequest {
    pub fn note(&mut self, event: Event, peer: &Peer) {
        match event {
            Event::Done(outcome) => self.outcome = Some(outcome),
            Event::Notice(notice) => peer.notify(notice),
            Event::Question(question) => _ = self.exchange.accept_question(question, &self.creator),
            Event::Alive => {}
        }
    }
}

pub(crate) enum Lookup {
    /// The caller's own. A handshake-era task comes with the request for its result.
    Own(Option<Arc<tokio::sync::Mutex<ResultRequest>>>),
    AnotherCallers,
    Unknown,
}

impl TaskRegistry {
    pub fn find(&self, id: &str, owner: &str) -> Lookup {
        match self.current().get(id) {
            Some(record) if record.owner == owner => Lookup::Own(record.result_request.clone()),
            Some(_) => Lookup::AnotherCallers,
            None => Lookup::Unknown,
        }
    }

    fn current(&self) -> parking_lot::MutexGuard<'_, HashMap<String, TaskRecord>> {
        let mut records = self.0.lock();
        let (now, is_full) = (Instant::now(), records.len() >= MAX_TASKS);
        records.retain(|_, record| record.expires > now && !(is_full && record.collected));
        records
    }

    pub fn any_live(&self) -> bool {
        self.current().values().any(|record| !record.collected)
    }

    pub fn has_room(&self) -> bool {
        self.current().len() < MAX_TASKS
    }

    pub fn record(&self, task: &Task, owner: &str, result_request: Option<(Exchange, &Peer)>) {
        let result_request = result_request.map(|(exchange, peer)| {
            Arc::new(ResultRequest { exchange, creator: peer.clone(), outcome: None }.into())
        });
        let record =
            TaskRecord { owner: owner.to_owned(), expires: expiry(task), collected: false, result_request };
        self.0.lock().insert(task.id.clone(), record);
    }

    /// Notes that a caller has been told of its task's state, and whether that leaves it a result to ask for.
    pub fn observe(&self, task: &Task, omits_result: bool) {
        match status_of(task) {
            Ok(TaskStatus::Cancelled) => self.mark_collected(&task.id),
            Ok(status) if status.is_final() && !omits_result => self.mark_collected(&task.id),
            status => {
                if let Some(record) = self.0.lock().get_mut(&task.id) {
                    // One that was told to cancel may go on.
                    record.collected &= status.as_ref().is_ok_and(|status| status.is_final());
                    // Few ask for the error of one that has failed.
                    let has_failed = matches!(status, Ok(TaskStatus::Failed));
                    record.expires =
                        if has_failed { Instant::now() + RETENTION_AFTER_END } else { expiry(task) };
                }
            }
        }
    }

    /// Notes that a caller has its task's outcome, or has cancelled it.
    pub fn mark_collected(&self, id: &str) {
        if let Some(record) = self.0.lock().get_mut(id) {
            (record.collected, record.expires) = (true, Instant::now() + RETENTION_AFTER_END);
        }
    }
}

fn expiry(task: &Task) -> Instant {
    Instant::now() + task.state.read("ttlMs").map_or(MAX_RETENTION, Duration::from_millis).min(MAX_RETENTION)
}

pub(crate) fn status_of(task: &Task) -> Result<TaskStatus, ClientError> {
    task.state.read("status").ok_or_else(|| ClientError::Malformed("the task has no status".to_owned()))
}
