//! The authorization-code flow, with the test in the browser's place.

use std::collections::HashMap;

use axum::http::StatusCode;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use mullion_oidc::{Identity, Issuers, PendingSignIn, SignInError};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::{Url, form_urlencoded};

use crate::mock::{AUDIENCE, Key, Mock, OPENID, Page, b64, now, trusting, verdict, with};

const CALLBACK: &str = "https://mcp.example.com/console/callback";

struct Flow {
    mock: Mock,
    issuers: Issuers,
    pending: PendingSignIn,
    asked: HashMap<String, String>,
}

impl Flow {
    async fn begin(secret: Option<&str>, metadata: Value) -> Self {
        let mock = Mock::start().await;
        mock.put(OPENID, with(mock.metadata(), metadata));
        let issuers = with_client(&mock, secret);
        let (url, pending) = issuers.begin_sign_in(&mock.url, &callback()).await.unwrap();
        assert!(url.as_str().starts_with(&format!("{}/authorize?policy=staff&", mock.origin)));
        // It comes back from a cookie, and perhaps to another replica.
        let pending = serde_json::from_str(&serde_json::to_string(&pending).unwrap()).unwrap();
        let issuers = with_client(&mock, secret);
        let flow = Self { mock, issuers, pending, asked: url.query_pairs().into_owned().collect() };
        flow.issue(&flow.mock.key, json!({}));
        flow
    }

    fn issue(&self, key: &Key, changes: Value) {
        self.issue_with(key, changes, &self.mock.token(json!({})));
    }

    fn issue_with(&self, key: &Key, changes: Value, access_token: &str) {
        let claims = self.mock.claims(json!({"aud": "console", "nonce": self.asked["nonce"]}));
        let id_token = key.sign(&with(claims, changes));
        self.mock
            .put("/token", json!({"access_token": access_token, "id_token": id_token, "expires_in": "60"}));
    }

    async fn come_back(&self, query: &str) -> Result<Identity, SignInError> {
        self.issuers.finish_sign_in(&self.pending, &query.replace("STATE", &self.asked["state"])).await
    }

    async fn finish(&self) -> Result<Identity, SignInError> {
        self.come_back("code=c%2B1&state=STATE").await
    }

    /// The `Authorization` header and the form that the token endpoint got.
    fn redeemed(&self) -> (Option<String>, HashMap<String, String>) {
        let request = self.mock.requests().into_iter().find(|request| request.path == "/token").unwrap();
        (request.authorization, form_urlencoded::parse(request.body.as_bytes()).into_owned().collect())
    }
}

fn callback() -> Url {
    CALLBACK.parse().unwrap()
}

fn with_client(mock: &Mock, secret: Option<&str>) -> Issuers {
    let mut settings = mock.settings();
    settings.client_id = Some("console".into());
    settings.scopes = vec!["mcp".into(), "profile".into()];
    settings.client_secret = secret.map(Into::into);
    trusting([settings])
}

#[tokio::test]
async fn a_person_signs_in_as_the_user_that_its_access_tokens_name() {
    let flow = Flow::begin(None, json!({})).await;
    let expires = now() + 600;
    let access_token = flow.mock.token(json!({"groups": ["staff"], "exp": expires}));
    flow.issue_with(&flow.mock.key, json!({"sub": "other", "groups": 7, "name": "On call"}), &access_token);
    let person = flow.finish().await.unwrap();
    let by_token = flow.issuers.identify(&flow.mock.token(json!({"groups": "staff"}))).await.unwrap();
    assert_eq!(person.caller(), by_token.caller());
    assert_eq!(person.name.as_deref(), Some("On call"));
    assert_eq!(person.expires.duration_since(std::time::UNIX_EPOCH).unwrap().as_secs(), expires);

    let (asked, (authorization, form)) = (&flow.asked, flow.redeemed());
    let fixed = ["response_type", "client_id", "redirect_uri", "scope", "code_challenge_method"];
    assert_eq!(fixed.map(|name| &asked[name]), ["code", "console", CALLBACK, "openid profile mcp", "S256"]);
    let fixed = ["grant_type", "code", "client_id", "redirect_uri"];
    assert_eq!(fixed.map(|name| &form[name]), ["authorization_code", "c+1", "console", CALLBACK]);
    assert_eq!(asked["code_challenge"], b64(Sha256::digest(&form["code_verifier"])));
    assert_eq!([&asked["resource"], &form["resource"]], [AUDIENCE; 2]);
    assert_eq!(authorization, None);

    let next = Flow::begin(None, json!({})).await;
    assert!(["state", "nonce", "code_challenge"].iter().all(|&name| asked[name] != next.asked[name]));
    assert!(!format!("{:?}", flow.pending).contains(&form["code_verifier"]));
}

#[tokio::test]
async fn the_secret_is_sent_as_the_issuer_takes_it() {
    let flow = Flow::begin(Some("a:b c"), json!({})).await;
    flow.finish().await.unwrap();
    let (authorization, form) = flow.redeemed();
    assert_eq!(authorization, Some(format!("Basic {}", STANDARD.encode("console:a%3Ab+c"))));
    assert!(!form.contains_key("client_secret"));

    let only_post = json!({"token_endpoint_auth_methods_supported": ["client_secret_post"]});
    let flow = Flow::begin(Some("a:b c"), only_post).await;
    flow.finish().await.unwrap();
    let (authorization, form) = flow.redeemed();
    assert_eq!((authorization, form["client_secret"].as_str()), (None, "a:b c"));
}

#[tokio::test]
async fn a_secret_that_is_refused_is_sent_in_each_other_way_that_could_differ() {
    for (secret, ways) in [("plain", 2), ("a+b=", 3)] {
        let flow = Flow::begin(Some(secret), json!({})).await;
        flow.mock
            .serve("/token", Page::Json(StatusCode::BAD_REQUEST, json!({"error": "unauthorized_client"})));
        assert_eq!(flow.finish().await, Err(SignInError::Refused("unauthorized_client".into())));
        assert_eq!(flow.mock.count("/token"), ways);
    }
}

#[tokio::test]
async fn an_answer_to_another_sign_in_is_not_acted_on() {
    let flow = Flow::begin(None, json!({})).await;
    for query in [
        "",
        "code=c",
        "code=c&state=other",
        "code=c&state=STATE&state=other",
        "code=c&state=STATE&iss=https://other.example.com",
        "error=access_denied&state=other",
        "error=access_denied&state=STATE&iss=https://other.example.com",
        "state=STATE",
    ] {
        assert!(matches!(flow.come_back(query).await, Err(SignInError::Invalid(_))), "{query}");
    }
    assert_eq!(flow.mock.count("/token"), 0);
}

#[tokio::test]
async fn an_issuer_that_says_it_names_itself_must() {
    let flow = Flow::begin(None, json!({"authorization_response_iss_parameter_supported": true})).await;
    assert!(matches!(flow.finish().await, Err(SignInError::Invalid(_))));
    flow.come_back(&format!("code=c&state=STATE&iss={}", flow.mock.url)).await.unwrap();
}

#[tokio::test]
async fn the_id_token_is_checked() {
    let flow = Flow::begin(None, json!({})).await;
    for (changes, why) in [
        (json!({"nonce": null}), "another sign-in"),
        (json!({"nonce": "other"}), "another sign-in"),
        (json!({"aud": "other"}), "another audience"),
        (json!({"aud": ["console", "other"]}), "another client"),
        (json!({"azp": "other"}), "another client"),
        (json!({"iss": "https://other.example.com"}), "another issuer"),
        (json!({"exp": now() - 1}), "expired"),
    ] {
        flow.issue(&flow.mock.key, changes.clone());
        let error = flow.finish().await.unwrap_err().to_string();
        assert!(error.contains(why), "{changes}: {error}");
    }
    flow.issue(&Key::new("first"), json!({}));
    assert!(flow.finish().await.unwrap_err().to_string().contains("no key that fits"));
    flow.issue(&flow.mock.key, json!({"aud": ["console", "other"], "azp": "console"}));
    flow.finish().await.unwrap();
}

#[tokio::test]
async fn an_access_token_that_a_client_could_not_use_signs_nobody_in() {
    let flow = Flow::begin(None, json!({})).await;
    for (access_token, why) in [
        ("opaque".to_owned(), "not a JWT"),
        (flow.mock.token(json!({"aud": "https://graph.example.com"})), "another audience"),
        (flow.mock.token(json!({"iss": "https://other.example.com"})), "another issuer"),
        (flow.mock.token(json!({"hasgroups": true})), "left the claim groups out"),
        (flow.mock.token(json!({"cnf": {"jkt": "k"}})), "bound to a key"),
        (flow.mock.token(json!({"exp": now() - 1})), "expired"),
        (flow.mock.token_by(&Key::new("first")), "no key that fits"),
    ] {
        flow.issue_with(&flow.mock.key, json!({"groups": ["staff"]}), &access_token);
        let error = flow.finish().await.unwrap_err();
        assert!(matches!(&error, SignInError::UnusableAccessToken(cause) if cause.contains(why)), "{error}");
    }
}

#[tokio::test]
async fn the_endpoint_is_the_resource_where_the_audience_is_no_url() {
    let mock = Mock::start().await;
    let mut settings = mock.settings();
    (settings.audience, settings.client_id) = ("api://default".into(), Some("console".into()));
    let (url, _) = trusting([settings]).begin_sign_in(&mock.url, &callback()).await.unwrap();
    assert!(url.query_pairs().any(|(name, value)| name == "resource" && value == AUDIENCE));
}

#[tokio::test]
async fn a_refusal_says_why_and_repeats_no_secret() {
    let flow = Flow::begin(Some("planted"), json!({})).await;
    let denied = flow.come_back("state=STATE&error=access_denied&error_description=not%0Aassigned").await;
    assert_eq!(denied, Err(SignInError::Refused("access_denied (not assigned)".into())));
    let refusal = json!({"error": "invalid_client", "error_description": "planted is wrong"});
    flow.mock.serve("/token", Page::Json(StatusCode::UNAUTHORIZED, refusal));
    assert_eq!(flow.finish().await, Err(SignInError::Refused("invalid_client".into())));
    flow.mock.set_down(true);
    assert!(matches!(flow.finish().await, Err(SignInError::Unavailable(_))));
}

#[tokio::test]
async fn a_sign_in_runs_out() {
    let mut flow = Flow::begin(None, json!({})).await;
    let past = json!({"expires": std::time::UNIX_EPOCH});
    flow.pending = serde_json::from_value(with(serde_json::to_value(&flow.pending).unwrap(), past)).unwrap();
    assert_eq!(flow.finish().await, Err(SignInError::Expired));
}

#[tokio::test]
async fn a_sign_in_needs_a_client_and_pkce() {
    let mock = Mock::start().await;
    let without_client = trusting([mock.settings()]);
    assert_eq!(without_client.sign_in_choices().count(), 0);
    assert_eq!(
        without_client.begin_sign_in(&mock.url, &callback()).await.unwrap_err(),
        SignInError::UnknownIssuer
    );

    mock.put(OPENID, with(mock.metadata(), json!({"code_challenge_methods_supported": ["plain"]})));
    let issuers = with_client(&mock, None);
    assert_eq!(issuers.sign_in_choices().collect::<Vec<_>>(), [&mock.url]);
    assert!(issuers.begin_sign_in(&mock.url, &callback()).await.unwrap_err().to_string().contains("PKCE"));
}

#[tokio::test]
async fn an_id_token_is_no_access_token_even_for_the_same_audience() {
    let mock = Mock::start().await;
    let mut settings = mock.settings();
    settings.client_id = Some(settings.audience.clone());
    let issuers = trusting([settings]);
    assert_eq!(verdict(&issuers, &mock.token(json!({}))).await, "ok");
    assert!(verdict(&issuers, &mock.token(json!({"nonce": "n"}))).await.contains("ID token"));
}
