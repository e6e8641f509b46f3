//! How trees are named, by a manifest and by everyone else.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::names::{check_label, serde_as_text};
use crate::{Keys, NameError, Slug, Tenant};

/// The tree that every app has, whose keys are its local tool names. It holds no data.
pub const TOOLS_TREE: &str = "tools";

/// A tree as a manifest names it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TreeRef {
    /// One of the app's own.
    Own(String),
    /// One that exists outside any app.
    Adopted(String),
    /// Another app's.
    App(Slug, String),
}

impl TreeRef {
    /// The part of [`resolve`] that is the same for every tenant.
    pub(crate) fn name(&self, app: &Slug) -> Result<TreeName, NameError> {
        match self {
            Self::Own(tree) => TreeName::of_app(app, tree),
            Self::Adopted(tree) => TreeName::adopted(tree),
            Self::App(other, tree) => TreeName::of_app(other, tree),
        }
    }
}

impl fmt::Display for TreeRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Own(tree) => write!(f, "own tree {tree}"),
            Self::Adopted(tree) => write!(f, "adopted tree {tree}"),
            Self::App(app, tree) => write!(f, "tree {tree} of app {app}"),
        }
    }
}

/// The tree that `app` means by `tree`, for a caller in `tenant`.
pub fn resolve(app: &Slug, tree: &TreeRef, tenant: &Tenant) -> Result<TreeId, NameError> {
    Ok(tree.name(app)?.in_tenant(tenant.clone()))
}

/// Keys of a tree, as a role asks for them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Scope {
    /// The tree.
    pub tree: TreeRef,
    /// The keys in it.
    pub keys: Keys,
}

impl Scope {
    /// All of one of the app's own trees.
    pub fn own(tree: impl Into<String>) -> Self {
        Self { tree: TreeRef::Own(tree.into()), keys: Keys::Whole }
    }

    /// All of an adopted tree.
    pub fn adopted(tree: impl Into<String>) -> Self {
        Self { tree: TreeRef::Adopted(tree.into()), keys: Keys::Whole }
    }

    /// All of another app's tree.
    pub fn of_app(app: Slug, tree: impl Into<String>) -> Self {
        Self { tree: TreeRef::App(app, tree.into()), keys: Keys::Whole }
    }

    /// Narrows the scope to the keys that start with `prefix`.
    #[must_use]
    pub fn prefix(self, prefix: impl Into<String>) -> Self {
        Self { keys: Keys::Prefix(prefix.into()), ..self }
    }

    /// Narrows the scope to one key.
    #[must_use]
    pub fn key(self, key: impl Into<String>) -> Self {
        Self { keys: Keys::Key(key.into()), ..self }
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.keys.fmt_in(&self.tree, f)
    }
}

/// A tree's name within any tenant, written `a/{app}/{tree}` or, if adopted, as its plain name.
///
/// No tree's own name holds a `/`, so an adopted tree can never be read as an app's.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TreeName {
    app: Option<Slug>,
    local: Arc<str>,
}

impl TreeName {
    /// The tree `tree` of `app`.
    pub fn of_app(app: &Slug, tree: &str) -> Result<Self, NameError> {
        Ok(Self { app: Some(app.clone()), ..Self::adopted(tree)? })
    }

    /// A tree outside any app.
    pub fn adopted(tree: &str) -> Result<Self, NameError> {
        check_label("tree name", tree)?;
        if tree.contains('/') {
            return Err(NameError::new("tree name", tree, "a / stands only in the form a/APP/TREE"));
        }
        Ok(Self { app: None, local: tree.into() })
    }

    /// The tree whose keys are the local tool names of `app`.
    pub fn tools(app: &Slug) -> Self {
        Self { app: Some(app.clone()), local: TOOLS_TREE.into() }
    }

    /// The app that owns the tree, unless it is adopted.
    pub fn app(&self) -> Option<&Slug> {
        self.app.as_ref()
    }

    /// The name without its app.
    pub fn local(&self) -> &str {
        &self.local
    }

    /// Whether this is some app's tree of tool names.
    pub fn is_tools(&self) -> bool {
        self.app.is_some() && self.local() == TOOLS_TREE
    }

    /// One tenant's tree of this name.
    pub fn in_tenant(self, tenant: Tenant) -> TreeId {
        TreeId { tenant, name: self }
    }
}

impl fmt::Display for TreeName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.app {
            Some(app) => write!(f, "a/{app}/{}", self.local),
            None => f.write_str(&self.local),
        }
    }
}

impl FromStr for TreeName {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        match text.strip_prefix("a/").and_then(|rest| rest.split_once('/')) {
            Some((app, tree)) => Self::of_app(&app.parse()?, tree),
            None => Self::adopted(text),
        }
    }
}

serde_as_text!(TreeName);

/// One tenant's tree: what data is stored under. It is displayed as its name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TreeId {
    /// Whose data it holds.
    pub tenant: Tenant,
    /// Its name within the tenant.
    pub name: TreeName,
}

impl fmt::Display for TreeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(f)
    }
}
