//! The host's own [steps](crate::Step).

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use mullion_wire::{Json, Method, Object, Reply, RpcError, Task};

use super::invocation::{Invocation, arguments_of, method_name};
use super::stop::Stop;
use super::validate;
use crate::observer::Ending;
use crate::provider::Permit;
use crate::step::{Call, Rejection};

pub(super) async fn before(invocation: &mut Invocation) -> Result<(), Stop> {
    if invocation.grant.access.snapshot.host.steps.is_empty() {
        return Ok(());
    }
    let Some(replacement) = Box::pin(run_before(invocation)).await? else { return Ok(()) };
    if let Method::CallTool { arguments, .. } | Method::GetPrompt { arguments, .. } =
        &mut invocation.request.method
    {
        *arguments = Some(replacement);
    }
    validate::check_schema(invocation)
}

pub(super) async fn after(invocation: &Invocation, mut reply: Reply) -> Result<Reply, Stop> {
    if invocation.grant.access.snapshot.host.steps.is_empty() {
        return Ok(reply);
    }
    let method = &invocation.request.method;
    match &mut reply {
        Reply::Complete(result) if !matches!(method, Method::Task { .. }) => {
            Box::pin(run_after(invocation, method_name(method), result)).await?;
        }
        // A task is no way round a step that rewrites results.
        Reply::Task(Task { result: Some(result), .. }) => {
            Box::pin(run_after(invocation, "tools/call", result)).await?;
        }
        _ => {}
    }
    Ok(reply)
}

/// The new arguments, if a step has set any.
async fn run_before(invocation: &Invocation) -> Result<Option<Json>, Stop> {
    let permit = invocation.grant.permit();
    let mut call = call(invocation, &permit, method_name(&invocation.request.method));
    for step in &invocation.grant.access.snapshot.host.steps {
        contain(invocation, step.before(&mut call)).await?;
    }
    Ok(call.replacement)
}

async fn run_after(invocation: &Invocation, method: &'static str, result: &mut Object) -> Result<(), Stop> {
    let permit = invocation.grant.permit();
    let call = call(invocation, &permit, method);
    for step in invocation.grant.access.snapshot.host.steps.iter().rev() {
        contain(invocation, step.after(&call, result)).await?;
    }
    Ok(())
}

fn call<'a>(
    Invocation { request, .. }: &'a Invocation,
    permit: &'a Permit,
    method: &'static str,
) -> Call<'a> {
    Call { permit, method, meta: &request.meta, arguments: arguments_of(&request.method), replacement: None }
}

/// Turns a step's rejection, or its panic, into the end of the request.
async fn contain(
    invocation: &Invocation,
    step: impl Future<Output = Result<(), Rejection>>,
) -> Result<(), Stop> {
    match AssertUnwindSafe(step).catch_unwind().await {
        Ok(Ok(())) => Ok(()),
        Ok(Err(Rejection(message))) => {
            let stop = match invocation.request.method {
                Method::CallTool { .. } => Stop::tool_error(Ending::Rejected, &message),
                _ => Stop::error(Ending::Rejected, RpcError::invalid_params(&message)),
            };
            Err(stop.because(format!("a step of the host rejected it: {message}")))
        }
        Err(_) => Err(Stop::error(Ending::Failed, RpcError::internal("Internal error"))),
    }
}
