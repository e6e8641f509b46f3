//! How the commands read and print the users, groups and tenants that they are given.

use std::collections::BTreeSet;

use mullion::access::{Principal, Reach, Tenant};
use mullion::{closest, did_you_mean};

use crate::failure::{Failure, Outcome};
use crate::gateway::Gateway;
use crate::output::tell;

/// ` in tenant acme`, or nothing for the whole cluster.
pub(super) fn within(reach: &Reach) -> String {
    reach.tenant().map(|tenant| format!(" in tenant {tenant}")).unwrap_or_default()
}

/// Whom a name means in a binding: the group of that name or, failing that, the user.
///
/// The config goes first, since a tenant's admin can make a stored group or user of any name.
pub(super) async fn holder(gateway: &Gateway, name: &Principal) -> Outcome<Principal> {
    if name.is_everyone() {
        return Ok(name.clone());
    }
    let group = if name.is_group() { name.clone() } else { Principal::group(name.as_str())? };
    let config = &gateway.loaded.config;
    if gateway.endpoint.user(name).is_none() || config.groups.contains_key(name.as_str()) {
        note_if_unknown(gateway, &group).await?;
        return Ok(group);
    }
    if gateway.admin(None)?.knows(&group).await? {
        if !config.users.contains_key(name.as_str()) {
            return Err(Failure::usage(format!(
                "the store has both a user and a group `{name}`\nhelp: write `{group}`, or put the user in a group"
            )));
        }
        tell(format!("note: `{name}` is taken as the user; the stored group is `{group}`"));
    }
    Ok(name.clone())
}

/// An unknown name may be a new user or group, or a typo, so it gets a note and no error.
pub(super) async fn note_if_unknown(gateway: &Gateway, who: &Principal) -> Outcome {
    let admin = gateway.admin(None)?;
    let mut known = admin.groups().await?;
    known.extend(admin.users()?);
    if !who.is_everyone() && !known.contains(who) && gateway.loaded.config.issuer_of(who).is_none() {
        let as_group = Principal::group(who.as_str()).ok().and_then(|group| known.get(&group));
        // By the bare name, or any two short groups' names would be close.
        let alike = || known.iter().filter(|it| it.is_group() == who.is_group());
        let near = closest(bare(who), alike().map(bare));
        let near = as_group.or_else(|| alike().find(|it| Some(bare(it)) == near));
        let help = did_you_mean(near);
        tell(format!("note: `{who}` is new: neither the config nor the store knew it{help}"));
    }
    Ok(())
}

fn bare(who: &Principal) -> &str {
    who.group_name().unwrap_or(who.as_str())
}

/// The tenants that anyone can act in. `None` where tokens can name any.
pub(super) struct KnownTenants(Option<BTreeSet<Tenant>>);

impl KnownTenants {
    pub async fn of(gateway: &Gateway) -> Outcome<Self> {
        let config = &gateway.loaded.config;
        if config.issuers.iter().any(|issuer| issuer.tenant_claim.is_some()) {
            return Ok(Self(None));
        }
        let mut known = BTreeSet::from([Tenant::default()]);
        known.extend(config.users.values().flat_map(|user| user.all_tenants()));
        known.extend(config.issuers.iter().filter_map(|issuer| issuer.tenant.clone()));
        for key in gateway.admin(None)?.keys().await? {
            known.extend([key.tenant].into_iter().chain(key.tenants));
        }
        Ok(Self(Some(known)))
    }

    pub fn are_several(&self) -> bool {
        self.0.as_ref().is_none_or(|known| known.len() > 1)
    }

    /// Why `tenant` may be a typo.
    pub fn doubt(&self, tenant: &Tenant) -> Option<String> {
        let known = self.0.as_ref().filter(|known| !known.contains(tenant))?;
        let help = did_you_mean(closest(tenant.as_str(), known.iter().map(Tenant::as_str)));
        Some(format!("no user or key is in the tenant `{tenant}`{help}"))
    }
}

/// A tenant's rules may be set before its first user, so this too is a note and no error.
pub(super) async fn note_if_unknown_tenant(gateway: &Gateway, tenant: Option<&Tenant>) -> Outcome {
    if let Some(tenant) = tenant
        && let Some(doubt) = KnownTenants::of(gateway).await?.doubt(tenant)
    {
        tell(format!("note: {doubt}"));
    }
    Ok(())
}
