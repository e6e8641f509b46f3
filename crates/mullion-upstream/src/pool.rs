//! An upstream's instances, and who gets which.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once};
use std::time::{Duration, SystemTime};

use futures_util::StreamExt;
use mullion::Caller;
use mullion::access::Tenant;
use mullion::provider::{BoxStream, ContentKind, Offer, Permit};
use mullion_wire::background;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::instance::{Instance, Lease};
use crate::isolation::{InstanceKey, Isolation};
use crate::launcher::Launcher;
use crate::listing::Lists;
use crate::owner_credentials::{CredentialLookup, CredentialResolver, OwnerCredentials};
use crate::primary::Primary;
use crate::settings::Settings;
use crate::supervisor::Supervisor;

/// How often a caller's credentials are looked up between calls, which bounds how long a subscription outlasts them.
const CREDENTIALS_INTERVAL: Duration = Duration::from_secs(30);
/// How long a pool that is replaced waits for calls that were allowed just before, and have not yet reached it.
const RETIRE_GRACE: Duration = Duration::from_secs(1);
/// A task that its caller has abandoned must not keep a process with old credentials for long.
const RETIRE_TASK_WAIT: Duration = Duration::from_secs(60 * 60);
const RETIRE_POLL: Duration = Duration::from_millis(100);

pub(crate) struct Pool {
    pub launcher: Arc<Launcher>,
    pub stopping: CancellationToken,
    pub primary: Primary,
    primary_started: Once,
    is_retiring: AtomicBool,
    instances: Mutex<HashMap<InstanceKey, Arc<Instance>>>,
    /// The last removal of a user that has ended that user's instance.
    removals: Mutex<HashMap<InstanceKey, SystemTime>>,
    /// Held while a folder is examined and deleted, so that the one made next is not.
    purging: tokio::sync::Mutex<()>,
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
            primary: Primary::new(launcher.clone(), stopping.clone()),
            primary_started: Once::new(),
            purging: Default::default(),
            is_retiring: AtomicBool::new(false),
            launcher,
            stopping,
            instances: Mutex::default(),
            removals: Mutex::default(),
            supervisors: TaskTracker::new(),
        }
    }

    pub fn start(self: &Arc<Self>) {
        self.primary_started.call_once(|| {
            let pool = self.clone();
            background::spawn_tracked(&self.supervisors, async move {
                pool.primary.run(|key| pool.evict(key)).await;
            });
        });
    }

    fn evict(&self, key: &InstanceKey) {
        if let Some(instance) = self.instances.lock().remove(key) {
            instance.stopping.cancel();
        }
    }

    /// Ends the instance of a removed user whose id the caller now has, since it may hold that person's state.
    pub fn evict_predecessor(&self, permit: &Permit) {
        if self.launcher.settings.isolation != Isolation::Caller {
            return;
        }
        let Some(removed_at) = permit.predecessor_removed_at() else { return };
        let (key, mut removals) = (InstanceKey::of(permit.caller(), Isolation::Caller), self.removals.lock());
        if removals.get(&key).is_none_or(|known| *known < removed_at) {
            self.evict(&key);
            removals.insert(key, removed_at);
        }
    }

    /// Deletes a removed user's folder. The removal has done that, unless the app was out of the settings then.
    async fn purge_predecessor(&self, key: &InstanceKey, removed_at: SystemTime) -> Result<(), String> {
        let Some(folder) = self.launcher.settings.data_folder() else { return Ok(()) };
        if !matches!(key, InstanceKey::Caller(..)) || self.instances.lock().contains_key(key) {
            return Ok(());
        }
        let (key, _alone) = (key.clone(), self.purging.lock().await);
        let purged = background::blocking(move || folder.purge_if_older(&key, removed_at)).await.flatten();
        purged.map_err(|error| format!("an earlier user's data could not be deleted: {error}"))
    }

    pub async fn stop(&self) {
        self.stopping.cancel();
        self.supervisors.close();
        self.supervisors.wait().await;
    }

    /// Stops once no call is in flight, none waits for its caller's answer, and no task is unfinished.
    pub async fn retire(&self) {
        self.is_retiring.store(true, Ordering::Relaxed);
        let began = Instant::now();
        let is_busy = |instance: Arc<Instance>| {
            let is_waiting = || instance.current().is_some_and(|client| client.is_waiting());
            instance.has_calls() || (began.elapsed() < RETIRE_TASK_WAIT && is_waiting())
        };
        let drained = async {
            sleep(RETIRE_GRACE).await;
            while self.others(None).into_iter().chain([self.primary.instance()]).any(is_busy) {
                sleep(RETIRE_POLL).await;
            }
        };
        self.stopping.run_until_cancelled(drained).await;
        self.stop().await;
    }

    pub fn is_ending(&self) -> bool {
        self.stopping.is_cancelled() || self.is_retiring.load(Ordering::Relaxed)
    }

    /// Ends the instances of `tenant`. The one that lists is started afresh.
    pub fn release(&self, tenant: &Tenant) {
        self.others(Some(tenant)).iter().for_each(|instance| self.evict(&instance.key));
        let primary = self.primary.instance();
        if let Some(client) = primary.current().filter(|_| primary.key.tenant() == Some(tenant)) {
            background::spawn_tracked(&self.supervisors, async move {
                client.close("its app was uninstalled").await
            });
        }
    }

    /// The instances besides the primary: those of `tenant`, or all.
    fn others(&self, tenant: Option<&Tenant>) -> Vec<Arc<Instance>> {
        let is_wanted = |instance: &&Arc<Instance>| tenant.is_none() || instance.key.tenant() == tenant;
        self.instances.lock().values().filter(is_wanted).cloned().collect()
    }

    /// The tenants that have instances of their own.
    pub fn tenants(&self) -> BTreeSet<Tenant> {
        let instances = self.others(None).into_iter().chain([self.primary.instance()]);
        instances.filter_map(|instance| instance.key.tenant().cloned()).collect()
    }

    /// Whether all the instances are down that could show whether the calls of `tenant`, or anyone's, can run.
    pub fn is_down(&self, tenant: Option<&Tenant>) -> bool {
        let (primary, others) = (self.primary.instance(), self.others(tenant));
        let are_others_down = others.iter().all(|instance| instance.is_down());
        if self.resolver().is_some() {
            // One person's credentials may be at fault, so it takes the instance that lists too.
            return are_others_down && primary.is_down();
        }
        if others.is_empty() {
            return primary.is_down();
        }
        // The primary may be up only because nobody calls it.
        let counts = tenant.is_none() || primary.key.tenant() == tenant;
        let is_serving = primary.has_served.load(Ordering::Relaxed);
        (counts && primary.is_down()) || (are_others_down && !(counts && is_serving))
    }

    fn resolver(&self) -> Option<&dyn CredentialResolver> {
        self.launcher.settings.keyring.as_deref()
    }

    /// The instance that serves the caller, which is started if there is none.
    pub async fn lease(self: &Arc<Self>, permit: &Permit) -> Result<Lease, String> {
        let (caller, _identity) = (permit.caller(), self.launcher.identify(permit).await?);
        let Settings { isolation, max_instances, .. } = self.launcher.settings;
        let key = InstanceKey::of(caller, isolation);
        if let Some(removed_at) = permit.predecessor_removed_at() {
            Box::pin(self.purge_predecessor(&key, removed_at)).await?;
        }
        self.start();
        self.primary.wake();
        let owned = self.owner_credentials(&key, caller).await?;
        if let Some(primary) = self.primary.serving(&key) {
            return Ok(Lease::new(&primary));
        }
        let mut instances = self.instances.lock();
        if let Some(instance) =
            instances.get(&key).filter(|instance| instance.launcher.owner_credentials == owned)
        {
            return Ok(Lease::new(instance));
        }
        if instances.len() >= max_instances && !instances.contains_key(&key) {
            let idle = instances.iter().filter_map(|(key, instance)| Some((instance.idle_since()?, key)));
            let longest_idle = idle.min_by_key(|(since, _)| *since).map(|(_, key)| key.clone());
            let evicted = longest_idle.and_then(|key| instances.remove(&key));
            let evicted =
                evicted.ok_or_else(|| format!("all {max_instances} of its instances are in use"))?;
            self.end(&evicted, "to make room for another");
        }
        let launcher = self.launcher.for_instance(&key, caller, owned);
        let instance =
            Arc::new(Instance::new(key.clone(), launcher, Lists::Content, self.stopping.child_token()));
        let lease = Lease::new(&instance);
        if let Some(outdated) = instances.insert(key, instance.clone()) {
            outdated.stopping.cancel();
        }
        background::spawn_tracked(&self.supervisors, self.clone().run_instance(caller.clone(), instance));
        Ok(lease)
    }

    pub fn instance_of(&self, caller: &Caller) -> Option<Arc<Instance>> {
        self.running(&InstanceKey::of(caller, self.launcher.settings.isolation))
    }

    /// The instance for `key`, if there is one.
    fn running(&self, key: &InstanceKey) -> Option<Arc<Instance>> {
        self.primary.serving(key).or_else(|| self.instances.lock().get(key).cloned())
    }

    /// That of the caller's instance, which knows the caller's own credentials too, if one runs.
    pub fn masker_for(&self, caller: &Caller) -> crate::secrets::Masker {
        let running = self.running(&InstanceKey::of(caller, self.launcher.settings.isolation));
        running.map_or_else(|| self.launcher.masker(), |instance| instance.launcher.masker())
    }

    /// What the caller's own instance lists. It is started for that, if the server has any of that `kind`.
    pub async fn content(self: &Arc<Self>, permit: &Permit, kind: ContentKind) -> Option<Arc<Offer>> {
        let key = InstanceKey::of(permit.caller(), self.launcher.settings.isolation);
        if let Some(kept) = self.primary.kept_content(&key) {
            return Some(kept);
        }
        // Every client asks for instructions when it connects, and that is no reason to end another's instance.
        let is_full = || self.instances.lock().len() >= self.launcher.settings.max_instances;
        let may_start =
            self.primary.declared().has(kind) && !(kind == ContentKind::Instructions && is_full());
        if !may_start && self.running(&key).is_none() {
            return None;
        }
        // If the wait is given up or fails, the caller is shown nothing, and is told when there is more.
        let mut shown = Shown { pool: self, key: &key, offer: None };
        let instance = self.lease(permit).await.ok()?;
        let listed = instance.stopping.run_until_cancelled(instance.listing.offers.changes().next()).await;
        shown.offer = listed.flatten()?.ok();
        shown.offer.clone()
    }

    pub fn content_changes(&self, caller: &Caller) -> BoxStream<'static, ContentKind> {
        let key = InstanceKey::of(caller, self.launcher.settings.isolation);
        let current = self.primary.kept_content(&key).or_else(|| self.running(&key)?.listing.offers.latest());
        self.primary.watchers.subscribe(key, current)
    }

    /// The caller's credentials as they are now. An instance that runs with others is ended.
    async fn owner_credentials(
        &self,
        key: &InstanceKey,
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
    async fn run_instance(self: Arc<Self>, caller: Caller, instance: Arc<Instance>) {
        let Some(_permit) = instance.stopping.run_until_cancelled(self.permits.acquire()).await else {
            return;
        };
        let ending = async {
            let mut offers = instance.listing.offers.changes();
            let announce = async {
                while let Some(offer) = offers.next().await {
                    self.primary.watchers.update(&instance.key, offer.unwrap_or_default());
                }
            };
            tokio::join!(
                announce,
                self.end_when_idle(&instance),
                self.end_when_identity_lapses(&instance),
                self.follow_credentials(&instance.key, &caller)
            )
        };
        tokio::join!(Supervisor::new(&instance).run(), instance.stopping.run_until_cancelled(ending));
    }

    async fn follow_credentials(&self, key: &InstanceKey, caller: &Caller) {
        while self.resolver().is_some() {
            sleep(CREDENTIALS_INTERVAL).await;
            let _ = self.owner_credentials(key, caller).await;
        }
    }

    /// Restarting it could not succeed before its caller comes back, and would then keep that caller waiting.
    async fn end_when_identity_lapses(&self, instance: &Arc<Instance>) {
        let Some(identity) = &instance.launcher.identity else { return };
        identity.lapsed.cancelled().await;
        self.instances.lock().retain(|_, running| !Arc::ptr_eq(running, instance));
        instance.stopping.cancel();
    }

    async fn end_when_idle(&self, instance: &Instance) {
        loop {
            let idle_timeout = self.launcher.settings.idle_timeout.get();
            sleep((idle_timeout / 4).clamp(Duration::from_millis(10), Duration::from_secs(30))).await;
            // Leases are given under this lock, so none can come between the check and the removal.
            let mut instances = self.instances.lock();
            let is_idle = instance.idle_since().is_some_and(|since| since.elapsed() >= idle_timeout);
            if is_idle && !instance.stopping.is_cancelled() {
                instances.remove(&instance.key);
                return self.end(instance, "for being idle");
            }
        }
    }

    fn end(&self, instance: &Instance, why: &str) {
        let tenant = instance.key.tenant().map(Tenant::as_str);
        let user = if let InstanceKey::Caller(_, user) = &instance.key { Some(user.as_str()) } else { None };
        tracing::info!(app = %self.launcher.diagnostics.name, tenant, user, "an instance is ended {why}");
        instance.stopping.cancel();
    }
}

/// Tells the watchers what a caller was shown, however the wait for it ends.
struct Shown<'a> {
    pool: &'a Pool,
    key: &'a InstanceKey,
    offer: Option<Arc<Offer>>,
}

impl Drop for Shown<'_> {
    fn drop(&mut self) {
        self.pool.primary.watchers.update_if_unknown(self.key, self.offer.take().unwrap_or_default());
    }
}

/// Tells callers apart, whatever characters their names have.
pub(crate) fn caller_key(caller: &Caller) -> String {
    format!("{}:{}{}", caller.tenant().len(), caller.tenant(), caller.user())
}
