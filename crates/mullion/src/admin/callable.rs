//! All that one user or group can call, by the decision that its calls get.

use mullion_access::{Decision, Grant, Principal, Reach, Slug};
use serde::Serialize;

use super::{Admin, Result};
use crate::catalogue::AccessModel;
use crate::decision::{Item, Target};
use crate::settings::{Requirement, Right};

/// An action that someone can call.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Callable {
    /// The action's app.
    pub app: Slug,
    /// Its flat name.
    pub tool: String,
    /// The role that it is for, unless it is a built-in.
    pub role: Option<String>,
    /// The user or group that has that role, or the admin right.
    pub through: Option<Principal>,
    /// What each guard demands of a call, in order; or how far an admin right reaches.
    pub conditions: Vec<String>,
}

impl Admin {
    /// The actions that `who` can call, as [`caller`](Self::caller) makes it. Built-ins that take no right are left out.
    pub fn callable_by(&self, who: &Principal) -> Result<Vec<Callable>> {
        let access = self.access_of(who)?;
        let mut all = Vec::new();
        for app in access.apps().chain(access.snapshot.builtins.values()) {
            let Some(slug) = &app.slug else { continue };
            for action in access.allowed(app).iter() {
                let target = Target { app: app.clone(), item: Item::Action(action) };
                let mut conditions: Vec<_> =
                    access.guards_on(&target).map(|(guard, _)| guard.demands()).collect();
                conditions.sort();
                if let AccessModel::Builtins(requirements) = &app.access_model {
                    match requirements.get(action.index()) {
                        Some(
                            Requirement::Right(Right::SignIn)
                            | Requirement::OnDemandForm
                            | Requirement::ResultLimit,
                        ) => continue,
                        Some(Requirement::Right(Right::Admin | Right::Audit)) => {
                            let is_narrow = access.audit_reach() != Some(Reach::Cluster);
                            conditions.extend(is_narrow.then(|| "in this tenant alone".to_owned()));
                        }
                        _ => {}
                    }
                }
                let (role, through) = match access.decide(&target).by_policy() {
                    Some(Decision::Offered(Grant::Role { role, binding, .. })) => {
                        (Some(role.to_owned()), Some(binding.who.clone()))
                    }
                    Some(Decision::Offered(Grant::Rule(rule))) => (None, Some(rule.who.clone())),
                    _ => (None, None),
                };
                let tool = app.catalog.flat_name(action).to_owned();
                all.push(Callable { app: slug.clone(), tool, role, through, conditions });
            }
        }
        Ok(all)
    }
}
