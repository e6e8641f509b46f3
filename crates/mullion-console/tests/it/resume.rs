//! Forms that are sent after their session has ended or changed.

use reqwest::Method;
use serde_json::json;

use crate::browser::{Browser, Page};
use crate::issuer::{Issuer, trusting};
use crate::server::{MARKUP, Server};

const CALL: &str = "/console/call?tool=crm_get_customer";
const ARGUMENTS: [(&str, &str); 1] = [("arguments", r#"{"id": "typed"}"#)];

async fn end_sessions(server: &Server) {
    for session in server.operator().grants().await.unwrap() {
        server.operator().end_grant(&session.id).await.unwrap();
    }
}

/// Follows a redirect to the sign-in page, and gives the page that comes after the sign-in.
async fn sign_in_again(browser: &mut Browser, redirect: &Page) -> Page {
    let form = browser.get(redirect.is(303).header("location")).await;
    let fields = [("key", "support-bot-key"), ("next", form.says("is kept").field("next").unwrap())];
    let entered = browser.submit_from(&form, "/console/sign-in", &fields).await;
    browser.get(entered.header("location")).await
}

#[tokio::test]
async fn the_input_is_kept_over_a_sign_in_and_is_sent_only_when_asked() {
    let server = Server::start().await;
    for ending in ["by an admin", "in another tab", "with the cookie"] {
        let mut browser = server.signed_in("support-bot").await;
        let form = browser.get(CALL).await;
        match ending {
            "by an admin" => end_sessions(&server).await,
            "in another tab" => drop(browser.sign_out().await),
            _ => browser.cookies.clear(),
        }
        let fields =
            [ARGUMENTS[0], ("csrf", form.field("csrf").unwrap()), ("once", form.field("once").unwrap())];
        let request =
            browser.request(Method::POST, CALL).header("sec-fetch-site", "same-origin").form(&fields);
        let redirect = browser.send(request).await;
        let offer = sign_in_again(&mut browser, &redirect).await;
        offer.is(200).says(ARGUMENTS[0].1).has(&format!("action=\"{CALL}\"")).lacks("support-bot sent");
        browser.get("/console/resume").await.is(303);
        let sent = browser.submit_from(&offer, CALL, &ARGUMENTS).await;
        browser.follow(sent).await.says("support-bot sent");
    }
}

#[tokio::test]
async fn a_form_from_elsewhere_is_not_kept() {
    let mut browser = Browser::new(&Server::start().await.origin);
    for site in ["cross-site", "same-site", "none"] {
        let request = browser.request(Method::POST, CALL).header("sec-fetch-site", site);
        assert_eq!(browser.send(request.form(&[("csrf", "a.b")])).await.is(403).header("set-cookie"), "");
    }
}

#[tokio::test]
async fn a_large_form_stays_in_its_page_and_names_who_would_send_it() {
    let server = Server::start().await;
    let mut browser = server.signed_in("support-bot").await;
    let (form, long) = (browser.get(CALL).await, format!("</textarea>{MARKUP}").repeat(1000));
    end_sessions(&server).await;
    let kept = browser.submit_from(&form, CALL, &[("arguments", &long)]).await;
    assert!(!kept.is(403).says(&long).says("Sign in, in a new tab").html.contains("<img src=x"));
    browser.sign_in(&[("key", "report-job-key")]).await.is(303);
    browser
        .submit_from(&kept, CALL, &[("arguments", &long)])
        .await
        .says(&long)
        .says("You are now report-job");
}

#[tokio::test]
async fn a_switch_of_tenant_goes_on_after_a_sign_in_at_the_issuer() {
    let issuer = Issuer::start().await;
    issuer.change_access_token(json!({"org": ["acme", "globex"]}));
    let mut settings = issuer.settings();
    settings.tenant_claim = Some("org".into());
    let server = Server::trusting(&trusting([settings])).await;
    let mut browser = Browser::new(&server.origin);
    issuer.sign_in(&mut browser).await.is(303);
    let (page, switch) = (browser.get("/console/client").await, [("tenant", "globex")]);
    end_sessions(&server).await;
    browser.submit_from(&page, "/console/tenant", &switch).await.is(303);
    issuer.sign_in(&mut browser).await.is(303);
    let offer = browser.get("/console/resume").await;
    browser.submit_from(offer.says("globex"), "/console/tenant", &switch).await.is(303);

    let of_the_old_tenant = browser.submit_from(&offer, CALL, &ARGUMENTS).await;
    of_the_old_tenant.is(403).says("nothing was done").says("in tenant globex");
}

#[tokio::test]
async fn two_tabs_can_both_sign_in_and_both_sign_out() {
    let mut browser = Browser::new(&Server::start().await.origin);
    for form in [browser.get("/console/sign-in").await, browser.get("/console/sign-in").await] {
        browser.submit_from(&form, "/console/sign-in", &[("key", "support-bot-key")]).await.is(303);
        assert!(browser.is_signed_in().await);
    }
    for page in [browser.get("/console/client").await, browser.get("/console/client").await] {
        assert_eq!(
            browser.submit_from(&page, "/console/sign-out", &[]).await.header("location"),
            "/console/sign-in"
        );
        assert!(!browser.is_signed_in().await);
    }
}
