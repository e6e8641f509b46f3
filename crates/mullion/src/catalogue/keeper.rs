//! Keeps the snapshot current, rebuilding only what a change touched.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mullion_access::{Groups, Rules, Slug};

use super::feed::{Feed, News};
use super::{Condition, Entry, Snapshot, compile, keys};
use crate::builtins::Builtins;
use crate::quota::Counted;
use crate::provider::Provider;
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
    /// If set, the only apps whose providers are started.
    only: Option<BTreeSet<Slug>>,
    /// `None` is the registry that is served alone.
    slots: BTreeMap<Option<Slug>, Slot>,
    snapshot: Snapshot,
}

struct Slot {
    app: Option<Arc<App>>,
    /// Set if the app's providers are not to be started at all.
    barred: Option<Condition>,
    feeds: Vec<Feed>,
    /// `None` until it is compiled again.
    compiled: Option<Condition>,
}

impl Keeper {
    pub fn new(stored: Stored, news: Arc<News>, only: Option<BTreeSet<Slug>>) -> Self {
        Self {
            settings: Settings::default(),
            stored,
            touched: Touched::everything(),
            unseen: BTreeMap::new(),
            news,
            only,
            slots: BTreeMap::new(),
            snapshot: Snapshot::default(),
        }
    }

    /// Takes on new settings and starts their new providers. Gives the providers that are no longer used.
    pub fn configure(&mut self, mut settings: Settings, own_builtins: &[Builtins]) -> Vec<Arc<dyn Provider>> {
        let groups: Vec<_> = own_builtins.iter().chain(&settings.builtins).collect();
        let slugs: BTreeSet<_> = groups.iter().map(|group| &group.slug).collect();
        let compiled = slugs.into_iter().map(|slug| {
            let sharing: Vec<_> = groups.iter().copied().filter(|group| group.slug == *slug).collect();
            (slug.clone(), Arc::new(compile::builtins(slug, &sharing)))
        });
        self.snapshot.builtins = Arc::new(compiled.collect());

        let (old, new) = (&self.snapshot.host, &settings.host);
        let same_shape = old.options == new.options && old.schema_limits == new.schema_limits;
        let mut old_slots = std::mem::take(&mut self.slots);
        let mut retired = Vec::new();
        let alone = settings.alone.clone().map(|provider| (None, (None, None, vec![provider])));
        let apps = self.distinct_apps(&mut settings).into_iter().map(|(slug, (app, barred))| {
            let barred = barred.map(|cause| Condition::Failed([cause].into()));
            let barred = barred.or(self.only.as_ref().filter(|only| !only.contains(&slug)).map(|_| Condition::NotStarted));
            let providers = if barred.is_some() { Vec::new() } else { app.providers.clone() };
            (Some(slug), (Some(Arc::new(app)), barred, providers))
        });
        for (key, (app, barred, providers)) in apps.chain(alone) {
            let mut old = old_slots.remove(&key);
            let mut running = old.as_mut().map(|slot| std::mem::take(&mut slot.feeds)).unwrap_or_default();
            let same_providers = running.iter().map(|feed| address(&feed.provider)).eq(providers.iter().map(address));
            let feeds = providers.into_iter().map(|provider| {
                match running.iter().position(|feed| Arc::ptr_eq(&feed.provider, &provider)) {
                    Some(position) => running.remove(position),
                    None => Feed::start(provider, key.clone(), self.news.clone()),
                }
            });
            let feeds = feeds.collect();
            retired.extend(running);
            let declared = |app: &Option<Arc<App>>| app.as_ref().map(|app| app.declared.clone());
            let unchanged = |old: &Slot| same_shape && same_providers && old.barred.is_none() && barred.is_none() && declared(&old.app) == declared(&app);
            let compiled = old.filter(unchanged).and_then(|old| old.compiled);
            self.slots.insert(key, Slot { app, barred, feeds, compiled });
        }
        self.touched.apps.extend(old_slots.keys().chain(self.slots.keys()).flatten().cloned());
        retired.extend(old_slots.into_values().flat_map(|slot| slot.feeds));

        self.touched.groups |= settings.memberships != self.settings.memberships;
        self.touched.rules |= settings.rules != self.settings.rules;
        let apps = self.slots.values().filter_map(|slot| slot.app.as_deref());
        let quotas = apps.flat_map(|app| {
            [(Counted::AllCallersOf(app.slug().clone()), app.quota), (Counted::EachCallerOf(app.slug().clone()), app.caller_quota)]
        });
        let quotas = quotas.chain([(Counted::EachCaller, settings.host.caller_quota)]);
        self.snapshot.throttles = Arc::new(self.snapshot.throttles.follow(quotas));
        self.snapshot.set_host(settings.host.clone());
        self.snapshot.declared_keys = Arc::new(keys::of_users(&settings.users));
        self.snapshot.users = Arc::new(settings.users.drain(..).map(|user| (user.id, user.tenant)).collect());
        self.settings = settings;
        let in_use: BTreeSet<_> = self.providers().iter().map(address).collect();
        retired.into_iter().map(|feed| feed.provider).filter(|provider| !in_use.contains(&address(provider))).collect()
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
                None => tracing::warn!(app = %slug, "a provider is registered for an app that is not declared"),
            }
        }
        apps
    }

    pub fn providers(&self) -> Vec<Arc<dyn Provider>> {
        self.slots.values().flat_map(|slot| &slot.feeds).map(|feed| feed.provider.clone()).collect()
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
            self.snapshot.set_groups(Groups::new(self.settings.memberships.iter().cloned().chain(self.stored.memberships())));
            let mut members = foldhash::HashMap::default();
            for membership in self.stored.memberships().filter(|membership| !membership.member.is_group()) {
                members.entry(membership.member).or_insert(membership.reach.tenant().cloned().unwrap_or_default());
            }
            self.snapshot.members = Arc::new(members);
        }
        if touched.rules {
            self.snapshot.policy.set_rules(Rules::new(self.settings.rules.iter().cloned().chain(self.stored.rules())));
        }
        if touched.keys {
            self.snapshot.stored_keys = Arc::new(self.stored.keys());
        }
        touched.apps.into_iter().for_each(|slug| self.rebuild_app(slug));
        self.snapshot.alone = self.slots.get_mut(&None).map(|slot| slot.compiled(&self.snapshot.host));
        self.snapshot.starting = self.slots.values().any(|slot| slot.compiled.as_ref().is_none_or(Condition::is_starting));
        self.snapshot.has_settled |= !self.snapshot.starting;
        self.snapshot.revision = self.stored.revision();
        self.snapshot.clone()
    }

    fn rebuild_app(&mut self, slug: Slug) {
        let snapshot = &mut self.snapshot;
        let before = Arc::make_mut(&mut snapshot.apps).remove(&slug);
        snapshot.policy.remove_app(&slug);
        let Some(slot) = self.slots.get_mut(&Some(slug.clone())) else { return };
        let Some(app) = slot.app.clone() else { return };
        let mut entry = Entry::new(app, slot.compiled(&snapshot.host), self.stored.app(&slug));
        match entry.for_policy() {
            Ok(app) => snapshot.policy.set_app(app),
            Err(error) => entry.condition = Condition::Failed(error.0.iter().map(ToString::to_string).collect()),
        }
        if before.is_none_or(|before| before.condition.failures() != entry.condition.failures()) {
            for cause in entry.condition.failures() {
                tracing::error!(app = %slug, cause, "the app offers nothing");
            }
        }
        if let (Some(served), None, None) = (&entry.compiled, entry.app.manifest(), &entry.stored.first_read_only)
            && !slot.feeds.is_empty()
        {
            let read_only = served.catalog.actions().filter(|(_, action)| action.hints().is_read_only());
            let names = || read_only.map(|(_, action)| action.name().to_owned()).collect();
            self.unseen.entry(slug.clone()).or_insert_with(names);
        }
        Arc::make_mut(&mut snapshot.apps).insert(slug, Arc::new(entry));
    }
}

impl Slot {
    fn compiled(&mut self, host: &crate::settings::Host) -> Condition {
        let compiled = self.compiled.take().unwrap_or_else(|| self.compile(host));
        self.compiled.insert(compiled).clone()
    }

    fn compile(&self, host: &crate::settings::Host) -> Condition {
        if let Some(condition) = &self.barred {
            return condition.clone();
        }
        let latest: Vec<_> = self.feeds.iter().map(Feed::latest).collect();
        let errors = latest.iter().flatten().filter_map(|offer| (**offer).as_ref().err());
        let causes: Vec<_> = errors.cloned().collect();
        if !causes.is_empty() {
            return Condition::Failed(causes.into());
        }
        let sources = self.feeds.iter().zip(&latest).map(|(feed, offer)| Some((&feed.provider, offer.as_deref()?.as_ref().ok()?)));
        let Some(sources) = sources.collect::<Option<Vec<_>>>() else { return Condition::Starting };
        match compile::app(self.app.as_ref().map(|app| &app.declared), host, &sources) {
            Ok(served) => {
                for warning in &served.warnings {
                    tracing::warn!(app = served.slug.as_ref().map(Slug::as_str), warning, "part of the app is not served");
                }
                Condition::Ready(Arc::new(served))
            }
            Err(causes) => Condition::Failed(causes.into()),
        }
    }
}

fn address(provider: &Arc<dyn Provider>) -> *const () {
    Arc::as_ptr(provider).cast()
}
