//! Who would gain and lose what by a change, by the decision that their calls would get.

mod comparison;
mod scope;

use std::sync::Arc;

use mullion_access::{Principal, Rule, Slug, Tenant};
use mullion_guard::Guard;
use mullion_store::RuleId;
use mullion_wire::background;
use serde::Serialize;

use self::comparison::Comparison;
use super::{Admin, AdminError, Result};

/// A change to the rules or the guards.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum PolicyChange {
    /// As [`Admin::add_rules`].
    AddRules(Vec<Rule>),
    /// As [`Admin::remove_rule`].
    RemoveRule(RuleId),
    /// As [`Admin::add_guard`].
    AddGuard(Box<Guard>),
    /// As [`Admin::remove_guard`].
    RemoveGuard(RuleId),
}

/// What a [`PolicyChange`] would do.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Preview {
    /// Each different effect, with all whom it is for. The one for most comes first.
    pub changes: Vec<AccessChange>,
    /// How many more may be affected, and were not looked at because they are too many.
    pub unexamined: usize,
}

/// One effect of a change on one app. Each list has flat names, prompts' names and resources' URIs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct AccessChange {
    /// The app, or the slug of built-ins.
    pub app: Slug,
    /// What they have now, and would not.
    pub lost: Vec<String>,
    /// What they would have, and do not now.
    pub gained: Vec<String>,
    /// The actions that they keep, under one more guard.
    pub guarded: Vec<String>,
    /// The actions that they keep, under one guard fewer.
    pub unguarded: Vec<String>,
    /// Whom it is for: groups first, and then users.
    pub affected: Vec<Affected>,
}

/// A user, or a group and so anyone whose token names it, in one tenant.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Affected {
    /// The user or group.
    pub who: Principal,
    /// Where.
    pub tenant: Tenant,
    /// Whether it is only so with a key that an affected admin made for the user.
    pub by_key: bool,
}

/// The rules or the guard that a change adds or removes.
struct Edit {
    rules: Vec<Arc<Rule>>,
    guard: Option<Arc<Guard>>,
    /// The number of what is removed. `None` if it is added.
    removed: Option<RuleId>,
}

impl Admin {
    /// Says who within reach would gain and lose what by `change`, and changes nothing. What could not be added is refused.
    ///
    /// The groups of a token are not known until it comes, so its user counts only as far as its groups do.
    pub async fn preview(&self, change: &PolicyChange) -> Result<Preview> {
        let mut edit = Edit { rules: Vec::new(), guard: None, removed: None };
        match change {
            PolicyChange::AddRules(rules) => {
                for rule in rules {
                    edit.rules.push(self.checked_rule(rule.clone()).await?.into());
                }
            }
            PolicyChange::AddGuard(guard) => {
                edit.guard = Some(self.checked_guard(Guard::clone(guard)).await?.into())
            }
            PolicyChange::RemoveRule(id) => {
                (edit.rules, edit.removed) = (vec![self.rule(*id).await?.item.into()], Some(*id))
            }
            PolicyChange::RemoveGuard(id) => {
                (edit.guard, edit.removed) = (Some(self.guard(*id).await?.item.into()), Some(*id))
            }
        }
        let (runtime, reach) = (self.endpoint.runtime.clone(), self.reach.clone());
        // With the writer held, no other snapshot is published than the one that it has the parts of.
        let writer = runtime.writer.clone().lock_owned().await;
        let view = self.view()?;
        let comparing = background::blocking(move || {
            let comparison = Comparison::new(runtime, &view, &writer, &edit, &reach);
            drop(writer);
            comparison.run()
        });
        comparing.await.map_err(|error| AdminError::Invalid(error.to_string()))
    }

    /// Makes `change`.
    pub async fn apply(&self, change: PolicyChange) -> Result<()> {
        match change {
            PolicyChange::AddRules(rules) => self.add_rules(rules).await.map(drop),
            PolicyChange::RemoveRule(id) => self.remove_rule(id).await.map(drop),
            PolicyChange::AddGuard(guard) => self.add_guard(*guard).await.map(drop),
            PolicyChange::RemoveGuard(id) => self.remove_guard(id).await.map(drop),
        }
    }
}
