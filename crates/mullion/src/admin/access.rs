//! Users, groups and rules.

use std::collections::BTreeSet;

use mullion_access::{Authority, Membership, Principal, Reach, Rule};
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
    /// The users who are declared, have had a key or are in a stored group, within reach.
    pub fn users(&self) -> Result<BTreeSet<Principal>> {
        let view = self.view()?;
        let users = &view.snapshot.users;
        let is_within = |user: &&Principal| match (self.authority, self.reach.tenant()) {
            (Authority::Cluster, Some(tenant)) => users.is_in(user, tenant),
            _ => view.shows_name(user),
        };
        Ok(users.ids().filter(is_within).cloned().collect())
    }

    /// The groups that are declared, have a member or hold a role, within reach.
    pub async fn groups(&self) -> Result<BTreeSet<Principal>> {
        let view = self.view()?;
        let mut groups = self.endpoint.runtime.writer.lock().await.settings.declared_groups.clone();
        groups.retain(|group| view.shows_name(group));
        groups.extend(self.memberships().await?.into_iter().flat_map(|it| [it.item.group, it.item.member]));
        let bindings = view.snapshot.apps.values().flat_map(|record| record.bindings());
        groups.extend(bindings.filter(|it| view.shows(&it.who, &it.reach)).map(|it| it.who.clone()));
        groups.retain(Principal::is_group);
        Ok(groups)
    }

    /// Whether `who` is among the [`users`](Self::users) or [`groups`](Self::groups). If not, it may be misspelt.
    pub async fn knows(&self, who: &Principal) -> Result<bool> {
        Ok(if who.is_group() { self.groups().await? } else { self.users()? }.contains(who))
    }

    /// The memberships that count within reach.
    pub async fn memberships(&self) -> Result<Vec<Listed<Membership>>> {
        let view = self.view()?;
        let writer = self.endpoint.runtime.writer.lock().await;
        let declared = writer.settings.memberships.iter().map(|membership| (membership, None));
        let stored =
            writer.stored.state.memberships.iter().map(|(membership, set_by)| (membership, Some(*set_by)));
        let shown = declared.chain(stored).filter(|(it, _)| view.shows(&it.member, &it.reach));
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
        let view = self.view()?;
        let writer = self.endpoint.runtime.writer.lock().await;
        let declared = writer.settings.rules.iter().map(|rule| (&**rule, None));
        let all = declared.chain(writer.stored.state.rules.iter().map(|(id, rule)| (&**rule, Some(*id))));
        let shown = all.filter(|(rule, _)| {
            let is_of_own_app =
                rule.set_by == Authority::Tenant || rule.target.app().is_none_or(|app| view.shows_app(app));
            view.shows(&rule.who, &rule.reach) && is_of_own_app
        });
        let listed = |(rule, id): (&Rule, Option<RuleId>)| Listed {
            id,
            ..self.listed(rule.clone(), &rule.reach, id.map(|_| rule.set_by))
        };
        Ok(shown.map(listed).collect())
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
