//! A call to a handshake-era server.

use serde_json::json;

use super::context::{Call, PREPARATION_TIMEOUT, WaitOutcome};
use super::managed_task::ManagedTask;
use super::suspended::SuspendedWork;
use super::task_registry::status_of;
use super::{roots, tasks, url_required};
use crate::client::connection::state::TaskMode;
use crate::client::error::ClientError;
use crate::client::options::Roots;
use crate::client::request::builder::RequestBuilder;
use crate::client::request::exchange::Exchange;
use crate::client::{list, results};
use crate::{Method, Object, Reply, RpcError, Task, to_json};

pub(crate) async fn start(call: Call<'_>) -> Result<Reply, ClientError> {
    if call.connection.options.roots == Roots::Relayed
        && let Some(input) = Box::pin(roots::update(call)).await?
    {
        return Ok(Reply::InputRequired(input));
    }
    if call.state.description.logging && lowers_log_level(call) {
        let request =
            RequestBuilder::new(call.connection, "logging/setLevel").param("level", &call.peer.log_level());
        let _ = request.start().result_within(PREPARATION_TIMEOUT).await;
    }
    let mut builder = call.builder();
    if call.state.description.tasks && Box::pin(should_ask_for_task(call)).await? {
        builder = builder.param("task", call.request.rest.get("task").unwrap_or(&to_json(&json!({}))));
    }
    await_result(call, builder.start_for(call.options(false)), None).await
}

/// Waits for a handshake-era exchange, and suspends it if the server asks something.
async fn await_result(
    call: Call<'_>,
    mut exchange: Exchange,
    mut task: Option<ManagedTask>,
) -> Result<Reply, ClientError> {
    loop {
        let result = match call.wait(&mut exchange, call.may_be_asked()).await {
            Ok(WaitOutcome::Done(result)) => result,
            Ok(WaitOutcome::Asked) => return suspend_exchange(call, exchange, task),
            // A task may take as long as it needs, while the server still answers for it.
            Err(ClientError::TimedOut(_)) if Box::pin(is_task_running(call, task.as_ref())).await => continue,
            Err(ClientError::Rpc(error)) => {
                if let Some(task) = task {
                    task.finish();
                }
                if error.code == RpcError::URL_ELICITATION_REQUIRED {
                    return url_required::relay(call, error);
                }
                return Err(ClientError::Rpc(error));
            }
            Err(error) => return Err(if task.is_some() { error.after_start() } else { error }),
        };
        if let Some(task) = task.take() {
            task.finish();
        } else if let Some(created) = created_task(call, &result) {
            let mut result_request = tasks::request_result(call, &created.id, exchange.id);
            if call.peer.accepts_tasks() && call.state.tasks.has_room() {
                result_request.suspend();
                call.state.tasks.record(&created, call.owner, Some((result_request, call.peer)));
                return Ok(Reply::Task(created));
            }
            (exchange, task) = (result_request, Some(ManagedTask::new(call.connection, created.id)));
            continue;
        }
        return results::read(result, false);
    }
}

/// Gives the server the caller's answers, and goes on waiting.
pub(crate) async fn resume(
    call: Call<'_>,
    mut exchange: Exchange,
    task: Option<ManagedTask>,
) -> Result<Reply, ClientError> {
    exchange.resume();
    exchange.answer(&call.request.resume.answers).await?;
    if !exchange.open_questions().is_empty() && !exchange.is_complete() {
        return suspend_exchange(call, exchange, task);
    }
    await_result(call, exchange, task).await
}

fn suspend_exchange(
    call: Call<'_>,
    mut exchange: Exchange,
    task: Option<ManagedTask>,
) -> Result<Reply, ClientError> {
    exchange.suspend();
    call.suspend(exchange.open_questions(), SuspendedWork::Awaited(exchange, task))
}

/// A session has one level, so it is kept at the lowest that any caller has wanted.
fn lowers_log_level(call: Call<'_>) -> bool {
    let Some(wanted) = call.peer.log_level() else { return false };
    let mut level = call.connection.log_level.lock();
    let lowers = level.is_none_or(|level| wanted < level);
    if lowers {
        *level = Some(wanted);
    }
    lowers
}

async fn should_ask_for_task(call: Call<'_>) -> Result<bool, ClientError> {
    let Method::CallTool { name, .. } = &call.request.method else { return Ok(false) };
    Ok(match list::task_support(call.connection, &call.state.description).await?.get(name) {
        Some(TaskMode::Required) => true,
        Some(TaskMode::Optional) => call.peer.accepts_tasks(),
        None => false,
    })
}

/// The task that a tool's result announces, if it is such a result.
fn created_task(call: Call<'_>, result: &Object) -> Option<Task> {
    if !call.state.description.tasks || !matches!(call.request.method, Method::CallTool { .. }) {
        return None;
    }
    let mut task = results::task(result.read("task")?).ok().filter(|task| status_of(task).is_ok())?;
    if let Some(meta) = results::without_hop_keys(result.clone()).remove("_meta") {
        task.state.set("_meta", meta);
    }
    Some(task)
}

async fn is_task_running(call: Call<'_>, managed: Option<&ManagedTask>) -> bool {
    let Some(managed) = managed else { return false };
    tasks::get(call, &managed.id)
        .await
        .and_then(|task| status_of(&task))
        .is_ok_and(|status| !status.is_final())
}
