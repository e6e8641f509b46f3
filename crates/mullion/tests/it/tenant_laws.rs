//! What holds after any sequence of one tenant admin's operations, whatever the cluster and the other tenant did first.
//!
//! No sequence may change what the other tenant can do or see, remove what the cluster set, give a tool past the
//! cluster's denies and installs, or show another tenant's name.
//! For a long run: `MULLION_TEST_WORLDS=2000 cargo test -p mullion --test it tenant_laws`.

use std::cell::RefCell;
use std::collections::BTreeSet;

use mullion::access::{Authority, Rule, Target};
use mullion::store::{AuditFilter, ExposeSecret};
use mullion::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::support::*;
use crate::tenants::{PRIVATE, admin, known, lists, root_in, tools_of, two_tenants};

const APPS: &[&str] = &["files", "files", "optional", "optional", "parked", "payroll", "broken"];
const USERS: &[&str] = &["analyst", "boss", "new", "other"];
const PRINCIPALS: &[&str] =
    &["analyst", "boss", "new", "other", "group:staff", "group:leads", "group:team", "*"];
const GROUPS: &[&str] = &["group:staff", "group:leads", "group:team"];

type Name = &'static str;

#[derive(Debug, Clone, Copy)]
enum Step {
    Install(Name),
    Upgrade(Name),
    Enable(Name),
    Disable(Name),
    Uninstall(Name),
    Bind(Name, Name),
    Unbind(Name, Name),
    AddMember(Name, Name),
    RemoveMember(Name, Name),
    Deny(Name, Name),
    MakeAdmin(Name),
    RemoveRule(i64),
    CreateKey(Name),
    RevokeKeys(Name),
    RemoveUser(Name),
    Explain(Name, Name),
}

/// A few steps on the same names, so that one often undoes another.
fn steps() -> impl Strategy<Value = Vec<Step>> {
    let names = (select(APPS), select(PRINCIPALS), select(GROUPS), select(USERS), 1..5i64);
    (vec(0..16usize, 1..12), names).prop_map(|(kinds, (app, who, group, user, rule))| {
        let all = [
            Step::Install(app),
            Step::Upgrade(app),
            Step::Enable(app),
            Step::Disable(app),
            Step::Uninstall(app),
            Step::Bind(app, who),
            Step::Unbind(app, who),
            Step::AddMember(group, who),
            Step::RemoveMember(group, who),
            Step::Deny(app, who),
            Step::MakeAdmin(user),
            Step::RemoveRule(rule),
            Step::CreateKey(user),
            Step::RevokeKeys(user),
            Step::RemoveUser(user),
            Step::Explain(app, who),
        ];
        kinds.into_iter().map(|kind| all[kind]).collect()
    })
}

/// Gives all that the admin is told, and adds the secrets of new keys to `keys`.
async fn take(admin: &Admin, step: Step, keys: &mut Vec<String>) -> Result<String, AdminError> {
    match step {
        Step::Install(app) => admin.install(&parse(app), true, []).await.map(drop)?,
        Step::Upgrade(app) => admin.upgrade(&parse(app), true).await.map(drop)?,
        Step::Enable(app) => admin.enable(&parse(app)).await.map(drop)?,
        Step::Disable(app) => admin.disable(&parse(app)).await.map(drop)?,
        Step::Uninstall(app) => admin.uninstall(&parse(app), true).await.map(drop)?,
        Step::Bind(app, who) => admin.bind(&parse(app), "*", parse(who)).await.map(drop)?,
        Step::Unbind(app, who) => admin.unbind(&parse(app), "*", parse(who)).await.map(drop)?,
        Step::AddMember(group, who) => admin.add_member(parse(group), parse(who)).await.map(drop)?,
        Step::RemoveMember(group, who) => admin.remove_member(parse(group), parse(who)).await.map(drop)?,
        Step::Deny(app, who) => admin.add_rules(deny(who, app, &["read"])).await.map(drop)?,
        Step::MakeAdmin(user) => {
            admin.add_rules([Rule::allow(parse(user), Operation::Admin, Target::Cluster)]).await.map(drop)?
        }
        Step::RemoveRule(id) => admin.remove_rule(id).await.map(drop)?,
        Step::CreateKey(user) => {
            keys.push(admin.create_key(NewKey::new(parse(user))).await?.1.expose_secret().to_owned())
        }
        Step::RevokeKeys(user) => {
            for key in admin.keys().await?.iter().filter(|key| key.user.as_str() == user) {
                admin.revoke_key(&key.id).await?;
            }
        }
        Step::RemoveUser(user) => admin.remove_user(&parse(user)).await?,
        Step::Explain(app, who) => {
            return Ok(admin.explain(&parse(who), &format!("{app}_write"))?.to_string());
        }
    }
    Ok(String::new())
}

async fn holders(endpoint: &Endpoint, keys: &[String], tenant: &str) -> Vec<Caller> {
    let mut holders = Vec::new();
    for key in keys {
        holders.extend(endpoint.sign_in(key, None).await.ok().filter(|caller| caller.tenant() == tenant));
    }
    holders
}

/// What globex's users can do, and what its admin sees.
async fn globex(endpoint: &Endpoint, keys: &[String]) -> Value {
    let (boss, mut tools) = (admin(endpoint, "boss"), Vec::new());
    let declared = ["boss", "zz-clerk"].map(|user| known(endpoint, user));
    for caller in holders(endpoint, keys, "globex").await.into_iter().chain(declared) {
        tools.push(json!([
            caller.user(),
            endpoint.admin(&caller).is_ok(),
            tools_of(endpoint, caller.clone()).await
        ]));
    }
    let mut lists = lists(&boss).await;
    // An app's providers run while it is on for anyone, so what they offer may become known.
    for app in lists["apps"].as_array_mut().unwrap() {
        *app = json!([app["slug"], app["state"], app["bindings"]]);
    }
    json!([tools, lists, boss.audit(AuditFilter::default(), 999).await.unwrap()])
}

/// The rules, memberships, bindings and keys that were set on the cluster's authority.
async fn set_by_cluster(endpoint: &Endpoint) -> Vec<Value> {
    let root = operator(endpoint);
    let mut lists = vec![json!(root.rules().await.unwrap()), json!(root.memberships().await.unwrap())];
    lists.extend(APPS.iter().map(|app| json!(root.bindings(&parse(app)).unwrap())));
    lists.push(json!(root.keys().await.unwrap()));
    let all = lists.iter().flat_map(|list| list.as_array().unwrap());
    all.filter(|item| item["set_by"] == json!(Authority::Cluster)).cloned().collect()
}

/// Says which kinds of step succeeded.
async fn check(history: Vec<(usize, Step)>, steps: Vec<Step>) -> BTreeSet<String> {
    let endpoint = two_tenants().await;
    let others = [
        operator(&endpoint),
        root_in(&endpoint, "acme"),
        root_in(&endpoint, "globex"),
        admin(&endpoint, "boss"),
    ];
    let mut earlier_keys = Vec::new();
    // These would make globex's admin the cluster's, or one of acme's users.
    let widens_boss =
        |it: &(usize, Step)| matches!(it, (0, Step::MakeAdmin("boss")) | (1, Step::CreateKey("boss")));
    for (by, step) in history.into_iter().filter(|it| !widens_boss(it)) {
        _ = take(&others[by], step, &mut earlier_keys).await;
    }
    let (lead, globex_before) = (admin(&endpoint, "lead"), globex(&endpoint, &earlier_keys).await);
    let cluster_before = set_by_cluster(&endpoint).await;
    let is_on = |app: &&str| others[1].app(&parse(app)).unwrap().state == AppState::Ready;
    let is_available = |app: &&str| lead.can_enable(&parse(app)).is_ok() && *app == "optional";
    let ceiling: Vec<_> = APPS.iter().copied().filter(|app| is_on(app) || is_available(app)).collect();
    let is_denied_to_all = |app: &&str| {
        let target = json!(deny("*", app, &["read"])[0].target);
        cluster_before
            .iter()
            .any(|it| it["who"] == "*" && it["target"] == target && it["reach"]["tenant"] != "globex")
    };
    let mut denied: Vec<_> =
        APPS.iter().copied().filter(is_denied_to_all).map(|app| format!("{app}_read")).collect();
    denied.push("files_wipe".to_owned());

    let (mut keys, mut succeeded) = (Vec::new(), BTreeSet::new());
    for step in steps {
        let answer = take(&lead, step, &mut keys).await;
        assert!(!format!("{answer:?}").contains(PRIVATE), "{step:?} gives {answer:?}");
        succeeded.extend(answer.ok().and_then(|_| format!("{step:?}").split('(').next().map(str::to_owned)));
    }

    assert_eq!(globex(&endpoint, &earlier_keys).await, globex_before);
    assert_eq!(set_by_cluster(&endpoint).await, cluster_before);
    let seen =
        json!([lists(&lead).await, lead.audit(AuditFilter::default(), 999).await.unwrap()]).to_string();
    assert!(!seen.contains(PRIVATE) && !seen.contains("globex"), "{seen}");

    // The admin then gives its keys' users all that it can.
    let holders = holders(&endpoint, &keys, "acme").await;
    for caller in holders.iter().chain([&known(&endpoint, "lead")]) {
        for app in APPS {
            _ = lead.bind(&parse(app), "*", caller.principal().clone()).await;
        }
        for tool in tools_of(&endpoint, caller.clone()).await {
            assert!(ceiling.contains(&tool.split('_').next().unwrap()), "{} has {tool}", caller.user());
            assert!(!denied.contains(&tool) && tool != "files_write", "{} has {tool}", caller.user());
        }
        assert!(endpoint.admin(caller).ok().is_none_or(|admin| admin.reach() == lead.reach()));
    }
    endpoint.shutdown().await;
    succeeded
}

#[test]
fn a_tenants_admin_changes_nothing_of_another_tenant_and_never_widens_its_own() {
    let cases = std::env::var("MULLION_TEST_WORLDS").map_or(40, |count| parse(&count));
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 30,
        ..Config::default()
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let succeeded = RefCell::new(BTreeSet::new());
    let sequences = (vec((0..4usize, steps()), 0..5), vec(steps(), 1..7));
    let outcome = TestRunner::new(config).run(&sequences, |(history, steps)| {
        let history =
            history.into_iter().flat_map(|(by, steps)| steps.into_iter().map(move |step| (by, step)));
        let kinds = runtime.block_on(check(history.collect(), steps.concat()));
        succeeded.borrow_mut().extend(kinds);
        Ok(())
    });
    outcome.unwrap();
    assert_eq!(succeeded.borrow().len(), 16, "some kinds of step never succeed: {succeeded:?}");
}
