//! Deciding for each who may be affected, in the snapshot as it is and as it would be.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use mullion_access::{Principal, Reach, Rule, Rules, Slug, Tenant};

use super::scope::Scope;
use super::{AccessChange, Affected, Edit, Preview};
use crate::Caller;
use crate::admin::access::rules;
use crate::admin::view::View;
use crate::catalogue::{AppGuards, CatalogueWriter, CompiledApp, Snapshot};
use crate::decision::{AccessContext, Item, Target};
use crate::runtime::Runtime;

/// How many actions, prompts and resources are decided at most, counting each caller's.
const MAX_DECISIONS: usize = 300_000;
/// What it costs to work out one caller's groups, in decisions.
const DECISIONS_PER_CALLER: usize = 50;

pub(super) struct Comparison {
    runtime: Arc<Runtime>,
    before: Arc<Snapshot>,
    after: Snapshot,
    /// The rules of `after`, as far as they bear on the classes. Indexing them is left until the writer is free.
    rules: Option<Vec<Arc<Rule>>>,
    apps: Option<BTreeSet<Slug>>,
    classes: Vec<Class>,
}

/// Callers whom no decision can tell apart.
struct Class {
    example: Caller,
    members: Vec<Affected>,
}

#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Difference {
    lost: Vec<String>,
    gained: Vec<String>,
    guarded: Vec<String>,
    unguarded: Vec<String>,
}

impl Comparison {
    pub fn new(
        runtime: Arc<Runtime>,
        view: &View,
        writer: &CatalogueWriter,
        edit: &Edit,
        reach: &Reach,
    ) -> Self {
        let before = view.snapshot.clone();
        let scope = Scope::of(edit, view, writer);
        let is_member = |who: &Principal| scope.members.contains_key(who);
        let key_holders: Vec<_> = before
            .holders_of_made_keys()
            .filter(|holder| !is_member(holder.principal()) && holder.key_makers().iter().any(is_member))
            .collect();
        let behind_keys: HashSet<_> =
            key_holders.iter().flat_map(|it| it.key_makers().iter().chain([it.principal()])).collect();
        let kept: Vec<_> = rules(writer)
            .filter(|(rule, id)| (id.is_none() || *id != edit.removed) && scope.heeds(rule))
            .filter(|(rule, _)| {
                !rule.who.is_user() || is_member(&rule.who) || behind_keys.contains(&rule.who)
            })
            .map(|(rule, _)| rule.clone())
            .chain(edit.rules.iter().filter(|_| edit.removed.is_none()).cloned())
            .collect();

        let mut after = Snapshot::clone(&before);
        if let Some(guard) = &edit.guard
            && let Some(app) = before.apps.get(&guard.app).and_then(|record| record.readiness.ready())
        {
            let declared = writer.settings.guards.iter().filter(|it| it.app == guard.app);
            let stored = writer.stored.state.apps.get(&guard.app).into_iter().flat_map(|app| &app.guards);
            let stored = stored.filter(|(id, _)| Some(**id) != edit.removed).map(|(_, (guard, _))| guard);
            let guards = declared.chain(stored).chain(edit.removed.is_none().then_some(guard)).cloned();
            Arc::make_mut(&mut after.guards).insert(guard.app.clone(), Arc::new(AppGuards::new(app, guards)));
        }

        let mut named: HashSet<_> = kept.iter().chain(&edit.rules).map(|rule| &rule.who).collect();
        named.extend(before.apps.values().flat_map(|record| record.bindings()).map(|binding| &binding.who));
        let guards =
            before.guards.values().flat_map(|guards| guards.all()).map(|it| &it.guard).chain(&edit.guard);
        named.extend(guards.flat_map(|guard| guard.who.iter().chain(&guard.except)));

        let mut classes = classes(&scope, view, reach, &named);
        let shown = key_holders
            .into_iter()
            .filter(|it| reach.includes(it.tenant_id()) && view.shows_name(it.principal()));
        let mut by_makers = HashSet::default();
        for holder in shown
            .filter(|holder| by_makers.insert((holder.tenant_id(), holder.principal(), holder.key_makers())))
        {
            let member = Affected {
                who: holder.principal().clone(),
                tenant: holder.tenant_id().clone(),
                by_key: true,
            };
            classes.push(Class { example: holder.clone(), members: vec![member] });
        }
        let (apps, rules) = (scope.apps, (!edit.rules.is_empty()).then_some(kept));
        Self { runtime, before, after, rules, apps, classes }
    }

    pub fn run(self) -> Preview {
        let Self { runtime, before, mut after, rules, apps, mut classes } = self;
        if let Some(rules) = rules {
            after.policy.set_rules(Rules::new(rules));
        }
        let after = Arc::new(after);
        classes.sort_by_key(|class| (Reverse(class.members.len()), class.example.principal().is_user()));
        let (mut found, mut preview, mut decisions) = (BTreeMap::<_, Vec<_>>::new(), Preview::default(), 0);
        for Class { example, members } in classes {
            if decisions > MAX_DECISIONS {
                preview.unexamined += members.len();
                continue;
            }
            let (user, tenant) = (example.principal().clone(), example.tenant_id().clone());
            // Not through the snapshot, whose cache of subjects is for callers that make requests.
            let subject = Arc::new(before.policy.subject_of_key(user, tenant, [], example.key_makers()));
            let now = AccessContext {
                runtime: runtime.clone(),
                snapshot: before.clone(),
                requester: example.into(),
                subject,
            };
            let then = AccessContext { snapshot: after.clone(), ..now.clone() };
            decisions += DECISIONS_PER_CALLER;
            for app in now.apps().chain(before.builtins.values()) {
                let Some(slug) =
                    app.slug.as_ref().filter(|it| apps.as_ref().is_none_or(|apps| apps.contains(*it)))
                else {
                    continue;
                };
                let content = &app.reference_content;
                decisions += app.catalog.actions().len() + content.prompts.len() + content.resources.len();
                let difference = Difference::between(&now, &then, app);
                if difference != Difference::default() {
                    found.entry((slug.clone(), difference)).or_default().extend_from_slice(&members);
                }
            }
        }
        for ((app, Difference { lost, gained, guarded, unguarded }), mut affected) in found {
            // Each class is in order already, and the stable sort merges them.
            affected.sort_by(|a, b| {
                (a.who.is_user(), &a.who, &a.tenant).cmp(&(b.who.is_user(), &b.who, &b.tenant))
            });
            affected.dedup();
            preview.changes.push(AccessChange { app, lost, gained, guarded, unguarded, affected });
        }
        preview.changes.sort_by_key(|change| Reverse(change.affected.len()));
        preview
    }
}

/// Users of one tenant who are directly in the same groups are alike, unless something `named` one of them.
fn classes(scope: &Scope<'_>, view: &View, reach: &Reach, named: &HashSet<&Principal>) -> Vec<Class> {
    let (users, host) = (&view.snapshot.users, &view.snapshot.host);
    let mut classes = HashMap::default();
    let mut add = |who: &Principal, tenant: &Tenant| {
        let Some((&who, parents)) = scope.members.get_key_value(who) else { return };
        if !reach.includes(tenant) {
            return;
        }
        // A host's authorizer may go by anything.
        let own = (who.is_group() || named.contains(who) || host.authorizer.is_some()).then_some(who);
        let class = classes.entry((own, parents, tenant.clone())).or_insert_with(|| Class {
            example: Caller::new(who.clone()).in_tenant(tenant.clone()),
            members: Vec::new(),
        });
        let member = Affected { who: who.clone(), tenant: tenant.clone(), by_key: false };
        if class.members.last() != Some(&member) {
            class.members.push(member);
        }
    };
    for user in users.sorted_ids().iter().filter(|it| scope.members.contains_key(it) && view.shows_name(it)) {
        match host.verifier.as_ref().and_then(|verifier| verifier.tenant_of(user)) {
            Some(tenant) => add(user, &tenant),
            None => users
                .tenants_of(user)
                .collect::<BTreeSet<_>>()
                .into_iter()
                .for_each(|tenant| add(user, tenant)),
        }
    }
    for (&who, parents) in
        scope.members.iter().filter(|(who, _)| who.is_group() || users.tenant_of(who).is_none())
    {
        let is_in_own_group = || parents.iter().any(|(_, within)| *within == reach);
        // The view has taken what a tenant's admin may not see out of the bindings, and it wrote the edit itself.
        if view.shows_name(who) || is_in_own_group() || (scope.roots.contains(who) && !view.hides_user(who)) {
            match reach.tenant().cloned().or_else(|| host.verifier.as_ref()?.tenant_of(who)) {
                Some(tenant) => add(who, &tenant),
                None => scope.likely_tenants.iter().for_each(|tenant| add(who, tenant)),
            }
        }
    }
    classes.into_values().collect()
}

impl Difference {
    fn between(now: &AccessContext, then: &AccessContext, app: &Arc<CompiledApp>) -> Self {
        let mut difference = Self::default();
        let (had, has) = (now.allowed(app), then.allowed(app));
        let guards_differ = !Arc::ptr_eq(&now.snapshot.guards, &then.snapshot.guards);
        for (action, _) in app.catalog.actions() {
            let list = match (had.contains(action), has.contains(action)) {
                (true, false) => &mut difference.lost,
                (false, true) => &mut difference.gained,
                (true, true) if guards_differ => {
                    let target = Target { app: app.clone(), item: Item::Action(action) };
                    match then.guards_on(&target).count().cmp(&now.guards_on(&target).count()) {
                        std::cmp::Ordering::Greater => &mut difference.guarded,
                        std::cmp::Ordering::Less => &mut difference.unguarded,
                        std::cmp::Ordering::Equal => continue,
                    }
                }
                _ => continue,
            };
            list.push(app.catalog.flat_name(action).to_owned());
        }

        let content = &app.reference_content;
        let prompts = content.prompts.iter().map(|(name, it)| (name, Item::Prompt(it.local.clone())));
        let resources = content.resources.keys().chain(content.templates.keys());
        for (name, item) in prompts.chain(resources.map(|uri| (uri, Item::Resource(uri.clone())))) {
            let list = match (
                now.decide_content(app, &item).is_offered(),
                then.decide_content(app, &item).is_offered(),
            ) {
                (true, false) => &mut difference.lost,
                (false, true) => &mut difference.gained,
                _ => continue,
            };
            // These names are one instance's, which may be another tenant's.
            let name = match item {
                _ if app.private_content.is_empty() => name,
                Item::Prompt(_) => "prompts",
                _ => "resources",
            };
            if list.last().is_none_or(|last| last != name) {
                list.push(name.to_owned());
            }
        }
        difference
    }
}
