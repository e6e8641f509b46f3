//! An upstream's instances, and who gets which.

use std::collections::HashMap;
use std::sync::{Arc, Once};
use std::time::Duration;

use mullion::Caller;
use mullion::access::Tenant;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::Isolation;
use crate::instance::{Instance, Lease};
use crate::keyring::{Keyring, Keys, Lookup};
use crate::launcher::Launcher;
use crate::offers::Offers;
use crate::settings::Settings;
use crate::supervisor::Supervisor;

/// How often the credentials that list are looked up. They may be set by another process.
const LISTING_KEYS_EVERY: Duration = Duration::from_secs(1);
/// The same for a caller's instance between calls, which bounds how long a subscription outlasts them.
const CALLER_KEYS_EVERY: Duration = Duration::from_secs(30);

pub(crate) struct Pool {
    pub launcher: Arc<Launcher>,
    pub offers: Offers,
    pub stopping: CancellationToken,
    /// The instance that lists, unless there is a keyring. It never counts as idle.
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
        let launcher = Arc::new(Launcher::new(settings));
        Self {
            places: Semaphore::new(launcher.settings.max_instances.min(Semaphore::MAX_PERMITS)),
            offers: Offers::default(),
            lister: Arc::new(Instance::new(launcher.clone(), stopping.child_token())),
            lister_started: Once::new(),
            launcher,
            stopping,
            others: Mutex::default(),
            supervisors: TaskTracker::new(),
        }
    }

    pub fn start(self: &Arc<Self>) {
        self.lister_started.call_once(|| {
            let pool = self.clone();
            self.supervisors.spawn(async move {
                match pool.keyring() {
                    Some(keyring) => pool.list_with(keyring).await,
                    None => Supervisor::new(&pool.lister, Some(&pool.offers)).run().await,
                }
            });
        });
    }

    pub async fn stop(&self) {
        self.stopping.cancel();
        self.supervisors.close();
        self.supervisors.wait().await;
    }

    /// Whether the endpoint follows this instance's list.
    pub fn lists_from(&self, instance: &Instance) -> bool {
        std::ptr::eq(&*self.lister, instance)
    }

    fn keyring(&self) -> Option<&dyn Keyring> {
        self.launcher.settings.keyring.as_deref()
    }

    /// Lists with whichever credentials are meant for that, for as long as there are any.
    async fn list_with(&self, keyring: &dyn Keyring) {
        while let Some(lookup) = self.stopping.run_until_cancelled(keyring.for_listing()).await {
            *self.offers.stand_in.lock() = keyring.pinned_tools().await;
            match lookup {
                Ok(Lookup::Found(keys)) => {
                    let instance = self.instance(Some(keys));
                    let outdated = async {
                        while !instance.is_outdated_by(&keyring.for_listing().await) {
                            sleep(LISTING_KEYS_EVERY).await;
                        }
                        instance.stopping.cancel();
                    };
                    let supervisor = Supervisor::new(&instance, Some(&self.offers));
                    tokio::join!(supervisor.run(), instance.stopping.run_until_cancelled(outdated));
                }
                Ok(Lookup::Missing(reason)) | Err(reason) => {
                    self.offers.fail(&self.launcher.journal.failure(&reason));
                    self.stopping.run_until_cancelled(sleep(LISTING_KEYS_EVERY)).await;
                }
            }
        }
    }

    fn instance(&self, keys: Option<Keys>) -> Arc<Instance> {
        let launcher = keys.map_or_else(|| self.launcher.clone(), |keys| Arc::new(self.launcher.with(keys)));
        Arc::new(Instance::new(launcher, self.stopping.child_token()))
    }

    /// The instance that serves `caller`, which is started if there is none.
    pub async fn lease(self: &Arc<Self>, caller: &Caller) -> Result<Lease, String> {
        let Settings { isolation, max_instances, .. } = self.launcher.settings;
        let key = match isolation {
            Isolation::Caller => owner(caller),
            Isolation::Tenant if *caller.tenant_id() != Tenant::default() || self.keyring().is_some() => {
                caller.tenant().to_owned()
            }
            Isolation::Shared | Isolation::Tenant => {
                self.start();
                return Ok(Lease::new(&self.lister));
            }
        };
        let keys = self.keys(&key, caller).await?;
        let mut others = self.others.lock();
        if let Some(instance) = others.get(&key).filter(|instance| instance.launcher.keys == keys) {
            return Ok(Lease::new(instance));
        }
        if others.len() >= max_instances && !others.contains_key(&key) {
            let idle = others.iter().filter_map(|(key, instance)| Some((instance.idle_since()?, key)));
            let longest_idle = idle.min().map(|(_, key)| key.clone());
            let evicted = longest_idle.and_then(|key| others.remove(&key));
            evicted
                .ok_or_else(|| format!("all {max_instances} of its instances are in use"))?
                .stopping
                .cancel();
        }
        let instance = self.instance(keys);
        let lease = Lease::new(&instance);
        if let Some(outdated) = others.insert(key.clone(), instance.clone()) {
            outdated.stopping.cancel();
        }
        self.supervisors.spawn(self.clone().keep(key, caller.clone(), instance));
        Ok(lease)
    }

    /// The caller's credentials as they are now. An instance that runs with any others is ended.
    async fn keys(&self, key: &str, caller: &Caller) -> Result<Option<Keys>, String> {
        let Some(keyring) = self.keyring() else { return Ok(None) };
        let running = self.others.lock().get(key).cloned();
        let lookup = keyring.for_caller(caller).await;
        if let Some(outdated) = running.filter(|instance| instance.is_outdated_by(&lookup)) {
            let mut others = self.others.lock();
            others.retain(|_, instance| !Arc::ptr_eq(instance, &outdated));
            outdated.stopping.cancel();
        }
        match lookup? {
            Lookup::Found(keys) => Ok(Some(keys)),
            Lookup::Missing(advice) => Err(advice),
        }
    }

    /// What `caller` should do, if its credentials are gone.
    pub async fn advice(&self, caller: &Caller) -> Option<String> {
        match self.keyring()?.for_caller(caller).await {
            Ok(Lookup::Missing(advice)) => Some(advice),
            _ => None,
        }
    }

    /// Runs a tenant's or a caller's instance until it is stopped, evicted, idle or outdated.
    async fn keep(self: Arc<Self>, key: String, caller: Caller, instance: Arc<Instance>) {
        let Some(_place) = instance.stopping.run_until_cancelled(self.places.acquire()).await else { return };
        let ending =
            async { tokio::join!(self.end_when_idle(&key, &instance), self.follow_keys(&key, &caller)) };
        tokio::join!(Supervisor::new(&instance, None).run(), instance.stopping.run_until_cancelled(ending));
    }

    async fn follow_keys(&self, key: &str, caller: &Caller) {
        while self.keyring().is_some() {
            sleep(CALLER_KEYS_EVERY).await;
            let _ = self.keys(key, caller).await;
        }
    }

    async fn end_when_idle(&self, key: &str, instance: &Instance) {
        let idle_timeout = self.launcher.settings.idle_timeout;
        loop {
            sleep((idle_timeout / 4).clamp(Duration::from_millis(10), Duration::from_secs(30))).await;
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
