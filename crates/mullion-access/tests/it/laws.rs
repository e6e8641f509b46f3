use std::cell::RefCell;
use std::collections::BTreeSet;

use mullion_access::Operation::{Read, Scan, Write};
use mullion_access::*;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::world::{KEYS, TREES, World, app, rule, world};
use crate::{for_all, model, p};

fn kind(decision: &Decision<'_>) -> &'static str {
    match decision {
        Decision::Offered(Grant::Role { .. }) => "role",
        Decision::Offered(Grant::Rule(_)) => "rule",
        Decision::Withheld(Refusal::Denied { .. }) => "denied",
        Decision::Withheld(_) => "other",
    }
}

#[test]
fn the_engine_agrees_with_the_model() {
    let seen = RefCell::new(BTreeSet::new());
    let questions = vec((0..3usize, 0..3usize, 0..TREES.len(), 0..KEYS.len()), 12);
    for_all((world(), questions), |(world, questions)| {
        let (policy, subject) = world.build();
        for app in &world.apps {
            let slug = &app.manifest.slug;
            for role in &app.manifest.roles {
                assert_eq!(
                    policy.holds(&subject, slug, &role.name).is_offered(),
                    model::holds(&world, app, role)
                );
            }
            for tool in 0..app.manifest.tools.len() {
                let decision = policy.decide(&subject, slug, tool);
                assert_eq!(
                    decision.is_offered(),
                    model::offered(&world, app, tool),
                    "{slug} {tool}: {decision}"
                );
                seen.borrow_mut().insert(("tool", kind(&decision)));
            }
        }
        for (via, op, tree, key) in questions {
            let (via, op, tree, key) = (world.apps.get(via), [Read, Write, Scan][op], TREES[tree], KEYS[key]);
            let (slug, id) = (via.map(|app| &app.manifest.slug), p::<TreeName>(tree).in_tenant(p("acme")));
            let decision = policy.check(&subject, slug, op, &id, key);
            assert_eq!(decision.is_offered(), model::may(&world, via, op, tree, key), "{op} {tree} {key}");
            seen.borrow_mut().insert(("data", kind(&decision)));

            let scanned = policy.scan_filter(&subject, slug, &id).is_ok_and(|filter| filter.allows(key));
            let unreadable = model::ruled(&world, Effect::Deny, via, Read, tree, key);
            assert_eq!(scanned, model::may(&world, via, Scan, tree, key) && !unreadable, "scan {tree} {key}");
        }
    });
    assert_eq!(seen.borrow().len(), 7, "the worlds reach too few kinds of decision: {seen:?}");
}

#[test]
fn many_rules_on_one_tree_agree_with_the_model() {
    let keys = ("[abé]{0,4}", any::<bool>())
        .prop_map(|(text, is_key)| if is_key { Keys::Key(text) } else { Keys::Prefix(text) });
    for_all((vec((keys, rule()), 0..40), vec("[abé]{0,5}", 10)), |(rules, keys)| {
        let on_one_tree = |(keys, mut rule): (Keys, Rule)| {
            (rule.who, rule.target) = (p("caller"), Target::Tree(p("t"), keys));
            rule
        };
        let mut rules: Vec<_> = rules.into_iter().map(on_one_tree).collect();
        rules.push(Rule::allow(p("caller"), Read, Target::Cluster));
        let world = World {
            user: p("caller"),
            tenant: p("acme"),
            claimed: vec![],
            key_makers: vec![],
            memberships: vec![],
            rules,
            apps: vec![],
        };
        let ((policy, subject), id) = (world.build(), p::<TreeName>("t").in_tenant(p("acme")));
        for key in &keys {
            for op in [Read, Write] {
                let expected = model::may(&world, None, op, "t", key);
                assert_eq!(policy.check(&subject, None, op, &id, key).is_offered(), expected);
            }
        }
    });
}

#[test]
fn listed_if_and_only_if_callable() {
    for_all(world(), |world| {
        let (policy, subject) = world.build();
        let bound: Vec<_> = policy.apps_bound_to(&subject).iter().map(|app| app.slug()).collect();
        for Manifest { slug, tools, .. } in world.apps.iter().map(|app| &app.manifest) {
            let callable = |n: &usize| policy.decide(&subject, slug, tools[*n].name.as_str()).is_offered();
            let callable: Vec<_> = (0..tools.len()).filter(callable).collect();
            assert_eq!(policy.allowed_tools(&subject, slug), callable);
            assert!(callable.is_empty() || bound.contains(&slug));
        }
    });
}

#[test]
fn a_deny_never_adds_a_tool() {
    for_all((world(), rule()), |(mut world, mut deny)| {
        let before = world.listed();
        deny.effect = Effect::Deny;
        world.rules.push(deny);
        for (after, before) in world.listed().iter().zip(before) {
            assert!(after.iter().all(|tool| before.contains(tool)));
        }
    });
}

#[test]
fn a_key_has_no_tool_that_its_user_lacks_and_none_that_the_cluster_denies_its_maker() {
    for_all((world(), 0..4usize), |(mut world, tool)| {
        let with_key = world.listed();
        let by_itself = World { key_makers: vec![], ..world.clone() }.listed();
        assert!(with_key.iter().zip(by_itself).all(|(tools, most)| tools.iter().all(|it| most.contains(it))));

        let name = [p(&world.apps[0].manifest.tools[tool].name)];
        world.rules.extend(Rule::denies(&p("maker"), Some(&p("x")), Some(&name)));
        world.key_makers.push(p("maker"));
        assert!(!world.listed()[0].contains(&tool));
    });
}

#[test]
fn only_a_deny_is_for_everyone() {
    for_all(world(), |mut world| {
        let before = (world.listed(), world.build().0.admin(&world.build().1));
        world.apps[0].bindings.push(Binding::new("*", Principal::everyone()));
        world.memberships.push(Membership::new(p("group:1"), Principal::everyone()));
        world.rules.push(Rule::allow(Principal::everyone(), Operations::ALL, Target::Cluster));
        assert_eq!((world.listed(), world.build().0.admin(&world.build().1)), before);

        world.rules.extend(Rule::denies(&Principal::everyone(), Some(&p("x")), None));
        assert!(world.listed()[0].is_empty());
    });
}

#[test]
fn no_grant_but_a_binding_reveals_a_tool() {
    for_all(world(), |mut world| {
        let before = world.listed();
        world.rules.push(Rule::allow(p("caller"), Operations::ALL, Target::Cluster));
        assert_eq!(world.listed(), before);
        world.apps[0].bindings.clear();
        assert!(world.listed()[0].is_empty());
    });
}

#[test]
fn order_does_not_matter() {
    let shuffled = |world: World| (Just(world.rules.clone()).prop_shuffle(), Just(world));
    for_all(world().prop_flat_map(shuffled), |(rules, world)| {
        let answers = |world: &World| {
            let (policy, subject) = world.build();
            let ids: Vec<_> = TREES.iter().map(|tree| p::<TreeName>(tree).in_tenant(p("acme"))).collect();
            let reads = ids.iter().flat_map(|id| KEYS.iter().map(move |key| (id, key)));
            let reads =
                reads.map(|(id, key)| policy.check(&subject, Some(&p("x")), Read, id, key).is_offered());
            (
                world.listed(),
                reads.collect::<Vec<_>>(),
                policy.admin(&subject),
                policy.has_data_right(&subject, Operations::DATA),
            )
        };
        let mut other = World { rules, ..world.clone() };
        other.memberships.reverse();
        other.apps[0].bindings.reverse();
        assert_eq!(answers(&other), answers(&world));
    });
}

#[test]
fn no_tenant_reads_anothers_keys() {
    for_all(world(), |mut world| {
        world.rules.push(Rule::allow(p("caller"), Operations::ALL, Target::Cluster));
        let (policy, subject) = world.build();
        for tree in TREES {
            let theirs = p::<TreeName>(tree).in_tenant(p("globex"));
            for via in [None, Some(&p("x"))] {
                assert!(!policy.check(&subject, via, Read, &theirs, "a").is_offered());
                assert!(policy.scan_filter(&subject, via, &theirs).is_err());
            }
        }
    });
}

#[test]
fn nothing_of_another_tenant_counts() {
    for_all(world(), |world| {
        let (mut ours, theirs) = (world.clone(), p::<Reach>("tenant:globex"));
        ours.rules.retain(|it| it.reach != theirs);
        ours.memberships.retain(|it| it.reach != theirs);
        ours.apps.iter_mut().for_each(|app| app.bindings.retain(|it| it.reach != theirs));
        let answers = |world: &World| {
            let (policy, subject) = world.build();
            (
                world.listed(),
                policy.admin(&subject),
                policy.has_data_right(&subject, Operations::DATA),
                subject,
            )
        };
        assert_eq!(answers(&ours), answers(&world));
    });
}

#[test]
fn replacing_an_app_equals_building_afresh_and_spares_the_original() {
    for_all((world(), app("x")), |(world, replacement)| {
        let (original, subject) = world.build();
        let view = |policy: &Policy| {
            let apps = policy.apps_bound_to(&subject).into_iter().map(|app| app.slug());
            apps.map(|slug| (slug.clone(), policy.allowed_tools(&subject, slug))).collect::<Vec<_>>()
        };
        let (before, mut changed) = (view(&original), original.clone());
        changed.set_app(replacement.compile());
        assert_eq!(
            view(&changed),
            view(&World { apps: vec![replacement, world.apps[1].clone()], ..world.clone() }.build().0)
        );
        changed.remove_app(&p("x"));
        assert_eq!(view(&changed), view(&World { apps: vec![world.apps[1].clone()], ..world }.build().0));
        assert_eq!(view(&original), before);
    });
}
