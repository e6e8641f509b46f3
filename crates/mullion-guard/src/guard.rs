//! A guard: whom and what it covers, and what it asks of a call.

use std::fmt;
use std::sync::Arc;

use indexmap::IndexMap;
use mullion_access::{Pattern, Principal, Reach, Slug, Subject};
use serde::{Deserialize, Serialize};

use crate::condition::{Condition, ConditionError};
use crate::values::listed;

/// Conditions on the arguments of some of an app's actions, or a demand that a person approves their calls.
///
/// A guard only takes away: every guard that covers a call must hold.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
#[must_use]
pub struct Guard {
    /// The app.
    pub app: Slug,
    /// The local names of the actions that it covers. `None` is all of the app's.
    pub tools: Option<Vec<Pattern>>,
    /// Whom it covers. `None` is everyone.
    pub who: Option<Principal>,
    /// Whom it spares.
    pub except: Vec<Principal>,
    /// Where it counts.
    pub reach: Reach,
    /// A condition for each argument. Dots in a name lead into nested objects.
    pub arguments: IndexMap<String, Condition>,
    /// Who can let a call through that fails the conditions. With no conditions, every call needs that.
    pub approval: Option<Approval>,
    /// Whether those whom it covers keep the app's resources and prompts, which no condition reaches.
    pub keep_resources: bool,
    /// Where it was written, such as `mullion.toml:12` or `guard 7`. Only explanations use it.
    #[serde(default)]
    pub origin: Arc<str>,
}

/// Whose word lets a call through.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Approval {
    /// Any of these users, or any member of these groups, but the caller.
    Approvers(Vec<Principal>),
    /// The caller's own person.
    Confirm,
}

/// Why a guard makes no sense.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum GuardError {
    /// It has neither a condition nor an approval.
    #[error("the guard asks for nothing: give it `arguments`, `approvers` or `confirm`")]
    Empty,
    /// The list with this name is empty.
    #[error("`{0}` is an empty list")]
    EmptyList(&'static str),
    /// The condition on this argument is at fault.
    #[error("the condition on `{0}`: {1}")]
    Condition(String, ConditionError),
}

impl Guard {
    /// A guard on all of `app`, for everyone in every tenant, which asks for nothing yet.
    pub fn new(app: Slug) -> Self {
        let (except, arguments, origin) = Default::default();
        Self {
            app,
            tools: None,
            who: None,
            except,
            reach: Reach::Cluster,
            arguments,
            approval: None,
            keep_resources: false,
            origin,
        }
    }

    /// Covers only the actions that match.
    pub fn tools(self, tools: impl IntoIterator<Item = Pattern>) -> Self {
        Self { tools: Some(tools.into_iter().collect()), ..self }
    }

    /// Covers only this user or group.
    pub fn who(self, who: Principal) -> Self {
        Self { who: Some(who), ..self }
    }

    /// Spares these users and groups.
    pub fn except(self, except: impl IntoIterator<Item = Principal>) -> Self {
        Self { except: except.into_iter().collect(), ..self }
    }

    /// Sets where it counts.
    pub fn within(self, reach: Reach) -> Self {
        Self { reach, ..self }
    }

    /// Adds a condition on an argument.
    pub fn argument(mut self, name: impl Into<String>, condition: Condition) -> Self {
        self.arguments.insert(name.into(), condition);
        self
    }

    /// Makes a call that fails the conditions wait for one of these users or groups.
    pub fn approvers(self, approvers: impl IntoIterator<Item = Principal>) -> Self {
        Self { approval: Some(Approval::Approvers(approvers.into_iter().collect())), ..self }
    }

    /// Makes a call that fails the conditions wait for the caller's own person.
    pub fn confirm(self) -> Self {
        Self { approval: Some(Approval::Confirm), ..self }
    }

    /// Leaves the app's resources and prompts to those whom it covers.
    pub fn keep_resources(self) -> Self {
        Self { keep_resources: true, ..self }
    }

    /// Sets where it was written.
    pub fn origin(self, origin: impl Into<Arc<str>>) -> Self {
        Self { origin: origin.into(), ..self }
    }

    /// Refuses a guard that asks for nothing, or for the impossible.
    pub fn validate(&self) -> Result<(), GuardError> {
        if self.arguments.is_empty() && self.approval.is_none() {
            return Err(GuardError::Empty);
        }
        if self.tools.as_ref().is_some_and(Vec::is_empty) {
            return Err(GuardError::EmptyList("tools"));
        }
        if matches!(&self.approval, Some(Approval::Approvers(approvers)) if approvers.is_empty()) {
            return Err(GuardError::EmptyList("approvers"));
        }
        let mut conditions = self.arguments.iter();
        conditions.try_for_each(|(name, it)| {
            it.validate().map_err(|error| GuardError::Condition(name.clone(), error))
        })
    }

    /// The guard once `user` is neither spared nor an approver, if that changes it. With no approver left, it withholds all.
    pub fn without_rights_of(&self, user: &Principal) -> Option<Self> {
        let mut guard = self.clone();
        guard.except.retain(|who| who != user);
        if let Some(Approval::Approvers(approvers)) = &mut guard.approval {
            approvers.retain(|who| who != user);
        }
        Some(guard).filter(|guard| guard != self)
    }

    /// Whether it covers the caller.
    pub fn covers(&self, subject: &Subject) -> bool {
        // A tenant's admin must not lift the cluster's guard by putting someone into a group that it spares.
        let is_spared =
            |who| if self.reach == Reach::Cluster { subject.is_cluster_wide(who) } else { subject.is(who) };
        self.reach.includes(subject.tenant())
            && self.who.as_ref().is_none_or(|who| subject.restricted_as().any(|it| it == who))
            && !self.except.iter().any(is_spared)
    }

    /// What it demands of a call, in words.
    pub fn demands(&self) -> String {
        let conditions = self.arguments.iter().map(|(name, condition)| {
            format!("`{name}` must be {condition}{}", if condition.optional { ", if given" } else { "" })
        });
        let otherwise = if self.arguments.is_empty() { "each call needs" } else { "else it needs" };
        let demands =
            conditions.chain(self.approval.iter().map(|approval| format!("{otherwise} {approval}")));
        demands.collect::<Vec<_>>().join("; ")
    }

    /// Whether it covers the action with this local name.
    pub fn covers_tool(&self, name: &str) -> bool {
        self.tools.as_ref().is_none_or(|tools| tools.iter().any(|pattern| pattern.matches(name)))
    }
}

impl fmt::Display for Approval {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Approvers(approvers) => write!(formatter, "approval by {}", listed(approvers, " or ")),
            Self::Confirm => formatter.write_str("the user's confirmation"),
        }
    }
}

impl fmt::Display for Guard {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.tools {
            Some(tools) => write!(formatter, "guard on {} of {}", listed(tools, ", "), self.app)?,
            None => write!(formatter, "guard on {}", self.app)?,
        }
        write!(formatter, " for {}", self.who.as_ref().map_or("everyone", Principal::as_str))?;
        if !self.except.is_empty() {
            write!(formatter, " but {}", listed(&self.except, ", "))?;
        }
        if let Some(tenant) = self.reach.tenant() {
            write!(formatter, " in tenant {tenant}")?;
        }
        write!(formatter, ": {}", self.demands())?;
        if self.origin.is_empty() { Ok(()) } else { write!(formatter, " ({})", self.origin) }
    }
}
