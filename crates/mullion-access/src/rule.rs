//! The gate's rules.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Authority, Keys, Operation, Operations, Pattern, Principal, Reach, Slug, TreeName};

/// Whether a rule gives or takes. A deny beats every allow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// Gives a right to data or administration. It never reveals a tool.
    Allow,
    /// Takes a right away.
    Deny,
}

/// What a rule is about.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Target {
    /// Everything.
    Cluster,
    /// An app's own trees. A deny also covers the app's roles and tools on whatever trees they use.
    App(Slug),
    /// Keys of one tree.
    Tree(TreeName, Keys),
    /// These local tool names, in every app.
    Tools(Keys),
    /// Prompts by their local names, in one app or in every one.
    Prompts(Option<Slug>, Keys),
    /// Resources by their URIs, in one app or in every one.
    Resources(Option<Slug>, Keys),
}

impl Target {
    /// The one app that it is about, if there is one.
    pub fn app(&self) -> Option<&Slug> {
        match self {
            Self::App(app) => Some(app),
            Self::Tree(tree, _) => tree.app(),
            Self::Prompts(app, _) | Self::Resources(app, _) => app.as_ref(),
            Self::Cluster | Self::Tools(_) => None,
        }
    }

    pub(crate) fn keys(&self) -> &Keys {
        match self {
            Self::Cluster | Self::App(_) => &Keys::Whole,
            Self::Tree(_, keys) | Self::Tools(keys) | Self::Prompts(_, keys) | Self::Resources(_, keys) => {
                keys
            }
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cluster => f.write_str("everything"),
            Self::App(app) => write!(f, "app {app}"),
            Self::Tree(tree, keys) => keys.fmt_in(tree, f),
            Self::Tools(keys) => keys.fmt_in(&"every app's tools", f),
            Self::Prompts(Some(app), keys) => keys.fmt_in(&format_args!("the prompts of {app}"), f),
            Self::Prompts(None, keys) => keys.fmt_in(&"every app's prompts", f),
            Self::Resources(Some(app), keys) => keys.fmt_in(&format_args!("the resources of {app}"), f),
            Self::Resources(None, keys) => keys.fmt_in(&"every app's resources", f),
        }
    }
}

/// Allows or denies operations on a target to a user or group.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rule {
    /// Whom it is for.
    pub who: Principal,
    /// What it allows or denies. Tool names answer to `call`.
    pub operations: Operations,
    /// What it is about.
    pub target: Target,
    /// Whether it allows or denies.
    pub effect: Effect,
    /// Where it counts.
    pub reach: Reach,
    /// Where it was written, such as `mullion.toml:12` or `rule 7`. Only explanations use it.
    #[serde(default)]
    pub origin: Arc<str>,
    /// Whether a deny of tools leaves the app's resources and prompts even to a caller who has no tool left.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keep_resources: bool,
    /// Who set it.
    #[serde(skip)]
    pub set_by: Authority,
}

impl Rule {
    /// An allow that counts in every tenant.
    pub fn allow(who: Principal, operations: impl Into<Operations>, target: Target) -> Self {
        Self { effect: Effect::Allow, ..Self::deny(who, operations, target) }
    }

    /// A deny that counts in every tenant.
    pub fn deny(who: Principal, operations: impl Into<Operations>, target: Target) -> Self {
        let operations = operations.into();
        Self {
            who,
            operations,
            target,
            effect: Effect::Deny,
            reach: Reach::Cluster,
            origin: Arc::default(),
            keep_resources: false,
            set_by: Authority::Cluster,
        }
    }

    /// The denies on the `tools` if given, else on all of the `app`, else on everything.
    pub fn denies(who: &Principal, app: Option<&Slug>, tools: Option<&[Pattern]>) -> Vec<Self> {
        let deny = |operations, target| Self::deny(who.clone(), operations, target);
        let Some(tools) = tools else {
            return vec![deny(Operations::ALL, app.cloned().map_or(Target::Cluster, Target::App))];
        };
        let target = |keys| match app {
            Some(app) => Target::Tree(TreeName::tools(app), keys),
            None => Target::Tools(keys),
        };
        tools.iter().map(|tool| deny(Operation::Call.into(), target(tool.clone().into()))).collect()
    }

    /// The denies on these prompts and resources, of the `app` if given, else of every app.
    pub fn denies_of_content(
        who: &Principal,
        app: Option<&Slug>,
        prompts: &[Pattern],
        resources: &[Pattern],
    ) -> Vec<Self> {
        let prompts = prompts.iter().map(|name| Target::Prompts(app.cloned(), name.clone().into()));
        let resources = resources.iter().map(|uri| Target::Resources(app.cloned(), uri.clone().into()));
        prompts.chain(resources).map(|target| Self::deny(who.clone(), Operation::Read, target)).collect()
    }

    /// Sets where the rule counts.
    #[must_use]
    pub fn within(self, reach: Reach) -> Self {
        Self { reach, ..self }
    }

    /// Whether it also counts for the holder of a key whose maker it is for.
    ///
    /// Whoever makes a key can use it, so the cluster's denies have to follow. A deny of the admin right does not:
    /// its subject can make no key, and those that it made before should not stop when it is dismissed.
    pub fn passes_to_keys(&self) -> bool {
        let is_dismissal = self.target == Target::Cluster && self.operations.contains(Operation::Admin);
        self.effect == Effect::Deny && self.set_by == Authority::Cluster && !is_dismissal
    }

    /// Sets where the rule was written.
    #[must_use]
    pub fn origin(self, origin: impl Into<Arc<str>>) -> Self {
        Self { origin: origin.into(), ..self }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let effect = if self.effect == Effect::Allow { "allow" } else { "deny" };
        let who = if self.who.is_everyone() { "everyone" } else { self.who.as_str() };
        write!(f, "{effect} {} on {} to {who}", self.operations, self.target)?;
        if let Some(tenant) = self.reach.tenant() {
            write!(f, " in tenant {tenant}")?;
        }
        if !self.origin.is_empty() {
            write!(f, " ({})", self.origin)?;
        }
        Ok(())
    }
}
