//! Rules, indexed so that a question meets only those that could answer it.

use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashMap;

use crate::principal_map::{ForPrincipal, PrincipalMap};
use crate::{Effect, Operations, Principal, Reach, Rule, Slug, Subject, Target, TreeName};

/// All rules but those compiled from apps' roles. Their order never changes a decision.
#[derive(Debug, Default)]
pub struct Rules {
    pub(crate) denies: RuleIndex,
    pub(crate) allows: RuleIndex,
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
        Self { denies: RuleIndex::new(denies), allows: RuleIndex::new(allows), data_allows }
    }
}

/// The rules of one effect, by target.
#[derive(Debug, Default)]
pub(crate) struct RuleIndex {
    cluster: TargetRules,
    apps: HashMap<Slug, TargetRules>,
    trees: HashMap<TreeName, TargetRules>,
    every_apps_tools: TargetRules,
    /// The rules on prompts and resources, by the app that they name.
    content: HashMap<Option<Slug>, TargetRules>,
}

impl RuleIndex {
    fn new(rules: Vec<Arc<Rule>>) -> Self {
        let (mut cluster, mut tools) = (Vec::new(), Vec::new());
        let (mut apps, mut trees) = (HashMap::<_, Vec<_>>::default(), HashMap::<_, Vec<_>>::default());
        let mut content = HashMap::<_, Vec<_>>::default();
        for rule in rules {
            let list = match &rule.target {
                Target::Cluster => &mut cluster,
                Target::App(app) => apps.entry(app.clone()).or_default(),
                Target::Tree(tree, _) => trees.entry(tree.clone()).or_default(),
                Target::Tools(_) => &mut tools,
                Target::Prompts(app, _) | Target::Resources(app, _) => {
                    content.entry(app.clone()).or_default()
                }
            };
            list.push(rule);
        }
        Self {
            cluster: TargetRules::new(cluster),
            apps: by_target(apps),
            trees: by_target(trees),
            every_apps_tools: TargetRules::new(tools),
            content: by_target(content),
        }
    }

    /// The subject's rules on everything, and on all of `app`.
    pub fn above<'a>(&'a self, subject: &Subject, app: Option<&Slug>) -> impl Iterator<Item = &'a Rule> {
        self.cluster.of(subject).chain(self.on_app(subject, app))
    }

    /// The subject's rules on all of `app`.
    pub fn on_app<'a>(&'a self, subject: &Subject, app: Option<&Slug>) -> impl Iterator<Item = &'a Rule> {
        app.and_then(|app| self.apps.get(app)).into_iter().flat_map(|rules| rules.of(subject))
    }

    /// The subject's rules on the prompts and resources of `app`.
    pub fn on_content<'a>(&'a self, subject: &Subject, app: &Slug) -> impl Iterator<Item = &'a Rule> {
        let targets = [Some(app.clone()), None].into_iter().filter_map(|app| self.content.get(&app));
        targets.flat_map(|rules| rules.of(subject))
    }

    /// The subject's rules that name `tree`: each list is one principal's, for [`covering`].
    pub fn on_tree<'a>(
        &'a self,
        subject: &Subject,
        tree: &TreeName,
    ) -> impl Iterator<Item = &'a [Arc<Rule>]> {
        let targets =
            self.trees.get(tree).into_iter().chain(tree.is_tools().then_some(&self.every_apps_tools));
        targets.flat_map(|rules| rules.lists(subject))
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

fn by_target<K: Eq + Hash>(lists: HashMap<K, Vec<Arc<Rule>>>) -> HashMap<K, TargetRules> {
    lists.into_iter().map(|(target, rules)| (target, TargetRules::new(rules))).collect()
}

/// One target's rules by principal, each list sorted by the key or prefix that its rules name.
#[derive(Debug, Default)]
struct TargetRules {
    /// These count for their principal and its members alone.
    direct: PrincipalMap<Arc<Rule>>,
    /// The denies for everyone, and those that pass to keys.
    inherited: PrincipalMap<Arc<Rule>>,
}

impl TargetRules {
    fn new(mut rules: Vec<Arc<Rule>>) -> Self {
        rules.sort_by(|a, b| start(a).cmp(start(b)));
        let (inherited, direct): (Vec<_>, Vec<_>) = rules.into_iter().partition(|rule| {
            rule.passes_to_keys() || (rule.effect == Effect::Deny && rule.who.is_everyone())
        });
        Self { direct: direct.into_iter().collect(), inherited: inherited.into_iter().collect() }
    }

    fn lists<'a>(&'a self, subject: &Subject) -> impl Iterator<Item = &'a [Arc<Rule>]> {
        let inherited = self.inherited.lists_of(subject.identities_for_denies(), subject.tenant());
        self.direct.lists(subject).chain(inherited)
    }

    fn of<'a>(&'a self, subject: &Subject) -> impl Iterator<Item = &'a Rule> {
        self.lists(subject).flatten().map(Arc::as_ref)
    }
}

fn start(rule: &Rule) -> &[u8] {
    rule.target.keys().representative().as_bytes()
}

impl ForPrincipal for Arc<Rule> {
    fn who(&self) -> &Principal {
        &self.who
    }

    fn reach(&self) -> &Reach {
        &self.reach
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
