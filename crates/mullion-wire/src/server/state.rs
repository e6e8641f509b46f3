//! A server, its options, and the state that all of its requests share.

use std::sync::Arc;

use super::limits::Limits;
use super::sealed::sealer::{ReplicaUrl, Sealer};
use super::service::Service;
#[cfg(feature = "http")]
use super::session::cache::SessionCache;
use super::session::pending_questions::PendingQuestions;
use crate::concurrency::ConcurrencyLimit;
use crate::{Json, to_json};

/// How a [`Server`] is set up.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct ServerOptions {
    /// What it refuses, and how long it waits.
    pub limits: Limits,
    /// What session ids, request state and task ids are sealed with. Replicas share it.
    /// Without one they are valid in this process only.
    pub secret: Option<Vec<u8>>,
    /// Where the other replicas reach this one's endpoint. A URL with no path stands for `/mcp`.
    #[cfg(all(feature = "http", feature = "client"))]
    pub replica: Option<url::Url>,
}

impl ServerOptions {
    fn replica_url(&self) -> Option<ReplicaUrl> {
        #[cfg(all(feature = "http", feature = "client"))]
        return self.replica.as_ref().map(url::Url::to_string);
        #[cfg(not(all(feature = "http", feature = "client")))]
        None
    }
}

/// Serves a [`Service`]. Clones share their limits and sessions.
pub struct Server<S: Service>(pub(crate) Arc<ServerState<S>>);

pub(crate) struct ServerState<S: Service> {
    pub service: Arc<S>,
    pub server_info: Json,
    pub limits: Limits,
    pub sealer: Sealer,
    #[cfg(feature = "http")]
    pub sessions: SessionCache,
    pub questions: PendingQuestions<S::Caller>,
    pub calls: Arc<ConcurrencyLimit>,
    pub streams: ConcurrencyLimit,
}

impl<S: Service> Server<S> {
    /// A server for `service`.
    pub fn new(service: Arc<S>, options: ServerOptions) -> Self {
        let limits = &options.limits;
        Self(Arc::new(ServerState {
            server_info: to_json(service.implementation()),
            service,
            sealer: Sealer::new(options.secret.as_deref(), options.replica_url()),
            #[cfg(feature = "http")]
            sessions: SessionCache::new(limits),
            questions: PendingQuestions::new(),
            calls: ConcurrencyLimit::new("calls in flight", limits.calls_per_caller, None)
                .with_unsent_bytes_per_caller(limits.unsent_bytes_per_caller)
                .into(),
            streams: ConcurrencyLimit::new("open streams", limits.streams_per_caller, Some(limits.streams)),
            limits: options.limits,
        }))
    }
}

impl<S: Service> Clone for Server<S> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}
