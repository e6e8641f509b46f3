use mullion::access::Rule;
use mullion::store::{AuditFilter, AuditKind};
use mullion::{AppState, NewKey};

use crate::server::{Server, slug, who};

#[tokio::test]
async fn the_list_counts_filters_and_searches() {
    let mut admin = Server::start().await.signed_in("platform-admin").await;
    admin.get("/console/apps").await.says("All apps 9 Ready 7 Need attention 1 Switched off 1");
    admin.get("/console/apps?show=attention").await.says("exports").lacks("billing");
    admin.get("/console/apps?q=+REFUNDS+invoices&page=99").await.says("billing").lacks("crm");
    admin.get("/console/apps/nothing").await.is(404).says("There is no app `nothing`");
}

#[tokio::test]
async fn each_change_takes_effect_and_is_audited_as_its_user() {
    let server = Server::start().await;
    let mut admin = server.signed_in("platform-admin").await;
    let changes = [
        ("files", "disable", AppState::Disabled, false),
        ("files", "enable", AppState::Ready, false),
        ("files", "pin", AppState::Ready, true),
        ("files", "unpin", AppState::Ready, false),
        ("weather", "install", AppState::Ready, false),
        ("exports", "consent", AppState::Ready, false),
    ];
    for (app, operation, state, pinned) in changes {
        let done = admin.submit(&format!("/console/apps/{app}"), &[("operation", operation)]).await;
        admin.get(done.is(303).header("location")).await.has("role=\"status\"");
        server.endpoint.ready().await;
        let status = server.operator().app(&slug(app)).unwrap();
        assert_eq!((status.state, status.pinned), (state, pinned), "{operation}");
    }
    let mut filter = AuditFilter::default();
    filter.who = Some("platform-admin".into());
    assert_eq!(server.operator().audit(filter, 100).await.unwrap().len(), changes.len());
}

#[tokio::test]
async fn roles_are_bound_and_unbound() {
    let server = Server::start().await;
    let mut admin = server.signed_in("platform-admin").await;
    let has_it = || server.operator().explain(&who("support-bot"), "deploy_get_release").unwrap().offered;
    let mut send = async |operation, role, name| {
        let fields = [("operation", operation), ("role", role), ("kind", "group"), ("who", name)];
        admin.act("/console/apps/deploy", &fields).await
    };
    send("bind", "reader", " support ").await.says("The role is bound.").lacks("Check the spelling");
    assert!(has_it());
    send("unbind", "reader", "group:support").await.says("The binding is removed.");
    assert!(!has_it());
    send("bind", "reader", "suport").await.says("did you mean `support`?");
    send("bind", "owner", "night-shift")
        .await
        .is(400)
        .says("has no role \"owner\"")
        .has("value=\"night-shift\"");
    send("unbind", "writer", "on-call").await.is(400).says("in the configuration");
    let fields = [("operation", "bind"), ("role", "reader"), ("who", "group:sales"), ("tenant", "acne")];
    admin
        .act("/console/apps/deploy", &fields)
        .await
        .says("nobody was known in the tenant `acne`")
        .says("`acme`?");
}

#[tokio::test]
async fn a_pin_approves_only_the_changes_that_were_shown() {
    let server = Server::start().await;
    let mut admin = server.signed_in("platform-admin").await;
    server.operator().pin(&slug("wiki")).await.unwrap();
    server.change_wiki("Get a pagé\u{e0041}\u{202e}").await;
    let shown = admin.get("/console/apps/wiki").await;
    shown.says("has changed since it was pinned").says("edit_page removed").says("export_all added");
    shown.says(r#""description": "Get a page", 5 "description": "Get a pagé\udb40\udc41\u202e","#);

    server.change_wiki("Something else").await;
    let again =
        admin.submit_from(&shown, "/console/apps/wiki", &[("operation", "pin"), ("reviewed", "yes")]).await;
    again.is(409).says("nothing was approved").says("Something else");
    assert_eq!(server.operator().app(&slug("wiki")).unwrap().state, AppState::Failed);
    admin
        .submit_from(&again, "/console/apps/wiki", &[("operation", "pin"), ("reviewed", "yes")])
        .await
        .is(303);
    assert_eq!(server.operator().app(&slug("wiki")).unwrap().state, AppState::Ready);
}

#[tokio::test]
async fn a_first_pin_approves_only_the_tools_that_were_there() {
    let server = Server::start().await;
    let mut admin = server.signed_in("platform-admin").await;
    let (shown, reviewed) =
        (admin.get("/console/apps/wiki").await, server.operator().offer_digest(&slug("wiki")));
    server.change_wiki("Something else").await;
    admin.submit_from(&shown, "/console/apps/wiki", &[("operation", "pin")]).await.is(409);
    assert!(server.operator().pin_reviewed(&slug("wiki"), reviewed.unwrap()).await.is_err());
    assert!(!server.operator().app(&slug("wiki")).unwrap().pinned);
}

#[tokio::test]
async fn a_tenants_admin_sees_and_changes_only_its_tenant() {
    let server = Server::start().await;
    let other = server.operator().within("globex".parse().unwrap()).unwrap();
    other.bind(&slug("files"), "reader", who("group:globex-staff")).await.unwrap();
    let mut admin = server.signed_in("acme-admin").await;
    for page in
        ["apps/files", "access", "access?rows=users", "view-as", "activity", "people", "groups", "rules"]
    {
        admin.get(&format!("/console/{page}")).await.is(200).lacks("globex").lacks("review-bot");
    }
    for page in ["access", "view-as", "activity"] {
        admin.get(&format!("/console/{page}?tenant=globex")).await.is(403).says("beyond the tenant acme");
    }
    admin.submit("/console/apps/files", &[("operation", "pin")]).await.is(403);
    admin.submit("/console/apps/files", &[("operation", "disable"), ("tenant", "globex")]).await.is(403);
    admin.submit("/console/apps/files", &[("operation", "disable")]).await.is(303);
    let status = server.operator().app(&slug("files")).unwrap();
    assert_eq!(
        (status.state, status.tenants),
        (AppState::Ready, [("acme".parse().unwrap(), AppState::Disabled)].into())
    );
}

#[tokio::test]
async fn remove_says_when_the_config_still_gives_the_role() {
    let server = Server::start().await;
    let mut admin = server.signed_in("platform-admin").await;
    // The config binds `on-call`, and `platform-admin` is in that group.
    for holder in ["group:on-call", "platform-admin"] {
        server.operator().bind(&slug("deploy"), "writer", who(holder)).await.unwrap();
        admin.get("/console/apps/deploy").await.has(&format!("Remove writer from {holder}"));
        let fields = [("operation", "unbind"), ("role", "writer"), ("who", holder)];
        let page = admin.submit("/console/apps/deploy", &fields).await;
        page.is(400).says(&format!("The role stays: {holder} still holds")).says("in the configuration");
        page.lacks("The binding is removed").lacks(&format!("Remove writer from {holder}"));
    }
}

#[tokio::test]
async fn an_auditor_sees_every_page_with_no_form_to_change_anything() {
    let server = Server::start().await;
    server.reconfigure(|settings| settings.auditor(who("review-bot"))).await;
    let mut auditor = server.signed_in("review-bot").await;
    server.operator().add_rules(Rule::denies(&who("group:sales"), Some(&slug("files")), None)).await.unwrap();
    server.operator().bind(&slug("files"), "writer", who("report-job")).await.unwrap();
    server.operator().add_member(who("group:sales"), who("report-job")).await.unwrap();
    server.operator().create_key(NewKey::new(who("report-job"))).await.unwrap();
    server.signed_in("report-job").await;
    let pages = [
        "apps",
        "apps/files",
        "apps/weather",
        "people",
        "people/show?id=report-job",
        "groups",
        "groups/show?name=sales",
        "access?who=group:sales&cell=files:reader",
        "rules",
        "view-as?user=report-job",
        "grants",
        "activity",
    ];
    for path in pages {
        let page = auditor.get(&format!("/console/{path}")).await;
        let (_, content) = page.is(200).says("Auditor of all tenants").html.split_once("<main").unwrap();
        for change in
            ["method=\"post\"", "/rules/deny", "/rules/guard", "/rules/remove", "/offboard", "/people/new"]
        {
            assert!(!content.contains(change), "{change} in {path}");
        }
    }
    let (own, changes_before) = (auditor.get("/console/client").await, changes(&server).await);
    let forms: [(_, &[_]); 9] = [
        ("apps/files", &[("operation", "disable")]),
        ("apps/files", &[("operation", "restart")]),
        ("people/new", &[("id", "analyst"), ("with_key", "on")]),
        ("people/show?id=report-job", &[("operation", "create_key")]),
        ("people/offboard?id=report-job", &[]),
        ("groups/show?name=sales", &[("operation", "add"), ("member", "review-bot")]),
        ("rules/deny", &[("who", "*"), ("step", "save")]),
        ("rules/guard", &[("app", "crm"), ("otherwise", "confirm"), ("step", "save")]),
        ("rules/remove?rule=1", &[]),
    ];
    for (path, fields) in forms {
        auditor.submit_from(&own, &format!("/console/{path}"), fields).await.is(403).says("change nothing");
    }
    assert_eq!(changes(&server).await, changes_before);
}

async fn changes(server: &Server) -> usize {
    let records = server.operator().audit(AuditFilter::default(), 100).await.unwrap();
    records.iter().filter(|record| record.kind == AuditKind::Change).count()
}
