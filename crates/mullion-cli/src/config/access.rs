//! The tables that say who callers are and what they may not do.

use mullion::ActionName;
use mullion::access::{
    Keys, Operation, Operations, Pattern, Principal, Rule, Slug, Target, Tenant, TreeName,
};
use mullion::surface::compose_name;
use schemars::JsonSchema;
use serde::Deserialize;

use super::values::{Secret, Sha256};

/// A user. One with no key can be reached only with `--as`, or a key from `mullion key create`.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct UserConfig {
    /// What the user sends as "Authorization: Bearer …".
    pub key: Option<Secret>,
    /// The key's SHA-256 in hexadecimal, in place of the key.
    #[schemars(with = "Option<String>")]
    pub key_sha256: Option<Sha256>,
    /// The tenant that the user acts in.
    #[schemars(with = "Option<String>")]
    pub tenant: Option<Tenant>,
    /// Other tenants, which the Mullion-Tenant header may choose.
    #[schemars(with = "Vec<String>")]
    pub tenants: Vec<Tenant>,
}

impl UserConfig {
    pub fn key_digest(&self) -> Option<Sha256> {
        self.key.as_ref().map(|key| Sha256::of(key.expose())).or(self.key_sha256)
    }

    /// The tenants that the user can act in, with its own first.
    pub fn all_tenants(&self) -> impl Iterator<Item = Tenant> {
        [self.tenant.clone().unwrap_or_default()].into_iter().chain(self.tenants.iter().cloned())
    }
}

/// The host's say on top of roles, by `{slug}_{tool}` name, whole or with a final `*`.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct AuthorizerConfig {
    /// If set, only these actions are admitted.
    #[schemars(with = "Option<Vec<String>>")]
    pub allow: Option<Vec<Pattern>>,
    /// These never are.
    #[schemars(with = "Vec<String>")]
    pub deny: Vec<Pattern>,
}

impl AuthorizerConfig {
    pub fn admits(&self, action: ActionName<'_>) -> bool {
        let matches = |patterns: &[Pattern], aliases| {
            patterns
                .iter()
                .any(|pattern| Self::names(pattern, action.app, action.local, aliases, action.flat))
        };
        self.allow.as_ref().is_none_or(|allow| matches(allow, action.aliases))
            && !matches(&self.deny, action.restricting_aliases)
    }

    /// The authored name counts too, so that a deny outlasts a change to the options on naming.
    pub fn names(pattern: &Pattern, app: Option<&Slug>, local: &str, aliases: &[String], flat: &str) -> bool {
        let mut locals = std::iter::once(local).chain(aliases.iter().map(String::as_str));
        pattern.matches(flat)
            || app.is_some_and(|app| locals.any(|local| pattern.matches(&compose_name(app.as_str(), local))))
    }
}

/// Takes tools, prompts, resources or data away, whatever is bound or allowed.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Deny {
    /// A user id, "group:NAME", or "*" for everyone.
    #[schemars(with = "String")]
    pub who: Principal,
    /// Left out: every app.
    #[schemars(with = "Option<String>")]
    pub app: Option<Slug>,
    /// Local names, whole or with a final `*`. Left out: the whole app.
    #[schemars(with = "Option<Vec<String>>")]
    pub tools: Option<Vec<Pattern>>,
    /// Prompts' local names, whole or with a final `*`.
    #[schemars(with = "Option<Vec<String>>")]
    pub prompts: Option<Vec<Pattern>>,
    /// Resources' URIs, whole or with a final `*`.
    #[schemars(with = "Option<Vec<String>>")]
    pub resources: Option<Vec<Pattern>>,
    /// Leaves the app's resources and prompts even to a caller whom `tools` leaves no tool.
    #[serde(default)]
    pub keep_resources: bool,
    /// A tree of the app or, with no app, an adopted one.
    pub tree: Option<String>,
    /// Keys of the tree, whole or with a final `*`. Left out: all of them.
    #[schemars(with = "Option<Vec<String>>")]
    pub keys: Option<Vec<Pattern>>,
    /// Of read, write, delete, scan, call, admin and audit. Left out: all of them.
    #[schemars(with = "Option<Vec<String>>")]
    pub operations: Option<Vec<Operation>>,
    /// Left out: every tenant.
    #[schemars(with = "Option<String>")]
    pub tenant: Option<Tenant>,
}

/// Gives a right to data or administration. It never reveals an app's tools.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Allow {
    /// A user id, or "group:NAME".
    #[schemars(with = "String")]
    pub who: Principal,
    /// Of read, write, delete, scan, admin and audit.
    #[schemars(with = "Vec<String>")]
    pub operations: Vec<Operation>,
    /// Left out, with no tree: everything.
    #[schemars(with = "Option<String>")]
    pub app: Option<Slug>,
    /// A tree of the app or, with no app, an adopted one.
    pub tree: Option<String>,
    /// Keys of the tree, whole or with a final `*`. Left out: all of them.
    #[schemars(with = "Option<Vec<String>>")]
    pub keys: Option<Vec<Pattern>>,
    /// Left out: every tenant.
    #[schemars(with = "Option<String>")]
    pub tenant: Option<Tenant>,
}

/// Why a deny or allow makes no rule.
#[derive(Debug)]
pub(crate) struct BadRule {
    /// The key at fault.
    pub key: &'static str,
    pub why: &'static str,
}

fn bad<T>(key: &'static str, why: &'static str) -> Result<T, BadRule> {
    Err(BadRule { key, why })
}

impl Deny {
    pub fn rules(&self) -> Result<Vec<Rule>, BadRule> {
        let (prompts, resources) = (self.prompts.as_deref(), self.resources.as_deref());
        for (key, names) in [("prompts", prompts), ("resources", resources)] {
            if names.is_some_and(<[_]>::is_empty) {
                return bad(key, r#"an empty list denies nothing; write ["*"] to deny them all"#);
            }
            if names.is_some() && (self.tree.is_some() || self.keys.is_some() || self.operations.is_some()) {
                return bad(
                    key,
                    "a rule is about prompts and resources, or about a tree, keys and operations, not both",
                );
            }
        }
        if self.keep_resources && self.tools.is_none() {
            return bad("keep_resources", r#"it goes with `tools`; for all of them, write tools = ["*"]"#);
        }
        let (app, prompts, resources) =
            (self.app.as_ref(), prompts.unwrap_or_default(), resources.unwrap_or_default());
        let of_content = Rule::denies_of_content(&self.who, app, prompts, resources);
        let mut rules = match self.tools.as_deref() {
            None if !of_content.is_empty() => Vec::new(),
            Some([]) => {
                return bad("tools", "an empty list denies nothing; leave `tools` out to deny them all");
            }
            Some(_) if self.tree.is_some() || self.keys.is_some() || self.operations.is_some() => {
                return bad("tools", "a rule is about tools, or about a tree, keys and operations, not both");
            }
            Some(tools) => Rule::denies(&self.who, self.app.as_ref(), Some(tools)),
            None => {
                let operations = self.operations.as_deref().map_or(Ok(Operations::ALL), operations)?;
                let targets = targets(self.app.as_ref(), self.tree.as_deref(), self.keys.as_deref())?;
                targets.into_iter().map(|target| Rule::deny(self.who.clone(), operations, target)).collect()
            }
        };
        rules.iter_mut().for_each(|rule| rule.keep_resources = self.keep_resources);
        Ok(rules.into_iter().chain(of_content).map(|rule| rule.within(self.tenant.clone().into())).collect())
    }
}

impl Allow {
    pub fn rules(&self) -> Result<Vec<Rule>, BadRule> {
        let operations = operations(&self.operations)?;
        if operations == Operation::Call.into() {
            return bad("operations", "no rule gives tools: bind a role instead");
        }
        let targets = targets(self.app.as_ref(), self.tree.as_deref(), self.keys.as_deref())?;
        let rule =
            |target| Rule::allow(self.who.clone(), operations, target).within(self.tenant.clone().into());
        Ok(targets.into_iter().map(rule).collect())
    }
}

fn operations(given: &[Operation]) -> Result<Operations, BadRule> {
    if given.is_empty() {
        bad("operations", "name at least one operation")
    } else {
        Ok(given.iter().copied().collect())
    }
}

fn targets(app: Option<&Slug>, tree: Option<&str>, keys: Option<&[Pattern]>) -> Result<Vec<Target>, BadRule> {
    let tree = match (app, tree) {
        (_, None) if keys.is_some() => return bad("keys", "keys need a tree"),
        (None, None) => return Ok(vec![Target::Cluster]),
        (Some(app), None) => return Ok(vec![Target::App(app.clone())]),
        (Some(app), Some(tree)) => TreeName::of_app(app, tree),
        (None, Some(tree)) => tree.parse(),
    };
    let Ok(tree) = tree else { return bad("tree", "this is not a tree's name") };
    match keys {
        None => Ok(vec![Target::Tree(tree, Keys::Whole)]),
        Some([]) => bad("keys", "an empty list names no key; leave `keys` out for all of them"),
        Some(keys) => Ok(keys.iter().map(|keys| Target::Tree(tree.clone(), keys.clone().into())).collect()),
    }
}
