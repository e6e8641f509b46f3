//! The instance whose tools are served to everyone, and the kept list that stands in for it until it starts.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use mullion::provider::{Json, Offer, Permit};
use mullion_wire::Object;
use mullion_wire::background;
use parking_lot::{Mutex, RwLock};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use crate::content_watchers::ContentWatchers;
use crate::failure::Failure;
use crate::instance::Instance;
use crate::isolation::{InstanceKey, Isolation};
use crate::kept_list::{KeptList, Listed};
use crate::launcher::Launcher;
use crate::listing::{Declared, Lists};
use crate::offers::Offers;
use crate::owner_credentials::{CredentialLookup, CredentialResolver, OwnerCredentials};
use crate::settings::{Settings, Start};
use crate::supervisor::Supervisor;

/// How often the credentials that list are looked up. They may be set by another process.
const CREDENTIALS_INTERVAL: Duration = Duration::from_secs(1);
/// The pause after the server has failed to start for every caller that it may list as.
const ROUND_PAUSE: Duration = Duration::from_secs(5);

pub(crate) struct Primary {
    launcher: Arc<Launcher>,
    stopping: CancellationToken,
    /// What the endpoint is offered.
    pub offers: Offers,
    pub watchers: ContentWatchers,
    /// It never counts as idle. With stored credentials the first is never run: another takes its place for each login.
    instance: RwLock<Arc<Instance>>,
    kept_list: Option<KeptList>,
    /// What was read from the kept list, if anything was.
    kept: Option<Listed>,
    /// The tools to offer in place of a failure.
    fallback_tools: Mutex<Option<Vec<Json>>>,
    /// Cancelled when the server is to start.
    wanted: CancellationToken,
    /// What the server itself has listed in this run, or else why it has not.
    listed: watch::Sender<Option<Result<Listed, Failure>>>,
}

impl Primary {
    pub fn new(launcher: Arc<Launcher>, stopping: CancellationToken) -> Self {
        let is_on_demand = launcher.settings.start == Start::OnDemand;
        // An eager run keeps a list up to date, so that `check` and pinning leave none stale.
        let kept_list = KeptList::of(&launcher.settings).filter(|list| is_on_demand || list.exists());
        let primary = Self {
            instance: RwLock::new(new_instance(&launcher, &stopping, 0, None)),
            kept: kept_list.as_ref().filter(|_| is_on_demand).and_then(KeptList::load),
            kept_list,
            launcher,
            stopping,
            offers: Offers::default(),
            watchers: ContentWatchers::default(),
            fallback_tools: Mutex::default(),
            wanted: CancellationToken::new(),
            listed: watch::Sender::default(),
        };
        match &primary.kept {
            Some(kept) => {
                let mut offer = Offer::clone(&kept.offer);
                offer.is_provisional = true;
                primary.offer(&offer);
            }
            None => primary.wake(),
        }
        primary
    }

    /// The kinds of content that the server has.
    pub fn declared(&self) -> Declared {
        match &*self.listed.borrow() {
            Some(Ok(listed)) => listed.declared,
            _ => self.kept.as_ref().map_or(Declared::ALL, |kept| kept.declared),
        }
    }

    /// What the instance `key` listed in an earlier run, until the server lists again.
    pub fn kept_content(&self, key: &InstanceKey) -> Option<Arc<Offer>> {
        let kept = self.kept.as_ref().filter(|kept| kept.instance == *key && !self.has_listed())?;
        Some(kept.offer.clone())
    }

    /// Starts the server, if it waits to be needed.
    pub fn wake(&self) {
        self.wanted.cancel();
    }

    /// Has the server list now, and starts it for that if it waits to be needed. Gives what the endpoint is then offered.
    pub async fn relist(&self) -> Result<Option<Arc<Offer>>, String> {
        self.wake();
        let mut listed = self.listed.subscribe();
        let first = self.stopping.run_until_cancelled(listed.wait_for(Option::is_some)).await;
        let first =
            first.and_then(Result::ok).and_then(|listed| listed.clone()).ok_or("it has been stopped")?;
        first.map_err(|failure| failure.to_string())?;

        let instance = self.instance();
        let client = instance.connection().await.map_err(|failure| failure.cause)?;
        let deadline = Instant::now() + self.launcher.settings.client.start_timeout;
        if let Err(error) = instance.listing.relist(&instance.launcher, &client, deadline).await {
            return Err(instance
                .launcher
                .diagnostics
                .failure(&format!("its tools could not be listed: {error}")));
        }
        instance.listing.offers.latest().iter().for_each(|listed| self.offer(listed));
        Ok(self.offers.latest())
    }

    pub fn instance(&self) -> Arc<Instance> {
        self.instance.read().clone()
    }

    /// The instance, if it is the one that serves `key`.
    pub fn serving(&self, key: &InstanceKey) -> Option<Arc<Instance>> {
        let instance = self.instance.read();
        (instance.key == *key).then(|| instance.clone())
    }

    /// Runs until the upstream is stopped. `evict` ends any other instance that serves a key.
    pub async fn run(&self, evict: impl Fn(&InstanceKey)) {
        if self.stopping.run_until_cancelled(self.wanted.cancelled()).await.is_none() {
            return;
        }
        match self.launcher.settings.keyring.as_deref() {
            Some(resolver) => self.run_with_credentials(resolver).await,
            None => self.run_as_callers(evict).await,
        }
    }

    /// Tries each caller that it may list as, and stays with the first for whom the server starts.
    async fn run_as_callers(&self, evict: impl Fn(&InstanceKey)) {
        let count = self.launcher.settings.list_as.len();
        for next in (0..count.max(1)).cycle().skip(1) {
            let instance = self.instance();
            let Some(reason) = self.supervise(&instance, count > 1).await else { return };
            if next == 0 {
                self.fail(reason);
                self.stopping.run_until_cancelled(sleep(ROUND_PAUSE)).await;
            }
            // That the server does not start for one caller is no fault of the app.
            self.launcher.diagnostics.clear();
            let instance = new_instance(&self.launcher, &self.stopping, next, None);
            *self.instance.write() = instance.clone();
            evict(&instance.key);
        }
    }

    /// Lists with whichever credentials are meant for that, for as long as there are any.
    async fn run_with_credentials(&self, resolver: &dyn CredentialResolver) {
        while let Some(lookup) = self.stopping.run_until_cancelled(resolver.for_listing()).await {
            *self.fallback_tools.lock() = resolver.pinned_tools().await;
            match lookup {
                Ok(CredentialLookup::Found(owned)) => {
                    let instance = new_instance(&self.launcher, &self.stopping, 0, Some(owned));
                    *self.instance.write() = instance.clone();
                    let outdated = async {
                        while !instance.is_outdated_by(&resolver.for_listing().await) {
                            sleep(CREDENTIALS_INTERVAL).await;
                        }
                        instance.stopping.cancel();
                    };
                    tokio::join!(
                        self.supervise(&instance, false),
                        instance.stopping.run_until_cancelled(outdated)
                    );
                }
                Ok(CredentialLookup::Missing(reason)) | Err(reason) => {
                    self.fail(self.launcher.diagnostics.failure(&reason).into());
                    self.stopping.run_until_cancelled(sleep(CREDENTIALS_INTERVAL)).await;
                }
            }
        }
    }

    /// Runs `instance`, and passes on what it lists. With `may_give_up`, a failure to list ends it, and is given.
    async fn supervise(&self, instance: &Instance, may_give_up: bool) -> Option<Failure> {
        let mut offers = instance.listing.offers.changes();
        let forward = async {
            while let Some(offer) = offers.next().await {
                match offer {
                    Ok(offer) => self.publish(instance, offer).await,
                    Err(reason) if may_give_up => {
                        instance.stopping.cancel();
                        return Some(reason);
                    }
                    Err(reason) => self.fail(reason),
                }
            }
            None
        };
        let (_, failure) =
            tokio::join!(Supervisor::new(instance).run(), instance.stopping.run_until_cancelled(forward));
        failure.flatten()
    }

    async fn publish(&self, instance: &Instance, offer: Arc<Offer>) {
        self.fallback_tools.lock().take();
        let listed = Listed { instance: instance.key.clone(), declared: instance.listing.declared(), offer };
        // Saved first: a client may well exit as soon as it has the list.
        if let Some(list) = self.kept_list.clone() {
            let listed = listed.clone();
            if let Ok(Err(error)) = background::blocking(move || list.save(listed)).await {
                self.launcher.diagnostics.failure(&format!("its list could not be kept: {error}"));
            }
        }
        self.listed.send_replace(Some(Ok(listed.clone())));
        self.offer(&listed.offer);
        self.watchers.update(&instance.key, listed.offer);
    }

    /// Offers the endpoint one instance's lists. Unless all share it, only its tools are for every caller to see.
    fn offer(&self, listed: &Offer) {
        let Settings { isolation, selection, .. } = &self.launcher.settings;
        let mut offer = listed.clone();
        offer.private_content = *isolation != Isolation::Shared;
        offer.selection.clone_from(selection);
        self.offers.publish(offer.into());
    }

    fn fail(&self, reason: Failure) {
        match self.fallback_tools.lock().take() {
            Some(tools) => {
                let mut offer = Offer::default();
                offer.tools = tools;
                self.offer(&offer);
            }
            None => self.offers.fail(reason.clone()),
        }
        if !self.has_listed() {
            // The next run starts the server at once, and so shows that it fails.
            self.kept_list.iter().for_each(KeptList::remove);
            self.listed.send_replace(Some(Err(reason)));
        }
    }

    fn has_listed(&self) -> bool {
        matches!(*self.listed.borrow(), Some(Ok(_)))
    }

    /// Whether calls are being allowed on the word of the kept list alone.
    pub fn is_unconfirmed(&self) -> bool {
        self.kept.is_some() && !self.has_listed()
    }

    /// Waits for the server's own list, and fails if `tool` is no longer what `permit` was given for.
    pub async fn confirm(&self, instance: &Instance, permit: &Permit, tool: &str) -> Result<(), String> {
        let mut listed = self.listed.subscribe();
        let listed = self.stopping.run_until_cancelled(listed.wait_for(Option::is_some)).await;
        let offer = match listed.and_then(Result::ok).and_then(|listed| listed.clone()) {
            Some(Ok(listed)) => listed.offer,
            Some(Err(reason)) if instance.is_primary() => {
                return Err(reason.for_caller(permit.caller(), self.launcher.settings.isolation));
            }
            // Another's instance may still work, and is held to the pin by itself.
            Some(Err(_)) => return Ok(()),
            None => return Err("it has been stopped".to_owned()),
        };
        let kept = self.kept.as_ref().and_then(|kept| definition(&kept.offer.tools, tool));
        match definition(&offer.tools, tool) {
            None => Err(format!("it no longer has the tool {tool:?}")),
            Some(now) if permit.is_pinned() && !permit.passes_pin(now) => {
                Err(format!("its tool {tool:?} has changed since it was pinned"))
            }
            Some(now) if kept.is_some_and(is_read_only) && !is_read_only(now) => {
                Err(format!("its tool {tool:?} is no longer read-only"))
            }
            Some(_) => Ok(()),
        }
    }
}

/// An instance that lists as the caller at `index` of [`Settings::list_as`].
fn new_instance(
    launcher: &Launcher,
    stopping: &CancellationToken,
    index: usize,
    owned: Option<OwnerCredentials>,
) -> Arc<Instance> {
    let Settings { isolation, list_as, keyring, identity, .. } = &launcher.settings;
    let owner = owned.as_ref().and_then(|owned| owned.listing_as.as_ref());
    let caller = owner.or(list_as.get(index)).cloned().unwrap_or_default();
    let serves_nobody =
        keyring.is_some() || identity.is_some() || (*isolation == Isolation::Caller && list_as.is_empty());
    let (key, lists) = if serves_nobody {
        (InstanceKey::Listing, Lists::Tools)
    } else {
        (InstanceKey::of(&caller, *isolation), Lists::All)
    };
    let launcher = launcher.for_instance(&key, &caller, owned);
    Arc::new(Instance::new(key, launcher, lists, stopping.child_token()))
}

fn definition<'a>(tools: &'a [Json], name: &str) -> Option<&'a Json> {
    let name_of = |tool: &Json| Object::parse(tool).ok()?.read::<String>("name");
    tools.iter().find(|tool| name_of(tool).as_deref() == Some(name))
}

fn is_read_only(tool: &Json) -> bool {
    let hints = Object::parse(tool).ok().and_then(|tool| tool.read::<Object>("annotations"));
    hints.and_then(|hints| hints.read("readOnlyHint")) == Some(true)
}
