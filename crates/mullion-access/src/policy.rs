//! The state that decisions are made against.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;

use crate::{App, Groups, Principal, Rules, Slug, Subject, Tenant};

/// Apps, groups and rules. The default offers nothing.
///
/// A clone shares all of its parts. To change a policy that is being read, clone it and set a part of the
/// clone: the other parts are not rebuilt, and the original is not affected.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    apps: Arc<HashMap<Slug, Arc<App>>>,
    /// The apps that bind each principal.
    bound: Arc<HashMap<Principal, Arc<BTreeSet<Slug>>>>,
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
            Arc::make_mut(bound.entry(who.clone()).or_default()).insert(app.slug().clone());
        }
        Arc::make_mut(&mut self.apps).insert(app.slug().clone(), app);
    }

    /// Removes an app, and with it all that its roles conferred.
    pub fn remove_app(&mut self, slug: &Slug) {
        let Some(app) = Arc::make_mut(&mut self.apps).remove(slug) else { return };
        let bound = Arc::make_mut(&mut self.bound);
        for who in app.bindings.principals() {
            let Some(slugs) = bound.get_mut(who).map(Arc::make_mut) else { continue };
            slugs.remove(slug);
            if slugs.is_empty() {
                bound.remove(who);
            }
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
        self.groups.subject(user, tenant, claimed, &[])
    }

    /// As [`subject`](Self::subject), for the holder of a key that `makers` made. Their denies
    /// [pass to it](crate::Rule::passes_to_keys), and none of their rights.
    pub fn subject_of_key(
        &self,
        user: Principal,
        tenant: Tenant,
        claimed: impl IntoIterator<Item = Principal>,
        makers: &[Principal],
    ) -> Subject {
        self.groups.subject(user, tenant, claimed, makers)
    }

    /// `members`, and every group that any of them is in within `tenant`, in no order.
    pub fn with_their_groups(
        &self,
        members: impl IntoIterator<Item = Principal>,
        tenant: &Tenant,
    ) -> impl Iterator<Item = Principal> {
        self.groups.with_their_groups(members, tenant)
    }

    /// The apps, in slug order, that are enabled for the subject's tenant and bind the subject there.
    /// No other app can offer it anything.
    pub fn apps_bound_to(&self, subject: &Subject) -> Vec<&Arc<App>> {
        let lists = subject.identities().iter().filter_map(|it| self.bound.get(&it.principal));
        let mut slugs: Vec<&Slug> = lists.flat_map(|slugs| slugs.iter()).collect();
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
