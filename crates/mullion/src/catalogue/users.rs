//! The users that the settings or the store know, and the tenants that each is in.

#![cfg_attr(not(feature = "store"), allow(dead_code, reason = "only administration reads all of it"))]

use std::collections::BTreeSet;
use std::sync::OnceLock;
use std::time::SystemTime;

use foldhash::HashMap;
use mullion_access::{Authority, Principal, Reach, Tenant};

use crate::settings::User;

#[derive(Default)]
pub(crate) struct Users {
    /// Each list is sorted, so the user's own tenant comes first.
    placements: HashMap<Principal, Vec<Placement>>,
    /// Those whom a configuration declared and these settings do not. What is stored for them signs nobody in.
    pub undeclared: BTreeSet<Principal>,
    /// When a person of each id was last removed.
    pub removals: HashMap<Principal, Vec<(Reach, SystemTime)>>,
    /// Made when an admin first asks, since requests never need it.
    sorted_ids: OnceLock<Vec<Principal>>,
}

/// One reason why a user is in a tenant. The order is that of precedence.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Placement {
    pub cause: PlacedBy,
    pub set_by: Authority,
    pub tenant: Tenant,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum PlacedBy {
    Settings,
    /// A key that it has or had.
    Key,
    /// The settings or a key let it choose the tenant.
    Choice,
    /// A cluster admin put it in a group within the tenant.
    Membership,
    /// It is in a stored group of the whole cluster, which puts it in `default` if nothing above gives it a tenant.
    Default,
    /// The tenant's own admin put it in a group, which that admin can do to any name.
    OwnMembership,
}

impl Users {
    pub(super) fn declared(users: &[User]) -> Self {
        let mut known = Self::default();
        for user in users {
            known.place(&user.id, PlacedBy::Settings, Authority::Cluster, &user.tenant);
            for tenant in &user.other_tenants {
                known.place(&user.id, PlacedBy::Choice, Authority::Cluster, tenant);
            }
        }
        known
    }

    pub(super) fn place(&mut self, user: &Principal, cause: PlacedBy, set_by: Authority, tenant: &Tenant) {
        if self.undeclared.contains(user) {
            return;
        }
        let placement = Placement { cause, set_by, tenant: tenant.clone() };
        let placements = self.placements.entry(user.clone()).or_insert_with(|| Vec::with_capacity(1));
        if let Err(position) = placements.binary_search(&placement) {
            placements.insert(position, placement);
        }
    }

    /// Why the user is in each of its tenants.
    pub fn placements(&self, user: &Principal) -> &[Placement] {
        self.placements.get(user).map_or(&[], Vec::as_slice)
    }

    pub fn ids(&self) -> impl Iterator<Item = &Principal> {
        self.placements.keys()
    }

    pub fn sorted_ids(&self) -> &[Principal] {
        self.sorted_ids.get_or_init(|| {
            let mut ids: Vec<_> = self.ids().cloned().collect();
            ids.sort_unstable();
            ids
        })
    }

    /// Every tenant that any user is in.
    pub fn tenants(&self) -> BTreeSet<Tenant> {
        let tenants: foldhash::HashSet<_> = self.placements.values().flatten().map(|it| &it.tenant).collect();
        tenants.into_iter().cloned().collect()
    }

    pub fn is_declared(&self, user: &Principal) -> bool {
        self.placements(user).first().is_some_and(|first| first.cause == PlacedBy::Settings)
    }

    /// The tenant that the user acts in unless it chooses another.
    pub fn tenant_of(&self, user: &Principal) -> Option<&Tenant> {
        Some(&self.placements(user).first()?.tenant)
    }

    /// Every tenant that the user is in. One may come more than once.
    pub fn tenants_of(&self, user: &Principal) -> impl Iterator<Item = &Tenant> {
        let placements = self.placements(user).iter().enumerate();
        placements
            .filter(|(index, it)| it.cause != PlacedBy::Default || *index == 0)
            .map(|(_, it)| &it.tenant)
    }

    pub fn is_in(&self, user: &Principal, tenant: &Tenant) -> bool {
        self.tenants_of(user).any(|own| own == tenant)
    }

    /// Whether the cluster has put the user in other tenants and not in this one.
    ///
    /// What other tenants' admins did does not count, so that none can take a name from another.
    pub fn is_foreign_to(&self, user: &Principal, tenant: &Tenant) -> bool {
        let placements = self.placements(user);
        let by_cluster = || placements.iter().filter(|it| it.set_by == Authority::Cluster);
        // A membership does not let a user act in a tenant, so it counts only where nothing else places the user.
        let is_account = |it: &Placement| it.cause < PlacedBy::Membership;
        if by_cluster().any(is_account) {
            return !by_cluster().any(|it| is_account(it) && it.tenant == *tenant);
        }
        let is_here = |it: &Placement| it.tenant == *tenant && it.cause != PlacedBy::OwnMembership;
        by_cluster().next().is_some() && !placements.iter().any(is_here)
    }

    /// When a person of this id was last removed from `tenant`.
    pub fn removed_at(&self, user: &Principal, tenant: &Tenant) -> Option<SystemTime> {
        let removals = self.removals.get(user)?.iter();
        removals.filter(|(reach, _)| reach.includes(tenant)).map(|(_, time)| *time).max()
    }
}
