//! The state that decisions are made against.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;

use crate::principal_map::fingerprint;
use crate::{App, Groups, Principal, Rules, Slug, Subject, Tenant};

/// Apps, groups and rules. The default offers nothing.
///
/// A clone shares all of its parts. To change a policy that is being read, clone it and set a part of the
/// clone: the other parts are not rebuilt, and the original is not affected.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    apps: Arc<HashMap<Slug, Arc<App>>>,
    bound: Arc<BoundApps>,
    groups: Arc<Groups>,
    pub(crate) rules: Arc<Rules>,
}

impl Policy {
    /// Adds an app, or replaces the one with its slug.
    pub fn set_app(&mut self, app: impl Into<Arc<App>>) {
        let app = app.into();
        self.remove_app(app.slug());
        let bound = Arc::make_mut(&mut self.bound);
        for who in app.bindings.principals() {
            bound.insert(who, app.slug());
        }
        Arc::make_mut(&mut self.apps).insert(app.slug().clone(), app);
    }

    /// Removes an app, and with it all that its roles conferred.
    pub fn remove_app(&mut self, slug: &Slug) {
        let Some(app) = Arc::make_mut(&mut self.apps).remove(slug) else { return };
        let bound = Arc::make_mut(&mut self.bound);
        for who in app.bindings.principals() {
            bound.remove(who, slug);
        }
    }

    /// Replaces the groups. Every [`Subject`] made before is then out of date.
    pub fn set_groups(&mut self, groups: impl Into<Arc<Groups>>) {
        self.groups = groups.into();
    }

    /// Replaces the rules.
    pub fn set_rules(&mut self, rules: impl Into<Arc<Rules>>) {
        self.rules = rules.into();
    }

    /// The app with this slug.
    pub fn app(&self, slug: &Slug) -> Option<&Arc<App>> {
        self.apps.get(slug)
    }

    /// Works out every group that `user` is in within `tenant`, starting also from those its token `claimed`.
    pub fn subject(
        &self,
        user: Principal,
        tenant: Tenant,
        claimed: impl IntoIterator<Item = Principal>,
    ) -> Subject {
        self.groups.subject(user, tenant, claimed)
    }

    /// The apps, in slug order, that are enabled for the subject's tenant and bind the subject there.
    /// No other app can offer it anything.
    pub fn apps_bound_to(&self, subject: &Subject) -> Vec<&Arc<App>> {
        let lists = subject.identities.iter().filter_map(|it| self.bound.get(&it.principal, it.fingerprint));
        let mut slugs: Vec<&Slug> = lists.flatten().collect();
        slugs.sort();
        slugs.dedup();
        slugs
            .into_iter()
            .filter_map(|slug| self.app(slug))
            .filter(|app| {
                app.tenants().includes(subject.tenant()) && app.bindings_of(subject).next().is_some()
            })
            .collect()
    }
}

type Shard = HashMap<Principal, Arc<BTreeSet<Slug>>>;

/// The apps that bind each principal, in shards so that replacing an app copies only those it touches.
#[derive(Clone, Debug, Default)]
struct BoundApps(HashMap<u32, Arc<Shard>>);

impl BoundApps {
    const SHARDS: u32 = 1024;

    fn get(&self, who: &Principal, fingerprint: u32) -> Option<&BTreeSet<Slug>> {
        self.0.get(&(fingerprint % Self::SHARDS))?.get(who).map(Arc::as_ref)
    }

    fn shard(&mut self, who: &Principal) -> &mut Shard {
        Arc::make_mut(self.0.entry(fingerprint(who) % Self::SHARDS).or_default())
    }

    fn insert(&mut self, who: &Principal, slug: &Slug) {
        Arc::make_mut(self.shard(who).entry(who.clone()).or_default()).insert(slug.clone());
    }

    fn remove(&mut self, who: &Principal, slug: &Slug) {
        let shard = self.shard(who);
        let Some(slugs) = shard.get_mut(who).map(Arc::make_mut) else { return };
        slugs.remove(slug);
        if slugs.is_empty() {
            shard.remove(who);
        }
    }
}
