//! What makes a change true: it names what it means, and a removal leaves nothing that still gives the same.

use mullion_access::{Binding, Effect, Membership, Principal, Reach, Rule, Slug};

use super::{Admin, AdminError, Result};
use crate::catalogue::{Snapshot, ineffective};

const EDIT_OR_DENY: &str = "the configuration is read-only here: edit it, or add a deny";

impl Admin {
    /// Refuses a group's name without `group:`, unless a user has that name too. Refuses `*`.
    pub(super) async fn check_principal(&self, who: &Principal) -> Result<()> {
        if who.is_everyone() {
            return Err(AdminError::Invalid(
                "only a deny can be for everyone: name a user or a group".to_owned(),
            ));
        }
        if let Some(group) = Principal::group(who.as_str()).ok().filter(|_| !who.is_group())
            && !self.knows(who).await?
            && self.knows(&group).await?
        {
            return Err(AdminError::Invalid(format!("there is no user `{who}`; the group is `{group}`")));
        }
        Ok(())
    }

    /// The stored denies that match nothing in the apps as they are now.
    pub async fn ineffective_rules(&self) -> Result<Vec<String>> {
        let (snapshot, rules) = (self.snapshot()?, self.rules().await?);
        Ok(rules
            .iter()
            .filter(|rule| rule.stored)
            .filter_map(|rule| ineffective::deny(&rule.item, &snapshot))
            .collect())
    }

    /// Refuses a rule that would silently do nothing.
    pub(super) async fn check_rule(&self, rule: &Rule) -> Result<()> {
        if !(rule.effect == Effect::Deny && rule.who.is_everyone()) {
            self.check_principal(&rule.who).await?;
        }
        match ineffective::deny(rule, &*self.snapshot()?) {
            Some(problem) => Err(AdminError::Invalid(problem)),
            None => Ok(()),
        }
    }

    /// Fails if any binding within reach still gives `who` the role.
    pub(super) fn check_unbound(&self, app: &Slug, role: &str, who: &Principal) -> Result<()> {
        let snapshot = self.snapshot()?;
        let is_of_role =
            |binding: &Binding| [role, &binding.role].contains(&Binding::EVERY_ROLE) || binding.role == role;
        let bindings = self.bindings(app)?.into_iter();
        let mut giving = bindings
            .filter(|it| is_of_role(&it.item) && self.is_in(&snapshot, who, &it.item.who, &it.item.reach));
        let Some(left) = giving.next() else { return Ok(()) };
        let Binding { role, who: holder, reach, .. } = &left.item;
        let source = format!("the binding of role {role} to {holder} ({reach})");
        Err(AdminError::Invalid(match left.stored {
            true => format!("{who} still holds a role of `{app}`, by {source} in the store"),
            false => format!(
                "{who} still holds a role of `{app}`, by {source} in the configuration; {EDIT_OR_DENY}"
            ),
        }))
    }

    /// Fails if `member` is still in `group`, directly or through another.
    pub(super) async fn check_not_member(&self, group: &Principal, member: &Principal) -> Result<()> {
        let snapshot = self.snapshot()?;
        let memberships = self.memberships_where(|it| it.group == *group).await?.into_iter();
        let mut giving =
            memberships.filter(|it| self.is_in(&snapshot, member, &it.item.member, &it.item.reach));
        let Some(left) = giving.next() else { return Ok(()) };
        let Membership { member: through, reach, .. } = &left.item;
        let source = format!("the membership of {through} ({reach})");
        Err(AdminError::Invalid(match left.stored {
            true => format!("{member} is still in {group}, by {source} in the store"),
            false => {
                format!("{member} is still in {group}, by {source} in the configuration; {EDIT_OR_DENY}")
            }
        }))
    }

    /// Fails if another rule says all that `removed` did.
    pub(super) async fn check_rule_gone(&self, removed: &Rule) -> Result<()> {
        let says_the_same = |rule: &Rule| {
            (&rule.who, &rule.target, rule.effect) == (&removed.who, &removed.target, removed.effect)
                && rule.operations.contains(removed.operations)
                && rule.reach.covers(&removed.reach)
        };
        match self.rules_where(says_the_same).await?.first() {
            Some(left) => Err(AdminError::Invalid(format!(
                "the rule is removed, but this one still holds: {}",
                left.item
            ))),
            None => Ok(()),
        }
    }

    /// Whether `who` is `holder`, or is in that group where something with `reach` counts.
    fn is_in(&self, snapshot: &Snapshot, who: &Principal, holder: &Principal, reach: &Reach) -> bool {
        if who == holder || !holder.is_group() {
            return who == holder;
        }
        let tenant = reach.tenant().or(self.reach.tenant()).or_else(|| snapshot.users.tenant_of(who));
        let subject = snapshot.policy.subject(who.clone(), tenant.cloned().unwrap_or_default(), []);
        subject.groups().any(|group| group == holder)
    }

    /// Commits a removal. If there was nothing to remove, what `remaining` finds is the better error.
    pub(super) async fn remove(
        &self,
        change: mullion_store::Change,
        remaining: impl Future<Output = Result<()>>,
    ) -> Result<bool> {
        match self.change([change]).await {
            removed @ (Ok(_) | Err(AdminError::Store(mullion_store::Error::NotFound(_)))) => {
                remaining.await.and(removed)
            }
            failed => failed,
        }
    }
}
