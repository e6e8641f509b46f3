//! The step that cuts a tool's result to its limit, and keeps the whole for `mullion_result`.

use mullion_results::{Cut, Document, MIN_LIMIT};
use mullion_store::ResultInfo;
use mullion_wire::background;
use mullion_wire::{Object, Reply, Task, to_json};
use sha2::{Digest, Sha256};

use super::invocation::Invocation;
use super::resolve::Via;
use crate::tool_list::{self, ClientProfile};

/// The local name of the built-in that reads kept results. It holds its answers to the limit itself.
pub(crate) const RESULT_BUILTIN: &str = "result";

pub(super) async fn apply(invocation: &mut Invocation, reply: &mut Reply) {
    let grant = &invocation.grant;
    // No token is shorter than a byte, so most results need no closer look.
    let may_exceed = |bytes: usize| {
        bytes > MIN_LIMIT
            && grant.access.result_limit(&grant.target.app, true).is_some_and(|limit| bytes > limit)
    };
    let is_task = matches!(reply, Reply::Task(_));
    if let Reply::Complete(result) | Reply::Task(Task { result: Some(result), .. }) = reply
        && may_exceed(result.size())
    {
        Box::pin(cut(invocation, result, is_task)).await;
    }
}

/// A result that cannot be kept is sent whole, since the tool has run and must not be called again.
async fn cut(invocation: &mut Invocation, result: &mut Object, is_task: bool) {
    let Some(limit) = limit(invocation).await else { return };
    let (access, tool) = (&invocation.grant.access, invocation.flat_name());
    let Ok(random) = getrandom::u64() else { return };
    // A task gives its result at each poll, and copies would push the caller's other results out.
    let source = is_task.then(|| to_json(&(access.caller().session_identity(), tool, limit)));
    let (turn, whole) = (access.runtime.results.turn_of(access.caller()).await, result.clone());
    let cutting = background::blocking(move || {
        let id = match source {
            Some(source) => format!("{:.16x}", Sha256::digest(format!("{source}{whole}"))),
            None => format!("{random:016x}"),
        };
        (mullion_results::cut(&whole, limit, &id), turn)
    });
    let Ok((Some(Cut { reply, kept }), _turn)) = cutting.await else { return };

    let info = |document: &Document| ResultInfo {
        app: invocation.grant.target.app.slug.clone(),
        tool: tool.to_owned(),
        token_limit: limit,
        tokens: document.tokens(),
    };
    match access.runtime.results.keep(access.caller(), &kept, info, &access.snapshot.host.results).await {
        Ok(true) => invocation.progress.uncut_bytes = Some(std::mem::replace(result, reply).size()),
        Ok(false) => {
            crate::log::warning!(tool, "a result was sent whole, since there is no space to keep it")
        }
        Err(error) => crate::log::error!(tool, %error, "a result was sent whole, since it could not be kept"),
    }
}

async fn limit(Invocation { grant, peer, via, .. }: &Invocation) -> Option<usize> {
    let (access, app) = (&grant.access, &grant.target.app);
    let action = app.catalog.action(grant.target.action()?);
    // The page of an MCP App needs the whole, and cannot ask for the rest.
    let is_for_page = !action.is_visible_to_model()
        || (peer.capabilities().has_apps_extension() && (*via == Via::OwnName || action.page().is_some()));
    if is_for_page || (app.is_builtin() && action.name() == RESULT_BUILTIN) {
        return None;
    }
    let client = ClientProfile::new(peer.revision(), peer.capabilities());
    let on_demand = via.is_builtin() || tool_list::is_on_demand(access, client).await;
    access.result_limit(app, on_demand).map(|limit| limit.max(MIN_LIMIT))
}
