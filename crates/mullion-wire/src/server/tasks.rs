//! Tasks: an extension in the stateless era, and part of the core in revision 2025-11-25.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use serde_json::json;

use super::dispatch::Call;
use super::exchange::Response;
use super::seal::{Opened, Purpose, Sealer};
use crate::reply::Status;
use crate::{
    InputRequest, Json, Method, Object, Reply, Request, RpcError, Service, Task, TaskOperation, meta, to_json,
};

/// Polling starts this quickly, and slows to the pace that the task asks for.
const FIRST_POLL: Duration = Duration::from_millis(25);
const USUAL_POLL: Duration = Duration::from_secs(1);
const SLOWEST_POLL: Duration = Duration::from_secs(30);

pub(super) struct TaskRequest {
    /// The id as the client knows it.
    pub public_id: String,
    pub request: Request,
    /// Whether it is `tasks/result`, which waits for the task's end.
    pub waits: bool,
}

fn status_of(task: &Task) -> Result<Status, RpcError> {
    task.state.read("status").ok_or_else(|| RpcError::internal("The task has no known status"))
}

impl<S: Service> Call<S> {
    /// Responds to a call that has become a task.
    pub(super) async fn created(&self, task: Task, method: &Method) -> Result<Response, RpcError> {
        if !self.peer.accepts_tasks {
            if self.is_stateless() {
                return Err(RpcError::tasks_required());
            }
            let get = Method::Task { id: task.id, operation: TaskOperation::Get }.into();
            return self.complete(method, &self.outcome(&get, None).await?);
        }
        let public_id = self.shared().sealer.seal(Purpose::Task, self.visit.identity(), &task.id)?;
        if self.is_stateless() {
            return Ok(self.state(&public_id, task, "task"));
        }
        let mut state = handshake_state(&public_id, task);
        let meta = state.remove("_meta");
        let writer = self.begin(0).open("result").member("task", &state);
        Ok(writer.members(meta.as_deref().map(|meta| ("_meta", meta))).finish().into())
    }

    pub(super) async fn task(&self, asked: TaskRequest) -> Result<Response, RpcError> {
        let TaskRequest { public_id, request, waits } = asked;
        if waits {
            let result = self.outcome(&request, Some(&public_id)).await?;
            let mut result =
                Object::parse(&result).map_err(|_| RpcError::internal("The result is not an object"))?;
            relate(&mut result, &public_id);
            return self.complete(&request.method, &to_json(&result));
        }
        match request.method {
            Method::Task { operation: TaskOperation::Get, .. } => {
                Ok(self.state(&public_id, self.get(&request).await?, "complete"))
            }
            _ if self.is_stateless() => {
                let method = request.method.clone();
                match self.handle(request).await? {
                    Reply::Complete(result) => self.complete(&method, &result),
                    _ => Ok(self.empty_result()),
                }
            }
            _ => Ok(self.state(&public_id, self.cancel(&request).await?, "complete")),
        }
    }

    fn state(&self, public_id: &str, mut task: Task, result_type: &str) -> Response {
        let state = if self.is_stateless() {
            task.state.set("taskId", to_json(public_id));
            task.state
        } else {
            handshake_state(public_id, task)
        };
        self.end_with(self.begin(0).open("result"), state.iter(), result_type)
    }

    async fn get(&self, request: &Request) -> Result<Task, RpcError> {
        match self.handle(with_operation(request, TaskOperation::Get)).await? {
            Reply::Task(task) => Ok(task),
            _ => Err(RpcError::internal("The reply does not describe a task")),
        }
    }

    /// The handshake era refuses to cancel a finished task, and responds with the cancelled one.
    async fn cancel(&self, request: &Request) -> Result<Task, RpcError> {
        let before = self.get(request).await?;
        if status_of(&before)?.is_final() {
            return Err(RpcError::invalid_params("The task has already ended"));
        }
        self.handle(request.clone()).await?;
        // A cancelled task may be deleted at once, or may take a moment to stop.
        let mut after = self.get(request).await.unwrap_or(before);
        if !status_of(&after)?.is_final() {
            after.state.set("status", to_json("cancelled"));
        }
        Ok(after)
    }

    /// Polls a task to its end, putting its questions to a handshake-era client.
    async fn outcome(&self, request: &Request, public_id: Option<&str>) -> Result<Json, RpcError> {
        let mut answered = HashSet::new();
        let mut pause = FIRST_POLL;
        loop {
            let mut task = self.get(request).await?;
            let mut questions: BTreeMap<String, InputRequest> = match status_of(&task)? {
                Status::Working => BTreeMap::new(),
                Status::InputRequired => task.state.read("inputRequests").unwrap_or_default(),
                Status::Cancelled => return Err(RpcError::internal("The task was cancelled")),
                Status::Completed | Status::Failed => {
                    return task.state.remove("result").ok_or_else(|| failure(&task));
                }
            };
            // A task may list a question for a moment after it was answered.
            answered.retain(|key| questions.contains_key(key));
            questions.retain(|key, _| !answered.contains(key));
            if questions.is_empty() {
                tokio::time::sleep(pause).await;
                pause = (pause * 2).min(poll_interval(&task));
                continue;
            }
            self.check_askable(&questions)?;
            let answers = tokio::select! {
                answers = self.ask(&questions, public_id) => answers?,
                ended = self.until_final(request, poll_interval(&task)) => {
                    ended?;
                    continue;
                }
            };
            answered.extend(questions.into_keys());
            let mut update = with_operation(request, TaskOperation::Update);
            update.resume.answers = answers;
            self.handle(update).await?;
            pause = FIRST_POLL;
        }
    }

    async fn until_final(&self, request: &Request, interval: Duration) -> Result<(), RpcError> {
        loop {
            tokio::time::sleep(interval).await;
            if status_of(&self.get(request).await?)?.is_final() {
                return Ok(());
            }
        }
    }
}

pub(super) fn open_id(sealer: &Sealer, identity: &str, public_id: &str) -> Result<Opened<String>, RpcError> {
    sealer.open(Purpose::Task, identity, public_id).ok_or_else(|| RpcError::invalid_params("Unknown task"))
}

/// Marks parameters or a result as belonging to a task.
pub(super) fn relate(object: &mut Object, public_id: &str) {
    let mut meta: Object = object.read("_meta").unwrap_or_default();
    meta.set(meta::RELATED_TASK, to_json(&json!({ "taskId": public_id })));
    object.set("_meta", to_json(&meta));
}

fn with_operation(request: &Request, wanted: TaskOperation) -> Request {
    let mut request = request.clone();
    if let Method::Task { operation, .. } = &mut request.method {
        *operation = wanted;
    }
    request
}

fn handshake_state(public_id: &str, task: Task) -> Object {
    let mut state = task.state;
    state.retain(|key| !matches!(key, "result" | "error" | "inputRequests"));
    state.set("taskId", to_json(public_id));
    let ttl = state.remove("ttlMs").unwrap_or_default();
    state.set("ttl", ttl);
    if let Some(interval) = state.remove("pollIntervalMs") {
        state.set("pollInterval", interval);
    }
    state
}

fn poll_interval(task: &Task) -> Duration {
    task.state
        .read("pollIntervalMs")
        .map_or(USUAL_POLL, Duration::from_millis)
        .clamp(FIRST_POLL, SLOWEST_POLL)
}

fn failure(task: &Task) -> RpcError {
    task.state.read("error").unwrap_or_else(|| {
        RpcError::internal(task.state.read("statusMessage").unwrap_or_else(|| "The task failed".to_owned()))
    })
}
