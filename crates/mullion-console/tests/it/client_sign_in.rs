//! Mullion as its own authorization server, for a person who has a key.

use std::time::Duration;

use mullion::{NewKey, TokenError};
use reqwest::Method;
use secrecy::ExposeSecret;
use serde_json::json;

use crate::browser::Browser;
use crate::issuer::trusting;
use crate::oauth_client::{CALLBACK, Client, SECRET, Tokens, answer, register, signing_clients_in};
use crate::server::{MARKUP, Server, who};

async fn start() -> (Server, Client) {
    let server = Server::trusting(&signing_clients_in([])).await;
    let client = Client::of(&server).await;
    (server, client)
}

#[tokio::test]
async fn a_person_shows_a_key_and_agrees_and_the_client_acts_as_them() {
    let (server, client) = start().await;
    let mut browser = Browser::new(&server.origin);
    client.consent_page(&mut browser, "misspelt").await.is(403).says("That key is not known").says("Editor");
    let consent = client.consent_page(&mut browser, "support-bot-key").await;
    consent.says("Allow “Editor”").says("support-bot").says(CALLBACK).lacks("support-bot-key");
    assert!(consent.header("content-security-policy").contains("frame-ancestors 'none'"));
    assert!(!browser.is_signed_in().await);

    let back = answer(&mut browser, &consent, &[("answer", "allow")]).await;
    assert_eq!([back.returned("state"), back.returned("iss")], ["a b&c", "http://localhost"]);
    let response = client.redeem(&back.returned("code"), &[]).await;
    assert_eq!(response.header("cache-control"), "no-store");
    let (tokens, by_key) = (response.tokens(), server.endpoint.sign_in("support-bot-key", None).await);
    assert_eq!(server.holder_of(&tokens).await, by_key);
    answer(&mut browser, &consent, &[("answer", "allow")]).await.is(403).says("used already");

    let stored = format!("{:?}", server.endpoint.store().unwrap().grants(None).await.unwrap());
    for secret in [&tokens.refresh, &back.returned("code")].iter().flat_map(|it| it.rsplit('_').take(2)) {
        assert!(!stored.contains(secret));
    }
}

#[tokio::test]
async fn nothing_is_granted_without_the_consent_of_the_browser_that_signed_in() {
    let (server, client) = start().await;
    let (mut browser, mut other) = (Browser::new(&server.origin), Browser::new(&server.origin));
    let consent = client.consent_page(&mut browser, "support-bot-key").await;
    answer(&mut other, &consent, &[("answer", "allow")]).await.is(403);
    let form = other.get(&client.request(&[])).await;
    let copied = [("ticket", consent.field("ticket").unwrap()), ("answer", "allow")];
    other.submit_from(&form, "/oauth/consent", &copied).await.is(403).says("another browser's");

    assert_eq!(
        answer(&mut browser, &consent, &[("answer", "deny")]).await.returned("error"),
        "access_denied"
    );
    let consent = client.consent_page(&mut browser, "support-bot-key").await;
    let elsewhere = answer(&mut browser, &consent, &[("answer", "allow"), ("tenant", "globex")]).await;
    assert_eq!(elsewhere.returned("error"), "access_denied");
    assert!(server.operator().grants().await.unwrap().is_empty());
}

#[tokio::test]
async fn a_bad_request_goes_back_only_to_a_known_client_on_this_machine() {
    let (server, client) = start().await;
    let mut browser = Browser::new(&server.origin);
    for change in [("client_id", "other"), ("client_id", ""), ("redirect_uri", "http://127.0.0.1:1/other")] {
        browser.get(&client.request(&[change])).await.is(400).lacks("Back to");
    }
    browser.get(&format!("{}&redirect_uri=x", client.request(&[]))).await.is(400).says("given twice");
    for (change, error) in [
        (("code_challenge", ""), "invalid_request"),
        (("code_challenge_method", "plain"), "invalid_request"),
        (("response_type", "token"), "unsupported_response_type"),
        (("resource", "http://localhost/other"), "invalid_target"),
    ] {
        let back = browser.get(&client.request(&[change])).await;
        assert_eq!([back.returned("error"), back.returned("iss")], [error, "http://localhost"]);
    }
    for change in [("redirect_uri", "http://127.0.0.1:2/callback"), ("redirect_uri", ""), ("resource", "")] {
        browser.get(&client.request(&[change])).await.is(200);
    }

    let site = "https://app.example.com/callback";
    let id = register(&server.origin, json!({"client_name": MARKUP, "redirect_uris": [site]}))
        .await
        .member("client_id");
    let hosted = Client { id, ..client };
    browser
        .get(&hosted.request(&[("redirect_uri", site), ("code_challenge", "")]))
        .await
        .is(400)
        .says("Back to app.example.com");
    assert!(
        !browser
            .get(&hosted.request(&[("redirect_uri", site)]))
            .await
            .says(MARKUP)
            .html
            .contains("<img src=x")
    );
}

#[tokio::test]
async fn a_code_works_once_for_its_own_client_verifier_and_resource() {
    let (server, client) = start().await;
    let (code, other) = (client.code_for("support-bot").await, Client::of(&server).await);
    for (change, error) in [
        (("code_verifier", "x".repeat(43).as_str()), "invalid_grant"),
        (("code_verifier", ""), "invalid_request"),
        (("client_id", &other.id), "invalid_grant"),
        (("client_id", "unknown"), "invalid_client"),
        (("redirect_uri", "http://127.0.0.1:2/callback"), "invalid_grant"),
        (("resource", "https://other.example.com/mcp"), "invalid_target"),
        (("grant_type", "client_credentials"), "unsupported_grant_type"),
    ] {
        assert_eq!(client.redeem(&code, &[change]).await.member("error"), error, "{change:?}");
    }
    let tokens = client.redeem(&code, &[]).await.tokens();
    assert_eq!(
        client.refresh(&Tokens { refresh: code.clone(), ..tokens.clone() }).await.member("error"),
        "invalid_grant"
    );
    assert!(server.holder_of(&tokens).await.is_ok());
    assert_eq!(client.redeem(&code, &[]).await.member("error"), "invalid_grant");
    assert!(server.holder_of(&tokens).await.is_err());
}

#[tokio::test]
async fn refreshes_may_race_but_an_old_token_ends_the_grant() {
    let (server, client) = start().await;
    let first = client.tokens_for("support-bot").await;
    let forged =
        Tokens { refresh: format!("{}_0_0", first.refresh.rsplitn(3, '_').last().unwrap()), ..first.clone() };
    client.refresh(&forged).await.is(400);
    Client::of(&server).await.refresh(&first).await.is(400);

    let (one, other) = tokio::join!(client.refresh(&first), client.refresh(&first));
    let second = one.tokens();
    assert!(second.refresh == other.tokens().refresh && second.refresh != first.refresh);
    let third = client.refresh(&second).await.tokens();
    assert!(server.holder_of(&third).await.is_ok());

    client.refresh(&first).await.is(400).has("used twice");
    assert!(server.holder_of(&third).await.is_err());
    client.refresh(&third).await.is(400);
}

#[tokio::test]
async fn the_last_token_too_ends_the_grant_once_no_race_explains_it() {
    let (server, client) = start().await;
    let first = client.tokens_for("support-bot").await;
    let second = client.refresh(&first).await.tokens();
    let store = server.endpoint.store().unwrap();
    let mut grant = store.grants(None).await.unwrap().remove(0);
    grant.refreshed = grant.refreshed.map(|time| time - Duration::from_secs(11));
    assert!(store.update_grant(&mut grant).await.unwrap());
    client.refresh(&first).await.is(400).has("used twice");
    assert!(server.holder_of(&second).await.is_err());
}

#[tokio::test]
async fn a_client_revokes_its_own_grant_by_either_token() {
    let (server, client) = start().await;
    for by_refresh_token in [true, false] {
        let tokens = client.tokens_for("support-bot").await;
        let token = [("token", if by_refresh_token { &*tokens.refresh } else { &*tokens.access })];
        Client::of(&server).await.post("/oauth/revoke", &token).await.is(200);
        let caller = server.holder_of(&tokens).await.unwrap();
        client.post("/oauth/revoke", &token).await.is(200);
        assert!(server.holder_of(&tokens).await.is_err());
        assert!(server.endpoint.client(caller).call("crm_get_customer", &json!({"id": "1"})).await.is_err());
        client.refresh(&tokens).await.is(400);
    }
    client.post("/oauth/revoke", &[("token", "unknown")]).await.is(200);
}

#[tokio::test]
async fn a_grant_has_its_keys_limits_and_ends_with_it() {
    let (server, client) = start().await;
    let admin = server.endpoint.admin(&server.endpoint.user(&who("platform-admin")).unwrap()).unwrap();
    let mut new = NewKey::new(who("intern"));
    new.other_tenants.insert("acme".parse().unwrap());
    let (key, secret) = admin.create_key(new).await.unwrap();
    let mut browser = Browser::new(&server.origin);
    let consent = client.consent_page(&mut browser, secret.expose_secret()).await;
    let code =
        answer(&mut browser, &consent, &[("answer", "allow"), ("tenant", "acme")]).await.returned("code");
    let tokens = client.redeem(&code, &[]).await.tokens();

    let caller = server.holder_of(&tokens).await.unwrap();
    assert!(caller.is_delegated() && caller.tenant() == "acme");
    assert_eq!(
        server.endpoint.sign_in(&tokens.access, Some(&Default::default())).await,
        Err(TokenError::OtherTenant)
    );
    admin.revoke_key(&key.id).await.unwrap();
    assert!(server.holder_of(&tokens).await.is_err() && admin.grants().await.unwrap().is_empty());
    client.refresh(&tokens).await.is(400).has("key has expired or been revoked");
}

#[tokio::test]
async fn an_access_token_opens_its_own_endpoint_and_nothing_else() {
    let (server, client) = start().await;
    let tokens = client.tokens_for("support-bot").await;
    let mut browser = Browser::new(&server.origin);
    browser.sign_in(&[("key", &tokens.access)]).await.is(403).says("a client's token");
    client.consent_page(&mut browser, &tokens.access).await.is(403);
    assert!(server.endpoint.sign_in(&tokens.refresh, None).await.is_err());

    let other = mullion_oidc::Issuers::new(&"http://localhost:1/mcp".parse().unwrap(), []).unwrap();
    server.trust(Some(&other.with_authorization_server(Some(SECRET.as_bytes())))).await;
    assert!(server.holder_of(&tokens).await.unwrap_err().to_string().contains("another audience"));
    server.trust(Some(&trusting([]))).await;
    assert!(server.holder_of(&tokens).await.is_err());
    client.refresh(&tokens).await.is(404);
    browser.get("/.well-known/oauth-authorization-server").await.is(404);

    server.trust(Some(&trusting([]).with_authorization_server(Some(b"the next secret")))).await;
    assert!(server.holder_of(&tokens).await.is_err());
    assert!(server.holder_of(&client.refresh(&tokens).await.tokens()).await.is_ok());
}

#[tokio::test]
async fn a_client_with_a_secret_must_show_it() {
    let (server, _) = start().await;
    let metadata = json!({"redirect_uris": [CALLBACK], "token_endpoint_auth_method": "client_secret_basic"});
    let registered = register(&server.origin, metadata).await;
    let (client, secret) = (
        Client { origin: server.origin.clone(), id: registered.member("client_id") },
        registered.member("client_secret"),
    );
    let code = client.code_for("support-bot").await;
    client.redeem(&code, &[]).await.is(401);
    client.redeem(&code, &[("client_secret", "wrong")]).await.is(401);
    let tokens = client.redeem(&code, &[("client_secret", &secret)]).await.tokens();
    let mut browser = Browser::new(&server.origin);
    let form = [("grant_type", "refresh_token"), ("refresh_token", &tokens.refresh)];
    browser
        .send(browser.request(Method::POST, "/oauth/token").basic_auth(&client.id, Some(&secret)).form(&form))
        .await
        .is(200);
}

#[tokio::test]
async fn registration_is_checked_and_limited() {
    let (server, client) = start().await;
    for (metadata, error) in [
        (json!({}), "invalid_redirect_uri"),
        (json!({"redirect_uris": ["http://app.example.com/"]}), "invalid_redirect_uri"),
        (json!({"redirect_uris": vec![CALLBACK; 17]}), "invalid_redirect_uri"),
        (json!({"redirect_uris": CALLBACK}), "invalid_client_metadata"),
        (
            json!({"redirect_uris": [CALLBACK], "grant_types": ["client_credentials"]}),
            "invalid_client_metadata",
        ),
    ] {
        assert_eq!(register(&server.origin, metadata).await.is(400).member("error"), error);
    }
    let mut statuses = Vec::new();
    while statuses.len() < 1000 && statuses.last() != Some(&429) {
        statuses.push(register(&server.origin, json!({"redirect_uris": [CALLBACK]})).await.status);
    }
    assert_eq!((statuses[98], statuses.last()), (201, Some(&429)));
    client.tokens_for("support-bot").await;
}

#[tokio::test]
async fn a_metadata_document_on_loopback_is_not_fetched() {
    let (server, client) = start().await;
    let mock = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    for host in ["127.0.0.1", "localhost", "[::ffff:7f00:1]"] {
        let id = format!("https://{host}:{}/client.json", mock.local_addr().unwrap().port());
        Browser::new(&server.origin)
            .get(&client.request(&[("client_id", &id)]))
            .await
            .is(400)
            .says("has no public address");
    }
    mock.set_nonblocking(true).unwrap();
    assert_eq!(mock.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}

#[tokio::test]
async fn the_audit_log_has_each_grant_and_each_refusal() {
    let (server, client) = start().await;
    client.consent_page(&mut Browser::new(&server.origin), "misspelt").await.is(403);
    assert!(server.recorded("", "invalid_credential").await.actor.address.is_some());

    let tokens = client.tokens_for("support-bot").await;
    let grant = server.holder_of(&tokens).await.unwrap().grant().map(Into::into);
    client.post("/oauth/revoke", &[("token", &tokens.refresh)]).await.is(200);
    Browser::new(&server.origin).sign_in(&[("key", &tokens.access)]).await.is(403);
    for what in ["grant.add", "grant.end", "invalid_credential"] {
        let actor = server.recorded("support-bot", what).await.actor;
        assert_eq!((&actor.grant_id, actor.address.is_some()), (&grant, true), "{what}");
    }
    client.refresh(&tokens).await.is(400);
    assert!(server.recorded("", "invalid_grant").await.reason.contains("its grant has ended"));
}

#[tokio::test]
async fn a_code_and_an_idle_grant_expire() {
    let (server, client) = start().await;
    let store = server.endpoint.store().unwrap();
    let pass = async |time: Duration| {
        for mut grant in store.grants(None).await.unwrap() {
            grant.expires -= time;
            assert!(store.update_grant(&mut grant).await.unwrap());
        }
    };
    let (code, tokens) = (client.code_for("support-bot").await, client.tokens_for("support-bot").await);
    pass(Duration::from_mins(2)).await;
    client.redeem(&code, &[]).await.is(400).has("has expired");
    pass(Duration::from_hours(29 * 24)).await;
    let tokens = client.refresh(&tokens).await.tokens();
    pass(Duration::from_hours(30 * 24)).await;
    client.refresh(&tokens).await.is(400);
}

#[tokio::test]
async fn a_consent_page_outlasts_a_sign_in_to_the_console_in_another_tab() {
    let (server, client) = start().await;
    let mut browser = Browser::new(&server.origin);
    let consent = client.consent_page(&mut browser, "support-bot-key").await;
    browser.sign_in(&[("key", "platform-admin-key")]).await.is(303);
    let code = answer(&mut browser, &consent, &[("answer", "allow")]).await.returned("code");
    let tokens = client.redeem(&code, &[]).await.tokens();
    assert_eq!(server.holder_of(&tokens).await.unwrap().user(), "support-bot");
}

#[tokio::test]
async fn with_client_documents_off_a_url_is_no_client() {
    let server = Server::trusting(&signing_clients_in([]).with_client_documents(false)).await;
    let (client, mut browser) = (Client::of(&server).await, Browser::new(&server.origin));
    let metadata = browser.get("/.well-known/oauth-authorization-server").await;
    metadata.has(r#""client_id_metadata_document_supported":false"#);
    let id = format!("{}/client.json", server.origin.replace("http:", "https:"));
    browser.get(&client.request(&[("client_id", &id)])).await.is(400).says("not registered");
}
