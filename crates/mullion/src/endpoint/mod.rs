//! The endpoint: what serves requests.

#[cfg(feature = "store")]
pub(crate) mod audit;
#[cfg(feature = "tokens")]
mod budget;
mod builder;
pub(crate) mod call;
pub(crate) mod client;
mod content;
pub(crate) mod core;
pub(crate) mod explain;
mod front;
#[cfg(feature = "http")]
pub(crate) mod http;
mod lease;
mod list;
#[cfg(feature = "embeddings")]
mod meaning;
mod pieces;
mod sign_in;
pub(crate) mod standing;
pub(crate) mod status;
mod suggest;
mod trace;
mod watch;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use mullion_access::Principal;
use mullion_wire::{RpcError, Server};
use tokio::io::{AsyncRead, AsyncWrite};

pub use self::builder::EndpointBuilder;
use self::core::Core;
use self::front::Front;
use self::standing::Standing;
use crate::{AppStatus, Caller, Error, Explanation, Settings};

/// Well within the half minute after which orchestrators kill a process.
const SHUTDOWN_WAIT: Duration = Duration::from_secs(10);

/// Serves [`Settings`] to callers. Clones share it.
///
/// Call [`shutdown`](Self::shutdown) before the program ends, so that providers stop and the audit log is whole.
#[derive(Clone)]
pub struct Endpoint {
    pub(crate) core: Arc<Core>,
}

impl Endpoint {
    /// Starts an endpoint with no store. Its apps go on starting in the background.
    pub async fn start(settings: Settings) -> Result<Self, Error> {
        Self::builder(settings).start().await
    }

    /// Takes on new settings. Providers that are in both keep running, and only what changed is compiled again.
    pub async fn reconfigure(&self, settings: Settings) {
        self.core.configure(settings).await;
    }

    /// Waits until every app has started or failed.
    pub async fn ready(&self) {
        self.core.wait_until(None, |snapshot| !snapshot.starting).await;
    }

    /// Whether a load balancer should send requests here: the apps have all started or failed once, the
    /// state is known to be current, and the endpoint is not stopping.
    pub fn is_ready(&self) -> bool {
        self.core.snapshot.load().has_settled
            && self.core.lease.is_held()
            && !self.core.stopping().is_cancelled()
    }

    /// Ends the notification streams, stops the providers and writes out the audit log, in bounded time.
    pub async fn shutdown(&self) {
        // What a list first showed may still be on its way to the store, and must not be forgotten.
        drop(tokio::time::timeout(SHUTDOWN_WAIT / 4, self.core.keeper.lock()).await);
        self.core.stopping().cancel();
        self.core.keeper.lock().await.stop_all();
        self.core.tasks.close();
        let finishing = async {
            self.core.tasks.wait().await;
            #[cfg(feature = "store")]
            if let Some(recorder) = &self.core.recorder {
                recorder.flush().await;
            }
        };
        if tokio::time::timeout(SHUTDOWN_WAIT, finishing).await.is_err() {
            tracing::warn!("a provider has not stopped, or the last calls have not reached the audit log");
        }
    }

    /// The user with this id, in its own tenant, if it is declared or the store has a key or a group for it.
    pub fn user(&self, id: &Principal) -> Option<Caller> {
        let snapshot = self.core.snapshot.load();
        let tenant = snapshot.tenant_of(id).cloned().or_else(|| snapshot.members.get(id).cloned())?;
        Some(Caller::new(id.clone()).in_tenant(tenant))
    }

    /// Says why the action with this flat name is offered to `caller` or withheld. It is for administrators.
    pub fn explain(&self, caller: &Caller, tool: &str) -> Result<Explanation, RpcError> {
        Ok(Standing::new(&self.core, &caller.clone().into())?.explain(tool))
    }

    /// Each app's status, in slug order. It is for the cluster's administrators.
    pub fn apps(&self) -> Vec<AppStatus> {
        self.core.snapshot.load().statuses(None)
    }

    /// The store, if the endpoint has one.
    #[cfg(feature = "store")]
    pub fn store(&self) -> Option<&mullion_store::Store> {
        self.core.store.as_ref()
    }

    /// How many calls have not reached the audit log, because the store was too slow or failed.
    #[cfg(feature = "store")]
    pub fn lost_audit_records(&self) -> u64 {
        self.core.recorder.as_ref().map_or(0, audit::Recorder::lost)
    }

    /// Serves `caller` on standard input and output, until the input ends.
    pub async fn serve_stdio(&self, caller: Caller) -> Result<(), Error> {
        self.client(caller).serve_stdio().await
    }

    fn server(&self, front: Front) -> Server<Front> {
        Server::new(Arc::new(front), self.core.server.clone())
    }
}

impl crate::Client {
    /// Serves this client's view on standard input and output, until the input ends.
    pub async fn serve_stdio(&self) -> Result<(), Error> {
        self.serving_stdio().await
    }

    /// Boxed, so that the server is compiled once, here, rather than in each program that serves.
    #[inline(never)]
    fn serving_stdio(&self) -> BoxFuture<'_, Result<(), Error>> {
        Box::pin(self.serve_lines(tokio::io::stdin(), tokio::io::stdout()))
    }

    /// Serves this client's view as over stdio, on any pair of streams, until `reader` ends.
    pub async fn serve_lines(
        &self,
        reader: impl AsyncRead + Unpin,
        writer: impl AsyncWrite + Unpin,
    ) -> Result<(), Error> {
        let server = self.endpoint.server(Front::new(&self.endpoint));
        Ok(server.serve_lines(self.asker.clone(), reader, writer).await?)
    }
}
