use mullion::AppState;
use mullion::access::{Operation, Rule, Target};
use reqwest::Method;

use crate::browser::Browser;
use crate::server::{MARKUP, Server, slug, who};

const ADMIN_PAGES: [&str; 15] = [
    "/console/apps",
    "/console/apps/files",
    "/console/people",
    "/console/people/new",
    "/console/people/show?id=review-bot",
    "/console/people/offboard?id=review-bot",
    "/console/groups",
    "/console/groups/show?name=staff",
    "/console/access",
    "/console/rules",
    "/console/rules/deny",
    "/console/rules/guard",
    "/console/view-as",
    "/console/activity",
    "/console/activity/export?format=csv",
];
const OWN_PAGES: [&str; 4] =
    ["/console/tools", "/console/call?tool=x", "/console/connections", "/console/client"];

#[tokio::test]
async fn each_page_takes_a_session_and_administration_takes_the_right() {
    let server = Server::start().await;
    let (mut nobody, mut user) = (Browser::new(&server.origin), server.signed_in("support-bot").await);
    for page in ADMIN_PAGES.into_iter().chain(OWN_PAGES) {
        assert!(nobody.get(page).await.is(303).header("location").starts_with("/console/sign-in?"));
        user.get(page).await.is(if OWN_PAGES.contains(&page) { 200 } else { 403 });
    }
    user.get("/console/apps/no-such-app").await.is(403);

    let (gate, own) = (nobody.get("/console/sign-in").await, user.get("/console/client").await);
    nobody.submit_from(&gate, "/console/apps/files", &[("operation", "disable")]).await.is(303);
    user.submit_from(&own, "/console/apps/files", &[("operation", "disable")]).await.is(403);
    assert_eq!(server.operator().app(&slug("files")).unwrap().state, AppState::Ready);
}

#[tokio::test]
async fn the_admin_right_is_checked_on_every_request() {
    let server = Server::start().await;
    let mut admin = server.signed_in("platform-admin").await;
    let page = admin.get("/console/apps/files").await;
    let deny = Rule::deny(who("platform-admin"), Operation::Admin, Target::Cluster);
    server.operator().add_rules([deny]).await.unwrap();
    admin.submit_from(&page, "/console/apps/files", &[("operation", "disable")]).await.is(403);
    admin.get("/console/apps").await.is(403);
}

#[tokio::test]
async fn a_form_needs_its_own_sessions_token_and_origin() {
    let server = Server::start().await;
    let (mut admin, mut other) =
        (server.signed_in("platform-admin").await, server.signed_in("platform-admin").await);
    let (page, others) = (admin.get("/console/apps/files").await, other.get("/console/apps/files").await);
    for path in [
        "/console/apps/files",
        "/console/people/new",
        "/console/people/offboard?id=review-bot",
        "/console/groups/show?name=staff",
        "/console/rules/deny",
        "/console/call",
        "/console/connections",
        "/console/sign-in",
        "/console/sign-out",
    ] {
        admin.post(path, &[("operation", "disable")]).await.is(403);
        admin.post(path, &[("operation", "disable"), ("csrf", "")]).await.is(403);
        admin.submit_from(&others, path, &[("operation", "disable")]).await.is(403).says("nothing was done");
    }
    let form = [("operation", "disable"), ("csrf", page.field("csrf").unwrap())];
    for (name, value) in
        [("origin", "https://other.example"), ("origin", "null"), ("sec-fetch-site", "same-site")]
    {
        let request = admin.request(Method::POST, "/console/apps/files").header(name, value).form(&form);
        admin.send(request).await.is(403);
    }
    assert_eq!(server.operator().app(&slug("files")).unwrap().state, AppState::Ready);
    admin.post("/console/apps/files", &form).await.is(303);
}

#[tokio::test]
async fn a_form_that_takes_effect_once_is_refused_without_its_token() {
    let server = Server::start().await;
    let mut admin = server.signed_in("platform-admin").await;
    let page = admin.get("/console/client").await;
    let forms: [(_, &[_]); 4] = [
        ("/console/call?tool=wiki_edit_page", &[("arguments", r#"{"id": "1"}"#)]),
        ("/console/people/new", &[("id", "analyst"), ("with_key", "on")]),
        ("/console/people/show?id=review-bot", &[("operation", "create_key")]),
        ("/console/rules/deny", &[("who", "review-bot"), ("step", "save")]),
    ];
    for (path, fields) in forms {
        admin.submit_from(&page, path, fields).await.is(400).says("The form is not whole");
    }
    assert!(server.operator().keys().await.unwrap().is_empty());
}

#[tokio::test]
async fn an_unknown_host_is_refused() {
    let mut admin = Server::start().await.signed_in("platform-admin").await;
    let request = admin.request(Method::GET, "/console/apps").header("host", "other.example");
    admin.send(request).await.is(403).says("is not one of this server's names");
}

#[tokio::test]
async fn a_form_past_the_limit_is_refused() {
    let mut user = Server::start().await.signed_in("support-bot").await;
    user.submit("/console/call?tool=x", &[("arguments", &"1".repeat(1 << 20))]).await.is(413).says("1 MiB");
}

#[tokio::test]
async fn each_answer_has_the_policy_and_no_page_is_kept() {
    let mut admin = Server::start().await.signed_in("platform-admin").await;
    for path in ADMIN_PAGES.into_iter().chain(OWN_PAGES).chain(["/console", "/console/nothing"]) {
        let page = admin.get(path).await;
        let policy = page.header("content-security-policy");
        assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"), "{path}");
        assert_eq!(
            (page.header("cache-control"), page.header("x-content-type-options")),
            ("no-store", "nosniff")
        );
        page.lacks("style=").lacks("platform-admin-key");
    }
}

#[tokio::test]
async fn text_from_upstreams_and_users_stays_text() {
    let server = Server::start().await;
    let operator = server.operator();
    operator.pin(&slug("wiki")).await.unwrap();
    server.change_wiki(MARKUP).await;
    operator.bind(&slug("files"), "reader", who(&format!("group:{MARKUP}"))).await.unwrap();
    let mut admin = server.signed_in("platform-admin").await;
    let stays_text =
        |page: crate::browser::Page| assert!(!page.says("<img src=x").html.contains("<img src=x"));
    stays_text(admin.get("/console/apps/wiki").await);
    operator.unpin(&slug("wiki")).await.unwrap();
    stays_text(
        admin
            .submit("/console/call?tool=wiki_get_page", &[("arguments", &format!("</textarea>{MARKUP}"))])
            .await,
    );
    stays_text(admin.act(&format!("/console/call?tool={MARKUP}"), &[("arguments", "{}")]).await);
    for path in [
        "apps/files",
        "access",
        "tools?app=wiki",
        "activity",
        "groups",
        &format!("groups/show?name={MARKUP}"),
        &format!("view-as?user={MARKUP}"),
    ] {
        stays_text(admin.get(&format!("/console/{path}")).await);
    }
}

#[tokio::test]
async fn white_space_in_a_field_never_stands_for_all() {
    let server = Server::start().await;
    let mut admin = server.signed_in("platform-admin").await;
    let (app, person) = ("/console/apps/files", "/console/people/show?id=review-bot");
    let (deny, guard) = ("/console/rules/deny", "/console/rules/guard");
    let forms: [(&str, &[(&str, &str)]); 8] = [
        (app, &[("operation", "disable"), ("tenant", " ")]),
        (app, &[("operation", "bind"), ("role", "reader"), ("who", "acme-bot"), ("tenant", " ")]),
        (person, &[("operation", "join"), ("group", "finance"), ("tenant", " ")]),
        (
            "/console/groups/show?name=finance",
            &[("operation", "add"), ("member", "acme-bot"), ("tenant", " ")],
        ),
        (deny, &[("who", "review-bot"), ("tenant", " ")]),
        (deny, &[("who", "review-bot"), ("app", " ")]),
        (deny, &[("who", "review-bot"), ("app", "files"), ("tools", " , ")]),
        (guard, &[("app", "files"), ("who", " "), ("otherwise", "confirm")]),
    ];
    for (path, fields) in forms {
        admin.submit(path, fields).await.is(400).says("names nothing");
    }
    let blank = [("operation", "disable"), ("for_one_tenant", "yes"), ("tenant", "")];
    admin.submit(app, &blank).await.is(400).says("Name the tenant");
    let no_values = [("app", "crm"), ("argument1", "id"), ("kind1", "none_of"), ("value1", ",")];
    admin.submit(guard, &no_values).await.is(400).says("has no value");
    let no_group = [("operation", "join"), ("group", " "), ("tenant", "acme")];
    admin.submit(person, &no_group).await.is(400).has("value=\"acme\" placeholder=\"All tenants\"");
}

#[tokio::test]
async fn a_failed_form_that_is_sent_again_claims_no_change() {
    let mut admin = Server::start().await.signed_in("platform-admin").await;
    let forms: [(&str, &[(&str, &str)]); 3] = [
        ("/console/people/new", &[("id", "review-bot"), ("with_key", "on")]),
        ("/console/people/show?id=review-bot", &[("operation", "create_key"), ("days", "many")]),
        ("/console/rules/deny", &[("who", "*"), ("app", "crm"), ("tools", "get_custmer"), ("step", "save")]),
    ];
    for (path, fields) in forms {
        let page = admin.get("/console/people/new").await;
        admin.submit_from(&page, path, fields).await.is(400);
        admin
            .submit_from(&page, path, fields)
            .await
            .is(409)
            .says("this one did nothing")
            .lacks("sent before");
    }
}
