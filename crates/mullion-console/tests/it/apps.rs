use mullion::AppState;
use mullion::store::AuditFilter;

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
        admin.submit("/console/apps/deploy", &fields).await
    };
    assert!(send("bind", "reader", " support ").await.header("location").ends_with("done=bound"));
    assert!(has_it());
    send("unbind", "reader", "group:support").await.is(303);
    assert!(!has_it());
    assert!(send("bind", "reader", "suport").await.header("location").ends_with("done=bound-unknown"));
    send("bind", "owner", "night-shift")
        .await
        .is(400)
        .says("has no role \"owner\"")
        .has("value=\"night-shift\"");
    send("unbind", "writer", "on-call").await.is(400).says("in the configuration");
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
    let again = admin.submit_from(&shown, "/console/apps/wiki", &[("operation", "pin")]).await;
    again.is(409).says("nothing was approved").says("Something else");
    assert_eq!(server.operator().app(&slug("wiki")).unwrap().state, AppState::Failed);
    admin.submit_from(&again, "/console/apps/wiki", &[("operation", "pin")]).await.is(303);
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
    for page in ["apps/files", "access", "access?rows=users", "view-as", "activity"] {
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
    for page in ["apps", "apps/files", "access", "activity"] {
        let page = auditor.get(&format!("/console/{page}")).await;
        page.is(200).says("Auditor of all tenants").lacks(r#"name="operation""#);
    }
    auditor.submit("/console/apps/files", &[("operation", "disable")]).await.is(403).says("change nothing");
    assert_eq!(server.operator().app(&slug("files")).unwrap().state, AppState::Ready);
}
