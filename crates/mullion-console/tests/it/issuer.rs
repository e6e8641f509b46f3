//! An issuer that signs in whoever comes, with the claims that it was last given.

use std::collections::HashMap;
use std::sync::Arc;

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use axum::extract::Query;
use axum::response::Redirect;
use axum::routing::{get, post};
use axum::{Form, Json, Router};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use mullion_oidc::{IssuerSettings, Issuers};
use parking_lot::Mutex;
use serde_json::{Value, json};

type Fields = HashMap<String, String>;

pub struct Issuer {
    pub url: String,
    pub claims: Arc<Mutex<Value>>,
    pub trusted: Issuers,
}

impl Issuer {
    pub async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        // To a browser, this name is another site than the console's.
        let url = format!("http://localhost:{}", listener.local_addr().unwrap().port());
        let expires = jiff::Timestamp::now().as_second() + 3600;
        let claims = json!({"iss": url, "aud": "console", "sub": "u1", "exp": expires, "name": "Night shift", "groups": ["support"]});
        let (claims, key) = (Arc::new(Mutex::new(claims)), Arc::new(Ed25519KeyPair::generate().unwrap()));
        let metadata = json!({
            "issuer": url,
            "jwks_uri": format!("{url}/keys"),
            "authorization_endpoint": format!("{url}/authorize"),
            "token_endpoint": format!("{url}/token"),
        });
        let keys = json!({"keys": [{"kty": "OKP", "crv": "Ed25519", "kid": "k", "x": URL_SAFE_NO_PAD.encode(key.public_key())}]});
        let authorize = async |Query(asked): Query<Fields>| {
            Redirect::to(&format!(
                "{}?code={}&state={}",
                asked["redirect_uri"], asked["nonce"], asked["state"]
            ))
        };
        let current = claims.clone();
        let token = async move |Form(asked): Form<Fields>| {
            let mut claims = current.lock().clone();
            claims["nonce"] = json!(asked["code"]);
            let parts = [json!({"alg": "EdDSA", "kid": "k"}), claims];
            let signed = parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
            Json(
                json!({"id_token": format!("{signed}.{}", URL_SAFE_NO_PAD.encode(key.sign(signed.as_bytes())))}),
            )
        };
        let site = Router::new()
            .route("/.well-known/openid-configuration", get(Json(metadata)))
            .route("/keys", get(Json(keys)))
            .route("/authorize", get(authorize))
            .route("/token", post(token));
        tokio::spawn(async { axum::serve(listener, site).await });

        Self { trusted: trusting([settings(&url)]), url, claims }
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
