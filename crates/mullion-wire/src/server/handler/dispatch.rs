//! Runs a job against the service.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::timeout;

use super::context::{CallerContext, RequestContext};
use super::{call, changes, tasks};
use crate::concurrency::{Backlog, CallerKey, LARGE_REPLY_BYTES};
use crate::protocol::notice::Notifier;
use crate::protocol::peer::NoticeSink;
use crate::server::decode::{Job, Operation, method_not_found};
use crate::server::exchange::{Exchange, Response};
use crate::server::service::Service;
use crate::server::session::in_flight::Cancellable;
use crate::server::session::state::Session;
use crate::server::state::ServerState;
use crate::{List, RpcError};

/// A client that reads as fast as it can is only slowed down. One that does not read is refused after this.
const BACKLOG_WAIT: Duration = Duration::from_secs(1);

/// Starts `job`. If there is a `session`, a notification to it can cancel the job.
pub(crate) fn start<S: Service>(
    client: CallerContext<S>,
    job: Job,
    session: Option<Arc<Session>>,
) -> Exchange {
    let Job { id, mut peer, progress_token, operation, is_batched, .. } = job;
    let has_handshake = peer.revision.has_handshake();
    let reaches_an_app = matches!(operation, Operation::Call(_) | Operation::Task(_));
    if !client.streams {
        peer.log_level = None;
    }
    peer.wants_progress = client.streams && progress_token.is_some();
    // A handshake-era client always has a log level, and so a notifier for its questions.
    let notified = reaches_an_app && (peer.wants_progress || peer.log_level.is_some());
    let interims = (notified || matches!(operation, Operation::Listen(_))).then(|| {
        let capacity = if notified { client.state().limits.queued_notices } else { 1 };
        let (notifier, interims) = Notifier::new(capacity, progress_token);
        peer.notices = Some(NoticeSink::Wire(notifier));
        interims
    });
    // In those revisions a lost connection does not cancel a call.
    let detach_to =
        (has_handshake && matches!(operation, Operation::Call(_))).then(|| Arc::clone(&client.scope));
    let cancellable = session.map(|session| {
        (session.in_flight.register(&id, Arc::clone(peer.cancel_reason.insert(Arc::default()))), session)
    });
    let key = client.state().calls.key(client.identity());
    // A batch is answered as a whole, so its entries must not wait for each other to be read.
    if !is_batched {
        peer.backlog = Backlog::new(&client.state().calls, key);
    }
    let context = RequestContext::new(client, id, peer);
    // A stream is long-lived, so it gets a future of its own, which is much smaller than a call's.
    let exchange = match operation {
        Operation::Listen(filter) => Exchange::new(
            || async move { supervise(&context, cancellable, pin!(changes::listen(&context, filter))).await },
            interims,
        ),
        operation => Exchange::new(
            || async move { supervise(&context, cancellable, pin!(run(&context, key, operation))).await },
            interims,
        ),
    };
    exchange.detach_on_drop(detach_to)
}

/// Turns the end of `work`, be it a result, an error, a panic or a cancellation, into what the client is sent.
/// Holding the session keeps it from being evicted meanwhile.
async fn supervise<S: Service>(
    context: &RequestContext<S>,
    cancellable: Option<(Cancellable, Arc<Session>)>,
    work: impl Future<Output = Result<Response, RpcError>>,
) -> Option<Response> {
    let work = AssertUnwindSafe(work).catch_unwind();
    let outcome = match cancellable {
        Some((cancellable, _session)) => cancellable.run(work).await?,
        None => work.await,
    };
    Some(match outcome {
        Ok(Ok(response)) => response,
        Ok(Err(error)) => failure(context, error),
        Err(_) => {
            tracing::error!("a request's handler panicked");
            failure(context, RpcError::internal("Internal error"))
        }
    })
}

fn failure<S: Service>(context: &RequestContext<S>, mut error: RpcError) -> Response {
    // The stateless era forbids these two codes.
    error.code = match error.code {
        RpcError::RESOURCE_NOT_FOUND if context.is_stateless() => RpcError::INVALID_PARAMS,
        RpcError::URL_ELICITATION_REQUIRED if context.is_stateless() => RpcError::INTERNAL_ERROR,
        code => code,
    };
    Response::error(Some(&context.id), &error)
}

async fn run<S: Service>(
    context: &RequestContext<S>,
    key: CallerKey,
    mut operation: Operation,
) -> Result<Response, RpcError> {
    let (ServerState { service, calls, .. }, caller) = (context.state(), &context.client.caller);
    // A client at its limit must still be able to tell that the server is alive.
    let slot = match operation {
        Operation::Ping => None,
        _ => Some(calls.acquire(key)?),
    };
    if slot.as_ref().is_some_and(|slot| slot.is_backlogged) {
        let waiting = Box::pin(timeout(BACKLOG_WAIT, calls.wait_for_room(|| !calls.is_backlogged(key))));
        waiting.await.map_err(|_| RpcError::new(RpcError::TOO_BUSY, calls.too_much_unread()))?;
    }
    // The rarer operations are boxed, which keeps the future of a plain call small.
    let mut response = match operation {
        Operation::Call(ref mut request) => call::run(context, request).await,
        Operation::List(kind) => Box::pin(list(context, kind)).await,
        Operation::Task(request) => Box::pin(tasks::operate(context, request)).await,
        Operation::Listen(filter) => Box::pin(changes::listen(context, filter)).await,
        Operation::Discover => Ok(context.results().discovery(&Box::pin(service.introduce(caller)).await)),
        Operation::Initialize(negotiated) => {
            let introduction = Box::pin(service.introduce(caller)).await;
            Ok(context.results().initialization(negotiated.revision, &introduction))
        }
        Operation::Ping => Ok(context.results().empty_result()),
        Operation::SetLevel(level, session) => {
            session.set_log_level(level);
            Ok(context.results().empty_result())
        }
        Operation::Subscribe { uri, wanted, session } => {
            Box::pin(changes::subscribe(&context.client, &session, uri, wanted)).await?;
            Ok(context.results().empty_result())
        }
    }?;
    let own_bytes = response.size() - response.cached_bytes;
    if own_bytes >= LARGE_REPLY_BYTES {
        response.last = calls.until_sent(key, own_bytes, response.last)?;
    }
    Ok(response)
}

async fn list<S: Service>(context: &RequestContext<S>, list: List) -> Result<Response, RpcError> {
    let (service, caller) = (&context.state().service, &context.client.caller);
    let listing = service.list(caller, list, context.peer.revision, context.peer.capabilities()).await?;
    // The stateless era wants discovery and the methods served to agree.
    let undeclarable = context.is_stateless() && list != List::Tools && listing.is_empty();
    if undeclarable && !service.introduce(caller).await.beyond_tools {
        return Err(method_not_found(list.method()));
    }
    Ok(context.results().listing(list, listing))
}
