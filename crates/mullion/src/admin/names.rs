//! The users, groups and tenants that are known, and what a name that is none of them may have meant.

use std::collections::BTreeSet;

use foldhash::HashSet;
use mullion_access::{Authority, Principal, Tenant};

use super::access::memberships;
use super::view::View;
use super::{Admin, Result};
use crate::spelling::{closest, did_you_mean};

/// Among more names than this, a near miss takes too long to find, and says little.
const MAX_COMPARED: usize = 20_000;

impl Admin {
    /// The users who are declared, have had a key or are in a stored group, within reach.
    pub fn users(&self) -> Result<BTreeSet<Principal>> {
        let view = self.view()?;
        Ok(self.users_in(&view).cloned().collect())
    }

    /// The [`users`](Self::users), in order.
    pub(super) fn users_in<'a>(&'a self, view: &'a View) -> impl Iterator<Item = &'a Principal> {
        view.snapshot.users.sorted_ids().iter().filter(|user| self.reaches_user(view, user))
    }

    pub(super) fn knows_user(&self, view: &View, user: &Principal) -> bool {
        view.snapshot.users.tenant_of(user).is_some() && self.reaches_user(view, user)
    }

    fn reaches_user(&self, view: &View, user: &Principal) -> bool {
        match (self.authority, self.reach.tenant()) {
            (Authority::Cluster, Some(tenant)) => view.snapshot.users.is_in(user, tenant),
            _ => view.shows_name(user),
        }
    }

    /// The groups that are declared, have a member or hold a role, within reach.
    pub async fn groups(&self) -> Result<BTreeSet<Principal>> {
        let view = self.view()?;
        let writer = self.endpoint.runtime.writer.lock().await;
        let mut groups: HashSet<_> =
            writer.settings.declared_groups.iter().filter(|it| view.shows_name(it)).collect();
        for (it, _) in memberships(&writer) {
            if (it.member.is_group() || !groups.contains(&it.group)) && view.shows(&it.member, &it.reach) {
                groups.extend([&it.group, &it.member]);
            }
        }
        let bindings = view.snapshot.apps.values().flat_map(|record| record.bindings());
        groups.extend(bindings.filter(|it| view.shows(&it.who, &it.reach)).map(|it| &it.who));
        Ok(groups.into_iter().filter(|it| it.is_group()).cloned().collect())
    }

    /// The tenants within reach that a user is in or is signed in to, and `default`.
    pub async fn tenants(&self) -> Result<BTreeSet<Tenant>> {
        let mut tenants = self.snapshot()?.users.tenants();
        if let (Authority::Tenant, Some(own)) = (self.authority, self.reach.tenant()) {
            return Ok([own.clone()].into());
        }
        tenants.extend(self.store.tenants_with_grants().await?.into_iter().chain([Tenant::default()]));
        Ok(tenants)
    }

    /// Whether `who` is among the [`users`](Self::users) or [`groups`](Self::groups). If not, it may be misspelt.
    pub async fn knows(&self, who: &Principal) -> Result<bool> {
        Ok(if who.is_group() {
            self.groups().await?.contains(who)
        } else {
            self.knows_user(&*self.view()?, who)
        })
    }

    /// Why `who` may be misspelt, unless it is known, stands for everyone, or is for an issuer to know.
    pub async fn doubt_about(&self, who: &Principal) -> Result<Option<String>> {
        let view = self.view()?;
        let is_issuers = view.snapshot.host.verifier.as_ref().is_some_and(|verifier| verifier.owns(who));
        if who.is_everyone() || is_issuers || self.knows_user(&view, who) {
            return Ok(None);
        }
        let groups = self.groups().await?;
        let Some(name) = who.group_name() else {
            let as_group = Principal::group(who.as_str()).ok().and_then(|group| groups.get(&group));
            let users = || self.users_in(&view).map(Principal::as_str);
            let meant =
                as_group.map(Principal::as_str).or_else(|| match view.snapshot.users.sorted_ids().len() {
                    ..=MAX_COMPARED => closest(who.as_str(), users()),
                    _ => users().find(|user| user.eq_ignore_ascii_case(who.as_str())),
                });
            return Ok(Some(format!("the user `{who}` was not known{}", did_you_mean(meant))));
        };
        let meant = || closest(name, groups.iter().take(MAX_COMPARED).filter_map(Principal::group_name));
        Ok((!groups.contains(who))
            .then(|| format!("the group `{name}` was not known{}", did_you_mean(meant()))))
    }

    /// Why `tenant` may be misspelt, unless it is one of the [`tenants`](Self::tenants).
    pub async fn doubt_about_tenant(&self, tenant: &Tenant) -> Result<Option<String>> {
        let known = self.tenants().await?;
        let meant =
            || did_you_mean(closest(tenant.as_str(), known.iter().take(MAX_COMPARED).map(Tenant::as_str)));
        Ok((!known.contains(tenant)).then(|| format!("nobody was known in the tenant `{tenant}`{}", meant())))
    }
}
