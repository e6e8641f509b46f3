//! What a handler knows of the caller and the request.

use std::sync::Arc;

use parking_lot::Mutex;

use super::results::ResultWriter;
use crate::protocol::notice::Notifier;
use crate::protocol::peer::NoticeSink;
use crate::server::decode::{Incoming, Job};
use crate::server::service::Service;
use crate::server::session::state::Session;
use crate::server::state::{Server, ServerState};
use crate::server::task_scope::TaskScope;
use crate::{Json, Peer, Reply, Request, RpcError};

/// An authenticated caller, on one HTTP request or one stdio connection.
pub(crate) struct CallerContext<S: Service> {
    pub server: Server<S>,
    pub caller: S::Caller,
    pub scope: Arc<TaskScope>,
    /// Whether the client can be sent anything ahead of a response.
    pub streams: bool,
}

/// One request that is running.
pub(crate) struct RequestContext<S: Service> {
    pub client: CallerContext<S>,
    pub id: Json,
    pub peer: Peer,
    /// The caller of the latest answer. The request's own token may have expired while the question was open.
    renewed_caller: Mutex<Option<S::Caller>>,
}

impl<S: Service> Clone for CallerContext<S> {
    fn clone(&self) -> Self {
        let (server, caller, scope) = (self.server.clone(), self.caller.clone(), Arc::clone(&self.scope));
        Self { server, caller, scope, streams: self.streams }
    }
}

impl<S: Service> CallerContext<S> {
    pub fn state(&self) -> &ServerState<S> {
        &self.server.0
    }

    pub fn identity(&self) -> &str {
        S::identity(&self.caller)
    }

    pub fn decode_stateless(&self, incoming: Incoming<'_>, peer: Peer) -> Result<Job, RpcError> {
        incoming.decode(peer, None, &self.state().sealer, self.identity())
    }

    pub fn decode_in(&self, session: &Arc<Session>, incoming: Incoming<'_>) -> Result<Job, RpcError> {
        incoming.decode(session.peer(), Some(session), &self.state().sealer, self.identity())
    }
}

impl<S: Service> RequestContext<S> {
    pub fn new(client: CallerContext<S>, id: Json, peer: Peer) -> Self {
        Self { client, id, peer, renewed_caller: Mutex::new(None) }
    }

    /// Goes on as `caller`, which has the same identity: a question's id opens for no other.
    pub fn renew_caller(&self, caller: S::Caller) {
        *self.renewed_caller.lock() = Some(caller);
    }

    pub fn state(&self) -> &ServerState<S> {
        self.client.state()
    }

    pub fn results(&self) -> ResultWriter<'_> {
        ResultWriter { id: &self.id, revision: self.peer.revision, server_info: &self.state().server_info }
    }

    pub fn notifier(&self) -> Option<&Notifier> {
        match &self.peer.notices {
            Some(NoticeSink::Wire(notifier)) => Some(notifier),
            _ => None,
        }
    }

    pub fn is_stateless(&self) -> bool {
        !self.peer.revision.has_handshake()
    }

    pub async fn handle(&self, request: Request) -> Result<Reply, RpcError> {
        let renewed = self.renewed_caller.lock().clone();
        let caller = renewed.as_ref().unwrap_or(&self.client.caller);
        self.state().service.handle(caller, request, self.peer.clone()).await
    }
}
