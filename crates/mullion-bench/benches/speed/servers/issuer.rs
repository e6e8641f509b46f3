//! An issuer on loopback, and one token of its making.

use std::time::SystemTime;

use anyhow::Result;
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::rsa::KeySize;
use aws_lc_rs::signature::{KeyPair, RSA_PKCS1_SHA256, RsaKeyPair};
use axum::routing::get;
use axum::{Json, Router};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::json;
use tokio::net::TcpListener;

pub const AUDIENCE: &str = "http://127.0.0.1/mcp";

pub struct Issuer {
    pub url: String,
    /// An RS256 token for a member of the group `bench`.
    pub token: String,
}

impl Issuer {
    pub async fn start() -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        let key = RsaKeyPair::generate(KeySize::Rsa2048)?;
        let keys = Json(json!({ "keys": [{
            "kty": "RSA",
            "kid": "only",
            "n": encode(key.public_key().modulus().big_endian_without_leading_zero()),
            "e": encode(key.public_key().exponent().big_endian_without_leading_zero()),
        }] }));
        let metadata = Json(json!({ "issuer": url, "jwks_uri": format!("{url}/keys") }));
        let routes =
            Router::new().route("/.well-known/openid-configuration", get(metadata)).route("/keys", get(keys));
        tokio::spawn(axum::serve(listener, routes).into_future());

        let expires = SystemTime::UNIX_EPOCH.elapsed()?.as_secs() + 24 * 60 * 60;
        let header = json!({ "alg": "RS256", "kid": "only", "typ": "JWT" });
        let claims =
            json!({ "iss": url, "aud": AUDIENCE, "sub": "analyst", "exp": expires, "groups": ["bench"] });
        let signed = format!("{}.{}", encode(header.to_string()), encode(claims.to_string()));
        let mut signature = vec![0; key.public_modulus_len()];
        key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature)?;
        Ok(Self { url, token: format!("{signed}.{}", encode(signature)) })
    }
}

fn encode(bytes: impl AsRef<[u8]>) -> String {
    URL_SAFE_NO_PAD.encode(bytes)
}
