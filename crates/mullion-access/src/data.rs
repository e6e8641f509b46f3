//! Who may touch which keys.

use std::sync::Arc;

use crate::rule_index::{RuleIndex, covering};
use crate::{
    Decision, Grant, Keys, Operation, Operations, Policy, Refusal, Rule, Slug, Subject, Target, TreeId,
    TreeName,
};

impl Policy {
    /// Whether the subject may do `operation` at `key`, through a tool of the app `via` or, with `None`, directly.
    ///
    /// An app's roles count only through that app's tools. Direct access, and other apps' tools, need a
    /// right of their own: otherwise a role would let its holder get round the checks in the app's handlers,
    /// and one app could borrow what the installer gave another.
    pub fn check(
        &self,
        subject: &Subject,
        via: Option<&Slug>,
        operation: Operation,
        tree: &TreeId,
        key: &str,
    ) -> Decision<'_> {
        match self.filter(subject, via, operation, operation.into(), tree) {
            Ok(filter) => filter.decide(key),
            Err(refusal) => Decision::Withheld(refusal),
        }
    }

    /// The keys that a scan may return, or why it may return none. `via` is as for [`check`](Self::check).
    ///
    /// A scan shows values, so it also leaves out keys on which `read` is denied.
    pub fn scan_filter(
        &self,
        subject: &Subject,
        via: Option<&Slug>,
        tree: &TreeId,
    ) -> Result<KeyFilter<'_>, Refusal<'_>> {
        let filter =
            self.filter(subject, via, Operation::Scan, [Operation::Scan, Operation::Read].into(), tree)?;
        if filter.allowed().next().is_none() {
            return Err(Refusal::NotAllowed);
        }
        Ok(filter)
    }

    /// Whether a rule, as opposed to an app's role, gives the subject one of `operations` on some data, past every deny.
    /// As for a role, a deny counts if it covers the key that represents the rule's target.
    pub fn has_data_right(&self, subject: &Subject, operations: Operations) -> bool {
        let denies = &self.rules.denies;
        let stands = |allow: &Rule, operation: Operation| {
            let denied_above =
                |app| denies.above(subject, app).any(|rule| rule.operations.contains(operation));
            match &allow.target {
                Target::Cluster => !denied_above(None),
                Target::App(app) => !denied_above(Some(app)),
                Target::Tree(tree, keys) => {
                    !tree.is_tools()
                        && !denied_above(tree.app())
                        && denies.at_key(subject, tree, keys.representative(), operation.into()).is_none()
                }
                Target::Tools(_) | Target::Prompts(..) | Target::Resources(..) => false,
            }
        };
        let mut allows = self.rules.data_allows.lists(subject).flatten();
        allows.any(|allow| {
            (allow.operations & operations & Operations::DATA).iter().any(|each| stands(allow, each))
        })
    }

    fn filter(
        &self,
        subject: &Subject,
        via: Option<&Slug>,
        operation: Operation,
        refused_by: Operations,
        tree: &TreeId,
    ) -> Result<KeyFilter<'_>, Refusal<'_>> {
        if tree.tenant != *subject.tenant() {
            return Err(Refusal::OtherTenant);
        }
        let tree = &tree.name;
        let app = via.map(|slug| self.enabled_app(subject, slug)).transpose()?;
        if tree.is_tools() || app.is_some_and(|app| !app.names_tree(tree)) {
            return Err(Refusal::TreeOutOfReach);
        }
        let (allows, denies) = (&self.rules.allows, &self.rules.denies);
        let refuses = |rule: &&Rule| rule.has_any(refused_by);
        let blanket = denies.above(subject, tree.app()).find(refuses);
        if let Some(rule) = blanket.or_else(|| denies.on_app(subject, via).find(refuses)) {
            return Err(Refusal::Denied { rule, binding: None });
        }

        let mut grants = Vec::new();
        if let Some(app) = app {
            for role in app.roles.iter().filter(|role| role.operations.contains(operation)) {
                let Some(binding) = app.binding(subject, role) else { continue };
                let grant = Grant::Role { app: app.slug(), role: &role.name, binding };
                grants.extend(
                    role.scopes.iter().filter(|(name, _)| name == tree).map(|(_, keys)| (keys, grant)),
                );
            }
        }
        let whole = allows.above(subject, tree.app()).find(|rule| rule.operations.contains(operation));
        grants.extend(whole.map(|rule| (&Keys::Whole, Grant::Rule(rule))));
        Ok(KeyFilter {
            grants,
            allows: KeyRules::new(allows, subject, tree, operation.into()),
            denies: KeyRules::new(denies, subject, tree, refused_by),
        })
    }
}

/// One subject's rights to one operation on one tree, ready to be asked about many keys.
#[derive(Debug)]
pub struct KeyFilter<'a> {
    /// From roles, and from a rule on more than this tree.
    grants: Vec<(&'a Keys, Grant<'a>)>,
    allows: KeyRules<'a>,
    denies: KeyRules<'a>,
}

impl<'a> KeyFilter<'a> {
    /// Whether `key` may be shown.
    pub fn allows(&self, key: &str) -> bool {
        self.decide(key).is_offered()
    }

    fn decide(&self, key: &str) -> Decision<'a> {
        if let Some(rule) = self.denies.covering(key) {
            return Decision::Withheld(Refusal::Denied { rule, binding: None });
        }
        let grant = self.grants.iter().find(|(keys, _)| keys.contains(key)).map(|(_, grant)| *grant);
        let grant = grant.or_else(|| self.allows.covering(key).map(Grant::Rule));
        grant.ok_or(Refusal::NotAllowed).into()
    }

    /// The parts of the tree that are allowed, before any deny.
    fn allowed(&self) -> impl Iterator<Item = &Keys> {
        let rules =
            self.allows.lists.iter().copied().flatten().filter(|rule| rule.has_any(self.allows.operations));
        self.grants.iter().map(|(keys, _)| *keys).chain(rules.map(|rule| rule.target.keys()))
    }
}

/// A subject's rules of one effect that name one tree.
#[derive(Debug)]
struct KeyRules<'a> {
    lists: Vec<&'a [Arc<Rule>]>,
    operations: Operations,
}

impl<'a> KeyRules<'a> {
    fn new(index: &'a RuleIndex, subject: &Subject, tree: &TreeName, operations: Operations) -> Self {
        Self { lists: index.on_tree(subject, tree).collect(), operations }
    }

    fn covering(&self, key: &str) -> Option<&'a Rule> {
        self.lists.iter().find_map(|rules| covering(rules, key, self.operations))
    }
}
