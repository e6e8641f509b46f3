//! The keys that inherit a deny or a guard from their maker, and would lose it when the maker is removed.

use std::collections::BTreeSet;

use foldhash::HashSet;
use jiff::Timestamp;
use mullion_access::{Principal, Reach, Tenant};
use mullion_store::Key;

use super::access::{memberships, rules};
use super::{Admin, AdminError, Result};
use crate::catalogue::{CatalogueWriter, Snapshot};

/// The live keys of others that could do more once `maker` is removed within `reach`.
pub(super) fn keys_freed_by_removal<'a>(
    writer: &'a CatalogueWriter,
    snapshot: &Snapshot,
    maker: &Principal,
    reach: &Reach,
    keep_denies: bool,
) -> Vec<&'a Key> {
    let loses_restriction = |tenant: &Tenant| {
        let is_deleted = |of: &Reach, is_stored: bool| is_stored && reach.covers(of) && of.includes(tenant);
        let left = memberships(writer)
            .filter(|(it, set_by)| it.member == *maker && is_deleted(&it.reach, set_by.is_some()))
            .map(|(it, _)| it.group.clone());
        let groups: HashSet<Principal> = snapshot.policy.with_their_groups(left, tenant).collect();
        let is_lost = |who: &Principal, of: &Reach, is_stored: bool| {
            (groups.contains(who) && of.includes(tenant))
                || (who == maker && !keep_denies && is_deleted(of, is_stored))
        };
        let stored = writer.stored.state.apps.values().flat_map(|app| app.guards.values());
        let declared = writer.settings.guards.iter().map(|guard| (guard, false));
        let mut guards = declared.chain(stored.map(|(guard, _)| (guard, true)));
        rules(writer).any(|(rule, id)| rule.passes_to_keys() && is_lost(&rule.who, &rule.reach, id.is_some()))
            || guards
                .any(|(it, is_stored)| it.who.as_ref().is_some_and(|who| is_lost(who, &it.reach, is_stored)))
    };
    let now = Timestamp::now();
    let mut keys: Vec<&Key> = writer.stored.state.keys.values().map(|key| &**key).collect();
    keys.retain(|key| {
        key.user != *maker && key.makers.contains(maker) && key.expires.is_none_or(|time| time > now)
    });
    // Each tenant takes a pass over all rules, so it is judged once for all its keys.
    let mut tenants: BTreeSet<Tenant> =
        keys.iter().flat_map(|key| key.other_tenants.iter().chain([&key.tenant])).cloned().collect();
    tenants.retain(loses_restriction);
    keys.retain(|key| tenants.contains(&key.tenant) || !tenants.is_disjoint(&key.other_tenants));
    keys
}

impl Admin {
    /// The ids of the keys that must not outlast the removal of `maker`. It fails if one is out of reach.
    pub(super) async fn freed_keys(&self, maker: &Principal, keep_denies: bool) -> Result<Vec<String>> {
        let writer = self.endpoint.runtime.writer.lock().await;
        let snapshot = self.endpoint.runtime.snapshot.load_full();
        let keys = keys_freed_by_removal(&writer, &snapshot, maker, &self.reach, keep_denies);
        if keys.iter().any(|key| !self.reach.includes(&key.tenant)) {
            return Err(AdminError::Forbidden(format!(
                "a key of another tenant inherits a deny or a guard from {maker}: \
                 have that key revoked, or off-board the user in the whole cluster"
            )));
        }
        Ok(keys.iter().map(|key| key.id.clone()).collect())
    }

    pub(super) async fn refuse_if_keys_are_freed(&self, maker: &Principal, keep_denies: bool) -> Result<()> {
        self.require_change()?;
        let ids = self.freed_keys(maker, keep_denies).await?;
        if ids.is_empty() {
            return Ok(());
        }
        Err(AdminError::Invalid(format!(
            "keys that {maker} made for others would lose a deny or a guard that they inherit: \
             revoke {}, or off-board the user, which does that",
            ids.join(", ")
        )))
    }
}
