//! The step that checks a tool's arguments against its action's own schema.

use mullion_wire::{Method, Mirror};

use super::invocation::Invocation;
use super::resolve::Via;
use super::stop::Stop;
use crate::observer::Ending;

/// Checks the arguments as the caller sent them, and the headers that must repeat some of them.
pub(super) fn check(invocation: &mut Invocation) -> Result<(), Stop> {
    let Some((action, _)) = invocation.tool_call() else { return Ok(()) };
    let mirrors = action.header_bindings().iter().map(|bound| Mirror::new(bound.path.clone(), &bound.name));
    invocation.request.mirrors = mirrors.collect();
    if let (Via::Name, Method::CallTool { arguments, .. }) = (invocation.via, &invocation.request.method) {
        let checked = invocation.peer.check_mirrors(&invocation.request.mirrors, arguments.as_deref());
        checked.map_err(|error| Stop::error(Ending::Invalid, error))?;
    }
    check_schema(invocation)
}

pub(super) fn check_schema(invocation: &mut Invocation) -> Result<(), Stop> {
    let Some((action, arguments)) = invocation.tool_call() else { return Ok(()) };
    let Err(invalid) = action.validate(arguments) else { return Ok(()) };
    let message = if may_lack_schema(invocation) { invalid.detailed() } else { invalid.to_string() };
    Err(Stop::tool_error(Ending::Invalid, &message))
}

/// Whether the caller's tool list may not have shown the action's schema.
fn may_lack_schema(Invocation { grant, via, .. }: &Invocation) -> bool {
    *via != Via::Name
        || grant.access.snapshot.host.has_budget()
        || grant.access.form_of(&grant.target.app).is_on_demand()
}
