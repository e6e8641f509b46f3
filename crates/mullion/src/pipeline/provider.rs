//! The one place where a request reaches a provider.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Weak};

use futures_util::FutureExt;
use mullion_wire::{Method, Reference, Reply, Request, RpcError};

use super::invocation::Invocation;
use super::resolve::task;
use super::stop::Stop;
use crate::grant::Grant;
use crate::observer::Ending;
use crate::provider::Provider;

pub(super) async fn serve(invocation: &mut Invocation) -> Result<Reply, Stop> {
    let Invocation { grant, provider, request, peer, .. } = invocation;
    // Only the host's steps read the arguments after this, so without them nothing is copied.
    let mut request =
        if grant.access.snapshot.host.steps.is_empty() { take(request) } else { request.clone() };
    if let Method::CallTool { name, .. }
    | Method::GetPrompt { name, .. }
    | Method::Complete { reference: Reference::Prompt(name) } = &mut request.method
    {
        grant.target.local_name().clone_into(name);
    }
    if (request.resume.state.is_some() || matches!(request.method, Method::Task { .. }))
        && let Some(replaced) = continuing(grant, &request)
    {
        *provider = replaced;
    }
    let serving = async { provider.serve(grant.permit(), request, peer.clone()).await };
    let served = AssertUnwindSafe(serving).catch_unwind().await;
    let mut reply = served
        .unwrap_or_else(|_| Err(RpcError::internal("Internal error")))
        .map_err(|error| Stop::error(Ending::Failed, error))?;
    if let Reply::Task(task) = &mut reply {
        // The steps that follow look for a result nowhere else.
        if !task.move_result() {
            return Err(Stop::error(Ending::Failed, RpcError::internal("The result is not an object")));
        }
        if let Some(action) = grant.target.action() {
            task.id = task::qualify(grant.target.app.catalog.flat_name(action), &task.id);
        }
    }
    Ok(reply)
}

/// The provider from before an edit that still has the call or task of `request`.
fn continuing(grant: &Grant, request: &Request) -> Option<Arc<dyn Provider>> {
    let record = grant.access.snapshot.apps.get(grant.target.app.slug.as_ref()?)?;
    record.replaced.iter().filter_map(Weak::upgrade).find(|it| it.continues(grant.access.caller(), request))
}

fn take(request: &mut Request) -> Request {
    std::mem::replace(request, Method::CallTool { name: String::new(), arguments: None }.into())
}
