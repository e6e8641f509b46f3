//! The steps that hold a call's arguments to the caller's guards.

use std::sync::Arc;

use mullion_guard::{Approval, Failure, Guard};
use mullion_wire::Method;

use super::invocation::Invocation;
use super::stop::Stop;
use crate::observer::Ending;

/// A guard that lets the call through only on a person's word.
pub(super) struct Demand {
    pub guard: Arc<Guard>,
    pub approval: Approval,
    /// The conditions that the call does not meet, in words. It is empty if every call needs approval.
    pub cause: String,
}

/// Adds the arguments that are not the caller's to give, which the action's schema may require.
pub(super) fn fill(Invocation { grant, request, .. }: &mut Invocation) {
    let Method::CallTool { arguments: Some(arguments), .. } = &mut request.method else { return };
    for (_, fitted) in grant.access.guards_on(&grant.target) {
        if let Some(filled) = fitted.fill(arguments, &grant.access.caller().guard_identity()) {
            *arguments = filled;
        }
    }
}

/// Tests exactly what will be sent on, and gives the approvals that the call needs.
pub(super) fn check(invocation: &mut Invocation) -> Result<Vec<Demand>, Stop> {
    // Again, since a repair or a host's step may have changed the arguments.
    fill(invocation);
    let Invocation { grant, request, .. } = invocation;
    let Method::CallTool { arguments: Some(arguments), .. } = &request.method else { return Ok(Vec::new()) };
    let mut demands = Vec::<Demand>::new();
    for (guard, fitted) in grant.access.guards_on(&grant.target) {
        let failures = fitted.check(arguments, &grant.access.caller().guard_identity());
        if failures.is_empty() && !guard.arguments.is_empty() {
            continue;
        }
        let approval = guard.approval.clone().filter(|_| failures.iter().all(Failure::can_be_approved));
        let shown = failures
            .iter()
            .filter(|failure| guard.approval.is_none() || approval.is_some() || !failure.can_be_approved());
        let cause = shown.map(ToString::to_string).collect::<Vec<_>>().join("; ");
        let Some(approval) = approval else {
            let stop =
                Stop::tool_error(Ending::Guarded, &format!("Not allowed: {cause}. The call did not run."));
            return Err(stop.because(format!("{cause}, by the {guard}")));
        };
        match demands.iter_mut().find(|demand| demand.approval == approval) {
            Some(same) => {
                same.cause = [same.cause.as_str(), &cause].join("; ").trim_matches([';', ' ']).to_owned()
            }
            None => demands.push(Demand { guard: guard.clone(), approval, cause }),
        }
    }
    Ok(demands)
}
