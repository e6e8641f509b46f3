//! A build with no store can keep no request, so a call that would wait is refused.

use crate::observer::Ending;
use crate::pipeline::guards::Demand;
use crate::pipeline::invocation::Invocation;
use crate::pipeline::stop::Stop;

pub(super) enum Unused {}

pub(super) async fn look_up(_: &Invocation, _: String, demand: Demand) -> Result<Unused, Stop> {
    let message = "This call needs a person's approval, which this server cannot ask for.";
    Err(Stop::tool_error(Ending::Guarded, message)
        .because(format!("there is no store for the {}", demand.guard)))
}

pub(super) async fn spend(_: &mut Invocation, _: Vec<Unused>) -> Result<(), Stop> {
    Ok(())
}

pub(super) fn audit_confirmation(_: &Invocation, _: &Demand, _: Option<bool>) {}
