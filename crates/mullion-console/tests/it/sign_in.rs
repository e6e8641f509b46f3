use std::time::Duration;

use mullion::NewKey;
use secrecy::ExposeSecret;

use crate::browser::Browser;
use crate::server::{Server, memory_store, who};

const HOUR: Duration = Duration::from_secs(3600);

#[tokio::test]
async fn a_key_signs_in_and_leads_to_the_page_that_was_asked_for() {
    let server = Server::start().await;
    let mut browser = Browser::new(&server.origin);
    let redirect = browser.get("/console/tools?form=flat").await;
    let next = browser.get(redirect.header("location")).await.field("next").unwrap().to_owned();
    browser
        .sign_in(&[("key", "misspelt-key")])
        .await
        .is(403)
        .says("That key is not known")
        .lacks("misspelt-key");
    assert!(!browser.is_signed_in().await);

    let entered = browser.sign_in(&[("key", " Bearer support-bot-key\n"), ("next", &next)]).await;
    assert_eq!(entered.header("location"), "/console/tools?form=flat");
    assert!(entered.header("set-cookie").ends_with("; HttpOnly; SameSite=Lax; Path=/; Max-Age=43200"));
    assert_eq!(browser.get("/console").await.header("location"), "/console/tools");

    let page = browser.get("/console/client").await;
    browser.submit_from(&page, "/console/sign-out", &[]).await.is(303);
    assert!(!browser.is_signed_in().await);
}

#[tokio::test]
async fn signing_in_never_leads_to_another_site() {
    let server = Server::start().await;
    for next in ["http://localhost:1/", "//localhost:1", "/\\localhost:1", "/console/\r\nx: y", "/console/é"]
    {
        let entered =
            Browser::new(&server.origin).sign_in(&[("key", "support-bot-key"), ("next", next)]).await;
        assert_eq!(entered.header("location"), "/console", "{next}");
    }
    let mut browser = Browser::new(&server.origin);
    let entered = browser.sign_in(&[("key", "support-bot-key"), ("next", "/connect/link")]).await;
    assert_eq!(entered.header("location"), "/connect/link");
}

#[tokio::test]
async fn a_key_chooses_only_a_tenant_that_it_may() {
    let server = Server::start().await;
    let mut browser = Browser::new(&server.origin);
    browser
        .sign_in(&[("key", "review-bot-key"), ("tenant", "acme")])
        .await
        .is(403)
        .says("not permit that tenant");
    browser.sign_in(&[("key", "support-bot-key"), ("tenant", "acme")]).await.is(303);
    browser.get("/console/client").await.says("Tenant acme").says("--header 'Mullion-Tenant: acme'");
}

#[tokio::test]
async fn a_session_and_a_link_end_when_their_key_is_revoked() {
    let server = Server::start().await;
    let (key, secret) = server.operator().create_key(NewKey::new(who("support-bot"))).await.unwrap();
    let link = server.console.link(secret.expose_secret(), HOUR).unwrap();
    assert!(!link.contains(secret.expose_secret()));
    let mut browser = Browser::new(&server.origin);
    assert_eq!(browser.get(&link).await.header("location"), "/console");
    assert!(browser.is_signed_in().await);

    assert_eq!(server.caller_of(&browser).await.unwrap().user(), "support-bot");

    server.operator().revoke_key(&key.id).await.unwrap();
    assert!(server.caller_of(&browser).await.is_none());
    assert!(!browser.is_signed_in().await);
    browser.get(&link).await.is(403).says("revoked");
}

#[tokio::test]
async fn a_link_that_is_expired_or_cut_or_a_cookie_is_refused() {
    let server = Server::start().await;
    let link = |lifetime| server.console.link("support-bot-key", lifetime).unwrap();
    let cookie = server.signed_in("support-bot").await.cookies.pop_first().unwrap().1;
    for link in [link(Duration::ZERO), link(HOUR)[..80].to_owned(), format!("/console/link?ticket={cookie}")]
    {
        Browser::new(&server.origin).get(&link).await.is(403).says("This link has expired, or is not whole");
    }
    Browser::new(&server.origin).get(&link(Duration::MAX)).await.is(303);
}

#[tokio::test]
async fn a_session_is_valid_wherever_the_secret_and_the_store_are_shared() {
    let store = memory_store().await;
    let replica = async |secret: &str| {
        Server::on(Some(store.clone()), |console| console.secret(secret.repeat(32))).await
    };
    let mut browser = replica("shared").await.signed_in("support-bot").await;
    browser.origin = replica("another").await.origin;
    assert!(!browser.is_signed_in().await);
    browser.origin = replica("shared").await.origin;
    assert!(browser.is_signed_in().await);

    let cookie = browser.cookies.values_mut().next().unwrap();
    cookie.replace_range(40..41, if &cookie[40..41] == "A" { "B" } else { "A" });
    assert!(!browser.is_signed_in().await);
}

#[tokio::test]
async fn cookies_are_secure_behind_https() {
    let server = Server::with(|console| console.public_url("https://mcp.example.com".parse().unwrap())).await;
    let mut browser = Browser::new(&server.origin);
    let entered = browser.sign_in(&[("key", "support-bot-key")]).await;
    let cookie = entered.header("set-cookie");
    assert!(cookie.starts_with("__Host-") && cookie.contains("; Secure; Path=/;"), "{cookie}");
    let by_name = browser.request(reqwest::Method::GET, "/console/client").header("host", "mcp.example.com");
    browser.send(by_name).await.is(200).says("https://mcp.example.com/mcp");

    let mut browser = Browser::new(&Server::start().await.origin);
    let proxied =
        browser.request(reqwest::Method::GET, "/console/sign-in").header("x-forwarded-proto", "https");
    assert!(browser.send(proxied).await.header("set-cookie").contains("; Secure;"));
}

#[tokio::test]
async fn a_session_ends_when_its_time_is_up() {
    let server = Server::start().await;
    let mut browser = server.signed_in("support-bot").await;
    let store = server.endpoint.store().unwrap();
    for (hours, is_signed_in) in [(11, true), (1, false)] {
        let mut session = store.grants(None).await.unwrap().remove(0);
        session.expires -= hours * HOUR;
        assert!(store.update_grant(&mut session).await.unwrap());
        assert_eq!(browser.is_signed_in().await, is_signed_in);
    }
}

#[tokio::test]
async fn a_host_that_asks_for_no_key_lets_its_caller_in_but_not_to_approve() {
    let store = memory_store().await;
    let caller = mullion::Caller::new(who("support-bot"));
    let open =
        Server::on(Some(store.clone()), |console| console.secret("s".repeat(32)).as_caller(caller)).await;
    let mut browser = Browser::new(&open.origin);
    let page = browser.get("/console/sign-in").await;
    browser.submit_from(page.says("Continue as support-bot"), "/console/sign-in/host", &[]).await.is(303);
    let tools = browser.get("/console/tools").await;
    tools.says("crm_get_customer");
    let answer = browser.submit_from(&tools, "/console/approvals/1", &[("answer", "approve")]).await;
    answer.is(403).says("answers no approvals");

    let closed = Server::on(Some(store), |console| console.secret("s".repeat(32))).await;
    let mut copy = browser.copy_to(&closed.origin);
    assert!(!copy.is_signed_in().await);
    copy.submit_from(&tools, "/console/sign-in/host", &[]).await.is(403).says("asks for a key");
}

#[tokio::test]
async fn a_session_ends_when_an_edit_moves_its_user_to_another_tenant() {
    let server = Server::start().await;
    let mover =
        |tenant: &str| mullion::User::new(who("mover")).key("mover-key").tenant(tenant.parse().unwrap());
    server.reconfigure(|settings| settings.user(mover("acme"))).await;
    let mut browser = server.signed_in("mover").await;
    assert!(browser.is_signed_in().await);
    server.reconfigure(|settings| settings.user(mover("globex"))).await;
    assert!(!browser.is_signed_in().await);
}
