//! What deciding and changing cost as a policy grows from one app to a thousand.

use std::error::Error;
use std::hint::black_box;
use std::time::{Duration, Instant};

use mullion_access::*;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const TOOLS: usize = 50;
const DEPTH: usize = 10;

/// The quickest of several rounds, which is the least disturbed by other work.
fn time<T>(repeats: u32, mut work: impl FnMut() -> T) -> Duration {
    let round = |_| {
        let start = Instant::now();
        (0..repeats).for_each(|_| _ = black_box(work()));
        start.elapsed() / repeats
    };
    (0..if repeats == 1 { 3 } else { 50 }).map(round).min().unwrap_or_default()
}

/// Each app has a chain of groups, and is bound to the chain's top.
fn group(app: usize, level: usize) -> Result<Principal> {
    Ok(Principal::group(&format!("team-{app}-{level}"))?)
}

fn slug(app: usize) -> Result<Slug> {
    Ok(format!("app-{app}").parse()?)
}

fn app(n: usize) -> Result<App> {
    let role = Role::new("user").can([Operation::Read, Operation::Write]).on(Scope::own("items"));
    let manifest = Manifest::new(slug(n)?).tree("items").role(role);
    let manifest = (0..TOOLS).fold(manifest, |manifest, tool| manifest.tool(format!("tool_{tool}"), "user"));
    Ok(App::new(manifest, [Binding::new("user", group(n, DEPTH - 1)?)], Tenants::All)?)
}

fn measure(apps: usize) -> Result<Vec<(&'static str, Duration)>> {
    let (mut policy, mut memberships, mut rules) = (Policy::default(), Vec::new(), Vec::new());
    for n in 0..apps {
        policy.set_app(app(n)?);
        for level in 1..DEPTH {
            memberships.push(Membership::new(group(n, level)?, group(n, level - 1)?));
        }
        for each in 0..100 {
            let user = Principal::user(&format!("user-{n}-{each}"))?;
            memberships.push(Membership::new(group(n, 0)?, user.clone()));
            let tree = TreeName::of_app(&slug(n)?, if each % 2 == 0 { TOOLS_TREE } else { "items" })?;
            let target = Target::Tree(tree, Keys::Key(format!("tool_{}", each % TOOLS)));
            rules.push(std::sync::Arc::new(Rule::deny(user, Operations::ALL, target)));
        }
    }
    policy.set_groups(Groups::new(memberships.iter().cloned()));
    policy.set_rules(Rules::new(rules.iter().cloned()));

    let (user, slug) = (Principal::user("user-0-0")?, slug(0)?);
    let subject = policy.subject(user.clone(), Tenant::default(), []);
    let items = TreeName::of_app(&slug, "items")?.in_tenant(Tenant::default());
    assert_eq!(policy.allowed_tools(&subject, &slug), Vec::from_iter(1..TOOLS));
    Ok(vec![
        ("decide a tool", time(200, || policy.decide(&subject, &slug, 7))),
        ("check a key", time(200, || policy.check(&subject, Some(&slug), Operation::Read, &items, "k"))),
        ("list an app", time(20, || policy.allowed_tools(&subject, &slug))),
        ("find bound apps", time(50, || policy.apps_bound_to(&subject))),
        ("make a subject", time(20, || policy.subject(user.clone(), Tenant::default(), []))),
        ("replace an app", time(2, || app(0).map(|app| policy.clone().set_app(app)))),
        ("index all groups", time(1, || Groups::new(memberships.iter().cloned()))),
        ("index all rules", time(1, || Rules::new(rules.iter().cloned()))),
    ])
}

fn main() -> Result<()> {
    println!("{:18}{:>12}{:>12}{:>12}", "", "1 app", "100 apps", "1,000 apps");
    let rows = measure(1)?.into_iter().zip(measure(100)?).zip(measure(1000)?);
    for (((name, one), (_, tenth)), (_, whole)) in rows {
        let ratio = |time: Duration| format!("{:.2}x", time.div_duration_f64(one));
        println!("{name:18}{one:>12.1?}{:>12}{:>12}", ratio(tenth), ratio(whole));
    }
    Ok(())
}
