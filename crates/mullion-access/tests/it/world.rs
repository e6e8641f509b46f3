//! Small worlds, drawn from so few names that their parts keep meeting.

use mullion_access::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::p;

pub const TREES: &[&str] = &["a/x/t", "a/y/t", "t", "a/x/tools"];
/// Tools have these names too.
pub const KEYS: &[&str] = &["", "a", "ab", "abc", "b", "é", "è"];
const GROUPS: &[&str] = &["group:1", "group:2", "group:3", "group:4"];
const PRINCIPALS: &[&str] = &["caller", "caller", "other", "*", "group:1", "group:2", "group:3", "group:4"];

#[derive(Clone, Debug)]
pub struct Installed {
    pub manifest: Manifest,
    pub bindings: Vec<Binding>,
    pub tenants: Tenants,
}

#[derive(Clone, Debug)]
pub struct World {
    pub user: Principal,
    pub tenant: Tenant,
    pub claimed: Vec<Principal>,
    pub key_makers: Vec<Principal>,
    pub memberships: Vec<Membership>,
    pub rules: Vec<Rule>,
    pub apps: Vec<Installed>,
}

impl Installed {
    pub fn compile(&self) -> App {
        App::new(self.manifest.clone(), self.bindings.clone(), self.tenants.clone()).unwrap()
    }
}

impl World {
    pub fn build(&self) -> (Policy, Subject) {
        let mut policy = Policy::default();
        policy.set_groups(Groups::new(self.memberships.clone()));
        policy.set_rules(Rules::new(self.rules.clone()));
        self.apps.iter().for_each(|app| policy.set_app(app.compile()));
        let subject = policy.subject_of_key(
            self.user.clone(),
            self.tenant.clone(),
            self.claimed.clone(),
            &self.key_makers,
        );
        (policy, subject)
    }

    /// The engine's list for each app.
    pub fn listed(&self) -> Vec<Vec<usize>> {
        let (policy, subject) = self.build();
        self.apps.iter().map(|app| policy.allowed_tools(&subject, &app.manifest.slug)).collect()
    }
}

fn one_of<T>(names: &'static [&'static str]) -> impl Strategy<Value = T>
where
    T: std::str::FromStr<Err: std::fmt::Debug> + std::fmt::Debug,
{
    select(names).prop_map(p)
}

fn reach() -> impl Strategy<Value = Reach> {
    one_of(&["cluster", "cluster", "tenant:acme", "tenant:globex"])
}

fn operations() -> impl Strategy<Value = Operations> {
    one_of(&["none", "read", "read", "write", "scan", "call", "call", "read,scan", "read,write", "all"])
}

fn keys() -> impl Strategy<Value = Keys> {
    prop_oneof![1 => Just(Keys::Whole), 2 => one_of(KEYS).prop_map(Keys::Prefix), 2 => one_of(KEYS).prop_map(Keys::Key)]
}

pub fn rule() -> impl Strategy<Value = Rule> {
    let target = prop_oneof![
        1 => Just(Target::Cluster),
        2 => one_of(&["x", "y"]).prop_map(Target::App),
        12 => (one_of(TREES), keys()).prop_map(|(tree, keys)| Target::Tree(tree, keys)),
        2 => keys().prop_map(Target::Tools),
    ];
    (prop::bool::weighted(0.3), one_of(PRINCIPALS), operations(), target, reach(), any::<bool>()).prop_map(
        |(allows, who, operations, target, reach, by_tenant)| {
            let make = if allows { Rule::allow } else { Rule::deny };
            let mut rule = make(who, operations, target).within(reach);
            if by_tenant && rule.reach != Reach::Cluster {
                rule.set_by = Authority::Tenant;
            }
            rule
        },
    )
}

fn role(name: &'static str) -> impl Strategy<Value = Role> {
    let trees =
        vec![TreeRef::Own("t".into()), TreeRef::Adopted("t".into()), TreeRef::App(p("y"), "t".into())];
    let scope = (select(trees), keys()).prop_map(|(tree, keys)| Scope { tree, keys });
    let on_data = (operations(), vec(scope, 0..4)).prop_map(move |(operations, scopes)| {
        scopes.into_iter().fold(Role::new(name).can(operations), Role::on)
    });
    prop_oneof![1 => Just(Role::tools_only(name)), 3 => on_data]
}

pub fn app(slug: &'static str) -> impl Strategy<Value = Installed> {
    let binding = (select(&["r", "s", "*", "gone"]), one_of(PRINCIPALS), reach())
        .prop_map(|(role, who, reach)| Binding::new(role, who).within(reach));
    let tenants = prop_oneof![
        4 => Just(Tenants::All),
        1 => one_of(&["acme", "globex"]).prop_map(|tenant| Tenants::Only([tenant].into())),
        1 => one_of(&["acme", "globex"]).prop_map(|tenant| Tenants::AllBut([tenant].into())),
    ];
    (role("r"), role("s"), vec(binding, 0..7), tenants).prop_map(move |(r, s, bindings, tenants)| {
        let manifest = Manifest::new(p(slug)).tree("t").adopt("t").role(r).role(s);
        let manifest = manifest.tool("a", "r").tool("ab", "s").tool("abc", "r").tool("é", "s");
        Installed { manifest, bindings, tenants }
    })
}

pub fn world() -> impl Strategy<Value = World> {
    let membership = (one_of(GROUPS), one_of(PRINCIPALS), reach())
        .prop_map(|(group, member, reach)| Membership::new(group, member).within(reach));
    let key_makers = vec(one_of(&["other", "group:4"]), 0..2);
    (vec(one_of(GROUPS), 0..2), key_makers, vec(membership, 0..9), vec(rule(), 0..25), app("x"), app("y"))
        .prop_map(|(claimed, key_makers, memberships, rules, x, y)| World {
            user: p("caller"),
            tenant: p("acme"),
            claimed,
            key_makers,
            memberships,
            rules,
            apps: vec![x, y],
        })
}
