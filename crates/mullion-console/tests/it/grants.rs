//! Seeing and ending grants and sessions.

use mullion::NewKey;
use secrecy::ExposeSecret;

use crate::browser::Browser;
use crate::oauth_client::{CALLBACK, Client, signing_clients_in};
use crate::server::{Server, who};

#[tokio::test]
async fn a_person_ends_their_own_grants_and_sessions_and_nobody_elses() {
    let server = Server::trusting(&signing_clients_in([])).await;
    let tokens = Client::of(&server).await.tokens_for("support-bot").await;
    let mut other_browser = server.signed_in("support-bot").await;
    let ids: Vec<_> = server.operator().grants().await.unwrap().into_iter().map(|grant| grant.id).collect();

    let admin = server.endpoint.admin(&server.endpoint.user(&who("platform-admin")).unwrap()).unwrap();
    let (_, delegated) = admin.create_key(NewKey::new(who("support-bot"))).await.unwrap();
    for key in ["report-job-key", delegated.expose_secret()] {
        let mut stranger = Browser::new(&server.origin);
        stranger.sign_in(&[("key", key)]).await.is(303);
        stranger.get("/console/grants").await.is(403);
        for id in &ids {
            stranger.get("/console/sessions").await.lacks(id);
            stranger.submit("/console/sessions", &[("id", id)]).await.is(404);
        }
    }

    let mut browser = server.signed_in("support-bot").await;
    browser.get("/console/sessions").await.says("Editor").says(CALLBACK).says("this browser");
    for id in &ids {
        browser.submit("/console/sessions", &[("id", id)]).await.is(303);
    }
    assert!(server.holder_of(&tokens).await.is_err() && !other_browser.is_signed_in().await);
    assert!(browser.is_signed_in().await);
}

#[tokio::test]
async fn an_admin_ends_those_of_the_tenant() {
    let server = Server::trusting(&signing_clients_in([])).await;
    let client = Client::of(&server).await;
    let (inside, outside) = (client.tokens_for("acme-admin").await, client.tokens_for("support-bot").await);
    let id_of = async |tokens| server.holder_of(tokens).await.unwrap().grant().unwrap().to_owned();
    let (inside_id, outside_id) = (id_of(&inside).await, id_of(&outside).await);

    let mut browser = server.signed_in("acme-admin").await;
    browser.get("/console/grants").await.says(&inside_id).lacks("support-bot");
    browser.submit("/console/grants", &[("id", &outside_id)]).await.is(404);
    browser.submit("/console/grants", &[("id", &inside_id)]).await.is(303);
    assert!(server.holder_of(&inside).await.is_err() && server.holder_of(&outside).await.is_ok());
    browser.get("/console/activity").await.says("grant.add").says("an admin ended it");
}

#[tokio::test]
async fn an_auditor_sees_them_and_ends_none() {
    let server = Server::start().await;
    server.reconfigure(|settings| settings.auditor(who("review-bot"))).await;
    let mut user = server.signed_in("support-bot").await;
    let id = server.operator().grants().await.unwrap().remove(0).id;
    let mut auditor = server.signed_in("review-bot").await;
    auditor.get("/console/grants").await.says(&id).lacks(">End<");
    auditor.submit("/console/grants", &[("id", &id)]).await.is(403);
    assert!(user.is_signed_in().await);
}
