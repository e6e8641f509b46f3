//! The state that an endpoint's requests and background tasks share.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Once, Weak};
use std::time::Duration;

use arc_swap::ArcSwap;
use mullion_wire::Implementation;
use tokio::sync::{Mutex, OwnedMutexGuard, watch};
use tokio::time::Instant;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use super::pieces::Pieces;
use crate::Settings;
use crate::builtins::Builtins;
use crate::catalogue::{Keeper, News, Snapshot};
use crate::flow::Flows;

pub(crate) struct Core {
    pub snapshot: ArcSwap<Snapshot>,
    /// Ticks after each new snapshot.
    pub published: watch::Sender<()>,
    /// How many streams have woken for the latest snapshot.
    pub woken: AtomicU32,
    pub keeper: Arc<Mutex<Keeper>>,
    pub own_builtins: Vec<Builtins>,
    pub pieces: Pieces,
    pub flows: Flows,
    pub lease: super::lease::Lease,
    #[cfg(feature = "store")]
    pub store: Option<mullion_store::Store>,
    #[cfg(feature = "store")]
    pub recorder: Option<super::audit::Recorder>,
    #[cfg(feature = "embeddings")]
    pub meaning: super::meaning::Meaning,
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

impl Core {
    pub fn stopping(&self) -> &CancellationToken {
        self.stopping.token()
    }

    pub async fn configure(self: &Arc<Self>, settings: Settings) {
        let mut keeper = self.keeper.clone().lock_owned().await;
        keeper.configure(settings, &self.own_builtins);
        self.publish(keeper).await;
    }

    /// Brings the snapshot up to the store's revision.
    #[cfg(feature = "store")]
    pub async fn catch_up(self: &Arc<Self>) -> Result<mullion_store::Revision, mullion_store::Error> {
        let mut guard = self.keeper.clone().lock_owned().await;
        let keeper = &mut *guard;
        let before = keeper.stored.state.revision;
        keeper.stored.catch_up(&mut keeper.touched).await?;
        let revision = keeper.stored.state.revision;
        if revision != before || !keeper.touched.is_empty() {
            self.publish(guard).await;
        }
        Ok(revision)
    }

    /// Rebuilds what was touched, and swaps the snapshot. The swap happens even if this future is dropped.
    async fn publish(self: &Arc<Self>, keeper: OwnedMutexGuard<Keeper>) {
        let Some(mut guard) = self.rebuild(keeper).await else { return };
        let keeper = &mut *guard;
        if keeper.unseen.is_empty() {
            return;
        }
        match keeper.stored.record_first_seen(keeper.unseen.clone(), &mut keeper.touched).await {
            Ok(recorded) => {
                keeper.unseen.clear();
                if recorded {
                    self.rebuild(guard).await;
                }
            }
            Err(error) => tracing::error!(%error, "could not record which tools are read-only"),
        }
    }

    async fn rebuild(
        self: &Arc<Self>,
        mut keeper: OwnedMutexGuard<Keeper>,
    ) -> Option<OwnedMutexGuard<Keeper>> {
        if self.stopping().is_cancelled() {
            return None;
        }
        let core = self.clone();
        let rebuilding = tokio::task::spawn_blocking(move || {
            core.snapshot.store(Arc::new(keeper.rebuild()));
            core.woken.store(0, Ordering::Relaxed);
            core.published.send_replace(());
            keeper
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

    /// Runs `work` in the background until the endpoint stops.
    pub fn background(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(self.stopping().clone().run_until_cancelled_owned(work));
    }
}

/// Rebuilds the apps whose providers have said something new.
pub(super) async fn follow_providers(core: Weak<Core>, news: Arc<News>) {
    loop {
        news.arrived.notified().await;
        let Some(core) = core.upgrade() else { return };
        core.publish(core.keeper.clone().lock_owned().await).await;
    }
}

/// Takes on the changes that other processes commit.
#[cfg(feature = "store")]
pub(super) async fn follow_store(
    core: Weak<Core>,
    store: mullion_store::Store,
    mut seen: mullion_store::Revision,
) {
    loop {
        store.changed(seen).await;
        let Some(core) = core.upgrade() else { return };
        match core.catch_up().await {
            Ok(revision) => seen = revision,
            Err(error) => {
                tracing::error!(%error, "could not read the store's changes");
                tokio::time::sleep(Duration::from_millis(250)).await;
            }
        }
    }
}
