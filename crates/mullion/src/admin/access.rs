//! Users, groups and rules.

use std::collections::BTreeSet;

use mullion_access::{Membership, Principal, Reach, Rule};
use mullion_store::{Change, Outcome, RuleId};
use serde::Serialize;

use super::{Admin, AdminError, Result};

/// A binding, membership or rule, and where it is kept.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Listed<T> {
    /// The thing itself.
    #[serde(flatten)]
    pub item: T,
    /// Whether it is in the store, and so can be removed. Otherwise the settings declare it.
    pub stored: bool,
    /// The number of a stored rule.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<RuleId>,
}

pub(super) fn declared(what: &str) -> AdminError {
    AdminError::Invalid(format!(
        "that {what} is in the configuration, which is read-only here: edit it, or add a deny"
    ))
}

impl Admin {
    /// The users who are declared, have a key or are in a stored group, within reach.
    pub fn users(&self) -> Result<BTreeSet<Principal>> {
        let snapshot = self.snapshot()?;
        let within = snapshot.known_users().filter(|(_, tenant)| self.reach.includes(tenant));
        Ok(within.map(|(user, _)| user.clone()).collect())
    }

    /// The groups that are declared, have a member or hold a role, within reach.
    pub async fn groups(&self) -> Result<BTreeSet<Principal>> {
        let snapshot = self.snapshot()?;
        let mut groups = self.endpoint.core.keeper.lock().await.settings.declared_groups.clone();
        groups.extend(self.memberships().await?.into_iter().flat_map(|it| [it.item.group, it.item.member]));
        let bindings =
            snapshot.apps.values().flat_map(|entry| entry.app.bindings.iter().chain(&entry.stored.bindings));
        groups
            .extend(bindings.filter(|binding| self.sees(&binding.reach)).map(|binding| binding.who.clone()));
        groups.retain(Principal::is_group);
        Ok(groups)
    }

    /// Whether `who` is among the [`users`](Self::users) or [`groups`](Self::groups). If not, it may be misspelt.
    pub async fn knows(&self, who: &Principal) -> Result<bool> {
        Ok(if who.is_group() { self.groups().await? } else { self.users()? }.contains(who))
    }

    /// The memberships that count within reach.
    pub async fn memberships(&self) -> Result<Vec<Listed<Membership>>> {
        self.snapshot()?;
        let keeper = self.endpoint.core.keeper.lock().await;
        let declared = keeper.settings.memberships.iter().map(|membership| (membership, false));
        let all = declared.chain(keeper.stored.state.memberships.iter().map(|membership| (membership, true)));
        let within = all.filter(|(membership, _)| self.sees(&membership.reach));
        Ok(within.map(|(membership, stored)| Listed { item: membership.clone(), stored, id: None }).collect())
    }

    /// Puts a user or a group into `group`.
    pub async fn add_member(&self, group: Principal, member: Principal) -> Result<bool> {
        self.change([Change::AddMember(Membership::new(group, member).within(self.reach.clone()))]).await
    }

    /// Removes a stored membership.
    pub async fn remove_member(&self, group: Principal, member: Principal) -> Result<bool> {
        let everywhere = Membership::new(group, member);
        let membership = everywhere.clone().within(self.reach.clone());
        {
            let keeper = self.endpoint.core.keeper.lock().await;
            if keeper.settings.memberships.contains(&everywhere)
                && !keeper.stored.state.memberships.contains(&membership)
            {
                return Err(declared("membership"));
            }
        }
        self.change([Change::RemoveMember(membership)]).await
    }

    /// The rules that count within reach.
    pub async fn rules(&self) -> Result<Vec<Listed<Rule>>> {
        self.snapshot()?;
        let keeper = self.endpoint.core.keeper.lock().await;
        let declared = keeper.settings.rules.iter().map(|rule| (&**rule, None));
        let all = declared.chain(keeper.stored.state.rules.iter().map(|(id, rule)| (&**rule, Some(*id))));
        let within = all.filter(|(rule, _)| self.sees(&rule.reach));
        Ok(within.map(|(rule, id)| Listed { item: rule.clone(), stored: id.is_some(), id }).collect())
    }

    /// Adds rules, all or none, and gives their numbers. A rule for the whole cluster counts within reach.
    pub async fn add_rules(&self, rules: impl IntoIterator<Item = Rule>) -> Result<Vec<RuleId>> {
        let changes = rules.into_iter().map(|rule| {
            let rule = if rule.reach == Reach::Cluster { rule.within(self.reach.clone()) } else { rule };
            self.require(&rule.reach).map(|()| Change::AddRule(rule))
        });
        let outcomes = self.commit(changes.collect::<Result<Vec<_>>>()?).await?;
        Ok(outcomes
            .into_iter()
            .filter_map(|it| if let Outcome::RuleAdded(id) = it { Some(id) } else { None })
            .collect())
    }

    /// Removes a stored rule.
    pub async fn remove_rule(&self, id: RuleId) -> Result<bool> {
        let rule = self.rules().await?.into_iter().find(|rule| rule.id == Some(id));
        self.require(&rule.ok_or_else(|| mullion_store::Error::NotFound(format!("rule {id}")))?.item.reach)?;
        self.change([Change::RemoveRule(id)]).await
    }

    pub(super) fn sees(&self, reach: &Reach) -> bool {
        self.reach.covers(reach) || reach.covers(&self.reach)
    }
}
