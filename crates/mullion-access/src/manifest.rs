//! What an app declares.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Keys, Operation, Operations, Scope, Slug, TOOLS_TREE, TreeRef};

/// An app's trees, roles and tools. [`pair`](crate::pair) reports all that is wrong with one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Manifest {
    /// The app's name.
    pub slug: Slug,
    /// What the app is for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The trees that it keeps or adopts.
    #[serde(default)]
    pub trees: Vec<TreeRef>,
    /// The roles that an install can bind.
    #[serde(default)]
    pub roles: Vec<Role>,
    /// Its tools. Decisions refer to them by their position here.
    #[serde(default)]
    pub tools: Vec<Tool>,
}

/// One action that an app declares.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tool {
    /// The local name, as authored.
    pub name: String,
    /// Where given, it replaces the provider's description.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The role that a caller must hold.
    pub role: String,
}

impl Tool {
    /// A tool for the holders of `role`.
    pub fn new(name: impl Into<String>, role: impl Into<String>) -> Self {
        Self { name: name.into(), description: None, role: role.into() }
    }
}

/// Operations on scopes, under a name. With none of either, it confers nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Role {
    /// The name that tools and bindings refer to.
    pub name: String,
    /// What its holders may do on each scope.
    pub operations: Operations,
    /// Where they may do it.
    pub scopes: Vec<Scope>,
}

impl Role {
    /// A role that confers nothing until [`can`](Self::can) and [`on`](Self::on) are called.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), operations: Operations::NONE, scopes: Vec::new() }
    }

    /// A role that is only a set of tools: it has `call` on the app's tree of tool names, and no data.
    pub fn tools_only(name: impl Into<String>) -> Self {
        Self::new(name).can(Operation::Call).on(Scope::own(TOOLS_TREE))
    }

    /// Adds one operation or several.
    #[must_use]
    pub fn can(mut self, operations: impl Into<Operations>) -> Self {
        self.operations = self.operations | operations;
        self
    }

    /// Adds a scope.
    #[must_use]
    pub fn on(mut self, scope: Scope) -> Self {
        self.scopes.push(scope);
        self
    }
}

/// Access outside an app's own trees, which its installer must agree to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Consent {
    /// Where.
    pub scope: Scope,
    /// What roles confer there. None, if the tools use only rights that a caller already has.
    pub operations: Operations,
}

impl Consent {
    fn covers(&self, asked: &Consent) -> bool {
        self.scope.tree == asked.scope.tree
            && self.scope.keys.covers(&asked.scope.keys)
            && self.operations.contains(asked.operations)
    }
}

impl fmt::Display for Consent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.operations {
            Operations::NONE => write!(f, "a caller's own rights on {}", self.scope),
            operations => write!(f, "{operations} on {}", self.scope),
        }
    }
}

impl Manifest {
    /// A manifest that declares nothing yet.
    pub fn new(slug: Slug) -> Self {
        Self { slug, description: None, trees: Vec::new(), roles: Vec::new(), tools: Vec::new() }
    }

    /// Says what the app is for.
    #[must_use]
    pub fn describe(mut self, description: impl Into<String>) -> Self {
        self.description = Some(description.into());
        self
    }

    /// Declares one of the app's own trees.
    #[must_use]
    pub fn tree(mut self, name: impl Into<String>) -> Self {
        self.trees.push(TreeRef::Own(name.into()));
        self
    }

    /// Asks for a tree that exists outside any app.
    #[must_use]
    pub fn adopt(mut self, name: impl Into<String>) -> Self {
        self.trees.push(TreeRef::Adopted(name.into()));
        self
    }

    /// Declares a role.
    #[must_use]
    pub fn role(mut self, role: Role) -> Self {
        self.roles.push(role);
        self
    }

    /// Declares a tool for the holders of `role`.
    #[must_use]
    pub fn tool(mut self, name: impl Into<String>, role: impl Into<String>) -> Self {
        self.tools.push(Tool::new(name, role));
        self
    }

    /// Declares a tool whose description replaces its provider's.
    #[must_use]
    pub fn described_tool(
        mut self,
        name: impl Into<String>,
        role: impl Into<String>,
        description: impl Into<String>,
    ) -> Self {
        self.tools.push(Tool { description: Some(description.into()), ..Tool::new(name, role) });
        self
    }

    /// What the manifest asks for outside its own trees, beyond what was already `given`.
    ///
    /// An upgrade that widens a scope, or adds an operation to it, asks again.
    pub fn needs_consent(&self, given: &[Consent]) -> Vec<Consent> {
        let mut asked = BTreeMap::<Scope, Operations>::new();
        for role in &self.roles {
            for scope in &role.scopes {
                let operations = asked.entry(scope.clone()).or_default();
                *operations = *operations | role.operations;
            }
        }
        for tree in &self.trees {
            if !asked.keys().any(|scope| scope.tree == *tree) {
                asked.insert(Scope { tree: tree.clone(), keys: Keys::Whole }, Operations::NONE);
            }
        }
        asked
            .into_iter()
            .filter(|(scope, _)| !self.owns(&scope.tree))
            .map(|(scope, operations)| Consent { scope, operations })
            .filter(|asked| !given.iter().any(|given| given.covers(asked)))
            .collect()
    }

    fn owns(&self, tree: &TreeRef) -> bool {
        match tree {
            TreeRef::Own(_) => true,
            TreeRef::Adopted(_) => false,
            TreeRef::App(app, _) => *app == self.slug,
        }
    }

    /// Every tree that is declared or in a role's scope, with repeats.
    pub(crate) fn named_trees(&self) -> impl Iterator<Item = &TreeRef> {
        self.trees.iter().chain(self.roles.iter().flat_map(|role| &role.scopes).map(|scope| &scope.tree))
    }
}
