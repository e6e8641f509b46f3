//! An issuer on loopback whose documents a test can change, and keys to sign with.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::rsa::KeySize;
use aws_lc_rs::signature::{self, EcdsaKeyPair, Ed25519KeyPair, KeyPair, RsaKeyPair};
use axum::Router;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Redirect, Response};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use mullion::TokenError;
use mullion_oidc::{IssuerSettings, Issuers};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;

pub const AUDIENCE: &str = "https://mcp.example.com/mcp";
pub const OPENID: &str = "/.well-known/openid-configuration";

pub fn b64(bytes: impl AsRef<[u8]>) -> String {
    URL_SAFE_NO_PAD.encode(bytes)
}

pub fn now() -> u64 {
    jsonwebtoken::get_current_timestamp()
}

/// Moves the clock that ages keys. Tokens go by the wall clock, and do not age.
pub async fn pass_seconds(seconds: u64) {
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(seconds)).await;
    tokio::time::resume();
}

/// `base` with `changes` laid over it. A null removes.
pub fn with(mut base: Value, changes: Value) -> Value {
    let fields = base.as_object_mut().unwrap();
    fields.extend(changes.as_object().unwrap().clone());
    fields.retain(|_, value| !value.is_null());
    base
}

pub fn trusting(settings: impl IntoIterator<Item = IssuerSettings>) -> Issuers {
    Issuers::new(&AUDIENCE.parse().unwrap(), settings).unwrap()
}

/// `ok`, `unavailable`, or why the token is invalid.
pub async fn verdict(issuers: &Issuers, token: &str) -> String {
    match issuers.identify(token).await {
        Ok(_) => "ok".into(),
        Err(TokenError::Invalid(why)) => why,
        Err(_) => "unavailable".into(),
    }
}

type Signer = Box<dyn Fn(&[u8]) -> Vec<u8> + Send + Sync>;

/// Signs without the library under test.
pub struct Key {
    pub header: Value,
    pub jwk: Value,
    signer: Signer,
}

impl Key {
    pub fn new(kid: &str) -> Self {
        Self::elliptic(kid, "ES256", "P-256", &signature::ECDSA_P256_SHA256_FIXED_SIGNING)
    }

    pub fn elliptic(
        kid: &str,
        alg: &str,
        curve: &str,
        kind: &'static signature::EcdsaSigningAlgorithm,
    ) -> Self {
        let pair = EcdsaKeyPair::generate(kind).unwrap();
        let point = &pair.public_key().as_ref()[1..];
        let (x, y) = point.split_at(point.len() / 2);
        let jwk = json!({"kty": "EC", "crv": curve, "x": b64(x), "y": b64(y)});
        Self::of(kid, alg, jwk, move |text| pair.sign(&SystemRandom::new(), text).unwrap().as_ref().to_vec())
    }

    pub fn edwards(kid: &str) -> Self {
        let pair = Ed25519KeyPair::generate().unwrap();
        let jwk = json!({"kty": "OKP", "crv": "Ed25519", "x": b64(pair.public_key())});
        Self::of(kid, "EdDSA", jwk, move |text| pair.sign(text).as_ref().to_vec())
    }

    pub fn rsa(kid: &str, alg: &str, padding: &'static dyn signature::RsaEncoding) -> Self {
        let public = RSA.public_key();
        let (n, e) = (public.modulus(), public.exponent());
        let (n, e) = (n.big_endian_without_leading_zero(), e.big_endian_without_leading_zero());
        Self::of(kid, alg, json!({"kty": "RSA", "n": b64(n), "e": b64(e)}), move |text| {
            let mut signature = vec![0; RSA.public_modulus_len()];
            RSA.sign(padding, &SystemRandom::new(), text, &mut signature).unwrap();
            signature
        })
    }

    pub fn rs256(kid: &str) -> Self {
        Self::rsa(kid, "RS256", &signature::RSA_PKCS1_SHA256)
    }

    pub fn hs256(kid: &str, secret: &[u8]) -> Self {
        let key = aws_lc_rs::hmac::Key::new(aws_lc_rs::hmac::HMAC_SHA256, secret);
        let jwk = json!({"kty": "oct", "k": b64(secret)});
        Self::of(kid, "HS256", jwk, move |text| aws_lc_rs::hmac::sign(&key, text).as_ref().to_vec())
    }

    fn of(
        kid: &str,
        alg: &str,
        jwk: Value,
        signer: impl Fn(&[u8]) -> Vec<u8> + Send + Sync + 'static,
    ) -> Self {
        let header = json!({"alg": alg, "kid": kid, "typ": "JWT"});
        Self { header, jwk: with(jwk, json!({"kid": kid})), signer: Box::new(signer) }
    }

    pub fn sign(&self, claims: &Value) -> String {
        self.sign_with(json!({}), claims)
    }

    pub fn sign_with(&self, header_changes: Value, claims: &Value) -> String {
        let header = with(self.header.clone(), header_changes);
        let text = format!("{}.{}", b64(header.to_string()), b64(claims.to_string()));
        format!("{text}.{}", b64((self.signer)(text.as_bytes())))
    }
}

pub static RSA: LazyLock<RsaKeyPair> = LazyLock::new(|| RsaKeyPair::generate(KeySize::Rsa2048).unwrap());

#[derive(Clone)]
pub enum Page {
    Json(StatusCode, Value),
    Redirect(String),
    Hang,
}

#[derive(Clone)]
pub struct Request {
    pub path: String,
    pub authorization: Option<String>,
    pub body: String,
}

#[derive(Default)]
struct Site {
    pages: HashMap<String, Page>,
    requests: Vec<Request>,
    is_down: bool,
}

pub struct Mock {
    pub origin: String,
    pub url: String,
    pub key: Key,
    site: Arc<Mutex<Site>>,
}

impl Mock {
    /// An issuer at the root of its host, with OpenID discovery and one key.
    pub async fn start() -> Self {
        let mock = Self::undiscoverable("").await;
        mock.put(OPENID, mock.metadata());
        mock
    }

    pub async fn undiscoverable(path: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let site = Arc::new(Mutex::new(Site::default()));
        let served = Arc::clone(&site);
        let router = Router::new().fallback(move |uri, headers, body| answer(served, uri, headers, body));
        tokio::spawn(axum::serve(listener, router).into_future());
        let mock = Self { url: format!("{origin}{path}"), origin, key: Key::rs256("first"), site };
        mock.publish(&[&mock.key]);
        mock
    }

    pub fn metadata(&self) -> Value {
        json!({
            "issuer": self.url,
            "jwks_uri": format!("{}/jwks", self.origin),
            "authorization_endpoint": format!("{}/authorize?policy=staff", self.origin),
            "token_endpoint": format!("{}/token", self.origin),
        })
    }

    pub fn settings(&self) -> IssuerSettings {
        IssuerSettings::new(&self.url, AUDIENCE)
    }

    pub fn claims(&self, changes: Value) -> Value {
        with(
            json!({"iss": self.url, "aud": AUDIENCE, "sub": "u1", "iat": now(), "exp": now() + 3600}),
            changes,
        )
    }

    pub fn token(&self, changes: Value) -> String {
        self.key.sign(&self.claims(changes))
    }

    pub fn token_by(&self, key: &Key) -> String {
        key.sign(&self.claims(json!({})))
    }

    pub fn publish(&self, keys: &[&Key]) {
        self.put("/jwks", json!({"keys": keys.iter().map(|key| &key.jwk).collect::<Vec<_>>()}));
    }

    pub fn put(&self, path: &str, document: Value) {
        self.serve(path, Page::Json(StatusCode::OK, document));
    }

    pub fn serve(&self, path: &str, page: Page) {
        self.site.lock().pages.insert(path.into(), page);
    }

    pub fn set_down(&self, is_down: bool) {
        self.site.lock().is_down = is_down;
    }

    pub fn requests(&self) -> Vec<Request> {
        self.site.lock().requests.clone()
    }

    pub fn count(&self, path: &str) -> usize {
        self.requests().iter().filter(|request| request.path == path).count()
    }
}

async fn answer(site: Arc<Mutex<Site>>, uri: Uri, headers: HeaderMap, body: String) -> Response {
    let page = {
        let mut site = site.lock();
        let authorization =
            headers.get(header::AUTHORIZATION).map(|value| value.to_str().unwrap().to_owned());
        site.requests.push(Request { path: uri.path().into(), authorization, body });
        if site.is_down {
            return StatusCode::BAD_GATEWAY.into_response();
        }
        site.pages.get(uri.path()).cloned()
    };
    match page {
        Some(Page::Json(status, document)) => (status, axum::Json(document)).into_response(),
        Some(Page::Redirect(to)) => Redirect::temporary(&to).into_response(),
        Some(Page::Hang) => std::future::pending().await,
        None => StatusCode::NOT_FOUND.into_response(),
    }
}
