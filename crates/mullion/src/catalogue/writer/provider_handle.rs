//! Following what a provider offers.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::{FutureExt, StreamExt, stream};
use mullion_access::Slug;
use mullion_wire::background;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use crate::provider::{BoxFuture, Offer, Provider};

/// The apps whose providers have made a new offer. `None` is the registry that is served alone.
#[derive(Default)]
pub(crate) struct ChangedApps {
    apps: Mutex<BTreeSet<Option<Slug>>>,
    pub arrived: Notify,
}

impl ChangedApps {
    fn insert(&self, app: Option<Slug>) {
        self.apps.lock().insert(app);
        self.arrived.notify_one();
    }

    pub(super) fn take(&self) -> BTreeSet<Option<Slug>> {
        std::mem::take(&mut self.apps.lock())
    }
}

pub(crate) type Relisting = BoxFuture<'static, Result<(), String>>;

pub(super) type Latest = Option<Arc<Result<Offer, String>>>;

/// A provider, and its latest offer or failure.
pub(super) struct ProviderHandle {
    pub provider: Arc<dyn Provider>,
    latest: Arc<Mutex<Latest>>,
    following: Option<AbortOnDropHandle<()>>,
    /// Set while a stop may still be under way, and cancelled when it is over.
    stopping: Option<CancellationToken>,
}

impl ProviderHandle {
    pub fn new(provider: Arc<dyn Provider>) -> Self {
        Self { provider, latest: Arc::default(), following: None, stopping: None }
    }

    pub fn is_running(&self) -> bool {
        self.following.is_some()
    }

    pub fn latest(&self) -> Latest {
        self.latest.lock().clone()
    }

    pub fn has_offered(&self) -> bool {
        self.latest().is_some_and(|latest| latest.is_ok())
    }

    pub fn is_provisional(&self) -> bool {
        self.latest().is_some_and(|latest| (*latest).as_ref().is_ok_and(|offer| offer.is_provisional))
    }

    pub fn has_failed(&self) -> bool {
        self.latest().is_some_and(|latest| latest.is_err())
    }

    /// Starts the provider. If it has run before, its last offer stands until it makes a new one.
    pub fn start(&mut self, app: Option<Slug>, changed_apps: Arc<ChangedApps>) {
        let (provider, latest) = (self.provider.clone(), self.latest.clone());
        let stopping = self.stopping.take().filter(|stopping| !stopping.is_cancelled());
        let offers = if let Some(stopping) = stopping {
            *latest.lock() = None;
            stream::once(stopping.cancelled_owned().map(move |()| provider.start())).flatten().boxed()
        } else {
            provider.start()
        };
        let mut offers = offers.fuse();
        // An offer that is there at once is part of the next snapshot.
        if let Some(first) = tokio::task::coop::unconstrained(offers.next()).now_or_never().flatten() {
            *latest.lock() = Some(Arc::new(first));
        }
        let following = background::spawn(async move {
            let publish = |offer| {
                *latest.lock() = Some(Arc::new(offer));
                changed_apps.insert(app.clone());
            };
            while let Some(offer) = offers.next().await {
                publish(offer);
            }
            if latest.lock().is_none() {
                publish(Err("its provider ended without offering anything".to_owned()));
            }
        });
        self.following = Some(AbortOnDropHandle::new(following));
    }

    /// Has the provider list afresh, and takes that as its latest offer. If it fails, the earlier one stands.
    pub fn relist(&self, app: Slug, changed_apps: Arc<ChangedApps>) -> Relisting {
        let (provider, latest) = (self.provider.clone(), self.latest.clone());
        Box::pin(async move {
            if let Some(offer) = provider.relist().await? {
                *latest.lock() = Some(Arc::new(Ok(offer)));
                changed_apps.insert(Some(app));
            }
            Ok(())
        })
    }

    /// Drops the last offer of a provider that is not running, so that it does not stand when it starts again.
    #[cfg(feature = "store")]
    pub fn forget_stale_offer(&self) {
        self.latest.lock().take_if(|_| !self.is_running());
    }

    /// Stops following the provider, and stops it too unless another app `shares` it.
    pub fn stop(&mut self, shares: impl FnOnce(&Arc<dyn Provider>) -> bool, tasks: &TaskTracker) {
        if self.following.take().is_none() || shares(&self.provider) {
            return;
        }
        let (provider, over) =
            (self.provider.clone(), self.stopping.insert(CancellationToken::new()).clone());
        begin(
            tasks,
            Box::pin(async move {
                let _over = over.drop_guard();
                provider.stop().await;
            }),
        );
    }

    /// Has the provider stop once its calls have ended, or else at `shutdown`.
    pub fn retire(self, shutdown: CancellationToken, tasks: &TaskTracker) {
        let provider = self.provider;
        if self.following.is_some() {
            begin(
                tasks,
                Box::pin(async move {
                    if shutdown.run_until_cancelled(provider.retire()).await.is_none() {
                        provider.stop().await;
                    }
                }),
            );
        }
    }
}

/// Runs `stopping` as far as it goes without waiting, so that a provider which stops at once can start again at once.
fn begin(tasks: &TaskTracker, mut stopping: BoxFuture<'static, ()>) {
    if (&mut stopping).now_or_never().is_none() {
        background::spawn_tracked(tasks, stopping);
    }
}
