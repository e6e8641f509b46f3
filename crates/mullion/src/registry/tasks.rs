//! Actions that run in the background as tasks. They live in this process's memory.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use humantime_serde::Serde as Rfc3339;
use mullion_wire::background;
use mullion_wire::{InputRequest, Object, Reply, Resume, RpcError, Task, TaskOperation, to_json, to_object};
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::Notify;

use super::run::{Outcome, call_until_cancelled};
use crate::author::context::Context;
use crate::author::handler::Run;
use crate::{Caller, Output};

/// How long a task may run, and how long its result can be fetched, counted from its start.
const LIFETIME: Duration = Duration::from_secs(60 * 60);
const POLL_INTERVAL: Duration = Duration::from_millis(500);
const MAX_PER_CALLER: usize = 1000;

#[derive(Default)]
pub(super) struct Tasks(Arc<Mutex<Table>>);

#[derive(Default)]
struct Table {
    tasks: HashMap<String, Arc<RunningTask>>,
    counts: HashMap<Caller, usize>,
}

struct RunningTask {
    context: Context,
    created: SystemTime,
    status: Mutex<(Status, SystemTime)>,
    answered: Notify,
}

#[derive(Serialize)]
#[serde(tag = "status", rename_all = "snake_case", rename_all_fields = "camelCase")]
enum Status {
    Working,
    InputRequired { input_requests: BTreeMap<String, InputRequest> },
    Completed { result: Object },
    Failed { error: RpcError },
    Cancelled,
}

impl Tasks {
    pub fn start(&self, context: Context, run: Run<Output>) -> Outcome {
        let mut id = [0; 16];
        getrandom::fill(&mut id).map_err(|error| RpcError::internal(error.to_string()))?;
        let id = format!("{:032x}", u128::from_be_bytes(id));
        let (caller, created) = (context.caller().clone(), SystemTime::now());
        let status = Mutex::new((Status::Working, created));
        let task = Arc::new(RunningTask { context, created, status, answered: Notify::new() });
        {
            let mut table = self.0.lock();
            let count = table.counts.entry(caller.clone()).or_default();
            if *count >= MAX_PER_CALLER {
                return Ok(Reply::tool_error(&format!(
                    "You have started {MAX_PER_CALLER} tasks within an hour."
                )));
            }
            *count += 1;
            table.tasks.insert(id.clone(), task.clone());
        }
        let (reply, table) = (task.reply(id.clone()), self.0.clone());
        background::spawn(async move {
            let expiry = tokio::time::Instant::now() + LIFETIME;
            let _ = tokio::time::timeout_at(expiry, task.drive(run)).await;
            tokio::time::sleep_until(expiry).await;
            let mut table = table.lock();
            table.tasks.remove(&id);
            if let Some(left) =
                table.counts.remove(&caller).and_then(|count| count.checked_sub(1)).filter(|n| *n > 0)
            {
                table.counts.insert(caller, left);
            }
        });
        Ok(reply)
    }

    pub fn operate(&self, id: &str, operation: TaskOperation, resume: Resume) -> Outcome {
        let task =
            self.0.lock().tasks.get(id).cloned().ok_or_else(|| RpcError::invalid_params("Unknown task"))?;
        match operation {
            TaskOperation::Update => task.answer(resume),
            TaskOperation::Cancel => task.cancel(),
            _ => return Ok(task.reply(id.to_owned())),
        }
        Ok(Reply::Complete(Object::default()))
    }

    pub fn cancel_all(&self) {
        self.0.lock().tasks.values().for_each(|task| task.cancel());
    }
}

impl RunningTask {
    async fn drive(&self, run: Run<Output>) {
        while let Some(outcome) = call_until_cancelled(self.context.clone(), run.clone()).await {
            match outcome {
                Ok(Reply::InputRequired(required)) => {
                    self.set(Status::InputRequired { input_requests: required.requests });
                    self.context.0.cancellation.run_until_cancelled(self.answered.notified()).await;
                }
                Ok(Reply::Complete(result)) => return self.set(Status::Completed { result }),
                Ok(_) => {
                    return self
                        .set(Status::Failed { error: RpcError::internal("A task cannot start a task") });
                }
                Err(error) => return self.set(Status::Failed { error }),
            }
        }
    }

    /// A task that has ended stays as it ended.
    fn set(&self, next: Status) {
        let mut status = self.status.lock();
        if matches!(status.0, Status::Working | Status::InputRequired { .. }) {
            *status = (next, SystemTime::now());
        }
    }

    fn answer(&self, mut resume: Resume) {
        let mut status = self.status.lock();
        let Status::InputRequired { input_requests } = &mut status.0 else { return };
        resume.answers.retain(|key, _| input_requests.remove(key).is_some());
        resume.state = None;
        self.context.0.input.resume(resume);
        if input_requests.is_empty() {
            *status = (Status::Working, SystemTime::now());
            self.answered.notify_one();
        }
    }

    fn cancel(&self) {
        self.set(Status::Cancelled);
        self.context.0.cancellation.cancel();
    }

    fn reply(&self, id: String) -> Reply {
        let status = self.status.lock();
        let mut state = to_object(&status.0);
        state.set("createdAt", to_json(&Rfc3339::from(self.created)));
        state.set("lastUpdatedAt", to_json(&Rfc3339::from(status.1)));
        state.set("ttlMs", to_json(&LIFETIME.as_millis()));
        state.set("pollIntervalMs", to_json(&POLL_INTERVAL.as_millis()));
        Reply::Task(Task::new(id, state))
    }
}
