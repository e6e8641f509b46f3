//! What an admin is shown. Every operation reads the catalogue through a view, so none has a filter of its own.

use std::sync::Arc;

use foldhash::HashSet;
use mullion_access::{Authority, Principal, Reach, Rule, Slug, Tenant};

use crate::caller::Caller;
use crate::catalogue::{AppRecord, PlacedBy, Readiness, Snapshot};

/// Stands in for the causes of a failure. They can quote a process's output, which can hold any tenant's data.
pub(super) const HIDDEN_CAUSE: &str = "a cluster admin can see why";

pub(super) struct View {
    /// For a tenant's admin it has only the tenant's apps, with only the bindings and causes that it may see.
    pub snapshot: Arc<Snapshot>,
    /// The snapshot that it was made from.
    pub whole: Arc<Snapshot>,
    reach: Reach,
    /// For a tenant's admin: the tenant's users, and the admin itself, each with the groups that they are in.
    own_names: Option<[Arc<HashSet<Principal>>; 2]>,
}

impl View {
    /// For the cluster's admin, who may have narrowed its `reach` to one tenant.
    pub fn of_cluster(whole: Arc<Snapshot>, reach: Reach) -> Self {
        Self { snapshot: whole.clone(), whole, reach, own_names: None }
    }

    pub fn of_tenant(whole: Arc<Snapshot>, tenant: &Tenant, admin: &Caller) -> Self {
        let of_users = whole.tenant_names.get(tenant).unwrap_or_else(|| {
            let users = whole.users.ids().filter(|user| is_user_of(&whole, user, tenant)).cloned();
            let names: Arc<HashSet<_>> = Arc::new(whole.policy.with_their_groups(users, tenant).collect());
            whole.tenant_names.insert(tenant.clone(), names.clone());
            names
        });
        let admin = [admin.principal()].into_iter().chain(admin.groups()).cloned();
        let own_names = Some([of_users, Arc::new(whole.policy.with_their_groups(admin, tenant).collect())]);
        let mut view = Self { own_names, ..Self::of_cluster(whole.clone(), Reach::Tenant(tenant.clone())) };

        let offered = whole.apps.iter().filter(|(_, record)| record.is_offered_to(tenant));
        let apps = offered.map(|(slug, record)| (slug.clone(), Arc::new(view.redact(record)))).collect();
        Arc::make_mut(&mut view.snapshot).apps = Arc::new(apps);
        view
    }

    fn redact(&self, record: &AppRecord) -> AppRecord {
        let mut record = record.clone();
        Arc::make_mut(&mut record.app).bindings.retain(|it| self.shows(&it.who, &it.reach));
        record.stored.bindings.retain(|it, _| self.shows(&it.who, &it.reach));
        if let Readiness::Failed(causes) = &mut record.readiness {
            *causes = [HIDDEN_CAUSE.to_owned()].into();
        }
        record
    }

    /// Whether it shows a binding, membership or rule that is for `who` and counts within `reach`.
    pub fn shows(&self, who: &Principal, reach: &Reach) -> bool {
        match reach {
            Reach::Cluster => who.is_everyone() || self.shows_name(who),
            Reach::Tenant(tenant) => self.reach.includes(tenant),
        }
    }

    pub fn shows_rule(&self, rule: &Rule) -> bool {
        let is_of_own_app =
            rule.set_by == Authority::Tenant || rule.target.app().is_none_or(|app| self.shows_app(app));
        self.shows(&rule.who, &rule.reach) && is_of_own_app
    }

    pub fn shows_name(&self, who: &Principal) -> bool {
        self.own_names.as_ref().is_none_or(|sets| sets.iter().any(|names| names.contains(who)))
    }

    /// Whether the app exists, and is kept from this admin.
    pub fn hides_app(&self, app: &str) -> bool {
        self.whole.apps.contains_key(app) && !self.snapshot.apps.contains_key(app)
    }

    /// Whether a rule about `app` is shown. A tenant's admin does not learn of apps that have left the settings either.
    pub fn shows_app(&self, app: &Slug) -> bool {
        self.own_names.is_none() || self.snapshot.apps.contains_key(app)
    }

    /// Whether `who` is known to be another tenant's user, and is kept from this admin.
    pub fn hides_user(&self, who: &Principal) -> bool {
        let Some(tenant) = self.reach.tenant().filter(|_| !self.shows_name(who)) else { return false };
        match self.whole.host.verifier.as_ref().filter(|verifier| verifier.owns(who)) {
            Some(verifier) => verifier.tenant_of(who).is_some_and(|own| own != *tenant),
            None => self.whole.users.is_foreign_to(who, tenant) || self.whole.users.undeclared.contains(who),
        }
    }
}

fn is_user_of(snapshot: &Snapshot, user: &Principal, tenant: &Tenant) -> bool {
    let Some(verifier) = snapshot.host.verifier.as_ref().filter(|verifier| verifier.owns(user)) else {
        return snapshot.users.is_in(user, tenant) && !snapshot.users.is_foreign_to(user, tenant);
    };
    // Where a token says the tenant, only a membership within it shows that the user is there.
    let mut placements = snapshot.users.placements(user).iter();
    match verifier.tenant_of(user) {
        Some(own) => own == *tenant,
        None => placements.any(|it| it.cause != PlacedBy::Default && it.tenant == *tenant),
    }
}
