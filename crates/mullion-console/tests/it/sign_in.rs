use std::sync::Arc;
use std::time::Duration;

use mullion::NewKey;
use parking_lot::Mutex;
use secrecy::ExposeSecret;
use serde_json::json;

use crate::issuer::{Issuer, trusting};
use crate::visitor::{Seen, Visitor};
use crate::world::{World, who};

const HOUR: Duration = Duration::from_secs(3600);

#[tokio::test]
async fn a_key_signs_in_and_leads_to_the_page_that_was_asked_for() {
    let world = World::start().await;
    let mut visitor = Visitor::new(&world.origin);
    let sent_away = visitor.get("/console/tools?form=flat").await;
    let next = visitor.get(sent_away.header("location")).await.field("next").unwrap().to_owned();
    visitor
        .sign_in(&[("key", "misspelt-key")])
        .await
        .is(403)
        .says("That key is not known")
        .lacks("misspelt-key");
    assert!(!visitor.is_signed_in().await);

    let entered = visitor.sign_in(&[("key", " Bearer support-bot-key\n"), ("next", &next)]).await;
    assert_eq!(entered.header("location"), "/console/tools?form=flat");
    assert!(entered.header("set-cookie").ends_with("; Path=/; Max-Age=43200; HttpOnly; SameSite=Lax"));
    assert_eq!(visitor.get("/console").await.header("location"), "/console/tools");

    let page = visitor.get("/console/client").await;
    visitor.submit_from(&page, "/console/sign-out", &[]).await.is(303);
    assert!(!visitor.is_signed_in().await);
}

#[tokio::test]
async fn signing_in_never_leads_to_another_site() {
    let world = World::start().await;
    for next in ["http://localhost:1/", "//localhost:1", "/\\localhost:1", "/console/\r\nx: y", "/console/é"]
    {
        let entered =
            Visitor::new(&world.origin).sign_in(&[("key", "support-bot-key"), ("next", next)]).await;
        assert_eq!(entered.header("location"), "/console", "{next}");
    }
}

#[tokio::test]
async fn a_key_chooses_only_a_tenant_that_it_may() {
    let world = World::start().await;
    let mut visitor = Visitor::new(&world.origin);
    visitor
        .sign_in(&[("key", "review-bot-key"), ("tenant", "acme")])
        .await
        .is(403)
        .says("not permit that tenant");
    visitor.sign_in(&[("key", "support-bot-key"), ("tenant", "acme")]).await.is(303);
    visitor.get("/console/client").await.says("Tenant acme").says("--header 'Mullion-Tenant: acme'");
}

#[tokio::test]
async fn a_session_and_a_link_end_when_their_key_is_revoked() {
    let world = World::start().await;
    let (key, secret) = world.operator().create_key(NewKey::new(who("support-bot"))).await.unwrap();
    let link = world.console.link(secret.expose_secret(), HOUR).unwrap();
    assert!(!link.contains(secret.expose_secret()));
    let mut visitor = Visitor::new(&world.origin);
    assert_eq!(visitor.get(&link).await.header("location"), "/console");
    assert!(visitor.is_signed_in().await);

    let cookie = visitor.request(reqwest::Method::GET, "/").build().unwrap().headers()["cookie"].clone();
    let (request, ()) =
        axum::http::Request::get("/own").header("cookie", cookie).body(()).unwrap().into_parts();
    assert_eq!(world.console.caller(&request, None).await.unwrap().user(), "support-bot");

    world.operator().revoke_key(&key.id).await.unwrap();
    assert!(world.console.caller(&request, None).await.is_none());
    assert!(!visitor.is_signed_in().await);
    visitor.get(&link).await.is(403).says("revoked");
}

#[tokio::test]
async fn a_link_that_is_expired_or_cut_or_a_cookie_is_refused() {
    let world = World::start().await;
    let link = |lifetime| world.console.link("support-bot-key", lifetime).unwrap();
    let cookie = world.signed_in("support-bot").await.cookies.pop_first().unwrap().1;
    for link in [link(Duration::ZERO), link(HOUR)[..80].to_owned(), format!("/console/link?ticket={cookie}")]
    {
        Visitor::new(&world.origin).get(&link).await.is(403).says("This link has expired, or is not whole");
    }
    Visitor::new(&world.origin).get(&link(Duration::MAX)).await.is(303);
}

#[tokio::test]
async fn a_session_is_valid_wherever_the_secret_is_shared() {
    let replica = async |secret: &str| World::with(|console| console.secret(secret)).await;
    let mut visitor = replica("shared").await.signed_in("support-bot").await;
    visitor.origin = replica("another").await.origin;
    assert!(!visitor.is_signed_in().await);
    visitor.origin = replica("shared").await.origin;
    assert!(visitor.is_signed_in().await);

    let cookie = visitor.cookies.values_mut().next().unwrap();
    cookie.replace_range(40..41, if &cookie[40..41] == "A" { "B" } else { "A" });
    assert!(!visitor.is_signed_in().await);
}

#[tokio::test]
async fn cookies_are_secure_behind_https() {
    let world = World::with(|console| console.public_url("https://mcp.example.com".parse().unwrap())).await;
    let mut visitor = Visitor::new(&world.origin);
    let entered = visitor.sign_in(&[("key", "support-bot-key")]).await;
    let cookie = entered.header("set-cookie");
    assert!(cookie.starts_with("__Host-") && cookie.contains("; Path=/; Secure;"), "{cookie}");
    let by_name = visitor.request(reqwest::Method::GET, "/console/client").header("host", "mcp.example.com");
    visitor.send(by_name).await.is(200).says("https://mcp.example.com/mcp");

    let mut visitor = Visitor::new(&World::start().await.origin);
    let proxied =
        visitor.request(reqwest::Method::GET, "/console/sign-in").header("x-forwarded-proto", "https");
    assert!(visitor.send(proxied).await.header("set-cookie").contains("; Secure;"));
}

/// Goes to the issuer, and gives the address that it sends the browser back to.
async fn visit(issuer: &Issuer, visitor: &mut Visitor) -> String {
    let sent_away =
        visitor.get(&format!("/console/sign-in/issuer?url={}&next=/console/tools", issuer.url)).await;
    Visitor::new(&issuer.url).get(sent_away.is(303).header("location")).await.header("location").to_owned()
}

async fn sign_in_at(issuer: &Issuer, visitor: &mut Visitor) -> Seen {
    let callback = visit(issuer, visitor).await;
    visitor.get(&callback).await
}

#[tokio::test]
async fn an_issuer_signs_in_with_its_groups_for_as_long_as_it_is_trusted() {
    let issuer = Issuer::start().await;
    let trusted = Arc::new(Mutex::new(Some(issuer.trusted.clone())));
    let current = trusted.clone();
    let world = World::with(|console| console.issuers(move || current.lock().clone())).await;
    let groups = (0..200).map(|n| format!("{n:036}")).chain(["support".into()]);
    issuer.claims.lock()["groups"] = groups.collect();

    let mut visitor = Visitor::new(&world.origin);
    visitor.get("/console/sign-in").await.says(&format!("Continue with {}", issuer.url));
    assert_eq!(sign_in_at(&issuer, &mut visitor).await.is(303).header("location"), "/console/tools");
    visitor.get("/console/tools").await.says("Night shift").says("crm_get_customer");
    visitor.get("/console/client").await.says("will ask you to sign in").lacks("Authorization");
    visitor.get("/console/apps").await.is(403);

    *trusted.lock() = None;
    assert!(!visitor.is_signed_in().await);
}

#[tokio::test]
async fn an_issuers_user_switches_among_its_tenants_until_the_settings_change() {
    let issuer = Issuer::start().await;
    issuer.claims.lock()["org"] = json!(["acme", "globex"]);
    let mut settings = issuer.settings();
    settings.tenant_claim = Some("org".into());
    let trusted = Arc::new(Mutex::new(trusting([settings.clone()])));
    let current = trusted.clone();
    let world = World::with(|console| console.issuers(move || Some(current.lock().clone()))).await;
    let mut visitor = Visitor::new(&world.origin);
    sign_in_at(&issuer, &mut visitor).await.is(303);
    let page = visitor.get("/console/client").await;
    page.says("Tenant acme");
    visitor.submit_from(&page, "/console/tenant", &[("tenant", "initech")]).await.is(403);
    visitor.submit_from(&page, "/console/tenant", &[("tenant", "globex")]).await.is(303);
    visitor.get("/console/client").await.says("Tenant globex").says("Mullion-Tenant: globex");

    settings.groups_prefix = Some("partner-".into());
    *trusted.lock() = trusting([settings]);
    assert!(!visitor.is_signed_in().await);
}

#[tokio::test]
async fn each_of_several_issuers_has_its_own_callback() {
    let issuers = [Issuer::start().await, Issuer::start().await];
    let trusted = trusting(issuers.iter().zip(["a-", "b-"]).map(|(issuer, prefix)| {
        let mut settings = issuer.settings();
        settings.groups_prefix = Some(prefix.into());
        settings
    }));
    let world = World::with(|console| console.issuers(move || Some(trusted.clone()))).await;
    let [own, other] = issuers.each_ref().map(|it| format!("/callback/{}", it.url[7..].replace(':', "-")));
    let mut visitor = Visitor::new(&world.origin);
    let callback = visit(&issuers[0], &mut visitor).await;
    for wrong in [&other, "/callback"] {
        visitor.get(&callback.replace(&own, wrong)).await.is(403).says("No sign-in was begun");
    }
    visitor.get(&callback).await.is(303);
    assert!(visitor.is_signed_in().await);
}

#[tokio::test]
async fn an_issuers_answer_counts_only_in_its_own_browser_and_while_it_lasts() {
    let issuer = Issuer::start().await;
    let trusted = issuer.trusted.clone();
    let world = World::with(|console| console.issuers(move || Some(trusted.clone()))).await;
    let (mut first, mut second) = (Visitor::new(&world.origin), Visitor::new(&world.origin));
    let callback = visit(&issuer, &mut first).await;
    second.get(&callback).await.is(403).says("No sign-in was begun");
    visit(&issuer, &mut second).await;
    second.get(&callback).await.is(403).says("belongs to another sign-in");
    assert!(!second.is_signed_in().await);

    // On a slow machine the shortest tokens expire before they are used.
    for seconds in [2, 10, 60] {
        issuer.claims.lock()["exp"] = json!(jiff::Timestamp::now().as_second() + seconds);
        if sign_in_at(&issuer, &mut first).await.status == 303 {
            tokio::time::sleep(Duration::from_secs(seconds.unsigned_abs())).await;
            assert!(!first.is_signed_in().await);
            return;
        }
    }
    panic!("no token signed in");
}
