//! Runs a registry's handlers, and turns what they return into replies.

use std::panic::AssertUnwindSafe;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context as PollContext, Poll};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use mullion_wire::background;
use mullion_wire::{Json, Method, Object, Peer, Reference, Reply, Request, RpcError, to_json, to_object};
use serde::Deserialize;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::Registry;
use super::tasks::Tasks;
use crate::author::ask::InputState;
use crate::author::context::{CallState, Context};
use crate::author::error::Failure;
use crate::author::handler::Run;
use crate::author::schema;
use crate::provider::Permit;
use crate::{Output, Resource, ToolError};

/// How long a cancelled handler has to clean up.
const GRACE: Duration = Duration::from_secs(5);
/// The most values that the protocol lets a completion hold.
const MAX_COMPLETIONS: usize = 100;

pub(super) type Outcome = Result<Reply, RpcError>;

impl Registry {
    pub(super) async fn serve(&self, permit: Permit, request: Request, peer: Peer, tasks: &Tasks) -> Outcome {
        let Request { method, meta, rest, resume, .. } = request;
        let accepts_tasks = peer.accepts_tasks();
        let context = |permit, name, arguments: Option<Json>, split| {
            let input = InputState::default();
            input.resume(resume);
            let arguments = arguments.unwrap_or_else(|| to_json(&Object::default()));
            let (states, cancellation) = (self.states.clone(), CancellationToken::new());
            Context(Arc::new(CallState {
                permit,
                peer,
                name,
                arguments,
                split,
                meta,
                states,
                input,
                cancellation,
            }))
        };
        match method {
            Method::CallTool { name, arguments } => {
                let registered = self.actions.get(&name).ok_or_else(|| removed("tool", &name))?;
                #[cfg(feature = "guards")]
                let arguments =
                    match super::guard::check(registered.guard.as_deref(), arguments, permit.caller()) {
                        Ok(arguments) => arguments,
                        Err(refusal) => return Ok(Reply::tool_error(&refusal)),
                    };
                let split = registered.part(arguments.as_deref());
                let (context, run) = (context(permit, name, arguments, split), registered.run.clone());
                if registered.spec.task && accepts_tasks {
                    return tasks.start(context, run);
                }
                CancellableCall::new(context, run).await
            }
            Method::GetPrompt { name, arguments } => {
                let prompt = self.prompts.get(&name).ok_or_else(|| removed("prompt", &name))?;
                let arguments = arguments.map(|given| schema::from_strings(given, &prompt.needs.inputs));
                let context = context(permit, name, arguments, None);
                let messages = (prompt.run)(context.clone()).await;
                reply(
                    &context,
                    messages.map(|messages| Object::from_iter([("messages".into(), to_json(&messages))])),
                )
            }
            Method::ReadResource { uri } => {
                let (resource, variables) =
                    self.resource(&uri).ok_or_else(|| RpcError::resource_not_found(&uri))?;
                let variables = variables.map(|given| schema::from_strings(given, &resource.needs.inputs));
                let context = context(permit, uri, variables, None);
                let contents = (resource.run)(context.clone()).await;
                let contents = contents
                    .map(|contents| [contents.at(context.name(), resource.spec.mime_type.as_deref())]);
                reply(
                    &context,
                    contents.map(|contents| Object::from_iter([("contents".into(), to_json(&contents))])),
                )
            }
            Method::Complete { reference } => {
                let (name, completers) = match reference {
                    Reference::Prompt(name) => self.prompts.get(&name).map(|it| (name, &it.spec.completers)),
                    Reference::Resource(uri) => self.resources.get(&uri).map(|it| (uri, &it.spec.completers)),
                    _ => None,
                }
                .ok_or_else(|| RpcError::invalid_params("Nothing to complete by that name"))?;
                let Some(PartialArgument { name: argument, value }) = rest.read("argument") else {
                    return Err(RpcError::invalid_params("`argument` must have a `name` and a `value`"));
                };
                let earlier = rest.read::<Object>("context").and_then(|mut known| known.remove("arguments"));
                let mut values =
                    completers.complete(context(permit, name, earlier, None), &argument, value).await;
                let total = values.len();
                values.truncate(MAX_COMPLETIONS);
                let completion =
                    json!({ "values": values, "total": total, "hasMore": total > MAX_COMPLETIONS });
                Ok(Reply::Complete(to_object(&json!({ "completion": completion }))))
            }
            _ => Err(RpcError::new(RpcError::METHOD_NOT_FOUND, "Method not found")),
        }
    }

    fn resource(&self, uri: &str) -> Option<(&Resource, Option<Json>)> {
        let exact = self.resources.get(uri).filter(|resource| resource.spec.template.is_none());
        exact.map(|resource| (resource, None)).or_else(|| {
            self.resources.values().find_map(|resource| {
                Some((resource, Some(to_json(&resource.spec.template.as_ref()?.matches(uri)?))))
            })
        })
    }
}

#[derive(Deserialize)]
struct PartialArgument {
    name: String,
    value: String,
}

/// For what a replaced registry no longer has, in the moment before the endpoint follows.
fn removed(kind: &str, name: &str) -> RpcError {
    RpcError::invalid_params(format!("Unknown {kind}: {name}"))
}

/// The reply to anything but a tool call, for which an error is a JSON-RPC error.
fn reply(context: &Context, result: Result<Object, ToolError>) -> Outcome {
    match result.map_err(|error| error.0) {
        Ok(result) => Ok(Reply::Complete(result)),
        Err(Failure::NeedsInput) => Ok(Reply::InputRequired(context.0.input.take_questions())),
        Err(Failure::Message(message)) => Err(RpcError::invalid_params(message)),
        Err(Failure::Protocol(error)) => Err(error),
        Err(Failure::Internal(error)) => Err(RpcError::internal(public_message(context, &*error))),
    }
}

/// Runs an action within its workflow, and writes out its suggestions.
async fn call(context: Context, run: Run<Output>) -> Outcome {
    let permit = &context.0.permit;
    // Caught here, so that the workflow is released.
    let handler = AssertUnwindSafe(async { run(context.clone()).await }).catch_unwind();
    let handler = handler.map(|result| result.unwrap_or_else(|_| Err("the handler panicked".into())));
    let result = match permit.0.workflow_binding() {
        Some(binding) => Box::pin(super::workflow::run(binding, permit, handler)).await,
        None => handler.await,
    };
    match result {
        Ok(mut output) => {
            if !output.suggestions.is_empty()
                && let Some(text) = permit.suggest(std::mem::take(&mut output.suggestions)).await
            {
                output = output.and(text);
            }
            Ok(Reply::Complete(to_object(&output)))
        }
        Err(ToolError(Failure::Message(message))) => Ok(Reply::tool_error(&message)),
        Err(ToolError(Failure::Internal(error))) => Ok(Reply::tool_error(&public_message(&context, &*error))),
        Err(error) => reply(&context, Err(error)),
    }
}

/// Logs an error, and gives what the caller may know of it.
fn public_message(context: &Context, error: &(dyn std::error::Error + 'static)) -> String {
    #[cfg(feature = "store")]
    if let Some(error) = error.downcast_ref::<crate::TreeError>().filter(|error| error.is_for_caller()) {
        return error.to_string();
    }
    let causes: Vec<_> =
        std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string).collect();
    crate::log::error!(
        name = context.name(),
        user = context.caller().user(),
        error = causes.join(": "),
        "a handler failed"
    );
    "Internal error. The server's log has the cause.".to_owned()
}

/// A tool call that, when it is dropped unfinished, is told so and given time to clean up.
struct CancellableCall {
    call: Option<BoxFuture<'static, Outcome>>,
    context: Context,
}

impl CancellableCall {
    fn new(context: Context, run: Run<Output>) -> Self {
        Self { call: Some(mullion_wire::boxed_in_place(|| call(context.clone(), run))), context }
    }
}

impl Future for CancellableCall {
    type Output = Outcome;

    fn poll(mut self: Pin<&mut Self>, poll_context: &mut PollContext<'_>) -> Poll<Outcome> {
        let Some(call) = &mut self.call else { return Poll::Pending };
        let outcome = std::task::ready!(call.poll_unpin(poll_context));
        self.call = None;
        Poll::Ready(outcome)
    }
}

impl Drop for CancellableCall {
    fn drop(&mut self) {
        if let Some(call) = self.call.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            self.context.0.cancellation.cancel();
            background::spawn_on(&runtime, Box::pin(tokio::time::timeout(GRACE, call).map(drop)));
        }
    }
}

/// Runs an action until it ends or its context is cancelled.
pub(super) async fn call_until_cancelled(context: Context, run: Run<Output>) -> Option<Outcome> {
    let cancellation = context.0.cancellation.clone();
    cancellation.run_until_cancelled(CancellableCall::new(context, run)).await
}
