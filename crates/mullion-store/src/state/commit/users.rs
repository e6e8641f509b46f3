//! Changes to what is known of a user, and removing all of it.

use std::collections::BTreeSet;

use jiff::Timestamp;
use mullion_access::{Authority, Principal, Reach, Tenant};

use super::Effect;
use super::transaction::Transaction;
use crate::db::Arg;
use crate::state::record::{RecordName, StateRecord};
use crate::{ConfigVersion, Declaration, Error, Key, Outcome, Result};

impl Transaction {
    /// So that the user stays in the key's tenant after the key is gone.
    pub(super) async fn remember_tenant(&mut self, key: &Key) -> Result<()> {
        self.put_as(key.set_by(), StateRecord::UserTenant(key.user.clone(), key.tenant.clone()))
            .await
            .map(drop)
    }

    pub(super) async fn declare_user(&mut self, user: Principal, config: ConfigVersion) -> Result<Effect> {
        self.put_new(StateRecord::Declaration(user, Declaration { config, missing_since: None })).await
    }

    pub(super) async fn set_user_missing(
        &mut self,
        user: Principal,
        since: Option<Timestamp>,
    ) -> Result<Effect> {
        match self.get(RecordName::Declaration(&user)).await? {
            Some(StateRecord::Declaration(user, old)) => {
                self.put(StateRecord::Declaration(user, Declaration { missing_since: since, ..old })).await
            }
            _ => Ok((Outcome::Unchanged, None)),
        }
    }

    /// Each replica does this on seeing the same edit. Only the first may, since the name may be given out again.
    pub(super) async fn remove_undeclared_user(&mut self, user: Principal) -> Result<Effect> {
        match self.get(RecordName::Declaration(&user)).await? {
            Some(_) => self.remove_user(user, Reach::Cluster, false).await,
            None => Ok((Outcome::Unchanged, None)),
        }
    }

    pub(super) async fn remove_user(
        &mut self,
        user: Principal,
        reach: Reach,
        keep_denies: bool,
    ) -> Result<Effect> {
        // `replace` is the one search for a text that both databases spell alike.
        let mentioning =
            "SELECT body, set_by FROM mullion_entries WHERE removed = 0 AND replace(body, $1, '') <> body";
        let mut tenants = BTreeSet::new();
        for (record, set_by) in
            self.select(mentioning, &serde_json::to_string(&user).map_err(Error::other)?).await?
        {
            let is_kept = match &record {
                StateRecord::Rule(_, rule) => keep_denies && rule.effect == mullion_access::Effect::Deny,
                StateRecord::Guard(..) => keep_denies,
                StateRecord::Removal(..) => true,
                _ => false,
            };
            if let StateRecord::Guard(id, guard) = &record
                && reach.covers(&guard.reach)
                && self.authority.may_undo(set_by)
                && let Some(guard) = guard.without_rights_of(&user)
            {
                self.put_as(set_by, StateRecord::Guard(*id, guard.into())).await?;
            }
            if record.principal() == Some(&user) && reach.covers(&record.tenant().cloned().into()) && !is_kept
            {
                self.remove(record.name()).await?;
                tenants.extend(record.tenant().cloned());
            }
        }
        let personal = "DELETE FROM mullion_cells
            WHERE space IN ('secret', 'workflow') AND collection = $1 AND tenant = coalesce($2, tenant)";
        let args = [Arg::Text(user.as_str()), Arg::MaybeText(reach.tenant().map(Tenant::as_str))];
        self.session.run(personal, &args).await?;
        self.session
            .run("DELETE FROM mullion_approvals WHERE caller = $1 AND tenant = coalesce($2, tenant)", &args)
            .await?;
        self.session
            .run("DELETE FROM mullion_results WHERE caller = $1 AND tenant = coalesce($2, tenant)", &args)
            .await?;
        let grants = "DELETE FROM mullion_grants WHERE who = $1 AND tenant = coalesce($2, tenant) RETURNING body, version";
        self.end_grants(grants, &args).await?;

        let only_tenant = reach.tenant().or(tenants.first().filter(|_| tenants.len() == 1)).cloned();
        // It grants and denies nothing, so any later removal may replace it.
        self.put_as(Authority::Tenant, StateRecord::Removal(user, reach, Timestamp::now())).await?;
        Ok((Outcome::Applied, only_tenant))
    }
}
