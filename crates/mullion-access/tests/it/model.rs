//! The access rules, written as plainly as they can be. It shares no logic with the engine.

use mullion_access::{
    Authority, Effect, Keys, Manifest, Operation, Principal, Reach, Role, Rule, Target, Tenants, TreeRef,
};

use crate::world::{Installed, World};

fn counts(world: &World, reach: &Reach) -> bool {
    *reach == Reach::Cluster || *reach == Reach::Tenant(world.tenant.clone())
}

fn is(world: &World, who: &Principal) -> bool {
    reaches(world, &[std::slice::from_ref(&world.user), &world.claimed].concat(), who, &[])
}

/// Whether `who` is one of `start`, or is reached through memberships that have not been `used` on the way.
fn reaches(world: &World, start: &[Principal], who: &Principal, used: &[usize]) -> bool {
    start.contains(who)
        || world.memberships.iter().enumerate().any(|(n, it)| {
            it.group == *who
                && counts(world, &it.reach)
                && !used.contains(&n)
                && reaches(world, start, &it.member, &[used, &[n]].concat())
        })
}

fn is_for_caller(world: &World, rule: &Rule) -> bool {
    let dismisses = rule.target == Target::Cluster && rule.operations.iter().any(|op| op == Operation::Admin);
    let by_key =
        rule.set_by == Authority::Cluster && !dismisses && reaches(world, &world.key_makers, &rule.who, &[]);
    is(world, &rule.who) || rule.effect == Effect::Deny && (rule.who.as_str() == "*" || by_key)
}

fn enabled(world: &World, app: &Installed) -> bool {
    match &app.tenants {
        Tenants::All => true,
        Tenants::Only(these) => these.contains(&world.tenant),
        Tenants::AllBut(these) => !these.contains(&world.tenant),
    }
}

fn bound(world: &World, app: &Installed, role: &Role) -> bool {
    app.bindings
        .iter()
        .any(|it| (it.role == role.name || it.role == "*") && counts(world, &it.reach) && is(world, &it.who))
}

fn resolve(manifest: &Manifest, tree: &TreeRef) -> String {
    match tree {
        TreeRef::Own(name) => format!("a/{}/{name}", manifest.slug),
        TreeRef::Adopted(name) => name.clone(),
        TreeRef::App(other, name) => format!("a/{other}/{name}"),
        other => panic!("the model does not know {other:?}"),
    }
}

fn has(keys: &Keys, key: &str) -> bool {
    match keys {
        Keys::Whole => true,
        Keys::Prefix(prefix) => key.starts_with(prefix),
        Keys::Key(own) => key == own,
    }
}

/// Whether some rule with this effect is about the question, which is asked from within the app `via`.
pub fn ruled(
    world: &World,
    effect: Effect,
    via: Option<&Installed>,
    op: Operation,
    tree: &str,
    key: &str,
) -> bool {
    let is_about = |rule: &Rule| match &rule.target {
        Target::Cluster => true,
        Target::App(app) => {
            tree.starts_with(&format!("a/{app}/"))
                || effect == Effect::Deny && via.is_some_and(|via| via.manifest.slug == *app)
        }
        Target::Tree(name, keys) => name.to_string() == tree && has(keys, key),
        Target::Tools(keys) => tree.ends_with("/tools") && has(keys, key),
        other => panic!("the model does not know {other:?}"),
    };
    world.rules.iter().any(|rule| {
        rule.effect == effect
            && rule.operations.iter().any(|each| each == op)
            && counts(world, &rule.reach)
            && is_about(rule)
            && is_for_caller(world, rule)
    })
}

/// Deny wins, and the default is deny. Within an app, its bound roles allow what they name.
fn gate(world: &World, via: Option<&Installed>, op: Operation, tree: &str, key: &str) -> bool {
    let compiled = via.is_some_and(|app| {
        app.manifest.roles.iter().any(|role| {
            role.operations.iter().any(|each| each == op)
                && role.scopes.iter().any(|it| resolve(&app.manifest, &it.tree) == tree && has(&it.keys, key))
                && bound(world, app, role)
        })
    });
    (compiled || ruled(world, Effect::Allow, via, op, tree, key))
        && !ruled(world, Effect::Deny, via, op, tree, key)
}

pub fn holds(world: &World, app: &Installed, role: &Role) -> bool {
    enabled(world, app)
        && bound(world, app, role)
        && role.operations.iter().count() > 0
        && role.scopes.iter().any(|scope| {
            let key = match &scope.keys {
                Keys::Whole => "",
                Keys::Prefix(text) | Keys::Key(text) => text,
            };
            role.operations
                .iter()
                .all(|op| gate(world, Some(app), op, &resolve(&app.manifest, &scope.tree), key))
        })
}

pub fn offered(world: &World, app: &Installed, tool: usize) -> bool {
    let (tool, tools) = (&app.manifest.tools[tool], format!("a/{}/tools", app.manifest.slug));
    app.manifest.roles.iter().any(|role| role.name == tool.role && holds(world, app, role))
        && !ruled(world, Effect::Deny, Some(app), Operation::Call, &tools, &tool.name)
}

pub fn may(world: &World, via: Option<&Installed>, op: Operation, tree: &str, key: &str) -> bool {
    let names_tree = |app: &Installed| {
        let scopes = app.manifest.roles.iter().flat_map(|role| &role.scopes).map(|scope| &scope.tree);
        enabled(world, app) && scopes.chain(&app.manifest.trees).any(|it| resolve(&app.manifest, it) == tree)
    };
    !tree.ends_with("/tools") && via.is_none_or(names_tree) && gate(world, via, op, tree, key)
}
