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

use crate::instance::{Instance, Lease};
use crate::isolation::Isolation;
use crate::launcher::Launcher;
use crate::offers::Offers;
use crate::owner_credentials::{CredentialLookup, CredentialResolver, OwnerCredentials};
use crate::settings::Settings;
use crate::supervisor::Supervisor;

/// How often the credentials that list are looked up. They may be set by another process.
const LISTING_CREDENTIALS_INTERVAL: Duration = Duration::from_secs(1);
/// The same for a caller's instance between calls, which bounds how long a subscription outlasts them.
const CALLER_CREDENTIALS_INTERVAL: Duration = Duration::from_secs(30);

pub(crate) struct Pool {
    pub launcher: Arc<Launcher>,
    pub offers: Offers,
    pub stopping: CancellationToken,
    /// The instance that lists, unless credentials differ by owner. It never counts as idle.
    primary: Arc<Instance>,
    primary_started: Once,
    instances: Mutex<HashMap<String, Arc<Instance>>>,
    /// One for each instance but the primary, held until its process is gone.
    permits: Semaphore,
    supervisors: TaskTracker,
}

impl Pool {
    pub fn new(settings: Settings) -> Self {
        let stopping = CancellationToken::new();
        let launcher = Arc::new(Launcher::new(settings));
        Self {
            permits: Semaphore::new(launcher.settings.max_instances.min(Semaphore::MAX_PERMITS)),
            offers: Offers::default(),
            primary: Arc::new(Instance::new(launcher.clone(), stopping.child_token())),
            primary_started: Once::new(),
            launcher,
            stopping,
            instances: Mutex::default(),
            supervisors: TaskTracker::new(),
        }
    }

    pub fn start(self: &Arc<Self>) {
        self.primary_started.call_once(|| {
            let pool = self.clone();
            self.supervisors.spawn(async move {
                match pool.resolver() {
                    Some(resolver) => pool.list_with(resolver).await,
                    None => Supervisor::new(&pool.primary, Some(&pool.offers)).run().await,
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
    pub fn is_primary(&self, instance: &Instance) -> bool {
        std::ptr::eq(&*self.primary, instance)
    }

    fn resolver(&self) -> Option<&dyn CredentialResolver> {
        self.launcher.settings.keyring.as_deref()
    }

    /// Lists with whichever credentials are meant for that, for as long as there are any.
    async fn list_with(&self, resolver: &dyn CredentialResolver) {
        while let Some(lookup) = self.stopping.run_until_cancelled(resolver.for_listing()).await {
            *self.offers.fallback_tools.lock() = resolver.pinned_tools().await;
            match lookup {
                Ok(CredentialLookup::Found(owned)) => {
                    let instance = self.instance(Some(owned));
                    let outdated = async {
                        while !instance.is_outdated_by(&resolver.for_listing().await) {
                            sleep(LISTING_CREDENTIALS_INTERVAL).await;
                        }
                        instance.stopping.cancel();
                    };
                    let supervisor = Supervisor::new(&instance, Some(&self.offers));
                    tokio::join!(supervisor.run(), instance.stopping.run_until_cancelled(outdated));
                }
                Ok(CredentialLookup::Missing(reason)) | Err(reason) => {
                    self.offers.fail(&self.launcher.diagnostics.failure(&reason));
                    self.stopping.run_until_cancelled(sleep(LISTING_CREDENTIALS_INTERVAL)).await;
                }
            }
        }
    }

    fn instance(&self, owned: Option<OwnerCredentials>) -> Arc<Instance> {
        let launcher =
            owned.map_or_else(|| self.launcher.clone(), |owned| Arc::new(self.launcher.for_owner(owned)));
        Arc::new(Instance::new(launcher, self.stopping.child_token()))
    }

    /// The instance that serves `caller`, which is started if there is none.
    pub async fn lease(self: &Arc<Self>, caller: &Caller) -> Result<Lease, String> {
        let Settings { isolation, max_instances, .. } = self.launcher.settings;
        let key = match isolation {
            Isolation::Caller => caller_key(caller),
            Isolation::Tenant if *caller.tenant_id() != Tenant::default() || self.resolver().is_some() => {
                caller.tenant().to_owned()
            }
            Isolation::Shared | Isolation::Tenant => {
                self.start();
                return Ok(Lease::new(&self.primary));
            }
        };
        let owned = self.owner_credentials(&key, caller).await?;
        let mut instances = self.instances.lock();
        if let Some(instance) =
            instances.get(&key).filter(|instance| instance.launcher.owner_credentials == owned)
        {
            return Ok(Lease::new(instance));
        }
        if instances.len() >= max_instances && !instances.contains_key(&key) {
            let idle = instances.iter().filter_map(|(key, instance)| Some((instance.idle_since()?, key)));
            let longest_idle = idle.min().map(|(_, key)| key.clone());
            let evicted = longest_idle.and_then(|key| instances.remove(&key));
            evicted
                .ok_or_else(|| format!("all {max_instances} of its instances are in use"))?
                .stopping
                .cancel();
        }
        let instance = self.instance(owned);
        let lease = Lease::new(&instance);
        if let Some(outdated) = instances.insert(key.clone(), instance.clone()) {
            outdated.stopping.cancel();
        }
        self.supervisors.spawn(self.clone().run_instance(key, caller.clone(), instance));
        Ok(lease)
    }

    /// The caller's credentials as they are now. An instance that runs with others is ended.
    async fn owner_credentials(
        &self,
        key: &str,
        caller: &Caller,
    ) -> Result<Option<OwnerCredentials>, String> {
        let Some(resolver) = self.resolver() else { return Ok(None) };
        let running = self.instances.lock().get(key).cloned();
        let lookup = resolver.for_caller(caller).await;
        if let Some(outdated) = running.filter(|instance| instance.is_outdated_by(&lookup)) {
            let mut instances = self.instances.lock();
            instances.retain(|_, instance| !Arc::ptr_eq(instance, &outdated));
            outdated.stopping.cancel();
        }
        match lookup? {
            CredentialLookup::Found(owned) => Ok(Some(owned)),
            CredentialLookup::Missing(advice) => Err(advice),
        }
    }

    /// What `caller` should do, if its credentials are gone.
    pub async fn advice(&self, caller: &Caller) -> Option<String> {
        match self.resolver()?.for_caller(caller).await {
            Ok(CredentialLookup::Missing(advice)) => Some(advice),
            _ => None,
        }
    }

    /// Runs a tenant's or a caller's instance until it is stopped, evicted, idle or outdated.
    async fn run_instance(self: Arc<Self>, key: String, caller: Caller, instance: Arc<Instance>) {
        let Some(_permit) = instance.stopping.run_until_cancelled(self.permits.acquire()).await else {
            return;
        };
        let ending = async {
            tokio::join!(self.end_when_idle(&key, &instance), self.follow_credentials(&key, &caller))
        };
        tokio::join!(Supervisor::new(&instance, None).run(), instance.stopping.run_until_cancelled(ending));
    }

    async fn follow_credentials(&self, key: &str, caller: &Caller) {
        while self.resolver().is_some() {
            sleep(CALLER_CREDENTIALS_INTERVAL).await;
            let _ = self.owner_credentials(key, caller).await;
        }
    }

    async fn end_when_idle(&self, key: &str, instance: &Instance) {
        let idle_timeout = self.launcher.settings.idle_timeout;
        loop {
            sleep((idle_timeout / 4).clamp(Duration::from_millis(10), Duration::from_secs(30))).await;
            // Leases are given under this lock, so none can come between the check and the removal.
            let mut instances = self.instances.lock();
            let is_idle = instance.idle_since().is_some_and(|since| since.elapsed() >= idle_timeout);
            if is_idle && !instance.stopping.is_cancelled() {
                instances.remove(key);
                return instance.stopping.cancel();
            }
        }
    }
}

/// Tells callers apart, whatever characters their names have.
pub(crate) fn caller_key(caller: &Caller) -> String {
    format!("{}:{}{}", caller.tenant().len(), caller.tenant(), caller.user())
}
