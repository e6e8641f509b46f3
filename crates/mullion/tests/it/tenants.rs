//! What a tenant's admin can change and see.

use futures_util::{StreamExt, stream};
use mullion::access::{Authority, Principal, Reach, Rule, Slug, Target};
use mullion::provider::{BoxFuture, BoxStream, Offer, Peer, Permit, Provider, Reply, Request, RpcError};
use mullion::store::{AuditFilter, ExposeSecret};
use mullion::*;

use crate::support::*;

/// Is in every name and text that acme's admin must never be shown.
pub const PRIVATE: &str = "zz";

struct Crashing;

impl Provider for Crashing {
    fn start(&self) -> BoxStream<'static, Result<Offer, String>> {
        stream::iter([Err("it ended after writing: zz-password".to_owned())]).chain(stream::pending()).boxed()
    }

    fn serve(&self, _: Permit, _: Request, _: Peer) -> BoxFuture<'_, Result<Reply, RpcError>> {
        panic!("it offers nothing")
    }
}

/// `lead` administers acme, `boss` globex, and `zz-root` the cluster.
pub async fn two_tenants() -> Endpoint {
    let mut settings = Settings::new().admin(parse("zz-root"));
    for (user, tenant) in [
        ("lead", "acme"),
        ("analyst", "acme"),
        ("boss", "globex"),
        ("zz-clerk", "globex"),
        ("zz-root", "default"),
    ] {
        settings = settings.user(User::new(parse(user)).tenant(parse(tenant)));
    }
    for (admin, tenant) in [("lead", "tenant:acme"), ("boss", "tenant:globex")] {
        settings = settings
            .rules([Rule::allow(parse(admin), Operation::Admin, Target::Cluster).within(parse(tenant))]);
    }
    let for_both =
        |app: App| app.bind("reader", parse("group:staff")).bind("writer", parse("group:zz-finance"));
    let settings = settings
        .group(parse("group:zz-finance"), [parse("zz-clerk"), parse("boss")])
        .group(parse("group:staff"), [parse("analyst"), parse("group:zz-finance")])
        .group(parse("group:leads"), [parse("lead")])
        .app(for_both(files().app("files")))
        .app(for_both(files().app("optional")).installed(false))
        .app(for_both(files().app("parked")).disabled())
        .app(for_both(Mock::new([tool("zz_pay", true)]).app("payroll")).tenants([parse("globex")]))
        .app(for_both(App::derived(parse("broken")).provider(Crashing)))
        .rules(deny("*", "files", &["wipe"]))
        .rules(deny("group:leads", "files", &["write"]))
        .rules(deny("zz-clerk", "files", &["list"]))
        .rules(deny("*", "payroll", &["zz_pay"]).into_iter().map(|rule| rule.within(parse("tenant:acme"))));
    start(settings).await
}

pub fn known(endpoint: &Endpoint, user: &str) -> Caller {
    endpoint.user(&parse(user)).unwrap()
}

pub fn admin(endpoint: &Endpoint, user: &str) -> Admin {
    endpoint.admin(&known(endpoint, user)).unwrap()
}

/// The cluster's admin, acting within one tenant.
pub fn root_in(endpoint: &Endpoint, tenant: &str) -> Admin {
    admin(endpoint, "zz-root").within(parse(tenant)).unwrap()
}

pub async fn tools_of(endpoint: &Endpoint, caller: Caller) -> Vec<String> {
    names(&endpoint.client(caller).form(Form::Flat)).await
}

pub async fn holder_of_new_key(endpoint: &Endpoint, maker: &Admin, user: &str) -> Result<Caller, AdminError> {
    let (_, secret) = maker.create_key(NewKey::new(parse(user))).await?;
    Ok(endpoint.sign_in(secret.expose_secret(), None).await.unwrap())
}

/// All that an admin's lists show, but for the audit log.
pub async fn lists(admin: &Admin) -> Value {
    json!({
        "apps": admin.apps().unwrap(),
        "people": admin.people().await.unwrap(),
        "users": admin.users().unwrap(),
        "groups": admin.groups().await.unwrap(),
        "memberships": admin.memberships().await.unwrap(),
        "rules": admin.rules().await.unwrap(),
        "keys": admin.keys().await.unwrap(),
    })
}

fn is_forbidden<T>(result: Result<T, AdminError>) -> bool {
    matches!(result, Err(AdminError::Forbidden(_)))
}

#[tokio::test]
async fn an_app_that_is_not_for_the_tenant_is_as_one_that_never_existed() {
    let endpoint = two_tenants().await;
    root_in(&endpoint, "globex").install(&parse("optional"), false, []).await.unwrap();
    let lead = admin(&endpoint, "lead");
    let answers = async |name: &str| {
        let app: &Slug = &parse(name);
        let answers = [
            format!("{:?}", lead.app(app).map(drop)),
            format!("{:?}", lead.install(app, true, []).await),
            format!("{:?}", lead.enable(app).await),
            format!("{:?}", lead.uninstall(app, true).await),
            format!("{:?}", lead.bind(app, "writer", parse("lead")).await),
            format!("{:?}", lead.add_rules(deny("analyst", name, &[])).await),
            format!("{:?}", lead.explain(&parse("analyst"), &format!("{name}_read"))),
        ];
        answers.map(|answer| answer.replace(name, "APP"))
    };
    assert!(answers("absent").await.iter().all(|it| it.contains("UnknownApp") || it.contains("no app")));
    assert_eq!(answers("payroll").await, answers("absent").await);
    assert_eq!(answers("optional").await, answers("absent").await);

    // Nor can its own admin's uninstall open it to others.
    admin(&endpoint, "boss").uninstall(&parse("optional"), false).await.unwrap();
    assert_eq!(answers("optional").await, answers("absent").await);
    assert!(admin(&endpoint, "boss").install(&parse("optional"), false, []).await.unwrap());
}

#[tokio::test]
async fn a_tenant_installs_what_is_available_but_not_what_the_settings_switch_off() {
    let endpoint = two_tenants().await;
    let (lead, boss) = (admin(&endpoint, "lead"), admin(&endpoint, "boss"));
    assert!(boss.install(&parse("optional"), false, []).await.unwrap());
    assert!(lead.enable(&parse("optional")).await.unwrap());
    assert!(tools_of(&endpoint, known(&endpoint, "analyst")).await.contains(&"optional_read".to_owned()));

    assert!(is_forbidden(lead.enable(&parse("parked")).await));
    assert!(is_forbidden(lead.install(&parse("parked"), false, []).await));
    assert!(root_in(&endpoint, "acme").enable(&parse("parked")).await.unwrap());
    assert!(tools_of(&endpoint, known(&endpoint, "analyst")).await.contains(&"parked_read".to_owned()));
}

#[tokio::test]
async fn what_a_cluster_admin_sets_within_a_tenant_stays() {
    let endpoint = two_tenants().await;
    let (lead, root, app) = (admin(&endpoint, "lead"), root_in(&endpoint, "acme"), parse("files"));
    let rule = root.add_rules(deny("analyst", "files", &["read"])).await.unwrap()[0];
    root.add_member(parse("group:leads"), parse("analyst")).await.unwrap();
    root.bind(&app, "writer", parse("analyst")).await.unwrap();
    let (key, _) = root.create_key(NewKey::new(parse("temp"))).await.unwrap();
    assert!(is_forbidden(lead.remove_rule(rule).await));
    assert!(is_forbidden(lead.remove_member(parse("group:leads"), parse("analyst")).await));
    assert!(is_forbidden(lead.unbind(&app, "writer", parse("analyst")).await));
    assert!(
        is_forbidden(lead.revoke_key(&key.id).await) && is_forbidden(lead.remove_user(&parse("temp")).await)
    );
    assert!(lead.rules().await.unwrap().iter().all(|it| !it.removable && it.set_by == Authority::Cluster));

    root.disable(&app).await.unwrap();
    lead.disable(&app).await.unwrap();
    assert!(is_forbidden(lead.enable(&app).await));
    lead.uninstall(&app, false).await.unwrap();
    assert!(is_forbidden(lead.install(&app, true, []).await));
    assert!(tools_of(&endpoint, known(&endpoint, "analyst")).await.is_empty());

    root.install(&app, false, []).await.unwrap();
    assert_eq!(tools_of(&endpoint, known(&endpoint, "analyst")).await, ["files_list"]);
    lead.disable(&app).await.unwrap();
    assert!(root.enable(&app).await.unwrap());
    assert_eq!(tools_of(&endpoint, known(&endpoint, "analyst")).await, ["files_list"]);
}

#[tokio::test]
async fn a_new_user_is_no_way_round_a_deny() {
    let endpoint = two_tenants().await;
    let (lead, app) = (admin(&endpoint, "lead"), parse("files"));
    let first = holder_of_new_key(&endpoint, &lead, "double").await.unwrap();
    lead.add_rules([Rule::allow(parse("double"), Operation::Admin, Target::Cluster)]).await.unwrap();
    let second = holder_of_new_key(&endpoint, &endpoint.admin(&first).unwrap(), "triple").await.unwrap();
    let by_operator = operator(&endpoint).within(parse("acme")).unwrap();
    let unbounded = holder_of_new_key(&endpoint, &by_operator, "triple").await.unwrap();
    for user in ["double", "triple"] {
        lead.bind(&app, "*", parse(user)).await.unwrap();
    }
    assert_eq!(tools_of(&endpoint, unbounded).await, ["files_read", "files_list", "files_write"]);

    // Dismissing an admin does not stop the keys that it handed out.
    operator(&endpoint).add_rules(Rule::denies(&parse("lead"), None, None)).await.unwrap();
    for holder in [first, second] {
        assert_eq!(tools_of(&endpoint, holder).await, ["files_read", "files_list"]);
    }
}

#[tokio::test]
async fn only_a_deny_can_be_for_everyone() {
    let root = operator(&two_tenants().await);
    let (app, everyone) = (parse("files"), Principal::everyone);
    for error in [
        root.bind(&app, "reader", everyone()).await.unwrap_err(),
        root.install(&app, false, [("reader".to_owned(), everyone())]).await.unwrap_err(),
        root.add_member(parse("group:staff"), everyone()).await.unwrap_err(),
        root.add_rules([Rule::allow(everyone(), Operation::Admin, Target::Cluster)]).await.unwrap_err(),
        root.create_key(NewKey::new(everyone())).await.unwrap_err(),
    ] {
        assert!(error.to_string().contains("everyone"), "{error}");
    }
    root.add_rules(deny("*", "files", &["read"])).await.unwrap();
    let why = root.explain(&parse("analyst"), "files_read").unwrap().to_string();
    assert!(why.contains("to everyone (rule 1)"), "{why}");
}

#[tokio::test]
async fn a_tenants_admin_sees_no_other_tenants_names_and_no_cause_of_a_failure() {
    let endpoint = two_tenants().await;
    let (lead, root) = (admin(&endpoint, "lead"), admin(&endpoint, "zz-root"));
    let mut roaming = NewKey::new(parse("analyst"));
    roaming.other_tenants.insert(parse("zz-tenant"));
    root.create_key(roaming).await.unwrap();
    root.disable(&parse("files")).await.unwrap();
    root.enable(&parse("files")).await.unwrap();
    for tool in ["broken_read", "payroll_pay"] {
        call(&endpoint.client(known(&endpoint, "analyst")), tool, json!({})).await;
    }
    // Naming another tenant's user gains nothing.
    lead.add_member(parse("group:guests"), parse("boss")).await.unwrap();

    let everything = async |admin: &Admin| {
        [
            lists(admin).await.to_string(),
            json!(admin.audit(AuditFilter::default(), 99).await.unwrap()).to_string(),
            format!("{:?}", admin.explain(&parse("analyst"), "files_write")),
            format!("{:?}", admin.explain(&parse("analyst"), "broken_read")),
            format!("{:?}", admin.explain(&parse("boss"), "files_write")),
            format!("{:?}", admin.offer_digest(&parse("broken"))),
            format!("{:?}", admin.add_rules(deny("analyst", "payroll", &["z_pay"])).await),
        ]
    };
    for (for_root, for_lead) in everything(&root).await.into_iter().zip(everything(&lead).await) {
        assert!(for_root.contains(PRIVATE), "{for_root}");
        assert!(!for_lead.contains(PRIVATE) && !for_lead.contains("globex"), "{for_lead}");
    }
    let groups: Vec<_> = lead.groups().await.unwrap().iter().map(ToString::to_string).collect();
    assert_eq!(groups, ["group:guests", "group:leads", "group:staff"]);
    let records = lead.audit(AuditFilter::default(), 99).await.unwrap();
    assert!(records.iter().any(|it| it.action == "app.disable" && it.actor.who == "cluster admin"));
}

#[tokio::test]
async fn a_cluster_admin_who_is_demoted_loses_the_authority_in_hand() {
    let endpoint = two_tenants().await;
    let right = Rule::allow(parse("lead"), Operation::Admin, Target::Cluster).within(Reach::Cluster);
    let rule = operator(&endpoint).add_rules([right]).await.unwrap()[0];
    let narrowed = admin(&endpoint, "lead").within(parse("acme")).unwrap();
    operator(&endpoint).remove_rule(rule).await.unwrap();
    assert!(is_forbidden(narrowed.disable(&parse("files")).await));
}
