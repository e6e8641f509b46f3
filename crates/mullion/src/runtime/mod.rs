//! The state that an endpoint's requests and background tasks share.

pub(crate) mod background;
mod content_cache;
#[cfg(feature = "embeddings")]
pub(crate) mod embedding;
#[cfg(feature = "results")]
pub(crate) mod kept_results;
mod last_instances;
pub(crate) mod lease;
pub(crate) mod list_cache;
mod missed_instructions;
#[cfg(feature = "embeddings")]
pub(crate) mod semantic_search;

use std::sync::{Arc, Once};
use std::time::{Duration, SystemTime};

use arc_swap::ArcSwap;
use futures_util::FutureExt;
use mullion_wire::Implementation;
use mullion_wire::background::{blocking, spawn_tracked};
use tokio::sync::{Mutex, OwnedMutexGuard, watch};
use tokio::time::Instant;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use self::content_cache::ContentCache;
use self::last_instances::LastInstances;
use self::lease::Lease;
use self::list_cache::ListCache;
use self::missed_instructions::MissedInstructions;
use crate::catalogue::{CatalogueWriter, Snapshot};
use crate::recording::{CallRecord, Outcome, SuspendedCalls};
use crate::settings::{Builtins, Settings};
use crate::workflow::WorkflowStates;

/// Within the minute after which proxies give a request up.
#[cfg(feature = "store")]
const INSPECTION_TIMEOUT: Duration = Duration::from_secs(55);

pub(crate) struct Runtime {
    pub snapshot: ArcSwap<Snapshot>,
    /// Ticks after each new snapshot.
    pub published: watch::Sender<()>,
    pub writer: Arc<Mutex<CatalogueWriter>>,
    pub own_builtins: Vec<Builtins>,
    pub lists: ListCache,
    pub contents: ContentCache,
    pub missed_instructions: MissedInstructions,
    #[cfg(feature = "results")]
    pub results: kept_results::KeptResults,
    pub last_instances: LastInstances,
    pub suspended: SuspendedCalls,
    pub workflows: WorkflowStates,
    pub lease: Lease,
    #[cfg(feature = "store")]
    pub store: Option<mullion_store::Store>,
    #[cfg(feature = "store")]
    pub audit: Option<Arc<crate::recording::AuditWriter>>,
    #[cfg(feature = "embeddings")]
    pub semantic_search: semantic_search::SemanticSearch,
    pub implementation: Implementation,
    pub server: mullion_wire::ServerOptions,
    pub started: Instant,
    /// Says, once, that an answer has gone without an app that is still starting.
    pub slow_start_warning: Once,
    /// Ends the background tasks, at shutdown or when the last handle is dropped.
    pub stopping: DropGuard,
    /// What shutdown waits for.
    pub tasks: TaskTracker,
}

impl Runtime {
    pub fn stopping(&self) -> &CancellationToken {
        self.stopping.token()
    }

    pub async fn configure(self: &Arc<Self>, settings: Settings) {
        let mut writer = self.writer.clone().lock_owned().await;
        writer.configure(settings, &self.own_builtins);
        self.publish(writer).await;
    }

    /// Brings the snapshot up to the store's revision.
    #[cfg(feature = "store")]
    pub async fn catch_up(self: &Arc<Self>) -> Result<mullion_store::Revision, mullion_store::Error> {
        let mut guard = self.writer.clone().lock_owned().await;
        let writer = &mut *guard;
        let before = writer.stored.state.revision;
        writer.stored.catch_up(&mut writer.stale).await?;
        let revision = writer.stored.state.revision;
        if revision != before || !writer.stale.is_empty() {
            self.publish(guard).await;
        }
        Ok(revision)
    }

    /// Puts what the app's providers offer just now into the snapshot. One that is off is started for that, and
    /// stopped again, even if this future is dropped.
    #[cfg(feature = "store")]
    pub async fn inspect(self: &Arc<Self>, app: &mullion_access::Slug) -> Result<(), String> {
        let (runtime, app) = (self.clone(), app.clone());
        let inspection = mullion_wire::background::detached(async move {
            let mut writer = runtime.writer.clone().lock_owned().await;
            writer.begin_inspection(&app);
            runtime.publish(writer).await;
            let listing = async {
                let is_starting =
                    |it: &Snapshot| it.apps.get(&app).is_some_and(|it| it.readiness.is_starting());
                runtime.wait_until(None, |snapshot| !is_starting(snapshot)).await;
                let relistings = runtime.writer.lock().await.relist(&app);
                futures_util::future::try_join_all(relistings).await.map(drop)
            };
            let listed = tokio::time::timeout(INSPECTION_TIMEOUT, listing).await;
            let mut writer = runtime.writer.clone().lock_owned().await;
            writer.end_inspection(&app);
            runtime.publish(writer).await;
            listed.unwrap_or_else(|_| Err("it did not list them in time".to_owned()))
        });
        inspection.await.map_err(|error| error.to_string())?
    }

    /// Rebuilds what is stale, and swaps the snapshot. The swap happens even if this future is dropped.
    async fn publish(self: &Arc<Self>, writer: OwnedMutexGuard<CatalogueWriter>) {
        let Some(mut guard) = self.rebuild(writer).await else { return };
        let writer = &mut *guard;
        if writer.unrecorded.is_empty() {
            return;
        }
        match writer.stored.record_first_seen(writer.unrecorded.clone(), &mut writer.stale).await {
            Ok(recorded) => {
                writer.unrecorded.clear();
                if recorded {
                    self.rebuild(guard).await;
                }
            }
            Err(error) => crate::log::error!(%error, "could not record which tools are read-only"),
        }
    }

    async fn rebuild(
        self: &Arc<Self>,
        mut writer: OwnedMutexGuard<CatalogueWriter>,
    ) -> Option<OwnedMutexGuard<CatalogueWriter>> {
        if self.stopping().is_cancelled() {
            return None;
        }
        let runtime = self.clone();
        let rebuilding = blocking(move || {
            runtime.snapshot.store(Arc::new(writer.rebuild()));
            runtime.published.send_replace(());
            writer
        });
        rebuilding.await.ok()
    }

    /// Waits until `settled` holds of the snapshot, or `deadline` passes.
    pub async fn wait_until(&self, deadline: Option<Instant>, settled: impl Fn(&Arc<Snapshot>) -> bool) {
        let mut published = self.published.subscribe();
        let waiting = published.wait_for(|()| settled(&self.snapshot.load()));
        let deadline = deadline.unwrap_or_else(|| Instant::now() + Duration::from_secs(365 * 24 * 60 * 60));
        self.stopping().run_until_cancelled(tokio::time::timeout_at(deadline, waiting)).await;
    }

    /// Whether requests go into the audit log under the settings of `snapshot`.
    pub fn audits_calls(&self, snapshot: &Snapshot) -> bool {
        #[cfg(feature = "store")]
        let has_log = self.audit.is_some();
        #[cfg(not(feature = "store"))]
        let has_log = false;
        has_log && snapshot.host.audit.calls
    }

    /// Tells the observers and the audit log how a request ended.
    pub fn record(&self, mut record: CallRecord, outcome: Outcome<'_>) {
        record.tell_observers(outcome.ending);
        #[cfg(feature = "store")]
        if let Some(audit) = self.audit.as_ref().filter(|_| record.is_audited) {
            audit.push(record.into_audit(outcome));
        }
    }

    /// Tells the host that a request for approval was made or answered. Shutdown waits for that.
    #[cfg(feature = "store")]
    pub fn announce(&self, request: &mullion_store::ApprovalRequest) {
        let settings = &self.snapshot.load().host.approvals;
        let Some(notify) = &settings.notifier else { return };
        spawn_tracked(
            &self.tasks,
            notify(crate::settings::ApprovalEvent {
                id: request.id.clone(),
                state: request.state.as_str(),
                caller: request.caller.clone(),
                tenant: request.tenant.clone(),
                tool: request.tool.clone(),
                needs: request.approval.to_string(),
                answered_by: request.answered_by.clone(),
                url: settings.url_of(&request.id),
                expires: request.expires.into(),
            }),
        );
    }

    /// Records the calls that wait for input, and cannot be resumed here after `time`. With no time, that is all of them.
    pub async fn record_abandoned(&self, time: Option<SystemTime>) {
        for record in self.suspended.abandoned_by(time).await {
            self.record(record, crate::observer::Ending::AskedForInput.into());
        }
    }

    /// Runs `work` in the background until the endpoint stops.
    pub fn background(&self, work: impl Future<Output = ()> + Send + 'static) {
        spawn_tracked(&self.tasks, self.stopping().clone().run_until_cancelled_owned(work).map(drop));
    }
}
