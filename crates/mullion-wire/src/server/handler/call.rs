//! A call and its rounds of input. A stateless client repeats the call itself; for an older one, this does.

use std::time::Duration;

use super::context::RequestContext;
use super::{questions, tasks};
use crate::server::exchange::Response;
use crate::server::sealed::digest;
use crate::server::sealed::request_state::seal_state;
use crate::server::service::Service;
use crate::server::state::ServerState;
use crate::{InputRequired, Method, Reply, Request, Resume, RpcError};

/// The pause before repeating a call that asked for nothing, which is how a server sheds load.
const RETRY_PAUSE: Duration = Duration::from_millis(250);

pub(crate) async fn run<S: Service>(
    context: &RequestContext<S>,
    request: &mut Request,
) -> Result<Response, RpcError> {
    let limit = context.state().limits.input_rounds;
    let mut rounds = 0;
    loop {
        let resume = std::mem::take(&mut request.resume);
        let input = match context.handle(Request { resume, ..request.clone() }).await? {
            Reply::Complete(result) => return Ok(context.results().complete(&request.method, result)),
            Reply::Task(task) => return Box::pin(tasks::created(context, task, &request.method)).await,
            Reply::InputRequired(input) => input,
        };
        questions::check_askable(context, &input.requests)?;
        if context.is_stateless() {
            return input_required(context, &request.method, input);
        }
        if rounds == limit {
            return Err(RpcError::internal(format!("The call asked for input more than {limit} times")));
        }
        rounds += 1;
        request.resume = Box::pin(collect_answers(context, input)).await?;
    }
}

/// Puts the questions to a handshake-era client. If that fails or is cancelled, the hold is dropped.
async fn collect_answers<S: Service>(
    context: &RequestContext<S>,
    input: InputRequired,
) -> Result<Resume, RpcError> {
    if input.requests.is_empty() {
        tokio::time::sleep(RETRY_PAUSE).await;
    }
    let withdrawn = input.hold.as_ref().map(|hold| hold.withdrawn.clone()).unwrap_or_default();
    let answers = withdrawn.run_until_cancelled(questions::ask(context, &input.requests, None)).await;
    let answers = answers.transpose()?.unwrap_or_default();
    if let Some(hold) = input.hold {
        hold.release();
    }
    Ok(Resume { answers, state: input.state })
}

fn input_required<S: Service>(
    context: &RequestContext<S>,
    method: &Method,
    input: InputRequired,
) -> Result<Response, RpcError> {
    let InputRequired { requests, state, rest, hold } = input;
    let request = digest::of(method).filter(|_| state.is_some() || !requests.is_empty());
    let request = request.ok_or_else(|| RpcError::internal("The request cannot be continued with input"))?;
    let mut writer = context.results().begin(0).open("result");
    if !requests.is_empty() {
        writer = writer.member("inputRequests", &requests);
    }
    if let Some(state) = state {
        let ServerState { sealer, limits, .. } = context.state();
        let identity = context.client.identity();
        let sealed = seal_state(sealer, identity, request, state, hold.is_some(), limits.input_timeout)?;
        writer = writer.member("requestState", &sealed);
    }
    if let Some(hold) = hold {
        hold.release();
    }
    let rest = rest.iter().filter(|(key, _)| !matches!(*key, "inputRequests" | "requestState"));
    Ok(context.results().end_with(writer, rest, "input_required"))
}
