//! The one path of every request that can reach a provider: resolve, check, run, record.

mod exit;
mod host_steps;
mod invocation;
mod provider;
mod quota;
mod region;
pub(crate) mod resolve;
mod rounds;
mod stop;
mod validate;

use mullion_wire::{Peer, Reply, Request, RpcError};

use self::exit::Exit;
use self::invocation::Invocation;
use self::resolve::{Resolution, Route};
use self::rounds::Round;
use self::stop::Stop;
use crate::decision::AccessContext;

/// The steps, in their order. Each either lets the request go on, or stops it and says why.
async fn run(invocation: &mut Invocation) -> Result<Reply, Stop> {
    region::check(invocation)?;
    validate::check(invocation).await?;
    host_steps::before(invocation).await?;
    let _in_flight = quota::admit(invocation)?;
    let reply = provider::serve(invocation).await?;
    host_steps::after(invocation, reply).await
}

/// Serves one round of a call, a resource read, a prompt, a completion or a request about a task.
pub(crate) async fn handle(
    access: AccessContext,
    mut request: Request,
    peer: Peer,
) -> Result<Reply, RpcError> {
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

async fn invoke(
    access: AccessContext,
    route: Route,
    mut request: Request,
    peer: Peer,
    mut round: Round,
) -> Result<Reply, RpcError> {
    let mut exit = Exit::open(&access, &route, &mut request, &mut round);
    let outcome = match Invocation::new(access, route, request, peer, round) {
        Ok(mut invocation) => {
            exit.follow(&invocation);
            run(&mut invocation).await
        }
        Err(stop) => Err(stop),
    };
    exit.close(outcome)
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
