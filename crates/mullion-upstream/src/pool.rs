//! An upstream's instances, and who gets which.

use std::collections::HashMap;
use std::sync::{Arc, Once};
use std::time::Duration;

use mullion::Caller;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::Isolation;
use crate::instance::{Instance, Lease};
use crate::launcher::Launcher;
use crate::offers::Offers;
use crate::settings::Settings;
use crate::supervisor::Supervisor;

/// The tenant of callers who were given none.
const DEFAULT_TENANT: &str = "default";

pub(crate) struct Pool {
    pub launcher: Launcher,
    pub offers: Offers,
    pub stopping: CancellationToken,
    /// The instance that lists. It never counts as idle.
    lister: Arc<Instance>,
    lister_started: Once,
    others: Mutex<HashMap<String, Arc<Instance>>>,
    /// One for each of the others, held until its process is gone.
    places: Semaphore,
    supervisors: TaskTracker,
}

impl Pool {
    pub fn new(settings: Settings) -> Self {
        let stopping = CancellationToken::new();
        Self {
            places: Semaphore::new(settings.max_instances.min(Semaphore::MAX_PERMITS)),
            launcher: Launcher::new(settings),
            offers: Offers::default(),
            lister: Arc::new(Instance::new(stopping.child_token())),
            lister_started: Once::new(),
            stopping,
            others: Mutex::default(),
            supervisors: TaskTracker::new(),
        }
    }

    pub fn start(self: &Arc<Self>) {
        self.lister_started.call_once(|| {
            let pool = self.clone();
            self.supervisors.spawn(async move {
                Supervisor { launcher: &pool.launcher, instance: &pool.lister, offers: Some(&pool.offers) }
                    .run()
                    .await;
            });
        });
    }

    pub async fn stop(&self) {
        self.stopping.cancel();
        self.supervisors.close();
        self.supervisors.wait().await;
    }

    /// The instance that serves `caller`, which is started if there is none.
    pub fn lease(self: &Arc<Self>, caller: &Caller) -> Result<Lease, String> {
        let Settings { isolation, max_instances, .. } = self.launcher.settings;
        let key = match isolation {
            Isolation::Tenant if caller.tenant() != DEFAULT_TENANT => caller.tenant().to_owned(),
            Isolation::Caller => owner(caller),
            Isolation::Shared | Isolation::Tenant => {
                self.start();
                return Ok(Lease::new(&self.lister));
            }
        };
        let mut others = self.others.lock();
        if let Some(instance) = others.get(&key) {
            return Ok(Lease::new(instance));
        }
        if others.len() >= max_instances {
            let idle = others.iter().filter_map(|(key, instance)| Some((instance.idle_since()?, key)));
            let longest_idle = idle.min().map(|(_, key)| key.clone());
            let evicted = longest_idle.and_then(|key| others.remove(&key));
            evicted
                .ok_or_else(|| format!("all {max_instances} of its instances are in use"))?
                .stopping
                .cancel();
        }
        let instance = Arc::new(Instance::new(self.stopping.child_token()));
        let lease = Lease::new(&instance);
        others.insert(key.clone(), instance.clone());
        self.supervisors.spawn(self.clone().keep(key, instance));
        Ok(lease)
    }

    /// Runs a tenant's or a caller's instance until it is stopped, evicted or idle.
    async fn keep(self: Arc<Self>, key: String, instance: Arc<Instance>) {
        let Some(_place) = instance.stopping.run_until_cancelled(self.places.acquire()).await else { return };
        let supervisor = Supervisor { launcher: &self.launcher, instance: &instance, offers: None };
        tokio::join!(
            supervisor.run(),
            instance.stopping.run_until_cancelled(self.end_when_idle(&key, &instance))
        );
    }

    async fn end_when_idle(&self, key: &str, instance: &Instance) {
        let idle_timeout = self.launcher.settings.idle_timeout;
        loop {
            tokio::time::sleep((idle_timeout / 4).clamp(Duration::from_millis(10), Duration::from_secs(30)))
                .await;
            // Leases are given under this lock, so none can come between the check and the removal.
            let mut others = self.others.lock();
            let is_idle = instance.idle_since().is_some_and(|since| since.elapsed() >= idle_timeout);
            if is_idle && !instance.stopping.is_cancelled() {
                others.remove(key);
                return instance.stopping.cancel();
            }
        }
    }
}

/// Tells callers apart, whatever characters their names have.
pub(crate) fn owner(caller: &Caller) -> String {
    format!("{}:{}{}", caller.tenant().len(), caller.tenant(), caller.user())
}
