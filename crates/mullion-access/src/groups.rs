//! Who is in which group, and all that one caller therefore is.

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use crate::principal_map::fingerprint;
use crate::{Principal, Reach, Tenant};

/// Puts a user or a group into a group.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Membership {
    /// The group. A membership that names a user here is ignored.
    pub group: Principal,
    /// The user or group that is in it.
    pub member: Principal,
    /// Where it counts.
    pub reach: Reach,
}

impl Membership {
    /// A membership that counts in every tenant.
    pub fn new(group: Principal, member: Principal) -> Self {
        Self { group, member, reach: Reach::Cluster }
    }

    /// Sets where the membership counts.
    #[must_use]
    pub fn within(self, reach: Reach) -> Self {
        Self { reach, ..self }
    }
}

/// Memberships, indexed by member.
#[derive(Debug, Default)]
pub struct Groups {
    parents: HashMap<Principal, Vec<(Principal, Reach)>>,
}

impl Groups {
    /// Indexes `memberships`. They may form cycles.
    pub fn new(memberships: impl IntoIterator<Item = Membership>) -> Self {
        let mut parents = HashMap::<_, Vec<_>>::default();
        for Membership { group, member, reach } in memberships {
            if group.is_group() {
                parents.entry(member).or_insert_with(|| Vec::with_capacity(1)).push((group, reach));
            }
        }
        Self { parents }
    }

    pub(crate) fn subject(
        &self,
        user: Principal,
        tenant: Tenant,
        claimed: impl IntoIterator<Item = Principal>,
        key_makers: &[Principal],
    ) -> Subject {
        let mut closure = Closure::default();
        closure.add(&user, 0);
        for group in claimed.into_iter().filter(Principal::is_group) {
            closure.add(&group, 0);
        }
        self.close(&mut closure, |reach| *reach == Reach::Cluster);
        let cluster_wide = closure.identities.len();
        self.close(&mut closure, |reach| reach.includes(&tenant));
        let own = closure.identities.len();
        if !key_makers.is_empty() {
            key_makers.iter().for_each(|maker| closure.add(maker, 0));
            self.close(&mut closure, |reach| reach.includes(&tenant));
        }
        closure.add(&Principal::everyone(), 0);
        Subject { user, tenant, identities: closure.identities.into(), cluster_wide, own }
    }

    pub(crate) fn with_their_groups(
        &self,
        members: impl IntoIterator<Item = Principal>,
        tenant: &Tenant,
    ) -> impl Iterator<Item = Principal> {
        let mut closure = Closure::default();
        members.into_iter().for_each(|member| closure.add(&member, 0));
        self.close(&mut closure, |reach| reach.includes(tenant));
        closure.seen.into_iter()
    }

    /// Breadth first, so that an explanation shows a short path.
    fn close(&self, closure: &mut Closure, counts: impl Fn(&Reach) -> bool) {
        for at in 0..u32::MAX {
            let Some(identity) = closure.identities.get(at as usize) else { break };
            let parents = self.parents.get(&identity.principal).into_iter().flatten();
            for (group, _) in parents.filter(|(_, reach)| counts(reach)) {
                closure.add(group, at);
            }
        }
    }
}

#[derive(Default)]
struct Closure {
    identities: Vec<Identity>,
    seen: HashSet<Principal>,
}

impl Closure {
    fn add(&mut self, principal: &Principal, through: u32) {
        if self.seen.insert(principal.clone()) {
            let fingerprint = fingerprint(principal);
            self.identities.push(Identity { principal: principal.clone(), fingerprint, through });
        }
    }
}

/// The caller itself, or one group that it is in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Identity {
    pub principal: Principal,
    pub fingerprint: u32,
    /// The position of the earlier identity that is a member of this one.
    through: u32,
}

/// A caller in its active tenant, with every group that it is in. It stays valid until the groups change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subject {
    user: Principal,
    tenant: Tenant,
    /// The user, its groups, and then those whose denies count too: its key's makers, their groups, and everyone.
    identities: Box<[Identity]>,
    /// How many of the first identities owe nothing to a tenant's memberships.
    cluster_wide: usize,
    /// How many of the first identities are the user and its groups.
    own: usize,
}

impl Subject {
    /// The caller.
    pub fn user(&self) -> &Principal {
        &self.user
    }

    /// The active tenant.
    pub fn tenant(&self) -> &Tenant {
        &self.tenant
    }

    /// Every group that the caller is in, directly or not.
    pub fn groups(&self) -> impl Iterator<Item = &Principal> {
        self.identities().iter().skip(1).map(|identity| &identity.principal)
    }

    /// The chain of memberships from the user to `who`, both included. Empty if the caller is not `who`.
    pub fn path_to(&self, who: &Principal) -> Vec<&Principal> {
        let last = self.identities.iter().find(|identity| identity.principal == *who);
        let chain = std::iter::successors(last, |identity| {
            self.identities.get(identity.through as usize).filter(|_| identity.principal != self.user)
        });
        let mut path: Vec<_> = chain.map(|identity| &identity.principal).collect();
        path.reverse();
        path
    }

    /// Whether the caller is the user `who`, or is in that group.
    pub fn is(&self, who: &Principal) -> bool {
        who.is_everyone() || self.identities().iter().any(|identity| identity.principal == *who)
    }

    /// All whose restrictions count for the caller: itself, its key's makers, their groups, and everyone.
    pub fn restricted_as(&self) -> impl Iterator<Item = &Principal> {
        self.identities.iter().map(|identity| &identity.principal)
    }

    /// The user, and then its groups.
    pub(crate) fn identities(&self) -> &[Identity] {
        self.identities.get(..self.own).unwrap_or_default()
    }

    /// The same, followed by those whose denies count for the caller too.
    pub(crate) fn identities_for_denies(&self) -> &[Identity] {
        &self.identities
    }

    /// Whether the caller is `who` whatever any tenant's admin has done.
    pub fn is_cluster_wide(&self, who: &Principal) -> bool {
        who.is_everyone()
            || self.identities.iter().take(self.cluster_wide).any(|identity| identity.principal == *who)
    }
}
