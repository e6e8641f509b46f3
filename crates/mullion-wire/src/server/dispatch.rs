//! Runs a job against the service.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;

use futures_util::FutureExt;

use super::decode::{Incoming, Job, Operation, method_not_found};
use super::exchange::{Exchange, Response};
use super::in_flight::Ticket;
use super::lifetime::Lifetime;
use super::session::Session;
use super::{Server, Shared};
use crate::outlet::Outlet;
use crate::peer::Notices;
use crate::{Json, List, Peer, Reply, Request, RpcError, Service};

/// One caller at one transport.
pub(super) struct Visit<S: Service> {
    pub server: Server<S>,
    pub caller: S::Caller,
    pub lifetime: Arc<Lifetime>,
    /// Whether the client can be sent anything ahead of a response.
    pub streams: bool,
}

/// One request that is running.
pub(super) struct Call<S: Service> {
    pub visit: Visit<S>,
    pub id: Json,
    pub peer: Peer,
}

impl<S: Service> Clone for Visit<S> {
    fn clone(&self) -> Self {
        let (server, caller, lifetime) =
            (self.server.clone(), self.caller.clone(), Arc::clone(&self.lifetime));
        Self { server, caller, lifetime, streams: self.streams }
    }
}

impl<S: Service> Visit<S> {
    pub fn shared(&self) -> &Shared<S> {
        &self.server.0
    }

    pub fn identity(&self) -> &str {
        S::identity(&self.caller)
    }

    pub fn decode_stateless(&self, incoming: Incoming<'_>, peer: Peer) -> Result<Job, RpcError> {
        incoming.decode(peer, None, &self.shared().sealer, self.identity())
    }

    pub fn decode_in(&self, session: &Arc<Session>, incoming: Incoming<'_>) -> Result<Job, RpcError> {
        incoming.decode(session.peer(), Some(session), &self.shared().sealer, self.identity())
    }

    /// Starts `job`. If there is a `session`, a notification to it can cancel the job.
    pub fn start(self, job: Job, session: Option<Arc<Session>>) -> Exchange {
        let Job { id, mut peer, progress_token, operation, .. } = job;
        let has_handshake = peer.revision.has_handshake();
        let reaches_an_app = matches!(operation, Operation::Call(_) | Operation::Task(_));
        if !self.streams {
            peer.log_level = None;
        }
        peer.wants_progress = self.streams && progress_token.is_some();
        // A handshake-era client always has a log level, and so an outlet for its questions.
        let notified = reaches_an_app && (peer.wants_progress || peer.log_level.is_some());
        let interims = (notified || matches!(operation, Operation::Listen(_))).then(|| {
            let capacity = if notified { self.shared().limits.queued_notices } else { 1 };
            let (outlet, interims) = Outlet::new(capacity, progress_token);
            peer.notices = Some(Notices::Wire(outlet));
            interims
        });
        // In those revisions a lost connection does not cancel a call.
        let heir =
            (has_handshake && matches!(operation, Operation::Call(_))).then(|| Arc::clone(&self.lifetime));
        let ticket = session.map(|session| {
            (session.in_flight.enter(&id, Arc::clone(peer.cancel_reason.insert(Arc::default()))), session)
        });
        let call = Call { visit: self, id, peer };
        // A stream lasts, so it does not share a future with the much larger calls.
        let exchange = match operation {
            Operation::Listen(filter) => Exchange::new(
                async move { call.supervise(ticket, pin!(call.listen(filter))).await },
                interims,
            ),
            operation => Exchange::new(
                async move { call.supervise(ticket, pin!(call.run(operation))).await },
                interims,
            ),
        };
        exchange.outliving(heir)
    }
}

impl<S: Service> Call<S> {
    pub fn shared(&self) -> &Shared<S> {
        self.visit.shared()
    }

    pub fn outlet(&self) -> Option<&Outlet> {
        match &self.peer.notices {
            Some(Notices::Wire(outlet)) => Some(outlet),
            _ => None,
        }
    }

    pub fn is_stateless(&self) -> bool {
        !self.peer.revision.has_handshake()
    }

    pub fn handle(&self, request: Request) -> impl Future<Output = Result<Reply, RpcError>> {
        self.shared().service.handle(&self.visit.caller, request, self.peer.clone())
    }

    /// Turns the end of `work`, be it a result, an error, a panic or a cancellation, into what the client is sent.
    /// Holding the session keeps it from being evicted meanwhile.
    async fn supervise(
        &self,
        ticket: Option<(Ticket, Arc<Session>)>,
        work: impl Future<Output = Result<Response, RpcError>>,
    ) -> Option<Response> {
        let work = AssertUnwindSafe(work).catch_unwind();
        let outcome = match ticket {
            Some((ticket, _session)) => ticket.run(work).await?,
            None => work.await,
        };
        Some(match outcome {
            Ok(Ok(response)) => response,
            Ok(Err(error)) => self.failure(error),
            Err(_) => {
                tracing::error!("a request's handler panicked");
                self.failure(RpcError::internal("Internal error"))
            }
        })
    }

    fn failure(&self, mut error: RpcError) -> Response {
        if self.is_stateless() && error.code == RpcError::RESOURCE_NOT_FOUND {
            error.code = RpcError::INVALID_PARAMS;
        }
        Response::error(Some(&self.id), &error)
    }

    async fn run(&self, operation: Operation) -> Result<Response, RpcError> {
        let Shared { service, calls, .. } = self.shared();
        let caller = &self.visit.caller;
        // A client at its limit must still be able to tell that the server is alive.
        let _place = match operation {
            Operation::Ping => None,
            _ => Some(calls.enter(self.visit.identity())?),
        };
        // The rarer operations are boxed, which keeps the future of a plain call small.
        match operation {
            Operation::Call(request) => self.call(request).await,
            Operation::List(list) => Box::pin(self.list(list)).await,
            Operation::Task(request) => Box::pin(self.task(request)).await,
            Operation::Listen(filter) => Box::pin(self.listen(filter)).await,
            Operation::Discover => Ok(self.discovery(&Box::pin(service.introduce(caller)).await)),
            Operation::Initialize(terms) => {
                Ok(self.initialization(terms.revision, &Box::pin(service.introduce(caller)).await))
            }
            Operation::Ping => Ok(self.empty_result()),
            Operation::SetLevel(level, session) => {
                session.set_log_level(level);
                Ok(self.empty_result())
            }
            Operation::Subscribe { uri, wanted, session } => {
                Box::pin(self.visit.subscribe(&session, uri, wanted)).await?;
                Ok(self.empty_result())
            }
        }
    }

    async fn list(&self, list: List) -> Result<Response, RpcError> {
        let (service, caller) = (&self.shared().service, &self.visit.caller);
        let listing = service.list(caller, list, self.peer.revision).await?;
        // The stateless era wants discovery and the methods served to agree.
        let undeclarable = self.is_stateless() && list != List::Tools && listing.is_empty();
        if undeclarable && !service.introduce(caller).await.beyond_tools {
            return Err(method_not_found(list.method()));
        }
        Ok(self.listing(list, listing))
    }
}
