//! Tasks: an extension in the stateless era, and part of the core in revision 2025-11-25.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use super::context::RequestContext;
use super::questions;
use super::results::add_related_task;
use crate::protocol::capabilities::tasks_required;
use crate::protocol::reply::TaskStatus;
use crate::server::decode::TaskRequest;
use crate::server::exchange::Response;
use crate::server::sealed::sealer::Purpose;
use crate::server::service::Service;
use crate::{InputRequest, Method, Object, Reply, Request, RpcError, Task, TaskOperation, to_json};

/// Polling starts this quickly, and slows to the pace that the task asks for.
const FIRST_POLL: Duration = Duration::from_millis(25);
const USUAL_POLL: Duration = Duration::from_secs(1);
const SLOWEST_POLL: Duration = Duration::from_secs(30);

fn status_of(task: &Task) -> Result<TaskStatus, RpcError> {
    task.state.read("status").ok_or_else(|| RpcError::internal("The task has no known status"))
}

/// Responds to a call that has become a task.
pub(crate) async fn created<S: Service>(
    context: &RequestContext<S>,
    task: Task,
    method: &Method,
) -> Result<Response, RpcError> {
    if !context.peer.accepts_tasks {
        if context.is_stateless() {
            return Err(tasks_required());
        }
        let get = Method::Task { id: task.id, operation: TaskOperation::Get }.into();
        return Ok(context.results().complete(method, poll_to_end(context, &get, None).await?));
    }
    let public_id = context.state().sealer.seal(Purpose::Task, context.client.identity(), &task.id)?;
    if context.is_stateless() {
        return Ok(respond_with_state(context, &public_id, task, "task"));
    }
    let mut state = handshake_state(&public_id, task);
    let meta = state.remove("_meta");
    let writer = context.results().begin(0).open("result").member("task", &state);
    Ok(writer.members(meta.as_deref().map(|meta| ("_meta", meta))).finish().into())
}

pub(crate) async fn operate<S: Service>(
    context: &RequestContext<S>,
    asked: TaskRequest,
) -> Result<Response, RpcError> {
    let TaskRequest { public_id, request, waits } = asked;
    if waits {
        let mut result = poll_to_end(context, &request, Some(&public_id)).await?;
        add_related_task(&mut result, &public_id);
        return Ok(context.results().complete(&request.method, result));
    }
    match request.method {
        Method::Task { operation: TaskOperation::Get, .. } => {
            Ok(respond_with_state(context, &public_id, get(context, &request).await?, "complete"))
        }
        _ if context.is_stateless() => {
            let method = request.method.clone();
            match context.handle(request).await? {
                Reply::Complete(result) => Ok(context.results().complete(&method, result)),
                _ => Ok(context.results().empty_result()),
            }
        }
        _ => Ok(respond_with_state(context, &public_id, cancel(context, &request).await?, "complete")),
    }
}

fn respond_with_state<S: Service>(
    context: &RequestContext<S>,
    public_id: &str,
    mut task: Task,
    result_type: &str,
) -> Response {
    let state = if context.is_stateless() {
        task.state.set("taskId", to_json(public_id));
        if let Some(result) = &task.result {
            task.state.set("result", to_json(result));
        }
        task.state
    } else {
        handshake_state(public_id, task)
    };
    context.results().end_with(context.results().begin(0).open("result"), state.iter(), result_type)
}

async fn get<S: Service>(context: &RequestContext<S>, request: &Request) -> Result<Task, RpcError> {
    match context.handle(with_operation(request, TaskOperation::Get)).await? {
        Reply::Task(task) => Ok(task),
        _ => Err(RpcError::internal("The reply does not describe a task")),
    }
}

/// The handshake era refuses to cancel a finished task, and responds with the cancelled one.
async fn cancel<S: Service>(context: &RequestContext<S>, request: &Request) -> Result<Task, RpcError> {
    let before = get(context, request).await?;
    if status_of(&before)?.is_final() {
        return Err(RpcError::invalid_params("The task has already ended"));
    }
    context.handle(request.clone()).await?;
    // A cancelled task may be deleted at once, or may take a moment to stop.
    let mut after = get(context, request).await.unwrap_or(before);
    if !status_of(&after)?.is_final() {
        after.state.set("status", to_json("cancelled"));
    }
    Ok(after)
}

/// Polls a task to its end, putting its questions to a handshake-era client.
async fn poll_to_end<S: Service>(
    context: &RequestContext<S>,
    request: &Request,
    public_id: Option<&str>,
) -> Result<Object, RpcError> {
    let mut answered = HashSet::new();
    let mut pause = FIRST_POLL;
    loop {
        let mut task = get(context, request).await?;
        let mut open: BTreeMap<String, InputRequest> = match status_of(&task)? {
            TaskStatus::Working => BTreeMap::new(),
            TaskStatus::InputRequired => task.state.read("inputRequests").unwrap_or_default(),
            TaskStatus::Cancelled => return Err(RpcError::internal("The task was cancelled")),
            TaskStatus::Completed | TaskStatus::Failed => {
                return task.result.take().ok_or_else(|| failure(&task));
            }
        };
        // A task may list a question for a moment after it was answered.
        answered.retain(|key| open.contains_key(key));
        open.retain(|key, _| !answered.contains(key));
        if open.is_empty() {
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(poll_interval(&task));
            continue;
        }
        questions::check_askable(context, &open)?;
        let answers = tokio::select! {
            answers = questions::ask(context, &open, public_id) => answers?,
            // A poll fails once the token has expired, and the answer may still bring a new one.
            Ok(()) = until_final(context, request, poll_interval(&task)) => continue,
        };
        answered.extend(open.into_keys());
        let mut update = with_operation(request, TaskOperation::Update);
        update.resume.answers = answers;
        context.handle(update).await?;
        pause = FIRST_POLL;
    }
}

async fn until_final<S: Service>(
    context: &RequestContext<S>,
    request: &Request,
    interval: Duration,
) -> Result<(), RpcError> {
    loop {
        tokio::time::sleep(interval).await;
        if status_of(&get(context, request).await?)?.is_final() {
            return Ok(());
        }
    }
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
