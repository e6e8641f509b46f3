//! The steps that make a call wait for a person.

mod confirm;
#[cfg_attr(not(feature = "store"), path = "no_store.rs")]
mod stored;

use std::ops::ControlFlow;

use mullion_guard::{Approval, canonical};
use mullion_wire::{Reply, to_json};
use sha2::{Digest, Sha256};

use self::stored::Unused;
use super::guards::Demand;
use super::invocation::{Invocation, arguments_of};
use super::stop::Stop;

/// The approvals that a call has, and that are used up only once nothing else can stop it.
#[derive(Default)]
pub(super) struct Approvals(Vec<Unused>);

/// Lets the call go on if it has every approval that it needs. If it must ask its own person, that is the reply.
pub(super) async fn require(
    invocation: &mut Invocation,
    demands: Vec<Demand>,
) -> Result<ControlFlow<Reply, Approvals>, Stop> {
    if demands.is_empty() {
        return Ok(ControlFlow::Continue(Approvals::default()));
    }
    Box::pin(gather(invocation, demands)).await
}

async fn gather(
    invocation: &mut Invocation,
    demands: Vec<Demand>,
) -> Result<ControlFlow<Reply, Approvals>, Stop> {
    let (mut unused, mut first_stop, mut question) = (Vec::new(), None, None);
    for demand in demands {
        let call = digest(invocation, &demand.approval);
        if invocation.progress.approved.contains_key(&call) {
            continue;
        }
        if demand.approval == Approval::Confirm && confirm::can_ask(&invocation.peer) {
            question = Some((call, demand));
            continue;
        }
        // Every request is made now, so that different approvers can answer side by side.
        match stored::look_up(invocation, call, demand).await {
            Ok(approval) => unused.push(approval),
            Err(stop) => _ = first_stop.get_or_insert(stop),
        }
    }
    if let Some(stop) = first_stop {
        return Err(stop);
    }
    if let Some((call, demand)) = question
        && let Some(question) = confirm::ask(invocation, call, demand)?
    {
        return Ok(ControlFlow::Break(question));
    }
    Ok(ControlFlow::Continue(Approvals(unused)))
}

/// Uses up the approvals. Of racing repeats of one call, one gets past this.
pub(super) async fn spend(invocation: &mut Invocation, Approvals(unused): Approvals) -> Result<(), Stop> {
    if unused.is_empty() { Ok(()) } else { Box::pin(stored::spend(invocation, unused)).await }
}

/// Stands for all that an approval is for: who calls what with which arguments, and whose word is needed.
fn digest(Invocation { grant, request, .. }: &Invocation, approval: &Approval) -> String {
    let (caller, target) = (grant.access.caller(), &grant.target);
    let arguments = arguments_of(&request.method).map(canonical);
    let who = (caller.tenant(), caller.user(), caller.key_makers());
    // A name can pass to another operation.
    let definition = target.action().map(|action| canonical(target.app.catalog.action(action).definition()));
    let call = (who, &target.app.slug, target.local_name(), definition, arguments, approval);
    format!("{:x}", Sha256::digest(to_json(&call).get()))
}
