//! What a token endpoint gives.

use std::time::Duration;

use http::HeaderValue;
use oauth2::basic::BasicTokenType;
use oauth2::{AccessToken, RefreshToken, Scope, TokenResponse};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::credentials::clock::unix_time;

/// A token is refreshed this long before it expires, or halfway through a shorter life.
const REFRESH_MARGIN_SECONDS: u64 = 60;

/// A login's tokens. The stored names are those of the first release.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tokens {
    /// `None` once the login has ended.
    #[serde(rename = "token_response")]
    reply: Option<TokenReply>,
    #[serde(rename = "token_received_at")]
    received_at: Option<u64>,
    /// The scopes that were asked for.
    #[serde(rename = "granted_scopes")]
    pub scopes: Vec<String>,
}

/// Only what is used is read, since real servers get `token_type` and `scope` wrong.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TokenReply {
    access_token: AccessToken,
    refresh_token: Option<RefreshToken>,
    #[serde(default, deserialize_with = "seconds")]
    expires_in: Option<u64>,
}

/// Some servers send a string or a fraction.
fn seconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    let seconds = match Value::deserialize(deserializer)? {
        Value::String(text) => text.parse().ok(),
        other => other.as_f64(),
    };
    Ok(seconds.filter(|it| *it >= 0.0).map(|it| it as u64))
}

impl TokenResponse for TokenReply {
    type TokenType = BasicTokenType;

    fn access_token(&self) -> &AccessToken {
        &self.access_token
    }

    fn token_type(&self) -> &BasicTokenType {
        &BasicTokenType::Bearer
    }

    fn expires_in(&self) -> Option<Duration> {
        self.expires_in.map(Duration::from_secs)
    }

    fn refresh_token(&self) -> Option<&RefreshToken> {
        self.refresh_token.as_ref().filter(|token| !token.secret().is_empty())
    }

    fn scopes(&self) -> Option<&Vec<Scope>> {
        None
    }
}

impl Tokens {
    pub(super) fn new(reply: TokenReply, scopes: Vec<String>) -> Self {
        Self { reply: Some(reply), received_at: Some(unix_time()), scopes }
    }

    /// A server that does not rotate the refresh token leaves it out of its reply.
    pub(super) fn refreshed(&self, mut reply: TokenReply) -> Self {
        if reply.refresh_token().is_none() {
            reply.refresh_token = self.refresh_token().map(|token| RefreshToken::new(token.to_owned()));
        }
        Self::new(reply, self.scopes.clone())
    }

    pub fn discard(&mut self) {
        self.reply = None;
    }

    pub fn access_token(&self) -> Option<&str> {
        Some(self.reply.as_ref()?.access_token.secret())
    }

    /// The `Authorization` header.
    pub fn header(&self) -> Option<HeaderValue> {
        HeaderValue::try_from(format!("Bearer {}", self.access_token()?)).ok()
    }

    pub fn refresh_token(&self) -> Option<&str> {
        Some(self.reply.as_ref()?.refresh_token()?.secret())
    }

    /// Whether the access token works, or can be replaced.
    pub fn are_usable(&self) -> bool {
        self.reply.is_some() && (self.refresh_token().is_some() || !self.have_expired())
    }

    pub fn have_expired(&self) -> bool {
        self.lifetime().is_some_and(|(left, _)| left == 0)
    }

    pub fn need_refresh(&self) -> bool {
        self.refresh_token().is_some() && self.expire_soon()
    }

    pub fn expire_soon(&self) -> bool {
        self.lifetime().is_some_and(|(left, whole)| left <= REFRESH_MARGIN_SECONDS.min(whole / 2))
    }

    /// The seconds that the access token has left, and that it had at first.
    fn lifetime(&self) -> Option<(u64, u64)> {
        let whole = self.reply.as_ref()?.expires_in?;
        Some((self.received_at?.saturating_add(whole).saturating_sub(unix_time()), whole))
    }
}
