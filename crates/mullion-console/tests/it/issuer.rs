//! An issuer that signs in whoever comes, with the claims that it was last given.

use std::collections::HashMap;
use std::sync::Arc;

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use axum::extract::Query;
use axum::http::StatusCode;
use axum::response::Redirect;
use axum::routing::{get, post};
use axum::{Form, Json, Router};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use mullion_oidc::{IssuerSettings, Issuers};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::browser::{Browser, Page};

type Fields = HashMap<String, String>;

pub struct Issuer {
    pub url: String,
    pub trusted: Issuers,
    pub answers: Arc<Mutex<Answers>>,
    signer: Arc<Signer>,
}

/// What it says after a sign-in. Each refresh token works once.
#[derive(Default)]
pub struct Answers {
    pub userinfo: Value,
    pub refreshes: usize,
    /// The status of the token and userinfo endpoints.
    pub status: StatusCode,
    pub userinfo_is_down: bool,
    pub gives_no_refresh_token: bool,
    pub refreshes_without_id_token: bool,
}

struct Signer {
    key: Ed25519KeyPair,
    id_claims: Mutex<Value>,
    /// A string is given out as it is, as an opaque token.
    access_claims: Mutex<Value>,
}

impl Signer {
    fn sign(&self, claims: Value) -> String {
        let parts = [json!({"alg": "EdDSA", "kid": "k"}), claims];
        let signed = parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        format!("{signed}.{}", URL_SAFE_NO_PAD.encode(self.key.sign(signed.as_bytes())))
    }
}

pub fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

fn with(mut claims: Value, changes: Value) -> Value {
    claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    claims
}

impl Issuer {
    pub async fn start() -> Self {
        Self::with_metadata(json!({})).await
    }

    pub async fn with_metadata(changes: Value) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        // To a browser, this name is another site than the console's.
        let url = format!("http://localhost:{}", listener.local_addr().unwrap().port());
        let common = json!({"iss": url, "sub": "u1", "iat": now() - 100, "exp": now() + 3600});
        let signer = Arc::new(Signer {
            key: Ed25519KeyPair::generate().unwrap(),
            id_claims: with(common.clone(), json!({"aud": "console", "name": "Night shift"})).into(),
            access_claims: with(common, json!({"aud": "mullion", "azp": "console", "groups": ["support"]}))
                .into(),
        });
        let metadata = json!({
            "issuer": url,
            "jwks_uri": format!("{url}/keys"),
            "authorization_endpoint": format!("{url}/authorize"),
            "token_endpoint": format!("{url}/token"),
            "userinfo_endpoint": format!("{url}/userinfo"),
        });
        let keys = json!({"keys": [{"kty": "OKP", "crv": "Ed25519", "kid": "k", "x": URL_SAFE_NO_PAD.encode(signer.key.public_key())}]});
        let authorize = async |Query(asked): Query<Fields>| {
            Redirect::to(&format!(
                "{}?code={}&state={}",
                asked["redirect_uri"], asked["nonce"], asked["state"]
            ))
        };
        let answers = Arc::new(Mutex::new(Answers::default()));
        let (current, of_token, of_userinfo) = (signer.clone(), answers.clone(), answers.clone());
        let userinfo = async move || {
            let answers = of_userinfo.lock();
            let status = if answers.userinfo_is_down { StatusCode::BAD_GATEWAY } else { answers.status };
            (status, Json(answers.userinfo.clone()))
        };
        let token = async move |Form(asked): Form<Fields>| {
            let (mut answers, spent) = (of_token.lock(), asked.get("refresh_token"));
            if answers.status != StatusCode::OK
                || spent.is_some_and(|it| *it != answers.refreshes.to_string())
            {
                return (answers.status, Json(json!({"error": "invalid_grant"})));
            }
            answers.refreshes += usize::from(spent.is_some());
            let id_claims = with(current.id_claims.lock().clone(), json!({"nonce": asked.get("code")}));
            let access_token = match current.access_claims.lock().clone() {
                Value::String(opaque) => opaque,
                claims => current.sign(claims),
            };
            let id_token =
                (spent.is_none() || !answers.refreshes_without_id_token).then(|| current.sign(id_claims));
            let refresh_token = (!answers.gives_no_refresh_token).then(|| answers.refreshes.to_string());
            (
                StatusCode::OK,
                Json(
                    json!({"id_token": id_token, "access_token": access_token, "refresh_token": refresh_token}),
                ),
            )
        };
        let site = Router::new()
            .route("/.well-known/openid-configuration", get(Json(with(metadata, changes))))
            .route("/keys", get(Json(keys)))
            .route("/authorize", get(authorize))
            .route("/userinfo", get(userinfo))
            .route("/token", post(token));
        tokio::spawn(async { axum::serve(listener, site).await });

        Self { trusted: trusting([settings(&url)]), url, answers, signer }
    }

    pub fn change_id_token(&self, changes: Value) {
        let mut claims = self.signer.id_claims.lock();
        *claims = with(claims.take(), changes);
    }

    pub fn change_access_token(&self, changes: Value) {
        let mut claims = self.signer.access_claims.lock();
        *claims =
            if changes.is_string() || claims.is_string() { changes } else { with(claims.take(), changes) };
    }

    /// An access token that differs from the console's by `changes`, and by being an MCP client's.
    pub fn client_token(&self, changes: Value) -> String {
        let claims = with(self.signer.access_claims.lock().clone(), json!({"azp": "editor"}));
        self.signer.sign(with(claims, changes))
    }

    /// Goes to the issuer, and gives the address that it sends the browser back to.
    pub async fn visit(&self, browser: &mut Browser) -> String {
        let redirect =
            browser.get(&format!("/console/sign-in/issuer?url={}&next=/console/tools", self.url)).await;
        Browser::new(&self.url).get(redirect.is(303).header("location")).await.header("location").to_owned()
    }

    pub async fn sign_in(&self, browser: &mut Browser) -> Page {
        let callback = self.visit(browser).await;
        browser.get(&callback).await
    }

    pub fn settings(&self) -> IssuerSettings {
        settings(&self.url)
    }
}

fn settings(url: &str) -> IssuerSettings {
    let mut settings = IssuerSettings::new(url, "mullion");
    settings.client_id = Some("console".into());
    settings
}

pub fn trusting(settings: impl IntoIterator<Item = IssuerSettings>) -> Issuers {
    Issuers::new(&"http://localhost/mcp".parse().unwrap(), settings).unwrap()
}
