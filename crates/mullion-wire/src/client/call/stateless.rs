//! A call to a stateless server.

use std::time::Duration;

use tokio::time::sleep;

use super::context::Call;
use super::managed_task::ManagedTask;
use super::suspended::SuspendedWork;
use super::task_registry::status_of;
use super::tasks;
use crate::client::error::ClientError;
use crate::client::results;
use crate::json::members::Members;
use crate::protocol::meta;
use crate::{Reply, RpcError, Task};

/// Begins the state of a call that the server itself resumes.
pub(crate) const RELAYED: &str = "relayed:";
const POLL_MILLIS: std::ops::RangeInclusive<u64> = 20..=5_000;
const DEFAULT_POLL_MILLIS: u64 = 500;

pub(crate) async fn start(call: Call<'_>, state: Option<&str>) -> Result<Reply, ClientError> {
    let mut with_tasks = call.peer.accepts_tasks();
    let result = loop {
        let mut builder = call.builder();
        if !call.request.resume.answers.is_empty() {
            builder = builder.param("inputResponses", &call.answers()?);
        }
        if let Some(state) = state {
            builder = builder.param("requestState", state);
        }
        match call.result_of(builder.start_for(call.options(with_tasks))).await {
            Err(ClientError::Rpc(error)) if !with_tasks && demands_tasks(&error) => with_tasks = true,
            outcome => break outcome?,
        }
    };
    match results::read(result, true)? {
        Reply::InputRequired(mut input) => {
            call.check_roots(&input.requests)?;
            input.state = input.state.map(|state| format!("{RELAYED}{state}"));
            Ok(Reply::InputRequired(input))
        }
        Reply::Task(task) => Box::pin(adopt_task(call, task)).await,
        complete => Ok(complete),
    }
}

async fn adopt_task(call: Call<'_>, task: Task) -> Result<Reply, ClientError> {
    if !call.peer.accepts_tasks() {
        return poll(call, ManagedTask::new(call.connection, task.id))
            .await
            .map_err(ClientError::after_start);
    }
    if call.state.tasks.has_room() {
        call.state.tasks.record(&task, call.owner, None);
    }
    Ok(Reply::Task(task))
}

pub(crate) async fn resume(call: Call<'_>, mut managed: ManagedTask) -> Result<Reply, ClientError> {
    tasks::update(call, &managed.id).await?;
    managed.answered.extend(call.request.resume.answers.keys().cloned());
    poll(call, managed).await
}

async fn poll(call: Call<'_>, managed: ManagedTask) -> Result<Reply, ClientError> {
    loop {
        let task = tasks::get(call, &managed.id).await?;
        let status = status_of(&task)?;
        if status.is_final() {
            managed.finish();
            return match (task.result, task.state.read("error")) {
                (Some(result), _) => Ok(Reply::Complete(result)),
                (None, Some(error)) => Err(ClientError::Rpc(error)),
                (None, None) => Err(ClientError::Interrupted("its task ended with no result".to_owned())),
            };
        }
        let mut requests = results::input_requests(&task.state)?;
        // An answer may take a while to show in the task's state.
        requests.retain(|key, _| !managed.answered.contains(key));
        if !requests.is_empty() {
            call.check_roots(&requests)?;
            return call.suspend(requests, SuspendedWork::Polled(managed));
        }
        let millis = task.state.read("pollIntervalMs").unwrap_or(DEFAULT_POLL_MILLIS);
        sleep(Duration::from_millis(millis.clamp(*POLL_MILLIS.start(), *POLL_MILLIS.end()))).await;
    }
}

/// Whether the server refused a call because it can only be run as a task.
fn demands_tasks(error: &RpcError) -> bool {
    let path = ["requiredCapabilities", "extensions", meta::TASKS_EXTENSION];
    let follow = |data| path.iter().try_fold(data, |parent, key| Members::of(parent)?.get(key));
    error.code == RpcError::MISSING_CAPABILITY && error.data.as_deref().and_then(follow).is_some()
}
