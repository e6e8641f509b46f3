//! From the names in a request to its target, and the one decision on it.

mod content;
mod route;
pub(super) mod task;
mod tool;

use std::time::Duration;

use mullion_access::Slug;
use mullion_surface::parse_name;
use mullion_wire::{Method, Request, RpcError};
use tokio::time::Instant;

#[cfg(feature = "store")]
pub(crate) use self::route::recorded_part;
pub(super) use self::route::{Destination, Resolution, Route, Via};
pub(crate) use self::tool::{CALL_BUILTIN, READ_BUILTIN, unknown_tool};
use crate::decision::AccessContext;
use crate::tool_list;

/// The longest that a call waits for its app to start.
const START_WAIT: Duration = Duration::from_secs(60);

/// Finds the target. A tool call is left with its action's own name and arguments, and a task with its provider's id.
///
/// `resumed_app` is the app that the call's last round reached.
pub(super) async fn resolve(
    access: &AccessContext,
    request: &mut Request,
    resumed_app: Option<&Slug>,
) -> Resolution {
    match &mut request.method {
        Method::CallTool { name, arguments } => Resolution::One(tool::resolve(access, name, arguments)),
        Method::Task { id, .. } => Resolution::One(task::resolve(access, id)),
        method => Box::pin(content::resolve(access, method, resumed_app)).await,
    }
}

/// Waits for the apps that the request could be for. Only a caller who is bound to one waits, so others learn nothing.
pub(super) async fn wait_for_start(
    access: AccessContext,
    method: &Method,
) -> Result<AccessContext, RpcError> {
    match method {
        _ if !access.snapshot.starting => Ok(access),
        Method::CallTool { name, arguments } => {
            let inner = tool::inner_name(name, arguments.as_deref());
            let (slug, _) = parse_name(inner.as_deref().unwrap_or(name));
            let is_waiting = |access: &AccessContext| {
                let app = access
                    .snapshot
                    .apps
                    .get(slug)
                    .map(|record| &record.readiness)
                    .or(access.snapshot.alone.as_ref());
                app.is_some_and(|app| {
                    app.is_starting() && access.bound_apps().any(|bound| std::ptr::eq(bound, app))
                })
            };
            Box::pin(access.wait_while(Some(Instant::now() + START_WAIT), is_waiting)).await
        }
        Method::Task { .. } => Ok(access),
        _ => Box::pin(tool_list::wait_for_apps(access)).await,
    }
}
