//! Signing out ends a session on the server, so that no copy of its cookie works.

use std::time::Duration;

use mullion::store::Store;
use mullion::{Settings, User};

use crate::browser::Browser;
use crate::server::{Server, memory_store, who};

async fn replica(store: Option<Store>) -> Server {
    Server::on(store, |console| console.secret("shared".repeat(6))).await
}

#[tokio::test]
async fn a_copy_stops_working_on_every_replica_and_after_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let location = format!("sqlite:{}", folder.path().join("store.db").display());
    let start = async || replica(Some(Store::open(&location).await.unwrap())).await;
    let (first, second) = (start().await, start().await);
    let (mut browser, unrelated) =
        (first.signed_in("support-bot").await, first.signed_in("support-bot").await);
    let mut copy = browser.copy_to(&second.origin);
    let form = copy.get("/console/call?tool=crm_get_customer").await;
    assert!(second.caller_of(&copy).await.is_some());

    browser.sign_out().await.is(303);
    let call = copy.submit_from(&form, "/console/call?tool=crm_get_customer", &[("arguments", "{}")]).await;
    assert!(call.header("location").starts_with("/console/sign-in"));
    for server in [&first, &second, &start().await] {
        assert!(!copy.copy_to(&server.origin).is_signed_in().await);
        assert!(server.caller_of(&copy).await.is_none());
        assert!(unrelated.copy_to(&server.origin).is_signed_in().await);
    }
    copy.sign_in(&[("key", "support-bot-key")]).await.is(303);
    assert!(copy.is_signed_in().await);
}

#[tokio::test]
async fn a_new_store_or_none_brings_no_session_back() {
    for store in [Some(memory_store().await), None] {
        let mut browser = replica(store).await.signed_in("support-bot").await;
        let mut copy = browser.clone();
        assert!(copy.is_signed_in().await);
        browser.sign_out().await.is(303);
        assert!(!copy.is_signed_in().await);
        for store in [Some(memory_store().await), None] {
            assert!(!copy.copy_to(&replica(store).await.origin).is_signed_in().await);
        }
    }
}

#[tokio::test]
async fn signing_in_again_ends_the_browsers_earlier_session() {
    let server = Server::start().await;
    let mut browser = server.signed_in("support-bot").await;
    let (mut copy, page) = (browser.clone(), browser.get("/console/client").await);
    browser.submit_from(&page, "/console/sign-in", &[("key", "misspelt")]).await.is(403);
    assert!(copy.is_signed_in().await);
    browser.submit_from(&page, "/console/sign-in", &[("key", "support-bot-key")]).await.is(303);
    assert!(browser.is_signed_in().await && !copy.is_signed_in().await);
}

#[tokio::test]
async fn a_link_works_until_a_session_that_it_opened_is_signed_out() {
    let server = Server::start().await;
    let link = server.console.link("support-bot-key", Duration::from_secs(3600)).unwrap();
    let (mut first, mut second) = (Browser::new(&server.origin), Browser::new(&server.origin));
    for _ in 0..2 {
        first.get(&link).await.is(303);
        second.get(&link).await.is(303);
    }
    assert!(second.is_signed_in().await);
    first.sign_out().await.is(303);
    first.get(&link).await.is(403).says("ended when its user signed out");
    assert!(!first.is_signed_in().await);
}

#[tokio::test]
async fn a_session_ends_when_its_key_is_removed_or_given_to_another_user() {
    let server = Server::start().await;
    let with_key =
        |user: &'static str| move |settings: Settings| settings.user(User::new(who(user)).key("moved-key"));
    server.reconfigure(with_key("first")).await;
    let mut browser = server.signed_in("moved").await;
    assert!(browser.is_signed_in().await);
    server.reconfigure(with_key("second")).await;
    assert!(!browser.is_signed_in().await);
    server.reconfigure(|settings| settings).await;
    assert!(!browser.is_signed_in().await);
}

#[tokio::test]
async fn nothing_is_taken_on_trust_while_the_store_fails() {
    let server = Server::start().await;
    let mut browser = server.signed_in("support-bot").await;
    let page = browser.get("/console/client").await;
    server.endpoint.store().unwrap().close().await;

    browser.get("/console/tools").await.is(503).says("could not be checked");
    assert!(server.caller_of(&browser).await.is_none());
    let refused = browser.submit_from(&page, "/console/sign-out", &[]).await;
    assert_eq!(refused.is(503).says("could not be ended").header("set-cookie"), "");
}
