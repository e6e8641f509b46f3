//! An installed app: its manifest and bindings, compiled for deciding.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use crate::pairing::faults;
use crate::principal_map::{ForPrincipal, PrincipalMap};
use crate::{Keys, Manifest, Operations, PairingError, Principal, Reach, Slug, Subject, Tenant, TreeName};

/// Gives one of an app's roles to a group, or directly to a user.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Binding {
    /// The role, or [`Binding::EVERY_ROLE`]. A role that the manifest lacks gives nothing.
    pub role: String,
    /// Who holds it.
    pub who: Principal,
    /// Where it counts.
    pub reach: Reach,
}

impl Binding {
    /// Stands for every role that the manifest has.
    pub const EVERY_ROLE: &str = "*";

    /// A binding that counts in every tenant.
    pub fn new(role: impl Into<String>, who: Principal) -> Self {
        Self { role: role.into(), who, reach: Reach::Cluster }
    }

    /// Sets where the binding counts.
    #[must_use]
    pub fn within(self, reach: Reach) -> Self {
        Self { reach, ..self }
    }
}

impl ForPrincipal for Binding {
    fn who(&self) -> &Principal {
        &self.who
    }

    fn reach(&self) -> &Reach {
        &self.reach
    }
}

/// The tenants for which an app is enabled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Tenants {
    /// Every tenant.
    All,
    /// These alone.
    Only(BTreeSet<Tenant>),
    /// Every tenant but these.
    AllBut(BTreeSet<Tenant>),
}

impl Tenants {
    /// Whether `tenant` is among them.
    pub fn includes(&self, tenant: &Tenant) -> bool {
        match self {
            Self::All => true,
            Self::Only(tenants) => tenants.contains(tenant),
            Self::AllBut(tenants) => !tenants.contains(tenant),
        }
    }
}

/// A tool of an app: `usize` and `&str` both convert to it.
#[derive(Clone, Copy, Debug)]
pub enum ToolKey<'a> {
    /// Its position in the manifest.
    Index(usize),
    /// Its local name.
    Name(&'a str),
}

impl From<usize> for ToolKey<'_> {
    fn from(index: usize) -> Self {
        Self::Index(index)
    }
}

impl<'a> From<&'a str> for ToolKey<'a> {
    fn from(name: &'a str) -> Self {
        Self::Name(name)
    }
}

/// A role with its scopes resolved: the app's compiled allow rules, for whoever is bound to it.
#[derive(Debug)]
pub(crate) struct CompiledRole {
    pub name: String,
    pub operations: Operations,
    pub scopes: Vec<(TreeName, Keys)>,
}

/// One app's part of a [`Policy`](crate::Policy).
#[derive(Debug)]
pub struct App {
    manifest: Arc<Manifest>,
    tenants: Tenants,
    pub(crate) roles: Vec<CompiledRole>,
    pub(crate) bindings: PrincipalMap<Binding>,
    /// For each tool, the position of its role.
    pub(crate) tool_roles: Vec<usize>,
    tool_positions: HashMap<Box<str>, usize>,
    /// The other names of the tools that have any, by their local names.
    aliases: HashMap<Box<str>, Box<[String]>>,
    pub(crate) tools_tree: TreeName,
    data_trees: HashSet<TreeName>,
}

impl App {
    /// Compiles an app, unless its manifest contradicts itself.
    ///
    /// Every scope takes effect, so `tenants` must leave out those whose installer has not consented.
    pub fn new(
        manifest: impl Into<Arc<Manifest>>,
        bindings: impl IntoIterator<Item = Binding>,
        tenants: Tenants,
    ) -> Result<Self, PairingError> {
        let manifest: Arc<Manifest> = manifest.into();
        let faults = faults(&manifest);
        if !faults.is_empty() {
            return Err(PairingError(faults));
        }
        let slug = &manifest.slug;
        let roles = manifest.roles.iter().map(|role| CompiledRole {
            name: role.name.clone(),
            operations: role.operations,
            scopes: role
                .scopes
                .iter()
                .filter_map(|s| Some((s.tree.name(slug).ok()?, s.keys.clone())))
                .collect(),
        });
        let role_positions: HashMap<&str, usize> = manifest.roles.iter().map(|r| &*r.name).zip(0..).collect();
        let role_of = |name: &str| role_positions.get(name).copied().unwrap_or(usize::MAX);
        let trees = manifest.named_trees().filter_map(|tree| tree.name(slug).ok());
        Ok(Self {
            tenants,
            roles: roles.collect(),
            bindings: bindings.into_iter().collect(),
            tool_roles: manifest.tools.iter().map(|tool| role_of(&tool.role)).collect(),
            tool_positions: manifest.tools.iter().map(|tool| tool.name.as_str().into()).zip(0..).collect(),
            aliases: HashMap::default(),
            tools_tree: TreeName::tools(slug),
            data_trees: trees.filter(|tree| !tree.is_tools()).collect(),
            manifest: manifest.clone(),
        })
    }

    /// Gives tools other names, such as that of their group. A deny of one withholds the tool.
    #[must_use]
    pub fn with_aliases<'a>(mut self, tools: impl IntoIterator<Item = (&'a str, &'a [String])>) -> Self {
        let aliased = tools.into_iter().filter(|(_, aliases)| !aliases.is_empty());
        self.aliases.extend(aliased.map(|(name, aliases)| (name.into(), aliases.into())));
        self
    }

    /// A tool's local name, and then its aliases.
    pub(crate) fn names_of<'a>(&'a self, tool: &'a str) -> impl Iterator<Item = &'a str> {
        std::iter::once(tool).chain(self.aliases.get(tool).into_iter().flatten().map(String::as_str))
    }

    /// The app's name.
    pub fn slug(&self) -> &Slug {
        &self.manifest.slug
    }

    /// What it declares.
    pub fn manifest(&self) -> &Arc<Manifest> {
        &self.manifest
    }

    /// The tenants for which it is enabled.
    pub(crate) fn tenants(&self) -> &Tenants {
        &self.tenants
    }

    pub(crate) fn tool(&self, tool: ToolKey<'_>) -> Option<(&str, &CompiledRole)> {
        let index = match tool {
            ToolKey::Index(index) => index,
            ToolKey::Name(name) => *self.tool_positions.get(name)?,
        };
        Some((&self.manifest.tools.get(index)?.name, self.roles.get(*self.tool_roles.get(index)?)?))
    }

    pub(crate) fn names_tree(&self, tree: &TreeName) -> bool {
        self.data_trees.contains(tree)
    }

    /// The subject's bindings in its tenant, nearest first.
    pub(crate) fn bindings_of<'a>(&'a self, subject: &Subject) -> impl Iterator<Item = &'a Binding> {
        self.bindings.lists(subject).flatten()
    }

    pub(crate) fn binding(&self, subject: &Subject, role: &CompiledRole) -> Option<&Binding> {
        self.bindings_of(subject).find(|b| b.role == role.name || b.role == Binding::EVERY_ROLE)
    }
}
