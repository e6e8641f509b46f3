//! The JWT that says who calls.

use jsonwebtoken::{Algorithm, Header};
use serde::Serialize;
use url::Url;

use super::keys::{PrivateKey, TOKEN_LIFETIME_SECONDS};
use super::subject::Subject;
use crate::credentials::clock::unix_time;
use crate::credentials::error::{Error, Result};

#[derive(Serialize)]
struct Claims<'a> {
    iss: &'a str,
    aud: &'a str,
    iat: u64,
    exp: u64,
    #[serde(flatten)]
    subject: &'a Subject,
}

#[derive(Clone)]
pub(super) struct Jwt {
    pub text: String,
    key_id: String,
    issued_at: u64,
}

impl Jwt {
    pub fn sign(key: &PrivateKey, issuer: &str, audience: &str, subject: &Subject) -> Result<Self> {
        let header = Header { kid: Some(key.id.clone()), ..Header::new(Algorithm::ES256) };
        let iat = unix_time();
        let claims = Claims { iss: issuer, aud: audience, iat, exp: iat + TOKEN_LIFETIME_SECONDS, subject };
        let text = jsonwebtoken::encode(&header, &claims, &key.encoding_key()?).map_err(Error::signing)?;
        Ok(Self { text, key_id: key.id.clone(), issued_at: iat })
    }

    /// Whether it may be sent again while `key` is the one that signs.
    pub fn is_fresh(&self, key: &PrivateKey) -> bool {
        self.key_id == key.id && unix_time().abs_diff(self.issued_at) < TOKEN_LIFETIME_SECONDS / 2
    }
}

/// A server's URL as tokens name it: with no login or fragment, and no slash after a bare host.
pub(in crate::credentials) fn audience(url: &str) -> String {
    let Ok(mut url) = Url::parse(url) else { return url.to_owned() };
    let _ = (url.set_username(""), url.set_password(None));
    url.set_fragment(None);
    if url.path() == "/" && url.query().is_none() { url.origin().ascii_serialization() } else { url.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_audience_is_the_url_without_a_login() {
        for (url, expected) in [
            ("https://a.example/mcp", "https://a.example/mcp"),
            ("https://a.example/mcp/?org=1#top", "https://a.example/mcp/?org=1"),
            ("http://me:secret@a.example:8080/", "http://a.example:8080"),
        ] {
            assert_eq!(audience(url), expected);
        }
    }
}
