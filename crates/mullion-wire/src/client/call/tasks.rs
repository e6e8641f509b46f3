//! A caller's operations on a task of either era. Tasks are shown as the stateless era has them.

use futures_util::FutureExt;
use tokio::time::timeout;

use super::context::Call;
use super::task_registry::{Lookup, ResultRequest, status_of};
use crate::client::error::ClientError;
use crate::client::request::builder::{CallerOptions, RequestBuilder};
use crate::client::request::exchange::Exchange;
use crate::client::results;
use crate::protocol::reply::TaskStatus;
use crate::{Object, Reply, RpcError, Task, TaskOperation, to_json};

/// A client's id is sealed, so the task did exist.
const TASK_NOT_FOUND: &str = "Task not found: it has expired, or its server has restarted. The call may have run, and was not repeated.";

pub(crate) async fn operate(
    call: Call<'_>,
    id: &str,
    operation: TaskOperation,
) -> Result<Reply, ClientError> {
    let result_request = match call.state.tasks.find(id, call.owner) {
        Lookup::Own(result_request) => result_request,
        // Another replica may have made it.
        Lookup::Unknown if call.connection.is_stateless() => None,
        _ => return Err(ClientError::Rpc(RpcError::invalid_params(TASK_NOT_FOUND))),
    };
    match (operation, result_request) {
        (TaskOperation::Get, result_request) => {
            let mut task = get(call, id).await?;
            match result_request {
                Some(result_request) => {
                    add_outcome(call, &mut task, &mut *result_request.lock().await).await?
                }
                None => call.check_roots(&results::input_requests(&task.state)?)?,
            }
            call.state.tasks.observe(&task, call.request.omits_result);
            return Ok(Reply::Task(task));
        }
        (TaskOperation::Update, Some(result_request)) => {
            result_request.lock().await.exchange.answer(&call.request.resume.answers).await?;
        }
        (TaskOperation::Update, None) => update(call, id).await?,
        (TaskOperation::Cancel, result_request) => {
            match send(call, id, "tasks/cancel", |builder| builder).await {
                // Only the handshake era refuses to cancel a task that has ended.
                Err(error) if result_request.is_some() && error.has_code(RpcError::INVALID_PARAMS) => {}
                outcome => drop(outcome?),
            }
            call.state.tasks.mark_collected(id);
        }
    }
    Ok(Reply::Complete(Object::default()))
}

async fn send(
    call: Call<'_>,
    id: &str,
    method: &'static str,
    add: impl FnOnce(RequestBuilder<'_>) -> RequestBuilder<'_>,
) -> Result<Object, ClientError> {
    let builder = add(RequestBuilder::new(call.connection, method).subject("taskId", id));
    // In a session, the request for the task's result is what counts as the call.
    let owner = call.connection.is_stateless().then_some(call.owner);
    call.result_of(builder.start_for(CallerOptions { owner, progress: false, ..call.options(true) })).await
}

pub(crate) async fn get(call: Call<'_>, id: &str) -> Result<Task, ClientError> {
    let result = send(call, id, "tasks/get", |builder| builder).await?;
    let mut task = results::task(results::without_hop_keys(result))?;
    id.clone_into(&mut task.id);
    Ok(task)
}

pub(crate) async fn update(call: Call<'_>, id: &str) -> Result<(), ClientError> {
    let answers = call.answers()?;
    send(call, id, "tasks/update", |builder| builder.param("inputResponses", &answers)).await.map(drop)
}

/// Asks for the result of the task that the request `origin` made.
pub(crate) fn request_result(call: Call<'_>, id: &str, origin: u64) -> Exchange {
    let options = CallerOptions {
        owner: Some(call.owner),
        task: Some((id.to_owned(), origin)),
        ..CallerOptions::default()
    };
    RequestBuilder::new(call.connection, "tasks/result").subject("taskId", id).start_for(options)
}

/// Adds to a task's state the result or the questions, which the handshake era delivers separately.
async fn add_outcome(
    call: Call<'_>,
    task: &mut Task,
    result_request: &mut ResultRequest,
) -> Result<(), ClientError> {
    while let Some(event) = result_request.exchange.next().now_or_never() {
        result_request.note(event, call.peer);
    }
    if matches!(&result_request.outcome, Some(Err(error)) if !matches!(error, ClientError::Rpc(_))) {
        (result_request.exchange, result_request.outcome) = (request_result(call, &task.id, 0), None);
        result_request.exchange.suspend();
    }
    let status = match status_of(task)? {
        TaskStatus::Cancelled => TaskStatus::Cancelled,
        TaskStatus::Completed | TaskStatus::Failed => match await_outcome(call, result_request).await {
            Ok(result) => {
                task.result = Some(results::without_hop_keys(result));
                TaskStatus::Completed
            }
            Err(ClientError::Rpc(error)) => {
                task.state.set("error", to_json(&error));
                TaskStatus::Failed
            }
            Err(error) => return Err(error),
        },
        TaskStatus::Working | TaskStatus::InputRequired => match result_request.exchange.open_questions() {
            questions if questions.is_empty() => TaskStatus::Working,
            questions => {
                task.state.set("inputRequests", to_json(&questions));
                TaskStatus::InputRequired
            }
        },
    };
    task.state.set("status", to_json(&status));
    Ok(())
}

async fn await_outcome(call: Call<'_>, result_request: &mut ResultRequest) -> Result<Object, ClientError> {
    let time_limit = call.connection.options.call_timeout.get();
    if result_request.outcome.is_none() {
        result_request.outcome = timeout(time_limit, result_request.exchange.result()).await.ok();
    }
    result_request.outcome.clone().unwrap_or(Err(ClientError::TimedOut(time_limit)))
}
