//! Memberships and rules.

use std::sync::Arc;

use mullion_access::{Authority, Membership, Principal, Reach, Rule};
use mullion_store::{Change, Outcome, RuleId};
use serde::Serialize;

use super::{Admin, Result};
use crate::Caller;
use crate::catalogue::CatalogueWriter;

/// A binding, membership or rule, and where it is kept.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Listed<T> {
    /// The thing itself.
    #[serde(flatten)]
    pub item: T,
    /// Whether it is in the store. Otherwise the settings declare it.
    pub stored: bool,
    /// On whose authority it was set.
    pub set_by: Authority,
    /// Whether this admin may remove it.
    pub removable: bool,
    /// The number of a stored rule.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<RuleId>,
}

impl Admin {
    /// The memberships that count within reach.
    pub async fn memberships(&self) -> Result<Vec<Listed<Membership>>> {
        self.memberships_where(|_| true).await
    }

    /// Those of them that are wanted.
    pub async fn memberships_where(
        &self,
        is_wanted: impl Fn(&Membership) -> bool,
    ) -> Result<Vec<Listed<Membership>>> {
        let view = self.view()?;
        let writer = self.endpoint.runtime.writer.lock().await;
        let shown = memberships(&writer).filter(|(it, _)| is_wanted(it) && view.shows(&it.member, &it.reach));
        Ok(shown.map(|(it, set_by)| self.listed(it.clone(), &it.reach, set_by)).collect())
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
        self.rules_where(|_| true).await
    }

    /// Those of them that are wanted.
    pub async fn rules_where(&self, is_wanted: impl Fn(&Rule) -> bool) -> Result<Vec<Listed<Rule>>> {
        let view = self.view()?;
        let writer = self.endpoint.runtime.writer.lock().await;
        let shown = rules(&writer).filter(|(rule, _)| is_wanted(rule) && view.shows_rule(rule));
        Ok(shown.map(|(rule, id)| self.listed_rule(rule, id)).collect())
    }

    /// Those of the [rules](Self::rules) that count for `caller`: its own, its groups' and those for everyone.
    pub async fn rules_of(&self, caller: &Caller) -> Result<Vec<Listed<Rule>>> {
        let subject = self.snapshot()?.subject(caller);
        let names: foldhash::HashSet<_> = subject.restricted_as().collect();
        self.rules_where(|rule| names.contains(&rule.who) && rule.reach.includes(subject.tenant())).await
    }

    /// The stored rule with this number.
    pub async fn rule(&self, id: RuleId) -> Result<Listed<Rule>> {
        let view = self.view()?;
        let writer = self.endpoint.runtime.writer.lock().await;
        let rule = writer.stored.state.rules.get(&id).filter(|rule| view.shows_rule(rule));
        Ok(self
            .listed_rule(rule.ok_or_else(|| mullion_store::Error::NotFound(format!("rule {id}")))?, Some(id)))
    }

    /// Adds rules, all or none, and gives their numbers. A rule for the whole cluster counts within reach.
    ///
    /// A deny that can never take effect on a ready app is refused, with the name that was probably meant.
    pub async fn add_rules(&self, rules: impl IntoIterator<Item = Rule>) -> Result<Vec<RuleId>> {
        let mut changes = Vec::new();
        for rule in rules.into_iter().collect::<Vec<_>>() {
            changes.push(Change::AddRule(self.checked_rule(rule).await?));
        }
        let outcomes = self.commit(changes).await?;
        Ok(outcomes
            .into_iter()
            .filter_map(|it| if let Outcome::RuleAdded(id) = it { Some(id) } else { None })
            .collect())
    }

    /// Removes a stored rule. It fails, and says why, if another rule then still says the same.
    pub async fn remove_rule(&self, id: RuleId) -> Result<bool> {
        let rule = self.rule(id).await?.item;
        self.require(&rule.reach)?;
        self.remove(Change::RemoveRule(id), self.check_rule_gone(&rule)).await
    }

    /// `rule` as this admin would store it, if it may.
    pub(super) async fn checked_rule(&self, rule: Rule) -> Result<Rule> {
        let mut rule = if rule.reach == Reach::Cluster { rule.within(self.reach.clone()) } else { rule };
        rule.set_by = self.authority;
        self.require(&rule.reach)?;
        self.check_rule(&rule).await?;
        Ok(rule)
    }

    fn listed_rule(&self, rule: &Rule, id: Option<RuleId>) -> Listed<Rule> {
        Listed { id, ..self.listed(rule.clone(), &rule.reach, id.map(|_| rule.set_by)) }
    }

    /// `stored_by` is `None` for what the settings declare.
    pub(super) fn listed<T>(&self, item: T, reach: &Reach, stored_by: Option<Authority>) -> Listed<T> {
        Listed {
            item,
            stored: stored_by.is_some(),
            set_by: stored_by.unwrap_or(Authority::Cluster),
            removable: stored_by.is_some_and(|set_by| self.may_undo(set_by) && self.reach.covers(reach)),
            id: None,
        }
    }
}

/// Those of the settings, and then the stored ones with who set each.
pub(super) fn memberships(
    writer: &CatalogueWriter,
) -> impl Iterator<Item = (&Membership, Option<Authority>)> {
    let stored =
        writer.stored.state.memberships.iter().map(|(membership, set_by)| (membership, Some(*set_by)));
    writer.settings.memberships.iter().map(|membership| (membership, None)).chain(stored)
}

/// Those of the settings, and then the stored ones with their numbers.
pub(super) fn rules(writer: &CatalogueWriter) -> impl Iterator<Item = (&Arc<Rule>, Option<RuleId>)> {
    let stored = writer.stored.state.rules.iter().map(|(id, rule)| (rule, Some(*id)));
    writer.settings.rules.iter().map(|rule| (rule, None)).chain(stored)
}
