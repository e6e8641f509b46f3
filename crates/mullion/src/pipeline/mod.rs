//! The one path of every request that can reach a provider: resolve, check, run, record.

mod append_text;
#[cfg(feature = "guards")]
mod approval;
mod exit;
#[cfg(feature = "guards")]
mod guards;
mod host_steps;
mod invocation;
pub(crate) mod late_instructions;
mod provider;
mod quota;
mod region;
#[cfg(feature = "guards")]
pub(crate) mod rehearsal;
mod replaced_instance;
pub(crate) mod resolve;
#[cfg(feature = "results")]
pub(crate) mod result_limit;
mod rounds;
mod stop;
mod validate;

#[cfg(feature = "guards")]
use std::ops::ControlFlow;
use std::sync::Arc;

use mullion_wire::{Peer, Reply, Request, RpcError};

use self::exit::Exit;
use self::invocation::Invocation;
use self::resolve::{Resolution, Route};
use self::rounds::{Progress, Round};
use self::stop::Stop;
use crate::decision::{AccessContext, Requester};
use crate::runtime::Runtime;

/// The steps, in their order. Each either lets the request go on, or stops it and says why.
async fn run(invocation: &mut Invocation) -> Result<Reply, Stop> {
    region::check(invocation)?;
    validate::check_headers(invocation)?;
    #[cfg(feature = "guards")]
    guards::fill(invocation);
    validate::check(invocation).await?;
    host_steps::before(invocation).await?;
    #[cfg(feature = "guards")]
    let demands = guards::check(invocation)?;
    #[cfg(feature = "guards")]
    let approvals = match approval::require(invocation, demands).await? {
        ControlFlow::Continue(approvals) => approvals,
        ControlFlow::Break(question) => return Ok(question),
    };
    let _in_flight = quota::admit(invocation)?;
    #[cfg(feature = "guards")]
    approval::spend(invocation, approvals).await?;
    rounds::release_hold(&mut invocation.progress);
    let reply = provider::serve(invocation).await?;
    let mut reply = host_steps::after(invocation, reply).await?;
    #[cfg(feature = "results")]
    result_limit::apply(invocation, &mut reply).await;
    late_instructions::append(invocation, &mut reply).await;
    replaced_instance::announce(invocation, &mut reply);
    Ok(reply)
}

/// Serves one round of a call, a resource read, a prompt, a completion or a request about a task.
pub(crate) async fn handle(
    runtime: &Arc<Runtime>,
    requester: &Requester,
    mut request: Request,
    peer: Peer,
) -> Result<Reply, RpcError> {
    let access = AccessContext::new(runtime, requester)?;
    let round = rounds::resume(&access.runtime, &mut request).await;
    let access = resolve::wait_for_start(access, &request.method).await?;
    match resolve::resolve(&access, &mut request, round.app()).await {
        Resolution::One(route) => invoke(access, route, request, peer, round).await,
        // Boxed, so that this rare case does not make every call's future larger.
        Resolution::FirstOf(routes, missing) => {
            Box::pin(ask_in_turn(access, routes, request, peer, missing)).await
        }
    }
}

/// Not an `async fn`, whose future would hold the arguments as well as the invocation that is made of them.
fn invoke(
    access: AccessContext,
    route: Route,
    mut request: Request,
    peer: Peer,
    mut round: Round,
) -> impl Future<Output = Result<Reply, RpcError>> {
    let mut exit = Exit::open(&access, &route, &mut request, &peer, &mut round);
    let mut invocation = Invocation::new(access, route, request, peer, round);
    async move {
        match invocation {
            Ok(ref mut invocation) => {
                exit.follow(invocation);
                let outcome = run(invocation).await;
                exit.close(outcome, std::mem::take(&mut invocation.progress))
            }
            Err(stop) => exit.close(Err(stop), Progress::default()),
        }
    }
}

/// Asks each app that may have an undeclared resource, until one does.
async fn ask_in_turn(
    access: AccessContext,
    routes: Vec<Route>,
    request: Request,
    peer: Peer,
    missing: RpcError,
) -> Result<Reply, RpcError> {
    for route in routes {
        match invoke(access.clone(), route, request.clone(), peer.clone(), Round::First).await {
            Err(error) if error.code != RpcError::TOO_BUSY => {}
            outcome => return outcome,
        }
    }
    Err(missing)
}
