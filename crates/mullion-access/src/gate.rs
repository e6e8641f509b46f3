//! Rules, indexed so that a question meets only those that could answer it.

use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashMap;

use crate::principal_map::{Held, PrincipalMap};
use crate::{Effect, Operations, Principal, Reach, Rule, Slug, Subject, Target, TreeName};

/// All rules but those compiled from apps' roles. Their order never changes a decision.
#[derive(Debug, Default)]
pub struct Rules {
    pub(crate) denies: Index,
    pub(crate) allows: Index,
    /// The allows on data once more, for asking whether a subject has any at all.
    pub(crate) data_allows: PrincipalMap<Arc<Rule>>,
}

impl Rules {
    /// Indexes `rules`.
    pub fn new(rules: impl IntoIterator<Item = impl Into<Arc<Rule>>>) -> Self {
        let (allows, denies): (Vec<Arc<Rule>>, _) =
            rules.into_iter().map(Into::into).partition(|rule| rule.effect == Effect::Allow);
        let on_data = allows.iter().filter(|rule| !(rule.operations & Operations::DATA).is_empty());
        let data_allows = on_data.cloned().collect();
        Self { denies: Index::new(denies), allows: Index::new(allows), data_allows }
    }
}

/// The rules of one effect, by target.
#[derive(Debug, Default)]
pub(crate) struct Index {
    cluster: Shelf,
    apps: HashMap<Slug, Shelf>,
    trees: HashMap<TreeName, Shelf>,
    every_apps_tools: Shelf,
}

impl Index {
    fn new(rules: Vec<Arc<Rule>>) -> Self {
        let (mut cluster, mut tools) = (Vec::new(), Vec::new());
        let (mut apps, mut trees) = (HashMap::<_, Vec<_>>::default(), HashMap::<_, Vec<_>>::default());
        for rule in rules {
            let shelf = match &rule.target {
                Target::Cluster => &mut cluster,
                Target::App(app) => apps.entry(app.clone()).or_default(),
                Target::Tree(tree, _) => trees.entry(tree.clone()).or_default(),
                Target::Tools(_) => &mut tools,
            };
            shelf.push(rule);
        }
        Self {
            cluster: Shelf::new(cluster),
            apps: shelve(apps),
            trees: shelve(trees),
            every_apps_tools: Shelf::new(tools),
        }
    }

    /// The subject's rules on everything, and on all of `app`.
    pub fn above<'a>(&'a self, subject: &Subject, app: Option<&Slug>) -> impl Iterator<Item = &'a Rule> {
        self.cluster.rules(subject).chain(self.on_app(subject, app))
    }

    /// The subject's rules on all of `app`.
    pub fn on_app<'a>(&'a self, subject: &Subject, app: Option<&Slug>) -> impl Iterator<Item = &'a Rule> {
        app.and_then(|app| self.apps.get(app)).into_iter().flat_map(|shelf| shelf.rules(subject))
    }

    /// The subject's rules that name `tree`: each list is one principal's, for [`covering`].
    pub fn on_tree<'a>(
        &'a self,
        subject: &Subject,
        tree: &TreeName,
    ) -> impl Iterator<Item = &'a [Arc<Rule>]> {
        let shelves =
            self.trees.get(tree).into_iter().chain(tree.is_tools().then_some(&self.every_apps_tools));
        shelves.flat_map(|shelf| shelf.0.lists(subject))
    }

    /// A rule that names `tree`, and has any of `operations` at `key`.
    pub fn at_key(
        &self,
        subject: &Subject,
        tree: &TreeName,
        key: &str,
        operations: Operations,
    ) -> Option<&Rule> {
        self.on_tree(subject, tree).find_map(|rules| covering(rules, key, operations))
    }
}

fn shelve<K: Eq + Hash>(lists: HashMap<K, Vec<Arc<Rule>>>) -> HashMap<K, Shelf> {
    lists.into_iter().map(|(target, rules)| (target, Shelf::new(rules))).collect()
}

/// One target's rules by principal, each list sorted by the key or prefix that its rules name.
#[derive(Debug, Default)]
struct Shelf(PrincipalMap<Arc<Rule>>);

impl Shelf {
    fn new(mut rules: Vec<Arc<Rule>>) -> Self {
        rules.sort_by(|a, b| start(a).cmp(start(b)));
        Self(rules.into_iter().collect())
    }

    fn rules<'a>(&'a self, subject: &Subject) -> impl Iterator<Item = &'a Rule> {
        self.0.lists(subject).flatten().map(Arc::as_ref)
    }
}

fn start(rule: &Rule) -> &[u8] {
    rule.target.keys().representative().as_bytes()
}

impl Held for Arc<Rule> {
    fn holder(&self) -> (&Principal, &Reach) {
        (&self.who, &self.reach)
    }
}

impl Rule {
    pub(crate) fn has_any(&self, operations: Operations) -> bool {
        !(self.operations & operations).is_empty()
    }
}

/// The narrowest of the sorted `rules` that has any of `operations` at `key`.
///
/// Only a rule that names a start of `key` can cover it. The nearest rule at or before the key either is
/// one, or shows how much of the key any earlier rule can share, so most rules are never looked at.
pub(crate) fn covering<'a>(
    mut rules: &'a [Arc<Rule>],
    key: &str,
    operations: Operations,
) -> Option<&'a Rule> {
    let mut bound = key.as_bytes();
    loop {
        let end = rules.partition_point(|rule| start(rule) <= bound);
        let (nearest, earlier) = rules.get(..end)?.split_last()?;
        if nearest.has_any(operations) && nearest.target.keys().contains(key) {
            return Some(nearest);
        }
        let shared = start(nearest).iter().zip(bound).take_while(|(a, b)| a == b).count();
        (rules, bound) = (earlier, bound.get(..shared)?);
    }
}
