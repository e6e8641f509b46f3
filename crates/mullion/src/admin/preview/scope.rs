//! The apps and the people that an edit can bear on, so that no others need be decided.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use mullion_access::{Effect, Principal, Reach, Rule, Slug, Target, Tenant};

use super::Edit;
use crate::admin::access::{memberships, rules};
use crate::admin::view::View;
use crate::catalogue::{CatalogueWriter, Snapshot};

/// The groups that a user or group is directly in, and where.
pub(super) type Parents<'a> = Vec<(&'a Principal, &'a Reach)>;

pub(super) struct Scope<'a> {
    /// `None` for every app, and the built-ins.
    pub apps: Option<BTreeSet<Slug>>,
    /// Those whom the edit names or, if it is for everyone, those who have anything to lose or gain.
    pub roots: HashSet<&'a Principal>,
    /// Those, and their members in any tenant.
    pub members: HashMap<&'a Principal, Parents<'a>>,
    /// The tenants in which to look at a group, or at a user whose tenant is not known.
    pub likely_tenants: BTreeSet<Tenant>,
}

impl<'a> Scope<'a> {
    pub fn of(edit: &'a Edit, view: &'a View, writer: &'a CatalogueWriter) -> Self {
        let snapshot = &*view.snapshot;
        let apps = apps(edit, snapshot);
        let records =
            || snapshot.apps.iter().filter(|(slug, _)| apps.as_ref().is_none_or(|apps| apps.contains(*slug)));
        let bindings = || records().flat_map(|(_, record)| record.bindings());

        let named =
            edit.rules.iter().map(|rule| Some(&rule.who)).chain(edit.guard.iter().map(|it| it.who.as_ref()));
        let named: Option<Vec<_>> = named.map(|who| who.filter(|who| !who.is_everyone())).collect();
        let roots = named.unwrap_or_else(|| {
            let rules = rules(writer).filter(|(rule, _)| apps.is_none() && view.shows_rule(rule));
            let allowed = rules.filter(|(rule, _)| rule.effect == Effect::Allow);
            bindings().map(|it| &it.who).chain(allowed.map(|(rule, _)| &rule.who)).collect()
        });

        let served = records().flat_map(|(_, record)| record.served_tenants.iter().flatten());
        let reaches = edit.rules.iter().map(|it| &it.reach).chain(edit.guard.iter().map(|it| &it.reach));
        let tenants = bindings().map(|it| &it.reach).chain(reaches).filter_map(Reach::tenant).chain(served);
        let likely_tenants = tenants.cloned().chain([Tenant::default()]).collect();
        Self { roots: roots.iter().copied().collect(), members: members(roots, writer), likely_tenants, apps }
    }

    /// Whether `rule` can bear on a decision about its apps.
    pub fn heeds(&self, rule: &Rule) -> bool {
        match (&self.apps, &rule.target) {
            (Some(apps), Target::Tree(tree, _)) if tree.is_tools() => {
                tree.app().is_none_or(|app| apps.contains(app))
            }
            _ => true,
        }
    }
}

fn apps(edit: &Edit, snapshot: &Snapshot) -> Option<BTreeSet<Slug>> {
    let mut apps: BTreeSet<_> = edit.guard.iter().map(|guard| guard.app.clone()).collect();
    for rule in &edit.rules {
        apps.insert(rule.target.app().filter(|_| rule.effect == Effect::Deny)?.clone());
        // A manifest's roles can be on another app's trees.
        let with_manifests = snapshot.apps.iter().filter(|(_, record)| record.app.manifest().is_some());
        apps.extend(with_manifests.map(|(slug, _)| slug.clone()));
    }
    Some(apps)
}

fn members<'a>(
    roots: Vec<&'a Principal>,
    writer: &'a CatalogueWriter,
) -> HashMap<&'a Principal, Parents<'a>> {
    let all = || memberships(writer).map(|(membership, _)| membership);
    let mut subgroups = HashMap::<_, Vec<_>>::default();
    for it in all().filter(|it| it.member.is_group()) {
        subgroups.entry(&it.group).or_default().push(&it.member);
    }
    let (mut reached, mut pending) = (HashSet::default(), roots);
    while let Some(who) = pending.pop() {
        if reached.insert(who) {
            pending.extend(subgroups.get(who).into_iter().flatten());
        }
    }
    let in_reached = all().filter(|it| reached.contains(&it.group)).map(|it| &it.member);
    let mut members: HashMap<_, _> =
        in_reached.chain(reached.iter().copied()).map(|who| (who, Vec::new())).collect();
    for it in all() {
        if let Some(parents) = members.get_mut(&it.member) {
            parents.push((&it.group, &it.reach));
        }
    }
    members
}
