//! A person's sign-in at an issuer, for as long as the issuer renews it.
//!
//! The claims are those of the access token if it is a JWT for the endpoint, or else of the userinfo endpoint. The
//! ID token supplies the rest.

use std::time::{SystemTime, UNIX_EPOCH};

use oauth2::RefreshToken;
use serde::{Deserialize, Serialize};

use super::client::{Client, Extras, PendingSignIn};
use super::error::SignInError;
use super::token_endpoint::ClientAuth;
use super::verify_id_token;
use crate::admission::deciding_claims;
use crate::claims::Claims;
use crate::issuers::Issuers;
use crate::token::{Purpose, Token};

/// What describes a token and not its user, and would only make Mullion's own tokens longer.
const TOKEN_CLAIMS: [&str; 20] = [
    "aio",
    "appid",
    "at_hash",
    "aud",
    "auth_time",
    "azp",
    "c_hash",
    "cid",
    "client_id",
    "exp",
    "iat",
    "jti",
    "nbf",
    "nonce",
    "picture",
    "rh",
    "s_hash",
    "scope",
    "sid",
    "uti",
];

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct IssuerSession {
    issuer: String,
    extras: Extras,
    client_auth: ClientAuth,
    access_token: String,
    refresh_token: Option<RefreshToken>,
    /// The latest ID token's subject and expiry.
    id_token: Option<(String, SystemTime)>,
    /// The claims that only that ID token had.
    id_claims: Claims,
    has_had_userinfo: bool,
}

impl IssuerSession {
    /// Finishes a sign-in, and gives the person's claims.
    pub async fn start(
        issuers: &Issuers,
        pending: &PendingSignIn,
        query: &str,
    ) -> Result<(Self, Claims), SignInError> {
        let (client, tokens) = issuers.redeem(pending, query).await?;
        let mut session = Self {
            issuer: pending.issuer.clone(),
            extras: pending.extras,
            client_auth: tokens.client_auth,
            access_token: tokens.access_token.into_secret(),
            refresh_token: tokens.refresh_token,
            id_token: None,
            id_claims: Claims::default(),
            has_had_userinfo: false,
        };
        let claims = session.claims(&client, tokens.id_token, Some(&pending.nonce)).await?;
        client.issuer.note_missing_groups(&claims);
        Ok((session, claims))
    }

    /// Asks the issuer for the person's current claims. The session may have new tokens even if this fails.
    pub async fn renew(&mut self, issuers: &Issuers) -> Result<Claims, SignInError> {
        let client = Client::new(issuers, &self.issuer).await?;
        let mut id_token = None;
        if let Some(refresh_token) = &self.refresh_token {
            let tokens = client.refresh(refresh_token, self.extras, self.client_auth).await?;
            self.access_token = tokens.access_token.into_secret();
            self.refresh_token = tokens.refresh_token.or(self.refresh_token.take());
            id_token = tokens.id_token;
        }
        self.claims(&client, id_token, None).await
    }

    /// When the latest ID token expires.
    pub fn expires(&self) -> Option<SystemTime> {
        self.id_token.as_ref().map(|(_, expires)| *expires)
    }

    async fn claims(
        &mut self,
        client: &Client<'_>,
        id_token: Option<String>,
        nonce: Option<&str>,
    ) -> Result<Claims, SignInError> {
        let new_id_claims = match id_token.filter(|_| client.speaks_openid()) {
            Some(text) => Some(self.accept_id_token(verify_id_token(client, &text, nonce).await?)?),
            None => None,
        };
        let mut claims = about_the_user(self.current_claims(client).await?.unwrap_or_default());
        if let Some(new) = new_id_claims {
            self.id_claims = about_the_user(new);
            self.id_claims.0.retain(|name, _| !claims.all().contains_key(name));
        }
        let mut deciding = deciding_claims(&client.issuer.settings).chain(["sub"]);
        let is_outdated = self.expires().is_some_and(|expires| expires <= SystemTime::now());
        if is_outdated
            && let Some(claim) = deciding.find(|claim| self.id_claims.has(claim) && !claims.has(claim))
        {
            return Err(SignInError::refused(&format!(
                "only its ID token has the claim {claim}, and it gives no new one"
            )));
        }
        for (name, value) in self.id_claims.all() {
            claims.0.entry(name).or_insert_with(|| value.clone());
        }
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
        claims.0.extend([("iss".to_owned(), self.issuer.clone().into()), ("iat".to_owned(), now.into())]);
        Ok(claims)
    }

    fn accept_id_token(&mut self, claims: Claims) -> Result<Claims, SignInError> {
        let subject = claims.text("sub").unwrap_or_default();
        self.check_subject(subject)?;
        self.id_token = Some((subject.to_owned(), claims.time("exp")?.unwrap_or(UNIX_EPOCH)));
        Ok(claims)
    }

    /// What the access token says, or opens. `None` if the ID token is all that there is.
    async fn current_claims(&mut self, client: &Client<'_>) -> Result<Option<Claims>, SignInError> {
        let settings = &client.issuer.settings;
        let is_for_endpoint = |token: &Token<'_>| {
            !settings.audience.is_empty()
                && token.claims.text("iss") == Some(&settings.url)
                && token
                    .claims
                    .list("aud")
                    .is_ok_and(|audiences| audiences.contains(&settings.audience.as_str()))
        };
        if let Some(token) = Token::parse(&self.access_token, Purpose::Access).ok().filter(is_for_endpoint) {
            client.issuer.verify(&token, &settings.audience).await?;
            return Ok(Some(token.claims));
        }
        match client.userinfo(&self.access_token).await {
            Ok(Some(claims)) => {
                self.check_subject(claims.text("sub").unwrap_or_default())?;
                self.has_had_userinfo = true;
                Ok(Some(claims))
            }
            // An opaque token for the endpoint does not open the userinfo endpoint.
            Err(SignInError::Refused(_)) if self.extras.resource && !self.has_had_userinfo => Ok(None),
            other => other,
        }
    }

    fn check_subject(&self, subject: &str) -> Result<(), SignInError> {
        match &self.id_token {
            Some((known, _)) if known != subject => {
                Err(SignInError::Invalid("it is about another user".into()))
            }
            _ => Ok(()),
        }
    }
}

fn about_the_user(Claims(mut claims): Claims) -> Claims {
    claims.retain(|name, value| !TOKEN_CLAIMS.contains(&name.as_str()) && !value.is_null());
    Claims(claims)
}
