//! Decisions and their reasons.

use std::fmt;

use crate::{Binding, Principal, Rule, Slug, Subject};

/// The answer to a question of access. It is displayed as its reason, on one line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Decision<'a> {
    /// Yes.
    Offered(Grant<'a>),
    /// No.
    Withheld(Refusal<'a>),
}

/// Why something is offered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grant<'a> {
    /// The subject is bound to a role, whose compiled rules allow it.
    Role {
        /// The role's app.
        app: &'a Slug,
        /// The role.
        role: &'a str,
        /// What gives the subject the role.
        binding: &'a Binding,
    },
    /// A rule allows it. This is never the reason for a tool.
    Rule(&'a Rule),
}

/// Why something is withheld. It is for administrators: the caller must not learn it for a tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Refusal<'a> {
    /// The policy holds no such app.
    UnknownApp,
    /// The app is not enabled for the subject's tenant.
    NotEnabled,
    /// The manifest declares no such tool.
    UnknownTool,
    /// The manifest declares no such role.
    UnknownRole,
    /// No binding gives the subject the role.
    NotBound {
        /// The role that is needed.
        role: &'a str,
    },
    /// The subject is bound to a role that has no operations or no scopes.
    ConfersNothing {
        /// The role.
        role: &'a str,
        /// What gives it to the subject.
        binding: &'a Binding,
    },
    /// A rule denies it.
    Denied {
        /// The deciding rule. If a role lost several scopes, the one that took the first.
        rule: &'a Rule,
        /// For a tool or role, the binding that would otherwise have offered it.
        binding: Option<&'a Binding>,
    },
    /// The subject is denied every tool of its role, so it does not get at the same data by another way.
    AllToolsDenied {
        /// One of the denies.
        rule: &'a Rule,
    },
    /// No role or rule allows it.
    NotAllowed,
    /// The tree is another tenant's.
    OtherTenant,
    /// The app's manifest does not name the tree, or it is a tree of tool names, which holds no data.
    TreeOutOfReach,
}

impl<'a> Decision<'a> {
    /// Whether the answer is yes.
    pub fn is_offered(&self) -> bool {
        matches!(self, Self::Offered(_))
    }

    /// The binding that counted, if one did.
    pub fn binding(&self) -> Option<&'a Binding> {
        match *self {
            Self::Offered(Grant::Role { binding, .. })
            | Self::Withheld(Refusal::ConfersNothing { binding, .. }) => Some(binding),
            Self::Withheld(Refusal::Denied { binding, .. }) => binding,
            _ => None,
        }
    }

    /// The rule that decided, if one did.
    pub fn rule(&self) -> Option<&'a Rule> {
        match *self {
            Self::Offered(Grant::Rule(rule))
            | Self::Withheld(Refusal::Denied { rule, .. } | Refusal::AllToolsDenied { rule }) => Some(rule),
            _ => None,
        }
    }

    /// The reason, then how the binding and the rule come to apply to the `subject` that was asked about.
    pub fn explain(&self, subject: &Subject) -> Vec<String> {
        let path = |who| join(subject.path_to(who), " > ");
        let mut lines = vec![self.to_string()];
        if let Some(Binding { role, who, reach }) = self.binding() {
            lines.push(format!("binding of role {role} ({reach}): {}", path(who)));
        }
        if let Some(rule) = self.rule() {
            lines.push(format!("the rule applies to: {}", path(&rule.who)));
        }
        if let Self::Withheld(Refusal::NotBound { .. } | Refusal::NotAllowed) = self {
            let groups = join(subject.groups(), ", ");
            let groups = if groups.is_empty() { "no group" } else { &groups };
            lines.push(format!("in tenant {}, {} is in {groups}", subject.tenant(), subject.user()));
        }
        lines
    }
}

fn join<'a>(principals: impl IntoIterator<Item = &'a Principal>, separator: &str) -> String {
    principals.into_iter().map(Principal::as_str).collect::<Vec<_>>().join(separator)
}

impl<'a> From<Result<Grant<'a>, Refusal<'a>>> for Decision<'a> {
    fn from(outcome: Result<Grant<'a>, Refusal<'a>>) -> Self {
        outcome.map_or_else(Self::Withheld, Self::Offered)
    }
}

impl fmt::Display for Decision<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Offered(grant) => grant.fmt(f),
            Self::Withheld(refusal) => refusal.fmt(f),
        }
    }
}

impl fmt::Display for Grant<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Role { app, role, binding } => write!(f, "app:{app}:{role} is bound to {}", binding.who),
            Self::Rule(rule) => rule.fmt(f),
        }
    }
}

impl fmt::Display for Refusal<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownApp => f.write_str("no such app is being served"),
            Self::NotEnabled => f.write_str("the app is not enabled for this tenant"),
            Self::UnknownTool => f.write_str("the app declares no such tool"),
            Self::UnknownRole => f.write_str("the app declares no such role"),
            Self::NotBound { role } => write!(f, "no binding gives the caller the role {role}"),
            Self::ConfersNothing { role, .. } => write!(f, "the role {role} has no operations or no scopes"),
            Self::Denied { rule, .. } => rule.fmt(f),
            Self::AllToolsDenied { rule } => {
                write!(f, "every tool of the role is denied, and so are its resources and prompts: {rule}")
            }
            Self::NotAllowed => f.write_str("no role or rule allows it"),
            Self::OtherTenant => f.write_str("the tree belongs to another tenant"),
            Self::TreeOutOfReach => f.write_str("the tree is out of this tool's reach"),
        }
    }
}
