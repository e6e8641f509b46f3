//! When a role stands, case by case.

use mullion_access::Operation::{Admin, Call, Read, Scan, Write};
use mullion_access::*;

use crate::p;
use crate::world::{Installed, World};

/// `analyst` is in `finance`, which is in `staff`, which is bound to the role `clerk` of `billing`.
pub fn billing(clerk: Role, rules: impl Into<Vec<Rule>>) -> World {
    let manifest = Manifest::new(p("billing")).tree("invoices").tree("refunds").adopt("crm").role(clerk);
    let manifest =
        manifest.tool("invoice.get", "clerk").tool("invoice.void", "clerk").tool("refund", "clerk");
    World {
        user: p("analyst"),
        tenant: p("acme"),
        claimed: vec![],
        key_makers: vec![],
        memberships: vec![
            Membership::new(p("group:finance"), p("analyst")),
            Membership::new(p("group:staff"), p("group:finance")),
        ],
        rules: rules.into(),
        apps: vec![Installed {
            manifest,
            bindings: vec![Binding::new("clerk", p("group:staff"))],
            tenants: Tenants::All,
        }],
    }
}

pub fn clerk(scope: Scope) -> Role {
    Role::new("clerk").can([Read, Write, Scan]).on(scope)
}

pub fn invoices() -> Scope {
    Scope::own("invoices")
}

pub fn deny(operations: impl Into<Operations>, tree: &str, keys: Keys) -> Rule {
    Rule::deny(p("group:finance"), operations, Target::Tree(p(tree), keys))
}

fn tools(clerk: Role, rules: impl Into<Vec<Rule>>) -> Vec<usize> {
    billing(clerk, rules).listed().remove(0)
}

const ALL: [usize; 3] = [0, 1, 2];
const NONE: [usize; 0] = [];

#[test]
fn a_deny_on_one_of_two_scopes_leaves_the_role() {
    let role = clerk(invoices()).on(Scope::own("refunds"));
    let first = deny(Read, "a/billing/invoices", Keys::Whole);
    assert_eq!(tools(role.clone(), [first.clone()]), ALL);
    assert_eq!(tools(role, [first, deny(Write, "a/billing/refunds", Keys::Whole)]), NONE);
}

#[test]
fn a_deny_on_one_operation_takes_the_role_that_has_it() {
    let rules = [deny(Write, "a/billing/invoices", Keys::Whole)];
    assert_eq!(tools(clerk(invoices()), rules.clone()), NONE);
    assert_eq!(tools(Role::new("clerk").can(Read).on(invoices()), rules), ALL);
}

#[test]
fn a_cluster_wide_deny_takes_the_role() {
    assert_eq!(tools(clerk(invoices()), [Rule::deny(p("analyst"), Read, Target::Cluster)]), NONE);
    assert_eq!(tools(clerk(invoices()), [Rule::deny(p("reader"), Read, Target::Cluster)]), ALL);
}

#[test]
fn a_deny_narrower_than_the_scope_is_listed_and_refused_on_the_data() {
    let world = billing(clerk(invoices()), [deny(Read, "a/billing/invoices", Keys::Prefix("vip/".into()))]);
    assert_eq!(world.listed(), [ALL]);
    let ((policy, subject), app) = (world.build(), p("billing"));
    let tree = resolve(&app, &invoices().tree, subject.tenant()).unwrap();
    assert_eq!(policy.check(&subject, Some(&app), Read, &tree, "vip/1").rule(), Some(&world.rules[0]));
    assert!(policy.check(&subject, Some(&app), Read, &tree, "plain/1").is_offered());
}

fn stands(scope: Scope, denied: Keys) -> bool {
    tools(clerk(scope), [deny(Read, "a/billing/invoices", denied)]) == ALL
}

#[test]
fn a_key_scope_is_tested_at_its_key() {
    assert!(!stands(invoices().key("eu/1"), Keys::Key("eu/1".into())));
    assert!(!stands(invoices().key("eu/1"), Keys::Prefix("eu/".into())));
    assert!(stands(invoices().key("eu/1"), Keys::Key("eu/".into())));
}

#[test]
fn a_prefix_scope_is_tested_at_the_prefix_itself() {
    assert!(!stands(invoices().prefix("eu/"), Keys::Key("eu/".into())));
    assert!(!stands(invoices().prefix("eu/"), Keys::Prefix("e".into())));
    assert!(stands(invoices().prefix("eu/"), Keys::Prefix("eu/1".into())));
}

#[test]
fn a_whole_tree_is_tested_at_the_empty_key() {
    assert!(!stands(invoices(), Keys::Key(String::new())));
    assert!(!stands(invoices(), Keys::Prefix(String::new())));
    assert!(stands(invoices(), Keys::Key("eu/1".into())));
}

#[test]
fn an_operator_with_every_right_and_no_binding_sees_nothing() {
    let world = billing(clerk(invoices()), [Rule::allow(p("operator"), Operations::ALL, Target::Cluster)]);
    let (policy, subject) = World { user: p("operator"), ..world }.build();
    assert_eq!(policy.admin(&subject), Some(Reach::Cluster));
    let expected = Decision::Withheld(Refusal::NotBound { role: "clerk" });
    assert_eq!(policy.decide(&subject, &p("billing"), "refund"), expected);
}

#[test]
fn a_role_that_confers_nothing_offers_nothing() {
    for role in [Role::new("clerk"), Role::new("clerk").can(Read), Role::new("clerk").on(invoices())] {
        let (policy, subject) = billing(role, []).build();
        let decision = policy.decide(&subject, &p("billing"), "refund");
        assert!(matches!(decision, Decision::Withheld(Refusal::ConfersNothing { .. })));
    }
}

#[test]
fn config_denies_work_alike_on_every_kind_of_role() {
    let (billing, other) = (p::<Slug>("billing"), p::<Slug>("other"));
    let (some, every): ([Pattern; 1], [Pattern; 1]) = ([p("invoice.*")], [p("*")]);
    for role in [Role::tools_only("clerk"), clerk(invoices()), clerk(Scope::adopted("crm"))] {
        let left =
            |app, names: Option<&[Pattern]>| tools(role.clone(), Rule::denies(&p("analyst"), app, names));
        assert_eq!(left(None, None), NONE);
        assert_eq!(left(Some(&billing), None), NONE);
        assert_eq!(left(Some(&billing), Some(&every)), NONE);
        assert_eq!(left(Some(&billing), Some(&some)), [2]);
        assert_eq!(left(None, Some(&some)), [2]);
        assert_eq!(left(Some(&billing), Some(&[p("refund"), p("invoice"), p("invoice_get")])), [0, 1]);
        assert_eq!(left(Some(&other), None), ALL);
        assert_eq!(left(Some(&other), Some(&every)), ALL);
        assert_eq!(tools(role.clone(), [deny(Call, "a/billing/tools", Keys::Whole)]), NONE);
    }
}

#[test]
fn what_is_unknown_or_not_enabled_is_withheld() {
    let mut world = billing(clerk(invoices()), []);
    let ((policy, subject), app) = (world.build(), p("billing"));
    assert_eq!(policy.decide(&subject, &p("other"), 0), Decision::Withheld(Refusal::UnknownApp));
    assert_eq!(policy.decide(&subject, &app, 3), Decision::Withheld(Refusal::UnknownTool));
    assert_eq!(policy.holds(&subject, &app, "*"), Decision::Withheld(Refusal::UnknownRole));
    world.apps[0].tenants = Tenants::AllBut([p("acme")].into());
    assert_eq!(world.build().0.decide(&subject, &app, 0), Decision::Withheld(Refusal::NotEnabled));
}

#[test]
fn long_chains_and_cycles_of_groups_end() {
    let mut world = billing(clerk(invoices()), []);
    let group = |n: usize| Principal::group(&n.to_string()).unwrap();
    world.memberships = (0..20_000).map(|n| Membership::new(group((n + 1) % 20_000), group(n))).collect();
    world.memberships.push(Membership::new(p("group:staff"), group(19_999)));
    world.claimed = vec![group(0)];
    assert_eq!(world.listed(), [ALL]);
    assert_eq!(world.build().1.path_to(&p("group:staff")).len(), 20_002);
}

#[test]
fn neither_a_claim_nor_a_membership_makes_one_user_another() {
    let mut world = billing(clerk(invoices()), []);
    (world.user, world.claimed) = (p("reader"), vec![p("analyst")]);
    world.memberships.push(Membership::new(p("analyst"), p("reader")));
    assert_eq!(world.listed(), [NONE]);
}

#[test]
fn a_tenants_admin_cannot_join_the_clusters_admins() {
    let admin = |rule: &str, membership: &str| {
        let rule = Rule::allow(p("group:admins"), Admin, Target::Cluster).within(p(rule));
        let mut world = billing(clerk(invoices()), [rule]);
        world.memberships.push(Membership::new(p("group:admins"), p("group:ops")));
        world.memberships.push(Membership::new(p("group:ops"), p("group:staff")).within(p(membership)));
        let (policy, subject) = world.build();
        policy.admin(&subject)
    };
    assert_eq!(admin("cluster", "cluster"), Some(Reach::Cluster));
    assert_eq!(admin("cluster", "tenant:acme"), Some(p("tenant:acme")));
    assert_eq!(admin("tenant:acme", "cluster"), Some(p("tenant:acme")));
    assert_eq!(admin("tenant:globex", "cluster"), None);
}

#[test]
fn a_tenants_admin_cannot_lock_out_the_clusters() {
    let admin = |allow: &str, deny: &str, membership: &str| {
        let allow = Rule::allow(p("analyst"), Admin, Target::Cluster).within(p(allow));
        let deny = Rule::deny(p("group:barred"), Admin, Target::Cluster).within(p(deny));
        let mut world = billing(clerk(invoices()), [allow, deny]);
        world.memberships.push(Membership::new(p("group:barred"), p("analyst")).within(p(membership)));
        let (policy, subject) = world.build();
        assert_eq!(policy.why_admin(&subject).is_offered(), policy.admin(&subject).is_some());
        policy.admin(&subject)
    };
    assert_eq!(admin("cluster", "cluster", "cluster"), None);
    assert_eq!(admin("cluster", "tenant:acme", "cluster"), Some(Reach::Cluster));
    assert_eq!(admin("cluster", "cluster", "tenant:acme"), Some(Reach::Cluster));
    assert_eq!(admin("tenant:acme", "tenant:acme", "tenant:acme"), None);
}

#[test]
fn the_admin_right_is_on_everything_and_can_be_denied() {
    let allow = |target| Rule::allow(p("analyst"), Admin, target);
    for rules in [
        vec![allow(Target::App(p("billing")))],
        vec![allow(Target::Cluster), Rule::deny(p("group:staff"), Admin, Target::Cluster)],
    ] {
        let (policy, subject) = billing(clerk(invoices()), rules).build();
        assert_eq!(policy.admin(&subject), None);
    }
}

#[test]
fn an_explanation_gives_the_rule_the_binding_and_the_paths() {
    let rules: Vec<_> = Rule::denies(&p("group:finance"), Some(&p("billing")), Some(&[p("refund")]))
        .into_iter()
        .map(|rule| rule.origin("mullion.toml:12"))
        .collect();
    let (policy, subject) = billing(clerk(invoices()), rules).build();
    let explain = |subject, tool: &str| policy.decide(subject, &p("billing"), tool).explain(subject);
    let binding = "binding of role clerk (cluster): analyst > group:finance > group:staff";
    assert_eq!(explain(&subject, "invoice.get"), ["app:billing:clerk is bound to group:staff", binding]);
    assert_eq!(
        explain(&subject, "refund"),
        [
            r#"deny call on key "refund" of a/billing/tools to group:finance (mullion.toml:12)"#,
            binding,
            "the rule applies to: analyst > group:finance",
        ]
    );
    assert_eq!(
        explain(&policy.subject(p("reader"), Tenant::default(), []), "refund"),
        ["no binding gives the caller the role clerk", "in tenant default, reader is in no group"]
    );
}
