//! Signing in at an issuer. The console allows no more than the same person's client is allowed.

use std::time::Duration;

use serde_json::{Value, json};

use crate::browser::Browser;
use crate::issuer::{Issuer, now, trusting};
use crate::server::Server;

/// `support` holds its role, and it is denied to `contractors`.
const TOOL: &str = "files_delete_file";

async fn signed_in(issuer: &Issuer, server: &Server) -> Browser {
    let mut browser = Browser::new(&server.origin);
    issuer.sign_in(&mut browser).await.is(303);
    browser
}

async fn console_runs_tool(browser: &mut Browser) -> bool {
    let page = browser.act(&format!("/console/call?tool={TOOL}"), &[("arguments", r#"{"id": "1"}"#)]).await;
    page.text().contains("#u1 sent")
}

async fn client_runs_tool(server: &Server, token: &str) -> bool {
    let caller = server.endpoint.sign_in(token, None).await.unwrap();
    server.endpoint.client(caller).call(TOOL, &json!({"id": "1"})).await.is_ok()
}

fn with_groups(groups: &[&str], issued: i64) -> Value {
    json!({"groups": groups, "iat": issued})
}

#[tokio::test]
async fn an_issuer_signs_in_with_its_groups_for_as_long_as_it_is_trusted() {
    let issuer = Issuer::start().await;
    let server = Server::trusting(&issuer.trusted).await;
    let groups: Vec<_> = (0..200).map(|n| format!("{n:036}")).chain(["support".into()]).collect();
    issuer.change_access_token(json!({"groups": groups}));

    let mut browser = Browser::new(&server.origin);
    browser.get("/console/sign-in").await.says(&format!("Continue with {}", issuer.url));
    assert_eq!(issuer.sign_in(&mut browser).await.is(303).header("location"), "/console/tools");
    browser.get("/console/tools").await.says("Night shift").says("crm_get_customer");
    browser.get("/console/client").await.says("will ask you to sign in").lacks("Authorization");
    browser.get("/console/apps").await.is(403);

    let mut without_client = issuer.settings();
    without_client.client_id = None;
    for issuers in [Some(&trusting([without_client])), None] {
        server.trust(issuers).await;
        assert!(!browser.is_signed_in().await);
    }
}

#[tokio::test]
async fn the_user_groups_and_tenants_are_the_access_tokens() {
    let issuer = Issuer::start().await;
    let mut settings = issuer.settings();
    settings.tenant_claim = Some("org".into());
    let server = Server::trusting(&trusting([settings])).await;
    issuer.change_id_token(json!({"sub": "u2", "groups": ["support"], "org": ["acme", "globex"]}));
    issuer.change_access_token(json!({"groups": ["support", "contractors"], "org": "default"}));

    let mut browser = signed_in(&issuer, &server).await;
    assert!(!console_runs_tool(&mut browser).await);
    let page = browser.get("/console/tools?q=files").await;
    page.says("Tenant default").says("files_write_file").has("#u1").lacks("acme");
    browser.submit_from(&page, "/console/tenant", &[("tenant", "acme")]).await.is(403);
    assert!(!client_runs_tool(&server, &issuer.client_token(json!({}))).await);
    assert!(browser.is_signed_in().await);
}

#[tokio::test]
async fn an_access_token_that_cannot_be_read_signs_nobody_in() {
    let issuer = Issuer::start().await;
    let server = Server::trusting(&issuer.trusted).await;
    issuer.change_id_token(json!({"groups": ["support"]}));
    issuer.change_access_token(json!("opaque-token"));
    let mut browser = Browser::new(&server.origin);
    issuer
        .sign_in(&mut browser)
        .await
        .is(403)
        .says("not a JWT")
        .says("same JWT access tokens")
        .lacks("opaque-token");
    assert!(!browser.is_signed_in().await);
}

#[tokio::test]
async fn an_issuer_that_the_endpoint_does_not_trust_signs_nobody_in() {
    let issuer = Issuer::start().await;
    let trusted = issuer.trusted.clone();
    let server = Server::with(|console| console.issuers(move || Some(trusted.clone()))).await;
    issuer
        .sign_in(&mut Browser::new(&server.origin))
        .await
        .is(403)
        .says("The endpoint refuses your access token");
}

#[tokio::test]
async fn a_session_ends_once_a_client_shows_that_the_groups_have_changed() {
    for groups in [&["support", "contractors"][..], &["sales"]] {
        let issuer = Issuer::start().await;
        let server = Server::trusting(&issuer.trusted).await;
        let mut browser = signed_in(&issuer, &server).await;
        assert!(client_runs_tool(&server, &issuer.client_token(json!({"iat": now() - 60}))).await);
        assert!(console_runs_tool(&mut browser).await);
        let form = browser.get(&format!("/console/call?tool={TOOL}")).await;

        assert!(!client_runs_tool(&server, &issuer.client_token(with_groups(groups, now() - 50))).await);
        let refused =
            browser.submit_from(&form, &format!("/console/call?tool={TOOL}"), &[("arguments", "{}")]).await;
        refused.is(403).says("has other groups or tenants: sign in again");
        // Now it is as on a replica that has not seen the client's token.
        server.trust(Some(&trusting([issuer.settings()]))).await;
        assert!(!browser.is_signed_in().await);

        issuer.change_access_token(with_groups(groups, now() - 40));
        issuer.sign_in(&mut browser).await.is(303);
        assert!(!console_runs_tool(&mut browser).await);
    }
}

#[tokio::test]
async fn a_group_that_only_the_clients_token_has_refuses_the_sign_in() {
    let issuer = Issuer::start().await;
    let server = Server::trusting(&issuer.trusted).await;
    let older = issuer.client_token(with_groups(&["support", "contractors"], now() - 300));
    assert!(!client_runs_tool(&server, &older).await);
    let endpoint = "http://localhost/mcp".parse().unwrap();
    server.trust(Some(&issuer.trusted.reconfigured(&endpoint, [issuer.settings()]).unwrap())).await;
    let mut browser = Browser::new(&server.origin);
    issuer
        .sign_in(&mut browser)
        .await
        .is(403)
        .says("token has `group:contractors`, and this sign-in's does not");

    // The user has left the group, and the client has a token that says so. Joining one needs no such wait.
    assert!(client_runs_tool(&server, &issuer.client_token(with_groups(&["support"], now() - 200))).await);
    issuer.change_access_token(json!({"groups": ["support", "sales"]}));
    issuer.sign_in(&mut browser).await.is(303);
    assert!(console_runs_tool(&mut browser).await);
}

#[tokio::test]
async fn a_user_switches_among_its_tenants_and_signs_out_of_all() {
    let issuer = Issuer::start().await;
    issuer.change_access_token(json!({"org": ["acme", "globex"]}));
    let mut settings = issuer.settings();
    settings.tenant_claim = Some("org".into());
    let server = Server::trusting(&trusting([settings])).await;
    for signs_out in [0, 1] {
        let mut browser = signed_in(&issuer, &server).await;
        let in_acme = browser.clone();
        let page = browser.get("/console/client").await;
        page.says("Tenant acme");
        browser.submit_from(&page, "/console/tenant", &[("tenant", "initech")]).await.is(403);
        browser.submit_from(&page, "/console/tenant", &[("tenant", "globex")]).await.is(303);
        browser.get("/console/client").await.says("Tenant globex").says("Mullion-Tenant: globex");

        let copies = [in_acme, browser];
        copies[signs_out].clone().sign_out().await.is(303);
        for mut copy in copies {
            assert!(!copy.is_signed_in().await);
        }
    }

    let mut browser = signed_in(&issuer, &server).await;
    server.endpoint.sign_in(&issuer.client_token(json!({"org": "acme", "iat": now()})), None).await.unwrap();
    browser.get("/console/tools").await.is(403).says("other groups or tenants");
}

#[tokio::test]
async fn a_session_follows_the_issuers_settings() {
    let issuer = Issuer::start().await;
    let server = Server::trusting(&issuer.trusted).await;
    let mut browser = signed_in(&issuer, &server).await;
    assert!(console_runs_tool(&mut browser).await);

    let mut settings = issuer.settings();
    settings.groups_prefix = Some("partner-".into());
    let endpoint = "http://localhost/mcp".parse().unwrap();
    server.trust(Some(&issuer.trusted.reconfigured(&endpoint, [settings.clone()]).unwrap())).await;
    assert!(browser.is_signed_in().await && !console_runs_tool(&mut browser).await);

    settings.audience = "another".into();
    server.trust(Some(&trusting([settings]))).await;
    assert!(!browser.is_signed_in().await);
}

#[tokio::test]
async fn each_of_several_issuers_has_its_own_callback() {
    let issuers = [Issuer::start().await, Issuer::start().await];
    let trusted = trusting(issuers.iter().zip(["a-", "b-"]).map(|(issuer, prefix)| {
        let mut settings = issuer.settings();
        settings.groups_prefix = Some(prefix.into());
        settings
    }));
    let server = Server::trusting(&trusted).await;
    let [own, other] = issuers.each_ref().map(|it| format!("/callback/{}", it.url[7..].replace(':', "-")));
    let mut browser = Browser::new(&server.origin);
    let callback = issuers[0].visit(&mut browser).await;
    for wrong in [&other, "/callback"] {
        browser.get(&callback.replace(&own, wrong)).await.is(403).says("No sign-in was begun");
    }
    browser.get(&callback).await.is(303);
    assert!(browser.is_signed_in().await);
}

#[tokio::test]
async fn an_issuers_answer_counts_once_and_only_in_its_own_browser() {
    let issuer = Issuer::start().await;
    let server = Server::trusting(&issuer.trusted).await;
    let (mut first, mut second) = (Browser::new(&server.origin), Browser::new(&server.origin));
    let callback = issuer.visit(&mut first).await;
    second.get(&callback).await.is(403).says("No sign-in was begun");
    issuer.visit(&mut second).await;
    second.get(&callback).await.is(403).says("belongs to another sign-in");
    assert!(!second.is_signed_in().await);

    let mut copy = first.clone();
    first.get(&callback).await.is(303);
    copy.get(&callback).await.is(403).says("has been used already");
}

#[tokio::test]
async fn sign_ins_that_begin_in_two_tabs_both_finish() {
    let issuer = Issuer::start().await;
    let server = Server::trusting(&issuer.trusted).await;
    let mut browser = Browser::new(&server.origin);
    for callback in [issuer.visit(&mut browser).await, issuer.visit(&mut browser).await] {
        browser.get(&callback).await.is(303);
        assert!(browser.is_signed_in().await);
    }
}

#[tokio::test]
async fn a_session_ends_with_its_access_token() {
    let issuer = Issuer::start().await;
    let server = Server::trusting(&issuer.trusted).await;
    let mut browser = Browser::new(&server.origin);
    // On a slow machine the shortest tokens expire before they are used.
    for seconds in [2, 10, 60] {
        issuer.change_access_token(json!({"exp": now() + seconds}));
        if issuer.sign_in(&mut browser).await.status == 303 {
            tokio::time::sleep(Duration::from_secs(seconds.unsigned_abs())).await;
            assert!(!browser.is_signed_in().await);
            return;
        }
    }
    panic!("no token signed in");
}

#[tokio::test]
async fn removing_a_user_ends_its_session_though_its_token_is_good() {
    let issuer = Issuer::start().await;
    let server = Server::trusting(&issuer.trusted).await;
    let mut browser = signed_in(&issuer, &server).await;
    assert!(browser.is_signed_in().await);

    server.operator().remove_user(&format!("{}#u1", issuer.url).parse().unwrap()).await.unwrap();
    assert!(!browser.is_signed_in().await);
    assert!(signed_in(&issuer, &server).await.is_signed_in().await);
}

#[tokio::test]
async fn after_a_sign_out_the_issuer_asks_for_an_account() {
    for (values, prompt) in [(json!(null), "login"), (json!(["login", "select_account"]), "select_account")] {
        let issuer = Issuer::with_metadata(json!({"prompt_values_supported": values})).await;
        let server = Server::trusting(&issuer.trusted).await;
        let (mut browser, link) =
            (Browser::new(&server.origin), format!("/console/sign-in/issuer?url={}", issuer.url));
        assert!(!browser.get(&link).await.header("location").contains("prompt"));
        issuer.sign_in(&mut browser).await.is(303);
        // A connect page that is someone else's.
        assert_eq!(browser.get(&format!("{link}&next=/connect/x")).await.returned("prompt"), prompt);
        assert!(browser.is_signed_in().await);
        browser.sign_out().await.is(303);
        assert_eq!(browser.get(&link).await.returned("prompt"), prompt);
    }
}

#[tokio::test]
async fn a_sign_in_begins_at_the_address_that_the_issuer_comes_back_to() {
    let issuer = Issuer::start().await;
    let server = Server::with(|console| console.public_url("http://localhost:1".parse().unwrap())).await;
    server.trust(Some(&issuer.trusted)).await;
    Browser::new(&server.origin)
        .get("/console/sign-in")
        .await
        .has("\"http://localhost:1/console/sign-in/issuer?");
}

#[tokio::test]
async fn an_admin_sees_the_invisible_characters_in_what_a_user_chose() {
    let issuer = Issuer::start().await;
    issuer.change_id_token(json!({"name": "Night\u{202e}shift"}));
    let server = Server::trusting(&issuer.trusted).await;
    let mut user = signed_in(&issuer, &server).await;
    user.act(&format!("/console/call?tool={TOOL}"), &[("arguments", "{\"id\": \"1\u{202e}\"}")])
        .await
        .is(200);
    let mut admin = server.signed_in("platform-admin").await;
    for path in ["/console/grants", "/console/people", "/console/activity"] {
        admin.get(path).await.says(r"Night\u202eshift").lacks("\u{202e}");
    }
}
