//! Grants to people who sign in at a provider whose own tokens the endpoint cannot read.

use std::collections::HashMap;

use axum::extract::Query;
use axum::http::StatusCode;
use axum::response::Redirect;
use axum::routing::{get, post};
use axum::{Form, Json, Router};
use mullion_oidc::IssuerSettings;
use serde_json::json;

use crate::browser::Browser;
use crate::issuer::{Issuer, now};
use crate::oauth_client::{Client, Tokens, answer, signing_clients_in};
use crate::server::Server;

async fn start(change: impl FnOnce(&mut IssuerSettings)) -> (Issuer, Server, Client) {
    let issuer = Issuer::start().await;
    issuer.change_access_token(json!("opaque"));
    issuer.answers.lock().userinfo = json!({"sub": "u1", "groups": ["support"]});
    let mut settings = issuer.settings();
    change(&mut settings);
    let server = Server::trusting(&signing_clients_in([settings])).await;
    let client = Client::of(&server).await;
    (issuer, server, client)
}

async fn groups(server: &Server, tokens: &Tokens) -> Vec<String> {
    server
        .holder_of(tokens)
        .await
        .unwrap()
        .groups()
        .iter()
        .map(|group| group.group_name().unwrap().to_owned())
        .collect()
}

#[tokio::test]
async fn a_refresh_renews_the_groups_and_the_grant_ends_with_the_issuers_sign_in() {
    for gives_no_refresh_token in [false, true] {
        let (issuer, server, client) = start(|_| ()).await;
        issuer.answers.lock().gives_no_refresh_token = gives_no_refresh_token;
        let mut tokens = client.tokens_at(&issuer.url).await;
        let caller = server.holder_of(&tokens).await.unwrap();
        assert_eq!((caller.user(), caller.name()), (&*format!("{}#u1", issuer.url), Some("Night shift")));
        assert_eq!(groups(&server, &tokens).await, ["support"]);

        issuer.answers.lock().userinfo = json!({"sub": "u1", "groups": ["sales"]});
        tokens = client.refresh(&tokens).await.tokens();
        assert_eq!(groups(&server, &tokens).await, ["sales"]);

        issuer.answers.lock().status = StatusCode::UNAUTHORIZED;
        assert_eq!(client.refresh(&tokens).await.member("error"), "invalid_grant");
        assert!(server.holder_of(&tokens).await.is_err());
    }
}

#[tokio::test]
async fn neither_a_race_nor_an_outage_signs_the_person_out() {
    let (issuer, server, client) = start(|_| ()).await;
    let first = client.tokens_at(&issuer.url).await;
    let (one, other) = tokio::join!(client.refresh(&first), client.refresh(&first));
    assert_eq!((one.tokens().refresh, issuer.answers.lock().refreshes), (other.tokens().refresh, 1));

    issuer.answers.lock().status = StatusCode::SERVICE_UNAVAILABLE;
    client.refresh(&one.tokens()).await.is(503);
    // Here the issuer has replaced its own refresh token before it fails.
    issuer.answers.lock().status = StatusCode::OK;
    issuer.answers.lock().userinfo_is_down = true;
    client.refresh(&one.tokens()).await.is(503);
    issuer.answers.lock().userinfo_is_down = false;
    assert_eq!(groups(&server, &client.refresh(&one.tokens()).await.tokens()).await, ["support"]);
}

#[tokio::test]
async fn an_access_token_for_the_endpoint_names_the_groups_as_it_does_for_any_client() {
    let issuer = Issuer::start().await;
    issuer.change_id_token(json!({"groups": ["support"]}));
    issuer.change_access_token(json!({"groups": ["contractors", "support"]}));
    let server = Server::trusting(&signing_clients_in([issuer.settings()])).await;
    let tokens = Client::of(&server).await.tokens_at(&issuer.url).await;
    assert_eq!(groups(&server, &tokens).await, ["contractors", "support"]);
    assert_eq!(
        server.endpoint.sign_in(&issuer.client_token(json!({})), None).await,
        server.holder_of(&tokens).await
    );
}

#[tokio::test]
async fn groups_that_only_an_id_token_has_last_as_long_as_it_does() {
    let (issuer, server, client) = start(|_| ()).await;
    issuer.answers.lock().userinfo = json!({"sub": "u1"});
    issuer.change_id_token(json!({"groups": ["contractors"]}));
    let mut tokens = client.tokens_at(&issuer.url).await;
    issuer.answers.lock().refreshes_without_id_token = true;
    tokens = client.refresh(&tokens).await.tokens();
    assert_eq!(groups(&server, &tokens).await, ["contractors"]);

    issuer.answers.lock().refreshes_without_id_token = false;
    issuer.change_id_token(json!({"exp": now() + 5}));
    tokens = client.refresh(&tokens).await.tokens();
    issuer.answers.lock().refreshes_without_id_token = true;
    tokio::time::sleep(std::time::Duration::from_secs(5)).await;
    client.refresh(&tokens).await.is(400).has("only its ID token has the claim groups");
}

#[tokio::test]
async fn only_a_verified_address_at_the_domain_is_let_in() {
    let (issuer, server, client) =
        start(|settings| settings.email_domains = vec!["Example.com".into()]).await;
    for (userinfo, why) in [
        (json!({"sub": "u1"}), "no claim email"),
        (json!({"sub": "u1", "email": "u@example.com"}), "has not verified"),
        (
            json!({"sub": "u1", "email": "u@example.com@other.example", "email_verified": true}),
            "not admitted",
        ),
        (json!({"sub": "u1", "email": "u@sub.example.com", "email_verified": true}), "not admitted"),
        (json!({"sub": "u2", "email": "u@example.com", "email_verified": true}), "about another user"),
    ] {
        issuer.answers.lock().userinfo = userinfo;
        client.consent_page_at(&mut Browser::new(&server.origin), &issuer.url).await.is(403).says(why);
    }
    issuer.answers.lock().userinfo = json!({"sub": "u1", "email": "u@example.com", "email_verified": true});
    client.consent_page_at(&mut Browser::new(&server.origin), &issuer.url).await.says("sent no claim groups");
    let tokens = client.tokens_at(&issuer.url).await;

    let mut narrower = issuer.settings();
    narrower.require.insert("hd".into(), vec!["example.com".into()]);
    server.trust(Some(&signing_clients_in([narrower]))).await;
    assert!(server.holder_of(&tokens).await.unwrap_err().to_string().contains("no claim hd"));
    client.refresh(&tokens).await.is(400);
}

#[tokio::test]
async fn the_console_signs_in_there_too_and_removing_the_person_ends_both() {
    let (issuer, server, client) = start(|settings| settings.audience.clear()).await;
    let mut browser = Browser::new(&server.origin);
    issuer.sign_in(&mut browser).await.is(303);
    let tokens = client.tokens_at(&issuer.url).await;
    let unanswered = client.consent_page_at(&mut browser, &issuer.url).await;
    browser.get("/console/tools").await.says("Night shift").says("crm_get_customer");
    issuer.change_access_token(json!({"iss": issuer.url, "sub": "u1", "aud": "", "exp": now() + 3600}));
    let refused = server.endpoint.sign_in(&issuer.client_token(json!({})), None).await;
    assert!(refused.unwrap_err().to_string().contains("no `audience`"));

    let person = server.operator().person(&format!("{}#u1", issuer.url).parse().unwrap()).await.unwrap();
    assert_eq!((person.name.as_deref(), person.grants.len()), (Some("Night shift"), 2));
    server.operator().remove_user(&person.id).await.unwrap();
    assert!(server.holder_of(&tokens).await.is_err() && !browser.is_signed_in().await);
    client.refresh(&tokens).await.is(400);
    let late = answer(&mut browser, &unanswered, &[("answer", "allow")]).await;
    assert_eq!(late.returned("error"), "access_denied");
}

#[tokio::test]
async fn nobody_is_sent_to_the_issuer_for_a_client_before_they_have_agreed() {
    let (issuer, server, client) = start(|_| ()).await;
    let (mut browser, next) = (Browser::new(&server.origin), client.request(&[]));
    browser.get(&next).await.is(200).says("Editor").lacks("/console/sign-in/issuer");
    let fields = [("url", &*issuer.url), ("next", &next)];
    browser.post("/oauth/issuer", &fields).await.is(403);

    // The console's own link leads to the console, whatever it is given.
    let link = browser.request(reqwest::Method::GET, "/console/sign-in/issuer").query(&fields);
    let back = Browser::new(&issuer.url).get(browser.send(link).await.header("location")).await;
    assert_eq!(browser.get(back.header("location")).await.header("location"), "/console");
}

#[tokio::test]
async fn a_person_who_is_not_admitted_is_recorded_and_can_tell_the_client_or_try_another_account() {
    let (issuer, server, client) =
        start(|settings| settings.email_domains = vec!["example.com".into()]).await;
    let mut browser = Browser::new(&server.origin);
    let refused = client.consent_page_at(&mut browser, &issuer.url).await;
    refused.is(403).has("error=access_denied").has("error_description=This+server+does+not+let");
    let record = server.recorded(&format!("{}#u1", issuer.url), "not_admitted").await;
    assert_eq!(record.actor.name.as_deref(), Some("Night shift"));
    assert_eq!(client.leave_for(&mut browser, &issuer.url).await.returned("prompt"), "login");

    issuer.change_id_token(json!({"aud": "another"}));
    client.consent_page_at(&mut browser, &issuer.url).await.is(403).says("another audience");
    assert!(server.recorded("", "issuer_sign_in").await.reason.contains("another audience"));
}

#[tokio::test]
async fn each_issuer_is_asked_for_a_refresh_token_in_the_way_that_it_takes() {
    for (cloud, prompt) in [(None, Some("consent")), (Some("microsoftonline.com"), None)] {
        let metadata =
            json!({"scopes_supported": ["openid", "offline_access"], "cloud_instance_name": cloud});
        let issuer = Issuer::with_metadata(metadata).await;
        let server = Server::trusting(&signing_clients_in([issuer.settings()])).await;
        let asked = Client::of(&server).await.leave_for(&mut Browser::new(&server.origin), &issuer.url).await;
        assert_eq!(asked.returned("scope"), "openid profile offline_access");
        assert_eq!(asked.header("location").split_once("prompt=").map(|(_, rest)| &rest[..7]), prompt);
    }
}

#[tokio::test]
async fn the_same_subject_at_two_issuers_is_two_people_with_grants_of_their_own() {
    let issuers = [Issuer::start().await, Issuer::start().await];
    let settings = [0, 1].map(|index| {
        let mut settings = issuers[index].settings();
        settings.groups_prefix = Some(format!("{index}-"));
        settings
    });
    let server = Server::trusting(&signing_clients_in(settings.clone())).await;
    let client = Client::of(&server).await;
    let [first, second] = [client.tokens_at(&issuers[0].url).await, client.tokens_at(&issuers[1].url).await];
    assert_eq!(
        [groups(&server, &first).await, groups(&server, &second).await],
        [["0-support"], ["1-support"]]
    );

    server.trust(Some(&signing_clients_in([settings[1].clone()]))).await;
    assert!(server.holder_of(&first).await.is_err());
    client.refresh(&first).await.is(400);
    for action in ["grant.add", "grant.end"] {
        let record = server.recorded(&format!("{}#u1", issuers[0].url), action).await;
        assert_eq!(record.actor.name.as_deref(), Some("Night shift"));
    }
    let renewed = client.refresh(&second).await.tokens();
    assert_eq!(server.holder_of(&renewed).await.unwrap().user(), format!("{}#u1", issuers[1].url));
}

/// Plain OAuth as a code host speaks it: no metadata, no ID token, a number for an id, and organizations in pages.
async fn code_host() -> IssuerSettings {
    type Fields = HashMap<String, String>;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let authorize = async |Query(asked): Query<Fields>| {
        Redirect::to(&format!("{}?code=c&state={}", asked["redirect_uri"], asked["state"]))
    };
    let token = async |Form(asked): Form<Fields>| match asked["client_secret"].as_str() {
        "right" => Json(json!({"access_token": "opaque", "token_type": "bearer"})),
        _ => Json(json!({"error": "incorrect_client_credentials"})),
    };
    let links = [("link", r#"</more>; rel="next", </orgs>; rel="first""#)];
    let site = Router::new()
        .route("/authorize", get(authorize))
        .route("/token", post(token))
        .route("/user", get(Json(json!({"id": 42, "login": "builder", "name": null}))))
        .route("/orgs", get((links, Json(json!([{"login": "support"}])))))
        .route("/more", get(Json(json!([{"login": "Acme"}]))));
    tokio::spawn(async { axum::serve(listener, site).await });

    let at = |path: &str| Some(format!("{url}/{path}").parse().unwrap());
    let mut settings = IssuerSettings::new(&url, "");
    (settings.client_id, settings.client_secret) = (Some("mullion".into()), Some("right".into()));
    (settings.authorization_endpoint, settings.token_endpoint) = (at("authorize"), at("token"));
    (settings.userinfo_endpoint, settings.organizations_endpoint) = (at("user"), at("orgs"));
    settings.groups_claim = "organizations".into();
    settings
}

#[tokio::test]
async fn a_code_host_lets_in_the_members_of_an_organization() {
    let mut settings = code_host().await;
    settings.require.insert("organizations".into(), vec!["acme".into()]);
    let server = Server::trusting(&signing_clients_in([settings.clone()])).await;
    let (client, url) = (Client::of(&server).await, settings.url.clone());
    let tokens = client.refresh(&client.tokens_at(&url).await).await.tokens();
    let caller = server.holder_of(&tokens).await.unwrap();
    assert_eq!((caller.user(), caller.name()), (&*format!("{url}#42"), Some("builder")));
    assert_eq!(groups(&server, &tokens).await, ["Acme", "support"]);

    settings.require.insert("organizations".into(), vec!["globex".into()]);
    server.trust(Some(&signing_clients_in([settings.clone()]))).await;
    client
        .consent_page_at(&mut Browser::new(&server.origin), &url)
        .await
        .is(403)
        .says("none of the required values");
    settings.client_secret = Some("wrong".into());
    server.trust(Some(&signing_clients_in([settings]))).await;
    client
        .consent_page_at(&mut Browser::new(&server.origin), &url)
        .await
        .is(403)
        .says("incorrect_client_credentials");
}
