//! The step that charges a request to the quotas.

use mullion_wire::Method;

use super::invocation::Invocation;
use super::stop::Stop;
use crate::observer::Ending;
use crate::quota::{Charge, InFlight};

/// The request's places among those in flight, to be held until it ends. Built-in tools are free.
pub(super) fn admit(
    Invocation { grant, request, progress, peer, .. }: &mut Invocation,
) -> Result<Vec<InFlight>, Stop> {
    let app = &grant.target.app;
    if app.is_builtin() {
        return Ok(Vec::new());
    }
    let charge = match &request.method {
        Method::Task { id, .. } => Charge::Task(id),
        _ if std::mem::replace(&mut progress.is_charged, true) => Charge::LaterRound,
        _ => Charge::NewCall,
    };
    let admitted = grant.access.snapshot.limiters.admit(
        grant.access.caller(),
        app.slug.as_ref(),
        charge,
        peer.backlog(),
    );
    admitted.map_err(|error| Stop::error(Ending::Throttled, error).because("the call is past a quota"))
}
