//! The endpoint: what serves requests.

#[cfg(feature = "store")]
pub(crate) mod approvals;
pub(crate) mod client;
#[cfg(feature = "http")]
pub(crate) mod http;
#[cfg(feature = "tokens")]
pub(crate) mod listing;
mod service;
mod sign_in;
#[cfg(feature = "http")]
mod sign_in_attempt;
mod stdio;
mod watch;

use std::sync::Arc;
use std::time::Duration;

use mullion_access::Principal;
use mullion_wire::{RpcError, Server};

use self::service::WireService;
use crate::caller::Caller;
use crate::catalogue::status::AppStatus;
use crate::decision::AccessContext;
use crate::decision::explain::{Explanation, explain};
#[cfg(feature = "guards")]
use crate::pipeline::rehearsal::{CallExplanation, rehearse};
use crate::runtime::Runtime;
use crate::settings::Settings;

/// Well within the half minute after which orchestrators kill a process.
const SHUTDOWN_WAIT: Duration = Duration::from_secs(10);

/// Serves [`Settings`] to callers. Clones share it.
///
/// Call [`shutdown`](Self::shutdown) before the program ends, so that providers stop and the audit log is whole.
#[derive(Clone)]
pub struct Endpoint {
    pub(crate) runtime: Arc<Runtime>,
}

impl Endpoint {
    /// Applies new settings. Providers that are in both keep running, and only what changed is compiled again.
    pub async fn reconfigure(&self, settings: Settings) {
        self.runtime.configure(settings).await;
    }

    /// Waits until every app has started or failed.
    pub async fn ready(&self) {
        self.runtime.wait_until(None, |snapshot| !snapshot.starting).await;
    }

    /// Whether a load balancer should send requests here: the apps have all started or failed once, the
    /// state is known to be current, and the endpoint is not stopping.
    pub fn is_ready(&self) -> bool {
        self.runtime.snapshot.load().has_settled
            && self.runtime.lease.is_held()
            && !self.runtime.stopping().is_cancelled()
    }

    /// Ends the notification streams, stops the providers and writes out the audit log, in bounded time.
    pub async fn shutdown(&self) {
        // What a list first showed may still be on its way to the store, and must not be forgotten.
        drop(tokio::time::timeout(SHUTDOWN_WAIT / 4, self.runtime.writer.lock()).await);
        self.runtime.stopping().cancel();
        self.runtime.writer.lock().await.stop_all();
        self.runtime.tasks.close();
        let finishing = async {
            self.runtime.tasks.wait().await;
            self.runtime.record_abandoned(None).await;
            #[cfg(feature = "store")]
            if let Some(audit) = &self.runtime.audit {
                audit.finish().await;
            }
        };
        if tokio::time::timeout(SHUTDOWN_WAIT, finishing).await.is_err() {
            crate::log::warning!(
                "a provider has not stopped, or the last calls have not reached the audit log"
            );
        }
    }

    /// The user with this id, in its own tenant, if it is declared or has had a stored key, or is in a stored group.
    pub fn user(&self, id: &Principal) -> Option<Caller> {
        let snapshot = self.runtime.snapshot.load();
        let tenant = snapshot.users.tenant_of(id)?.clone();
        Some(Caller::new(id.clone()).in_tenant(tenant))
    }

    /// Says why an action (by its flat name), a prompt or a resource is offered to `caller` or withheld.
    /// It is for administrators.
    pub fn explain(&self, caller: &Caller, tool: &str) -> Result<Explanation, RpcError> {
        Ok(explain(&AccessContext::new(&self.runtime, &caller.clone().into())?, tool))
    }

    /// Says what would become of one call, without making it. It is for administrators.
    #[cfg(feature = "guards")]
    pub async fn explain_call(
        &self,
        caller: &Caller,
        tool: &str,
        arguments: Option<mullion_wire::Json>,
    ) -> Result<CallExplanation, RpcError> {
        arguments.iter().try_for_each(|arguments| self.runtime.server.limits.check(arguments))?;
        Ok(rehearse(AccessContext::new(&self.runtime, &caller.clone().into())?, tool, arguments).await)
    }

    /// Each app's status, in slug order. It is for the cluster's administrators.
    pub fn apps(&self) -> Vec<AppStatus> {
        self.runtime.snapshot.load().statuses(None)
    }

    /// The settings' restrictions that can never take effect, such as a deny of a misspelt tool.
    ///
    /// Those on an app that is not ready cannot be judged, and are left out.
    pub fn ineffective_restrictions(&self) -> Vec<String> {
        let of_apps = self.apps().into_iter().flat_map(|AppStatus { slug, ineffective, .. }| {
            ineffective.into_iter().map(move |problem| format!("{slug}: {problem}"))
        });
        of_apps.chain(self.runtime.snapshot.load().ineffective.iter().cloned()).collect()
    }

    /// Waits until search uses the model for every app that has started, or says why it never will.
    #[cfg(feature = "embeddings")]
    pub async fn search_ready(&self) -> Result<(), String> {
        crate::runtime::embedding::ready(&self.runtime).await
    }

    /// The store, if the endpoint has one.
    #[cfg(feature = "store")]
    pub fn store(&self) -> Option<&mullion_store::Store> {
        self.runtime.store.as_ref()
    }

    /// Applies now what other processes have committed to the store, as it does by itself a moment later.
    #[cfg(feature = "store")]
    pub async fn catch_up(&self) -> Result<(), mullion_store::Error> {
        self.runtime.catch_up().await.map(drop)
    }

    /// Whether the state is known to be current. While it is not, requests are refused.
    pub fn holds_lease(&self) -> bool {
        self.runtime.lease.is_held()
    }

    /// Adds a record of the host's own to the audit log. It is written with the next batch of calls.
    #[cfg(feature = "store")]
    pub fn append_audit(&self, record: mullion_store::AuditRecord) {
        if let Some(audit) = &self.runtime.audit {
            audit.push(record);
        }
    }

    /// How many records have not reached the audit log, because too many were waiting for the store.
    #[cfg(feature = "store")]
    pub fn lost_audit_records(&self) -> u64 {
        self.runtime.audit.as_ref().map_or(0, |audit| audit.lost())
    }

    fn server(&self, service: WireService) -> Server<WireService> {
        Server::new(Arc::new(service), self.runtime.server.clone())
    }
}
