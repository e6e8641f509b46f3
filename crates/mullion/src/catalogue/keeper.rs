//! Keeps the snapshot current, rebuilding only what a change touched.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mullion_access::{Groups, Rules, Slug};
use tokio_util::task::TaskTracker;

use super::feed::{Feed, News};
use super::slot::Slot;
use super::{Condition, Entry, Snapshot, compile, keys};
use crate::builtins::Builtins;
use crate::provider::Provider;
use crate::quota::Counted;
use crate::stored::{Stored, Touched};
use crate::{App, Settings};

/// The writable side of the catalogue. Requests never touch it.
pub(crate) struct Keeper {
    pub settings: Settings,
    pub stored: Stored,
    /// What has changed since the last snapshot.
    pub touched: Touched,
    /// Derived apps whose list the store has not seen, with their read-only tools.
    pub unseen: BTreeMap<Slug, BTreeSet<String>>,
    news: Arc<News>,
    /// Where providers that are stopping are waited for.
    tasks: TaskTracker,
    wanted: Wanted,
    /// `None` is the registry that is served alone.
    slots: BTreeMap<Option<Slug>, Slot>,
    snapshot: Snapshot,
}

/// The apps whose providers run.
pub(crate) enum Wanted {
    /// Those that are on for anyone.
    All,
    /// Likewise, among these.
    Among(BTreeSet<Slug>),
    /// This one, even if it is off.
    Inspected(Slug),
}

impl Keeper {
    pub fn new(stored: Stored, news: Arc<News>, tasks: TaskTracker, wanted: Wanted) -> Self {
        Self {
            settings: Settings::default(),
            stored,
            touched: Touched::everything(),
            unseen: BTreeMap::new(),
            news,
            tasks,
            wanted,
            slots: BTreeMap::new(),
            snapshot: Snapshot::default(),
        }
    }

    /// Takes on new settings. The next [`rebuild`](Self::rebuild) starts their new providers.
    pub fn configure(&mut self, mut settings: Settings, own_builtins: &[Builtins]) {
        let groups: Vec<_> = own_builtins.iter().chain(&settings.builtins).collect();
        let slugs: BTreeSet<_> = groups.iter().map(|group| &group.slug).collect();
        let compiled = slugs.into_iter().map(|slug| {
            let sharing: Vec<_> = groups.iter().copied().filter(|group| group.slug == *slug).collect();
            (slug.clone(), Arc::new(compile::builtins(slug, &sharing)))
        });
        self.snapshot.builtins = Arc::new(compiled.collect());
        self.replace_slots(&mut settings);

        let apps = self.slots.values().filter_map(|slot| slot.app.as_deref());
        let quotas = apps.flat_map(|app| {
            [
                (Counted::AllCallersOf(app.slug().clone()), app.quota),
                (Counted::EachCallerOf(app.slug().clone()), app.caller_quota),
            ]
        });
        let quotas = quotas.chain([(Counted::EachCaller, settings.host.caller_quota)]);
        self.snapshot.throttles = Arc::new(self.snapshot.throttles.follow(quotas));
        self.snapshot.set_host(settings.host.clone());
        self.snapshot.declared_keys = Arc::new(keys::of_users(&settings.users));
        self.snapshot.users = Arc::new(
            std::mem::take(&mut settings.users).into_iter().map(|user| (user.id, user.tenant)).collect(),
        );
        self.touched.groups |= settings.memberships != self.settings.memberships;
        self.touched.rules |= settings.rules != self.settings.rules;
        self.settings = settings;
    }

    /// A provider that stays in its app keeps running, and an app that has not changed stays compiled.
    fn replace_slots(&mut self, settings: &mut Settings) {
        let (old, new) = (&self.snapshot.host, &settings.host);
        let same_shape = old.options == new.options && old.schema_limits == new.schema_limits;
        let mut old_slots = std::mem::take(&mut self.slots);
        let alone = settings.alone.clone().map(|provider| (None, None, vec![provider]));
        let apps = self.distinct_apps(settings).into_values().map(|(app, barred)| {
            let providers = if barred.is_some() { Vec::new() } else { app.providers.clone() };
            (Some(Arc::new(app)), barred, providers)
        });
        for (app, barred, providers) in apps.chain(alone) {
            let key = app.as_ref().map(|app| app.slug().clone());
            let mut slot = Slot { app, barred, feeds: Vec::new(), compiled: None };
            let mut old = old_slots.get_mut(&key);
            if let Some(old) = old.as_mut().filter(|old| same_shape && old.is_like(&slot))
                && old.feeds.iter().map(|feed| address(&feed.provider)).eq(providers.iter().map(address))
            {
                slot.compiled = old.compiled.take();
            }
            for provider in providers {
                let kept = old.as_mut().and_then(|old| {
                    old.feeds.extract_if(.., |feed| Arc::ptr_eq(&feed.provider, &provider)).next()
                });
                slot.feeds.push(kept.unwrap_or_else(|| Feed::new(provider)));
            }
            self.slots.insert(key, slot);
        }
        self.touched.apps.extend(old_slots.keys().chain(self.slots.keys()).flatten().cloned());
        let in_use: BTreeSet<_> =
            self.slots.values().flat_map(|slot| &slot.feeds).map(|feed| address(&feed.provider)).collect();
        for mut feed in old_slots.into_values().flat_map(|slot| slot.feeds) {
            feed.stop(|provider| in_use.contains(&address(provider)), &self.tasks);
        }
    }

    /// Each slug's app with all its providers, and the reason if it cannot be served.
    fn distinct_apps(&self, settings: &mut Settings) -> BTreeMap<Slug, (App, Option<String>)> {
        let mut apps = BTreeMap::<Slug, (App, Option<String>)>::new();
        for app in settings.apps.drain(..) {
            let slug = app.slug().clone();
            if let Some((known, barred)) = apps.get_mut(&slug) {
                if known.declared != app.declared {
                    *barred = Some(format!("two different apps have the slug `{slug}`"));
                }
                app.providers.into_iter().for_each(|provider| known.add_provider(provider));
                known.bindings.extend(app.bindings);
            } else {
                let reserved = settings.host.reserved.contains(slug.as_str())
                    || self.snapshot.builtins.contains_key(&slug);
                let barred = reserved.then(|| format!("the slug `{slug}` is reserved for built-in tools"));
                apps.insert(slug, (app, barred));
            }
        }
        for (slug, provider) in settings.providers.drain(..) {
            match apps.get_mut(&slug) {
                Some((app, _)) => app.add_provider(provider),
                None => {
                    tracing::warn!(app = %slug, "a provider is registered for an app that is not declared")
                }
            }
        }
        apps
    }

    /// Stops each provider once.
    pub fn stop_all(&mut self) {
        let mut stopped = BTreeSet::new();
        for feed in self.slots.values_mut().flat_map(|slot| &mut slot.feeds) {
            feed.stop(|provider| !stopped.insert(address(provider)), &self.tasks);
        }
    }

    /// Starts or stops an app's providers, as it is wanted or not.
    fn switch_providers(&mut self, key: &Option<Slug>, is_wanted: bool) {
        let Some(mut slot) = self.slots.remove(key) else { return };
        if is_wanted {
            slot.start(&self.news);
        } else if slot.feeds.iter().any(Feed::is_running) {
            let running =
                || self.slots.values().flat_map(|slot| &slot.feeds).filter(|feed| feed.is_running());
            for feed in &mut slot.feeds {
                feed.stop(
                    |provider| running().any(|other| Arc::ptr_eq(&other.provider, provider)),
                    &self.tasks,
                );
            }
            slot.compiled.take_if(|compiled| compiled.is_starting());
        }
        self.slots.insert(key.clone(), slot);
    }

    /// The next snapshot. This is where the time goes, so it runs off the threads that serve requests.
    pub fn rebuild(&mut self) -> Snapshot {
        let mut touched = std::mem::take(&mut self.touched);
        for key in self.news.take() {
            if let Some(slot) = self.slots.get_mut(&key) {
                slot.compiled = None;
                touched.apps.extend(key);
            }
        }
        if touched.groups {
            self.snapshot.set_groups(Groups::new(
                self.settings.memberships.iter().cloned().chain(self.stored.memberships()),
            ));
            let mut members = foldhash::HashMap::default();
            for membership in self.stored.memberships().filter(|membership| !membership.member.is_group()) {
                members
                    .entry(membership.member)
                    .or_insert(membership.reach.tenant().cloned().unwrap_or_default());
            }
            self.snapshot.members = Arc::new(members);
        }
        if touched.rules {
            self.snapshot
                .policy
                .set_rules(Rules::new(self.settings.rules.iter().cloned().chain(self.stored.rules())));
        }
        if touched.keys {
            self.snapshot.stored_keys = Arc::new(self.stored.keys());
        }
        touched.apps.into_iter().for_each(|slug| self.rebuild_app(slug));
        self.switch_providers(&None, true);
        self.snapshot.alone = self.slots.get_mut(&None).map(|slot| slot.compiled(&self.snapshot.host));
        self.snapshot.starting =
            self.slots.values().any(|slot| slot.compiled.as_ref().is_none_or(Condition::is_starting));
        self.snapshot.has_settled |= !self.snapshot.starting;
        self.snapshot.revision = self.stored.revision();
        self.snapshot.clone()
    }

    fn rebuild_app(&mut self, slug: Slug) {
        let before = Arc::make_mut(&mut self.snapshot.apps).remove(&slug);
        self.snapshot.policy.remove_app(&slug);
        Arc::make_mut(&mut self.snapshot.on_demand).remove(&slug);
        let key = Some(slug.clone());
        let Some(app) = self.slots.get(&key).and_then(|slot| slot.app.clone()) else { return };
        let mut entry = Entry::new(app, self.stored.app(&slug));
        let is_wanted = match &self.wanted {
            Wanted::All => entry.is_on_for_anyone(),
            Wanted::Among(apps) => entry.is_on_for_anyone() && apps.contains(&slug),
            Wanted::Inspected(app) => *app == slug,
        };
        self.switch_providers(&key, is_wanted);
        let (Some(slot), snapshot) = (self.slots.get_mut(&key), &mut self.snapshot) else { return };
        entry.take_on(slot.compiled(&snapshot.host));
        match entry.for_policy() {
            Ok(app) => snapshot.policy.set_app(app),
            Err(error) => {
                entry.condition = Condition::Failed(error.0.iter().map(ToString::to_string).collect())
            }
        }
        if before.is_none_or(|before| before.condition.failures() != entry.condition.failures()) {
            for cause in entry.condition.failures() {
                tracing::error!(app = %slug, cause, "the app offers nothing");
            }
        }
        if let (Some(served), None, None) =
            (&entry.compiled, entry.app.manifest(), &entry.stored.first_read_only)
            && !slot.feeds.is_empty()
        {
            let read_only = served.catalog.actions().filter(|(_, action)| action.hints().is_read_only());
            let names = || read_only.map(|(_, action)| action.name().to_owned()).collect();
            self.unseen.entry(slug.clone()).or_insert_with(names);
        }
        if entry.condition.served().is_some_and(|served| served.catalog.options().form.is_on_demand()) {
            Arc::make_mut(&mut snapshot.on_demand).insert(slug.clone());
        }
        Arc::make_mut(&mut snapshot.apps).insert(slug, Arc::new(entry));
    }
}

fn address(provider: &Arc<dyn Provider>) -> *const () {
    Arc::as_ptr(provider).cast()
}
