//! Checks a manifest against itself and against its providers.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::names::check_label;
use crate::{Binding, Manifest, NameError, TOOLS_TREE, TreeRef};

/// One reason why an app offers nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PairingFailure {
    /// The manifest declares a tool that no provider has.
    #[error("tool {0:?} is declared but not implemented")]
    NotImplemented(String),
    /// A provider has a tool that the manifest does not declare.
    #[error("tool {0:?} is implemented but not declared")]
    NotDeclared(String),
    /// The manifest declares a name more than once.
    #[error("tool {0:?} is declared twice")]
    DeclaredTwice(String),
    /// A name is implemented more than once, by one provider or several.
    #[error("tool {0:?} is implemented twice")]
    ImplementedTwice(String),
    /// A provider has a tool whose name is blank.
    #[error("provider {} implements a tool with no name", .provider.saturating_add(1))]
    Unnamed {
        /// The provider's position, from zero.
        provider: usize,
    },
    /// A tool names a role that the manifest does not declare.
    #[error("tool {tool:?} names the undeclared role {role:?}")]
    UndeclaredRole {
        /// The tool.
        tool: String,
        /// The role that it names.
        role: String,
    },
    /// The manifest declares a role more than once.
    #[error("role {0:?} is declared twice")]
    RoleDeclaredTwice(String),
    /// A role's scope is on an own or adopted tree that the manifest does not declare.
    #[error("role {role:?} names the undeclared {tree}")]
    UndeclaredTree {
        /// The role.
        role: String,
        /// The tree that it names.
        tree: TreeRef,
    },
    /// A tree or role has a name that it cannot have.
    #[error(transparent)]
    InvalidName(NameError),
}

/// All that is wrong with a manifest.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.iter().map(ToString::to_string).collect::<Vec<_>>().join("; "))]
pub struct PairingError(pub Vec<PairingFailure>);

/// Every way in which `manifest` and the tool names of its `providers` fail to agree. Empty if they pair.
pub fn pair<N: AsRef<str>>(
    manifest: &Manifest,
    providers: impl IntoIterator<Item = impl IntoIterator<Item = N>>,
) -> Vec<PairingFailure> {
    let mut failures = faults(manifest);
    let mut names = Vec::new();
    for (provider, tools) in providers.into_iter().enumerate() {
        let (unnamed, named): (Vec<N>, _) = tools.into_iter().partition(|n| n.as_ref().trim().is_empty());
        failures.extend(unnamed.first().map(|_| PairingFailure::Unnamed { provider }));
        names.extend(named);
    }
    let (mut implemented, mut declared) = (BTreeSet::<&str>::new(), BTreeSet::new());
    implemented.extend(names.iter().map(AsRef::as_ref));
    declared.extend(manifest.tools.iter().map(|tool| tool.name.as_str()));
    failures.extend(repeated(names.iter().map(AsRef::as_ref)).map(PairingFailure::ImplementedTwice));
    failures.extend(declared.difference(&implemented).map(|&n| PairingFailure::NotImplemented(n.into())));
    failures.extend(implemented.difference(&declared).map(|&n| PairingFailure::NotDeclared(n.into())));
    failures
}

/// What is wrong with a manifest whatever its providers have.
pub(crate) fn faults(manifest: &Manifest) -> Vec<PairingFailure> {
    let role_names = || manifest.roles.iter().map(|role| role.name.as_str());
    let roles: HashSet<&str> = role_names().collect();
    let mut faults = Vec::new();
    faults
        .extend(repeated(manifest.tools.iter().map(|t| t.name.as_str())).map(PairingFailure::DeclaredTwice));
    faults.extend(repeated(role_names()).map(PairingFailure::RoleDeclaredTwice));
    for tool in manifest.tools.iter().filter(|tool| !roles.contains(tool.role.as_str())) {
        faults.push(PairingFailure::UndeclaredRole { tool: tool.name.clone(), role: tool.role.clone() });
    }
    for role in &manifest.roles {
        for scope in role.scopes.iter().filter(|scope| !is_declared(manifest, &scope.tree)) {
            faults.push(PairingFailure::UndeclaredTree { role: role.name.clone(), tree: scope.tree.clone() });
        }
    }
    faults.extend(invalid_names(manifest).into_iter().map(PairingFailure::InvalidName));
    faults
}

fn is_declared(manifest: &Manifest, tree: &TreeRef) -> bool {
    match tree {
        TreeRef::Own(name) if name == TOOLS_TREE => true,
        TreeRef::App(..) => true,
        _ => manifest.trees.contains(tree),
    }
}

fn invalid_names(manifest: &Manifest) -> Vec<NameError> {
    let mut trees = BTreeSet::new();
    trees.extend(manifest.named_trees());
    let mut errors: Vec<_> = trees.into_iter().filter_map(|tree| tree.name(&manifest.slug).err()).collect();
    if manifest.trees.iter().any(|tree| tree.name(&manifest.slug).is_ok_and(|name| name.is_tools())) {
        errors.push(NameError::new("tree name", TOOLS_TREE, "every app keeps it for its tool names"));
    }
    for role in &manifest.roles {
        errors.extend(check_label("role name", &role.name).err());
        if role.name == Binding::EVERY_ROLE {
            errors.push(NameError::new("role name", &role.name, "in a binding it stands for every role"));
        }
    }
    errors
}

fn repeated<'a>(names: impl Iterator<Item = &'a str>) -> impl Iterator<Item = String> {
    let mut again = BTreeMap::new();
    for name in names {
        again.entry(name).and_modify(|again| *again = true).or_insert(false);
    }
    again.into_iter().filter(|(_, again)| *again).map(|(name, _)| name.to_owned())
}
