//! Logins at authorization servers that behave as real providers do.

use std::sync::Arc;

use mullion_upstream::credentials::{Error, Needs, OAuth, Per};
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use super::issuer::*;
use super::replica::*;
use crate::gateway::*;
use crate::mock::*;

async fn setup() -> (TempDir, Arc<Issuer>) {
    (tempdir().unwrap(), Issuer::new(NEW_HTTP).await)
}

async fn replica(folder: &TempDir, issuer: &Issuer, configure: impl FnOnce(&mut OAuth)) -> Replica {
    let mut oauth = OAuth::default();
    configure(&mut oauth);
    Replica::new(folder.path(), issuer.upstream.upstream(), Needs::default().oauth(oauth)).await
}

async fn assert_refreshes(replica: &Replica, issuer: &Issuer) {
    issuer.state.lock().access.clear();
    assert_eq!(replica.served("a").await.ok("app_echo").await, "account");
    assert_eq!(issuer.state.lock().refreshes, 1);
}

#[tokio::test]
async fn metadata_that_names_another_issuer_takes_the_setting_that_the_error_names() {
    let (folder, issuer) = setup().await;
    issuer.state.lock().metadata["issuer"] = "https://id.example".into();
    for trusted in [None, Some("https://id.example".to_owned())] {
        let replica = replica(&folder, &issuer, |oauth| oauth.issuer = trusted).await;
        let refusal = replica.try_login("a", None, |it| it).await.unwrap_err().to_string();
        assert_has(&refusal, &format!("`issuer = \"{}\"`", issuer.url));
    }
    assert!(issuer.state.lock().clients.is_empty());
    replica(&folder, &issuer, |oauth| oauth.issuer = Some(issuer.url.clone()))
        .await
        .login("a", "account")
        .await;
    // As after `login --issuer`: the login remembers whom it trusts.
    assert_refreshes(&replica(&folder, &issuer, |_| ()).await, &issuer).await;
}

#[tokio::test]
async fn a_secret_goes_in_the_body_where_a_server_wants_that_whether_or_not_it_says_so() {
    for (methods, requests) in [(json!(["client_secret_post"]), 2), (Value::Null, 3)] {
        let (folder, issuer) = setup().await;
        issuer.state.lock().wants_post = true;
        issuer.state.lock().metadata["token_endpoint_auth_methods_supported"] = methods;
        let replica = replica(&folder, &issuer, |_| ()).await;
        replica.login("a", "account").await;
        assert_refreshes(&replica, &issuer).await;
        assert_eq!(issuer.state.lock().requests.len(), requests);
        assert!(replica.vault.logout(&slug(), &caller("a"), &operator()).await.unwrap());
    }
}

#[tokio::test]
async fn tokens_with_201_and_errors_with_200_are_taken_for_what_they_are() {
    let (folder, issuer) = setup().await;
    issuer.state.lock().is_unusual = true;
    let replica = replica(&folder, &issuer, |_| ()).await;
    replica.login("a", "account").await;
    assert_refreshes(&replica, &issuer).await;
    let mut user = replica.served("a").await;
    issuer.state.lock().access.clear();
    issuer.state.lock().refresh.clear();
    assert_has(&user.fails("app_echo").await, "has not connected");
}

#[tokio::test]
async fn a_provider_gets_its_own_parameters_audience_and_redirect() {
    let (folder, issuer) = setup().await;
    let free = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let redirect_uri = format!("http://localhost:{}/{{oauth}}", free.port());
    let replica = replica(&folder, &issuer, |oauth| {
        (oauth.audience, oauth.redirect_uri) = (Some("api".into()), Some(redirect_uri.clone()));
        oauth.scopes = vec!["offline_access".into()];
        oauth.authorize_params =
            [("access_type", "a&b"), ("prompt", "login")].map(|(k, v)| (k.into(), v.into())).into();
    })
    .await;
    replica.login("a", "account").await;
    assert_refreshes(&replica, &issuer).await;
    let state = issuer.state.lock();
    let asked =
        ["access_type", "prompt", "audience", "redirect_uri"].map(|name| &state.authorizations[0][name]);
    assert_eq!(asked, ["a&b", "login", "api", &redirect_uri]);
    assert!(state.requests.iter().all(|request| request["audience"] == "api"));
}

#[tokio::test]
async fn a_metadata_document_stands_in_for_a_registration() {
    let (folder, issuer) = setup().await;
    issuer.state.lock().metadata["client_id_metadata_document_supported"] = true.into();
    issuer.state.lock().metadata["registration_endpoint"].take();
    let replica = replica(&folder, &issuer, |_| ()).await;
    let url = format!("{}/connect/app/client.json", replica.url);
    let document: Value = serde_json::from_str(&visit(get(&url)).await.1).unwrap();
    assert_eq!([&document["client_id"], &document["token_endpoint_auth_method"]], [url.as_str(), "none"]);
    issuer.state.lock().clients.push(document);
    let (callback, cookie) = follow(&replica.operators_link("a").await, "a", "account").await;
    assert_eq!(visit(get(&callback).header("cookie", cookie)).await.0, 200);
    assert_refreshes(&replica, &issuer).await;
}

#[tokio::test]
async fn logging_out_revokes_the_tokens_or_says_that_it_could_not() {
    let (folder, issuer) = setup().await;
    let replica = replica(&folder, &issuer, |_| ()).await;
    let logout = async || replica.vault.logout(&slug(), &caller("a"), &operator()).await;
    replica.login("a", "account").await;
    replica.login("b", "account").await;
    assert!(
        logout().await.unwrap()
            && replica.vault.disconnect(&slug(), &caller("b"), &operator()).await.unwrap()
    );
    assert!(issuer.state.lock().access.is_empty());
    assert!(issuer.state.lock().refresh.is_empty());

    replica.login("a", "account").await;
    issuer.state.lock().is_down = true;
    assert!(matches!(logout().await, Err(Error::NotRevoked(why)) if why.contains("503")));
    assert!(!logout().await.unwrap());
}

#[tokio::test]
async fn the_challenge_of_a_401_names_the_metadata_and_the_scopes() {
    for refused in ["tools/list", "tools/call"] {
        let (folder, issuer) = setup().await;
        // The metadata is at another server, and not where it would be looked for.
        let elsewhere = Mock::new(NEW_HTTP).await;
        *elsewhere.resource_metadata.lock() = issuer.upstream.resource_metadata.lock().take();
        let metadata = format!("http://{}/.well-known/oauth-protected-resource/mcp", elsewhere.address);
        issuer.upstream.script(move |it| {
            let is_refused = it.method() == refused && it.header("authorization").is_empty();
            is_refused.then(|| format!(r#"!401 Bearer scope="own", resource_metadata="{metadata}""#))
        });
        let replica = replica(&folder, &issuer, |oauth| oauth.per = Per::App).await;
        if refused == "tools/call" {
            replica.vault.set_command_options(vec!["--servers".into(), "a b.json".into()]);
            assert_has(
                &replica.served("a").await.fails("app_echo").await,
                "`mullion login app --servers 'a b.json'`",
            );
        }
        replica.login("a", "account").await;
        assert_eq!(issuer.state.lock().authorizations[0]["scope"], "own");
        replica.served("a").await.ok("app_echo").await;
    }
}

#[tokio::test]
async fn a_403_leads_to_a_login_for_more_scopes() {
    for per in [Per::User, Per::App] {
        let (folder, issuer) = setup().await;
        let replica = replica(&folder, &issuer, |oauth| oauth.per = per).await;
        replica.login("a", "account").await;
        let require = |scope: &'static str, is_granted: bool| {
            let server = issuer.clone();
            issuer.upstream.script(move |it| {
                let state = server.state.lock();
                let has_scope = state.authorizations.last().unwrap()["scope"].contains(scope);
                let is_latest = it.header("authorization").ends_with(&format!("-{}", state.issued));
                let is_refused = it.method() == "tools/call" && !(is_granted && has_scope && is_latest);
                is_refused.then(|| format!(r#"!403 Bearer error="insufficient_scope", scope="{scope}""#))
            });
        };
        let mut user = replica.served("a").await;
        require("write", true);
        let advice = user.fails("app_echo").await;
        assert_has(&advice, "the scope `write`");
        if per == Per::User {
            assert!(replica.vault.connections(&caller("a")).await.unwrap()[0].lacks_scopes);
            let (callback, cookie) = follow(link_in(&advice), "a", "account").await;
            visit(get(&callback).header("cookie", cookie)).await;
        } else {
            assert_has(&advice, "`mullion login app`");
            replica.login("a", "account").await;
        }
        assert_eq!(issuer.state.lock().authorizations[1]["scope"], "read write");
        user.ok("app_echo").await;
        require("write", false);
        assert_has(&user.fails("app_echo").await, "asked for and was not given");
    }
}

#[tokio::test]
async fn a_stateless_server_that_rejects_the_handshake_is_still_known_to_want_a_login() {
    let (folder, issuer) = setup().await;
    issuer.upstream.script(|it| (it.method() != "initialize").then(|| "!401".to_owned()));
    let replica = replica(&folder, &issuer, |oauth| oauth.per = Per::App).await;
    assert_has(&replica.last_error().await, "`mullion login app`");
}
