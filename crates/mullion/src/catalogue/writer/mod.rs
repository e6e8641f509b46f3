//! Keeps the snapshot current, rebuilding only what a change affects.

#[cfg(feature = "guards")]
mod guards;
mod provider_handle;
mod provider_set;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Weak};

use mullion_access::{Effect, Groups, Operations, Rule, Rules, Slug};
use mullion_wire::background;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub(crate) use self::provider_handle::ChangedApps;
use self::provider_handle::{ProviderHandle, Relisting};
use self::provider_set::ProviderSet;
use super::record::{AppRecord, Enablement, Readiness, StoredApp};
use super::snapshot::Snapshot;
use super::stored::{Stale, StoredState};
use super::users::Users;
use super::{compile, ineffective, keys};
use crate::provider::Provider;
use crate::quota::QuotaScope;
use crate::settings::{App, Builtins, Settings};

/// The writable side of the catalogue. Requests never touch it.
pub(crate) struct CatalogueWriter {
    pub settings: Settings,
    pub stored: StoredState,
    /// What has changed since the last snapshot.
    pub stale: Stale,
    /// Derived apps whose list the store has not seen, with their read-only tools.
    pub unrecorded: BTreeMap<Slug, BTreeSet<String>>,
    /// Whether the store is told of them.
    pub records_first_seen: bool,
    /// The users that new settings have taken out, until what is stored for them has been deleted.
    #[cfg(feature = "store")]
    pub dropped_users: BTreeSet<mullion_access::Principal>,
    /// The apps that run for now even if they are off, once for each who waits for their lists.
    inspected: Vec<Slug>,
    changed_apps: Arc<ChangedApps>,
    /// Where providers that are stopping are waited for.
    tasks: TaskTracker,
    /// Ends the wait for the calls of providers that were replaced.
    shutdown: CancellationToken,
    start_scope: StartScope,
    /// `None` is the registry that is served alone.
    sets: BTreeMap<Option<Slug>, ProviderSet>,
    /// The settings' denies, by the app that they name.
    denies: HashMap<Option<Slug>, Vec<Arc<Rule>>>,
    #[cfg(feature = "guards")]
    guards: guards::DeclaredGuards,
    snapshot: Snapshot,
}

/// The apps whose providers run.
pub(crate) enum StartScope {
    /// Those that are on for anyone.
    All,
    /// Likewise, among these.
    Among(BTreeSet<Slug>),
    /// This one, even if it is off.
    Inspected(Slug),
}

impl CatalogueWriter {
    pub fn new(
        stored: StoredState,
        changed_apps: Arc<ChangedApps>,
        tasks: TaskTracker,
        start_scope: StartScope,
    ) -> Self {
        Self {
            settings: Settings::default(),
            stored,
            stale: Stale::everything(),
            unrecorded: BTreeMap::new(),
            records_first_seen: true,
            #[cfg(feature = "store")]
            dropped_users: BTreeSet::new(),
            inspected: Vec::new(),
            changed_apps,
            tasks,
            shutdown: CancellationToken::new(),
            start_scope,
            sets: BTreeMap::new(),
            denies: HashMap::new(),
            #[cfg(feature = "guards")]
            guards: guards::DeclaredGuards::default(),
            snapshot: Snapshot::default(),
        }
    }

    /// Accepts new settings. The next [`rebuild`](Self::rebuild) starts their new providers.
    pub fn configure(&mut self, mut settings: Settings, own_builtins: &[Builtins]) {
        let groups: Vec<_> = own_builtins.iter().chain(&settings.builtins).collect();
        let mut builtins = BTreeMap::new();
        for Builtins { slug, .. } in &groups {
            builtins.entry(slug.clone()).or_insert_with(|| {
                let sharing: Vec<_> = groups.iter().copied().filter(|group| group.slug == *slug).collect();
                Arc::new(compile::builtins(slug, &sharing))
            });
        }
        self.snapshot.builtins = Arc::new(builtins);
        self.replace_sets(&mut settings);

        let apps = self.sets.values().filter_map(|set| set.app.as_deref());
        let quotas = apps.flat_map(|app| {
            [
                (QuotaScope::AllCallersOf(app.slug().clone()), app.quota),
                (QuotaScope::EachCallerOf(app.slug().clone()), app.caller_quota),
            ]
        });
        let quotas = quotas.chain([(QuotaScope::EachCaller, settings.host.caller_quota)]);
        self.snapshot.limiters = Arc::new(self.snapshot.limiters.with_quotas(quotas));
        self.snapshot.set_host(settings.host.clone());
        self.snapshot.declared_keys = Arc::new(keys::of_users(&settings.users));
        #[cfg(feature = "store")]
        self.note_dropped_users(&settings);
        self.stale.keys = true;
        self.stale.groups |= settings.memberships != self.settings.memberships;
        self.stale.rules |= settings.rules != self.settings.rules;
        #[cfg(feature = "guards")]
        self.guards.replace(&settings.guards);
        self.denies.clear();
        for rule in settings.rules.iter().filter(|rule| rule.effect == Effect::Deny) {
            let app = rule.target.app().cloned().filter(|app| self.sets.contains_key(&Some(app.clone())));
            self.denies.entry(app).or_default().push(rule.clone());
        }
        self.settings = settings;
    }

    #[cfg(feature = "store")]
    fn note_dropped_users(&mut self, settings: &Settings) {
        self.dropped_users.extend(self.settings.users.iter().map(|user| user.id.clone()));
        for user in &settings.users {
            self.dropped_users.remove(&user.id);
        }
    }

    /// A provider that stays in its app keeps running, and an app that has not changed stays compiled.
    fn replace_sets(&mut self, settings: &mut Settings) {
        let (old, new) = (&self.snapshot.host, &settings.host);
        let same_shape = old.options == new.options && old.schema_limits == new.schema_limits;
        let mut old_sets = std::mem::take(&mut self.sets);
        let alone = settings.alone.clone().map(|provider| (None, None, vec![provider]));
        let apps = self.distinct_apps(settings).into_values().map(|(app, rejection)| {
            let providers = if rejection.is_some() { Vec::new() } else { app.providers.clone() };
            (Some(Arc::new(app)), rejection, providers)
        });
        for (app, rejection, providers) in apps.chain(alone) {
            let key = app.as_ref().map(|app| app.slug().clone());
            let mut set = ProviderSet { app, rejection, handles: Vec::new(), compiled: None, outgoing: None };
            let mut old = old_sets.get_mut(&key);
            if let Some(old) = old.as_mut().filter(|old| same_shape && old.is_like(&set))
                && old
                    .handles
                    .iter()
                    .map(|handle| address(&handle.provider))
                    .eq(providers.iter().map(address))
            {
                set.compiled = old.compiled.take();
            }
            match old {
                Some(old) => set.succeed(old, providers),
                None => set.handles.extend(providers.into_iter().map(ProviderHandle::new)),
            }
            self.sets.insert(key, set);
        }
        self.stale.apps.extend(old_sets.keys().chain(self.sets.keys()).flatten().cloned());
        for set in old_sets.into_values() {
            self.retire(set.handles);
            self.retire(set.outgoing.map(|outgoing| outgoing.handles).unwrap_or_default());
        }
    }

    /// Lets these providers finish their calls and stop, unless another app still has them.
    fn retire(&self, handles: Vec<ProviderHandle>) {
        for handle in handles {
            let mut in_use = self.sets.values().flat_map(ProviderSet::all_handles);
            if !in_use.any(|other| Arc::ptr_eq(&other.provider, &handle.provider)) {
                handle.retire(self.shutdown.clone(), &self.tasks);
            }
        }
    }

    /// Each slug's app with all its providers, and the reason if it cannot be served.
    fn distinct_apps(&self, settings: &mut Settings) -> BTreeMap<Slug, (App, Option<String>)> {
        let mut apps = BTreeMap::<Slug, (App, Option<String>)>::new();
        for app in settings.apps.drain(..) {
            let slug = app.slug().clone();
            if let Some((known, rejection)) = apps.get_mut(&slug) {
                if known.declared != app.declared {
                    *rejection = Some(format!("two different apps have the slug `{slug}`"));
                }
                app.providers.into_iter().for_each(|provider| known.add_provider(provider));
                known.bindings.extend(app.bindings);
            } else {
                let reserved = settings.host.reserved.contains(slug.as_str())
                    || self.snapshot.builtins.contains_key(&slug);
                let rejection = reserved.then(|| format!("the slug `{slug}` is reserved for built-in tools"));
                apps.insert(slug, (app, rejection));
            }
        }
        for (slug, provider) in settings.providers.drain(..) {
            match apps.get_mut(&slug) {
                Some((app, _)) => app.add_provider(provider),
                None => {
                    crate::log::warning!(app = %slug, "a provider is registered for an app that is not declared")
                }
            }
        }
        apps
    }

    /// Stops each provider once.
    pub fn stop_all(&mut self) {
        self.shutdown.cancel();
        let mut stopped = HashSet::new();
        for set in self.sets.values_mut() {
            for handle in set.handles.iter_mut().chain(set.outgoing.iter_mut().flat_map(|it| &mut it.handles))
            {
                handle.stop(|provider| !stopped.insert(address(provider)), &self.tasks);
            }
        }
    }

    /// Starts or stops an app's providers, as it is wanted or not.
    fn switch_providers(&mut self, key: &Option<Slug>, is_wanted: bool) {
        let Some(mut set) = self.sets.remove(key) else { return };
        if is_wanted {
            set.start(&self.changed_apps);
        } else {
            self.stop_providers(&mut set);
        }
        let outgoing = set.outgoing.take_if(|_| !is_wanted);
        self.sets.insert(key.clone(), set);
        self.retire(outgoing.map(|outgoing| outgoing.handles).unwrap_or_default());
    }

    /// `set` has been taken out of the others, which may share its providers.
    fn stop_providers(&self, set: &mut ProviderSet) {
        if !set.handles.iter().any(ProviderHandle::is_running) {
            return;
        }
        let running = || self.sets.values().flat_map(|set| &set.handles).filter(|handle| handle.is_running());
        for handle in &mut set.handles {
            handle
                .stop(|provider| running().any(|other| Arc::ptr_eq(&other.provider, provider)), &self.tasks);
        }
        set.compiled.take_if(|compiled| compiled.is_starting());
    }

    /// Acts on the signals that were sent to an app since `before`. The providers that a restart stops start next.
    fn follow_signals(&mut self, slug: &Slug, before: &StoredApp, now: &StoredApp) {
        if now.restarted != before.restarted
            && let Some((key, mut set)) = self.sets.remove_entry(&Some(slug.clone()))
        {
            self.stop_providers(&mut set);
            self.sets.insert(key, set);
        } else if now.relisted != before.relisted {
            for relisting in self.relist(slug) {
                let relisting = self.shutdown.clone().run_until_cancelled_owned(relisting);
                background::spawn_tracked(&self.tasks, async { drop(relisting.await) });
            }
        }
    }

    /// What has each of the app's running providers list afresh.
    pub fn relist(&self, slug: &Slug) -> Vec<Relisting> {
        let handles = self.sets.get(&Some(slug.clone())).into_iter().flat_map(|set| &set.handles);
        // One that is starting is about to list anyway.
        let running = handles.filter(|handle| handle.is_running() && handle.latest().is_some());
        running.map(|handle| handle.relist(slug.clone(), self.changed_apps.clone())).collect()
    }

    /// Whether some provider of the app is not running, so that what it offers now is not known.
    #[cfg(feature = "store")]
    pub fn is_stopped(&self, slug: &Slug) -> bool {
        self.sets
            .get(&Some(slug.clone()))
            .is_some_and(|set| !set.handles.iter().all(ProviderHandle::is_running))
    }

    /// Has the next rebuild start the app even if it is off, until [`end_inspection`](Self::end_inspection).
    #[cfg(feature = "store")]
    pub fn begin_inspection(&mut self, slug: &Slug) {
        let handles = self.sets.get(&Some(slug.clone())).into_iter().flat_map(|set| &set.handles);
        handles.for_each(ProviderHandle::forget_stale_offer);
        self.inspected.push(slug.clone());
        self.stale.apps.insert(slug.clone());
    }

    #[cfg(feature = "store")]
    pub fn end_inspection(&mut self, slug: &Slug) {
        self.inspected.extract_if(.., |inspected| inspected == slug).next();
        self.stale.apps.insert(slug.clone());
    }

    /// The next snapshot. This is where the time goes, so it runs off the threads that serve requests.
    pub fn rebuild(&mut self) -> Snapshot {
        let mut stale = std::mem::take(&mut self.stale);
        for key in self.changed_apps.take() {
            if let Some(set) = self.sets.get_mut(&key) {
                set.compiled = None;
                stale.apps.extend(key);
            }
        }
        if stale.groups {
            self.snapshot.set_groups(Groups::new(
                self.settings.memberships.iter().cloned().chain(self.stored.memberships()),
            ));
        }
        if stale.rules {
            let rules = || self.settings.rules.iter().cloned().chain(self.stored.rules());
            self.snapshot.policy.set_rules(Rules::new(rules()));
            self.snapshot.has_data_allows = rules()
                .any(|rule| rule.effect == Effect::Allow && !(rule.operations & Operations::DATA).is_empty());
        }
        if stale.keys || stale.groups {
            self.snapshot.set_users(self.stored.add_users(Users::declared(&self.settings.users)));
        }
        if stale.keys {
            self.snapshot.stored_keys = Arc::new(self.stored.keys(&self.snapshot.users));
        }
        if stale.grants {
            self.snapshot.ended_grants = Arc::new(self.stored.ended_grants().collect());
        }
        stale.apps.into_iter().for_each(|slug| self.rebuild_app(slug));
        self.switch_providers(&None, true);
        self.snapshot.alone = self.sets.get_mut(&None).map(|set| set.compiled(&self.snapshot.host));
        self.snapshot.starting =
            self.sets.values().any(|set| set.compiled.as_ref().is_none_or(Readiness::is_starting))
                || self.snapshot.apps.values().any(|record| record.readiness.is_starting());
        self.snapshot.has_settled |= !self.snapshot.starting;
        let denies = self.denies.get(&None).into_iter().flatten();
        let mut found = ineffective::excluded_tags(&self.snapshot);
        found.extend(denies.filter_map(|rule| ineffective::deny(rule, &self.snapshot)));
        #[cfg(feature = "guards")]
        found.extend(self.guards.without_app(&self.snapshot));
        log_ineffective(None, &found, &self.snapshot.ineffective);
        self.snapshot.ineffective = found.into();
        self.snapshot.revision = self.stored.revision();
        self.snapshot.clone()
    }

    fn rebuild_app(&mut self, slug: Slug) {
        let before = Arc::make_mut(&mut self.snapshot.apps).remove(&slug);
        self.snapshot.policy.remove_app(&slug);
        #[cfg(feature = "guards")]
        Arc::make_mut(&mut self.snapshot.guards).remove(&slug);
        Arc::make_mut(&mut self.snapshot.on_demand).remove(&slug);
        let key = Some(slug.clone());
        let Some(app) = self.sets.get(&key).and_then(|set| set.app.clone()) else { return };
        let mut record = AppRecord::new(app, self.stored.app(&slug));
        let is_wanted = match &self.start_scope {
            StartScope::All => record.is_on_for_anyone(),
            StartScope::Among(apps) => record.is_on_for_anyone() && apps.contains(&slug),
            StartScope::Inspected(app) => *app == slug,
        };
        if let Some(before) = &before {
            self.follow_signals(&slug, &before.stored, &record.stored);
        }
        self.switch_providers(&key, is_wanted || self.inspected.contains(&slug));
        let (Some(set), snapshot) = (self.sets.get_mut(&key), &mut self.snapshot) else { return };
        record.set_compiled(set.compiled(&snapshot.host));
        record.has_failed_provider = set.handles.iter().any(ProviderHandle::has_failed);
        let as_before = set.served_by_outgoing(&record, &snapshot.host);
        let has_taken_over = as_before.is_none() && set.has_offered();
        let replaced = set.outgoing.take_if(|_| has_taken_over);
        let mut record = as_before.unwrap_or(record);
        if let Some(before) = &before {
            follow_change(before, &mut record);
        }
        match record.for_policy() {
            Ok(app) => snapshot.policy.set_app(app),
            Err(error) => {
                record.readiness = Readiness::Failed(error.0.iter().map(ToString::to_string).collect())
            }
        }
        if is_wanted && !record.readiness.failures().is_empty() {
            record.app.providers.iter().for_each(|provider| provider.refresh());
            if set.handles.iter().any(ProviderHandle::is_provisional) {
                record.readiness = Readiness::Starting;
            }
        }
        let denies = self.denies.get(&key).into_iter().flatten();
        let mut found = ineffective::app_settings(&record);
        found.extend(denies.filter_map(|rule| ineffective::deny_on_app(rule, &record, snapshot)));
        #[cfg(feature = "guards")]
        found.extend(self.guards.fit(&mut record, snapshot));
        log_ineffective(Some(&slug), &found, before.as_ref().map_or(&[], |before| &before.ineffective));
        record.ineffective = found;
        if before.is_none_or(|before| before.readiness.failures() != record.readiness.failures()) {
            for cause in record.readiness.failures() {
                crate::log::error!(app = %slug, cause, "the app offers nothing");
            }
        }
        if let (Some(compiled), None, None) =
            (&record.compiled, record.app.manifest(), &record.stored.first_read_only)
            && !set.handles.is_empty()
            && self.records_first_seen
        {
            let read_only = compiled.listed_tools().filter(|action| action.hints().is_read_only());
            let names = || read_only.map(|action| action.name().to_owned()).collect();
            self.unrecorded.entry(slug.clone()).or_insert_with(names);
        }
        if record.readiness.ready().is_some_and(|compiled| compiled.catalog.options().form.is_on_demand()) {
            Arc::make_mut(&mut snapshot.on_demand).insert(slug.clone());
        }
        Arc::make_mut(&mut snapshot.apps).insert(slug, Arc::new(record));
        self.retire(replaced.map(|outgoing| outgoing.handles).unwrap_or_default());
    }
}

/// Remembers the providers that were replaced, logs an edit that has failed, and ends what ran for the tenants that
/// have uninstalled the app.
fn follow_change(before: &AppRecord, record: &mut AppRecord) {
    let earlier =
        before.replaced.iter().filter_map(Weak::upgrade).chain(before.app.providers.iter().cloned());
    let replaced = earlier.filter(|it| !record.app.providers.iter().any(|own| Arc::ptr_eq(own, it)));
    record.replaced = replaced.map(|provider| Arc::downgrade(&provider)).collect();
    if let Some(cause) = record.failed_edit.as_ref().filter(|_| before.failed_edit != record.failed_edit) {
        crate::log::error!(app = %record.app.slug(), cause, "the app cannot be served as edited, and runs on as it was");
    }
    let lacks = |record: &AppRecord, tenant| record.enablement(Some(tenant)) == Enablement::NotInstalled;
    for tenant in before.tenants_with_installs().chain(record.tenants_with_installs()) {
        if lacks(record, tenant) && !lacks(before, tenant) {
            record.app.providers.iter().for_each(|provider| provider.release(tenant));
        }
    }
}

fn log_ineffective(app: Option<&Slug>, found: &[String], logged: &[String]) {
    for problem in found.iter().filter(|_| found != logged) {
        crate::log::error!(
            app = app.map(Slug::as_str),
            problem,
            "a restriction does not work as it is written"
        );
    }
}

fn address(provider: &Arc<dyn Provider>) -> *const () {
    Arc::as_ptr(provider).cast()
}
