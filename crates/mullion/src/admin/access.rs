//! Users, groups and rules.

use std::collections::BTreeSet;

use mullion_access::{Membership, Principal, Reach, Rule};
use mullion_store::{Change, Outcome, RuleId};
use serde::Serialize;

use super::{Admin, Result};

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
        let mut groups = self.endpoint.runtime.writer.lock().await.settings.declared_groups.clone();
        groups.extend(self.memberships().await?.into_iter().flat_map(|it| [it.item.group, it.item.member]));
        let bindings = snapshot
            .apps
            .values()
            .flat_map(|record| record.app.bindings.iter().chain(&record.stored.bindings));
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
        let writer = self.endpoint.runtime.writer.lock().await;
        let declared = writer.settings.memberships.iter().map(|membership| (membership, false));
        let all = declared.chain(writer.stored.state.memberships.iter().map(|membership| (membership, true)));
        let within = all.filter(|(membership, _)| self.sees(&membership.reach));
        Ok(within.map(|(membership, stored)| Listed { item: membership.clone(), stored, id: None }).collect())
    }

    /// Puts a user or a group into `group`.
    pub async fn add_member(&self, group: Principal, member: Principal) -> Result<bool> {
        self.check_principal(&member).await?;
        self.change([Change::AddMember(Membership::new(group, member).within(self.reach.clone()))]).await
    }

    /// Removes a stored membership. It fails, and says why, if `member` is then still in the group.
    pub async fn remove_member(&self, group: Principal, member: Principal) -> Result<bool> {
        let membership = Membership::new(group.clone(), member.clone()).within(self.reach.clone());
        self.remove(Change::RemoveMember(membership), self.check_not_member(&group, &member)).await
    }

    /// The rules that count within reach.
    pub async fn rules(&self) -> Result<Vec<Listed<Rule>>> {
        self.snapshot()?;
        let writer = self.endpoint.runtime.writer.lock().await;
        let declared = writer.settings.rules.iter().map(|rule| (&**rule, None));
        let all = declared.chain(writer.stored.state.rules.iter().map(|(id, rule)| (&**rule, Some(*id))));
        let within = all.filter(|(rule, _)| self.sees(&rule.reach));
        Ok(within.map(|(rule, id)| Listed { item: rule.clone(), stored: id.is_some(), id }).collect())
    }

    /// Adds rules, all or none, and gives their numbers. A rule for the whole cluster counts within reach.
    ///
    /// A deny that can never take effect on a ready app is refused, with the name that was probably meant.
    pub async fn add_rules(&self, rules: impl IntoIterator<Item = Rule>) -> Result<Vec<RuleId>> {
        let mut changes = Vec::new();
        for rule in rules.into_iter().collect::<Vec<_>>() {
            let rule = if rule.reach == Reach::Cluster { rule.within(self.reach.clone()) } else { rule };
            self.require(&rule.reach)?;
            self.check_rule(&rule).await?;
            changes.push(Change::AddRule(rule));
        }
        let outcomes = self.commit(changes).await?;
        Ok(outcomes
            .into_iter()
            .filter_map(|it| if let Outcome::RuleAdded(id) = it { Some(id) } else { None })
            .collect())
    }

    /// Removes a stored rule. It fails, and says why, if another rule then still says the same.
    pub async fn remove_rule(&self, id: RuleId) -> Result<bool> {
        let rule = self.rules().await?.into_iter().find(|rule| rule.id == Some(id));
        let rule = rule.ok_or_else(|| mullion_store::Error::NotFound(format!("rule {id}")))?.item;
        self.require(&rule.reach)?;
        self.remove(Change::RemoveRule(id), self.check_rule_gone(&rule)).await
    }

    pub(super) fn sees(&self, reach: &Reach) -> bool {
        self.reach.covers(reach) || reach.covers(&self.reach)
    }
}
