//! Signing a person in to a web page: the authorization-code flow, with PKCE, state and nonce.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use mullion::TokenError;
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use url::{Url, form_urlencoded};

use crate::discovery::Metadata;
use crate::issuer::Issuer;
use crate::token::{Purpose, Token, invalid};
use crate::{Identity, Issuers, fetch};

const TIME_TO_FINISH: Duration = Duration::from_secs(10 * 60);

/// A sign-in that has begun. Keep it for the one browser that began it, where nobody can read or change it
/// (a sealed `HttpOnly`, `SameSite=Lax` cookie), and drop it when that browser comes back.
#[derive(Clone, Serialize, Deserialize)]
pub struct PendingSignIn {
    issuer: String,
    redirect_uri: Url,
    state: String,
    nonce: String,
    code_verifier: String,
    expires: SystemTime,
}

impl fmt::Debug for PendingSignIn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PendingSignIn").field("issuer", &self.issuer).finish_non_exhaustive()
    }
}

/// Why a person is not signed in. The text may be shown to that person, escaped: some of it is the issuer's.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SignInError {
    /// No issuer has that URL and a `client_id`.
    #[error("that issuer is not set up for signing in")]
    UnknownIssuer,
    /// The person took more than ten minutes.
    #[error("the sign-in took too long: start again")]
    Expired,
    /// What came back is not a sound answer to this sign-in.
    #[error("the answer to the sign-in is not valid: {0}")]
    Invalid(String),
    /// The issuer said no.
    #[error("the issuer refused the sign-in: {0}")]
    Refused(String),
    /// The issuer cannot be reached, or lacks what the flow needs.
    #[error("signing in is not possible now: {0}")]
    Unavailable(String),
}

impl From<TokenError> for SignInError {
    fn from(error: TokenError) -> Self {
        match error {
            TokenError::Unavailable(why) => Self::Unavailable(why),
            other => Self::Invalid(other.to_string()),
        }
    }
}

impl Issuers {
    /// The URLs of the issuers that have a `client_id`, and so can sign a person in.
    pub fn sign_in_choices(&self) -> impl Iterator<Item = &str> {
        let with_client = self.iter().filter(|issuer| issuer.settings.client_id.is_some());
        with_client.map(|issuer| issuer.settings.url.as_str())
    }

    /// Begins a sign-in at `issuer`. Gives the URL to send the browser to, which comes back to `redirect_uri`.
    pub async fn begin_sign_in(
        &self,
        issuer: &str,
        redirect_uri: &Url,
    ) -> Result<(Url, PendingSignIn), SignInError> {
        let client = Client::of(self, issuer).await?;
        let pending = PendingSignIn {
            issuer: issuer.to_owned(),
            redirect_uri: redirect_uri.clone(),
            state: random()?,
            nonce: random()?,
            code_verifier: random()?,
            expires: SystemTime::now() + TIME_TO_FINISH,
        };
        Ok((client.authorization_url(&pending)?, pending))
    }

    /// Finishes a sign-in, given the query string with which the browser came back.
    ///
    /// The identity is the ID token's, read by the same settings as an access token.
    pub async fn finish_sign_in(
        &self,
        pending: &PendingSignIn,
        query: &str,
    ) -> Result<Identity, SignInError> {
        if pending.expires <= SystemTime::now() {
            return Err(SignInError::Expired);
        }
        let client = Client::of(self, &pending.issuer).await?;
        let code = client.code_in(query, pending)?;
        let id_token = client.redeem(&code, pending).await?;
        Ok(client.identify(&id_token, pending).await?)
    }
}

/// Mullion as a client of one issuer.
struct Client<'a> {
    issuer: &'a Issuer,
    id: &'a str,
    metadata: Arc<Metadata>,
}

impl<'a> Client<'a> {
    async fn of(issuers: &'a Issuers, url: &str) -> Result<Self, SignInError> {
        let issuer = issuers.find(url).ok_or(SignInError::UnknownIssuer)?;
        let id = issuer.settings.client_id.as_deref().ok_or(SignInError::UnknownIssuer)?;
        let published =
            issuer.cache.current().await.map_err(|_| unavailable("the issuer does not answer"))?;
        Ok(Self { issuer, id, metadata: Arc::clone(&published.metadata) })
    }

    fn authorization_url(&self, pending: &PendingSignIn) -> Result<Url, SignInError> {
        // Some issuers do PKCE without saying so. Where one ignores it, the nonce still ties the code to the browser.
        if lists(&self.metadata.code_challenge_methods_supported, "S256") == Some(false) {
            return Err(unavailable("the issuer does not support PKCE with S256"));
        }
        let endpoint = self.metadata.authorization_endpoint.clone();
        let mut url = endpoint.ok_or_else(|| unavailable("the issuer has no authorization endpoint"))?;
        let mut scopes = vec!["openid"];
        scopes
            .extend(self.issuer.settings.client_scopes.iter().map(String::as_str).filter(|&s| s != "openid"));
        url.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("client_id", self.id),
            ("redirect_uri", pending.redirect_uri.as_str()),
            ("scope", &scopes.join(" ")),
            ("state", &pending.state),
            ("nonce", &pending.nonce),
            ("code_challenge", &URL_SAFE_NO_PAD.encode(Sha256::digest(&pending.code_verifier))),
            ("code_challenge_method", "S256"),
        ]);
        Ok(url)
    }

    /// Nothing in the query, not even an error, is used before it is known to answer this sign-in.
    fn code_in(&self, query: &str, pending: &PendingSignIn) -> Result<String, SignInError> {
        let parameter = |name: &str| {
            let mut values = form_urlencoded::parse(query.as_bytes()).filter(|(key, _)| key == name);
            match (values.next(), values.next()) {
                (first, None) => Ok(first.map(|(_, value)| value.into_owned())),
                _ => Err(SignInError::Invalid(format!("it has `{name}` twice"))),
            }
        };
        if !is_same(parameter("state")?.as_deref(), &pending.state) {
            return Err(SignInError::Invalid("it belongs to another sign-in".into()));
        }
        // RFC 9207: one issuer must not get another's code.
        let is_from_issuer = match parameter("iss")? {
            Some(named) => named == pending.issuer,
            None => !self.metadata.authorization_response_iss_parameter_supported,
        };
        if !is_from_issuer {
            return Err(SignInError::Invalid("it does not name the issuer that was asked".into()));
        }
        if let Some(error) = parameter("error")? {
            return Err(refused(&error, parameter("error_description")?.as_deref()));
        }
        parameter("code")?.ok_or_else(|| SignInError::Invalid("it has no code".into()))
    }

    /// Exchanges the code for an ID token.
    async fn redeem(&self, code: &str, pending: &PendingSignIn) -> Result<String, SignInError> {
        #[derive(Deserialize)]
        struct Tokens {
            id_token: Option<String>,
            error: Option<String>,
        }

        let endpoint = self.metadata.token_endpoint.as_ref();
        let endpoint = endpoint.ok_or_else(|| unavailable("the issuer has no token endpoint"))?;
        let failed = |why: String| {
            tracing::warn!(issuer = pending.issuer, why, "cannot redeem a sign-in's code");
            unavailable("the issuer does not answer")
        };
        let mut request = fetch::client_for(endpoint).await.map_err(failed)?.post(endpoint.clone());
        let mut form = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", pending.redirect_uri.as_str()),
            ("code_verifier", &pending.code_verifier),
        ];
        let takes_basic = lists(&self.metadata.token_endpoint_auth_methods_supported, "client_secret_basic");
        match self.issuer.settings.client_secret.as_ref().map(ExposeSecret::expose_secret) {
            None => form.push(("client_id", self.id)),
            Some(secret) if takes_basic == Some(false) => {
                form.extend([("client_id", self.id), ("client_secret", secret)]);
            }
            Some(secret) => request = request.basic_auth(form_encoded(self.id), Some(form_encoded(secret))),
        }
        let answer = fetch::send(request.form(&form)).await.map_err(failed)?;
        // Neither the body nor an error's description is passed on: they may repeat the code or the secret.
        match serde_json::from_slice(&answer.body) {
            Ok(Tokens { error: Some(error), .. }) => Err(refused(&error, None)),
            Ok(Tokens { id_token, .. }) if answer.status.is_success() => {
                id_token.ok_or_else(|| SignInError::Invalid("it has no ID token".into()))
            }
            _ => Err(failed(format!("it answered {} without tokens", answer.status))),
        }
    }

    async fn identify(&self, id_token: &str, pending: &PendingSignIn) -> Result<Identity, TokenError> {
        let token = Token::parse(id_token, Purpose::Id)?;
        if !is_same(token.claims.text("nonce"), &pending.nonce) {
            return Err(invalid("the ID token belongs to another sign-in"));
        }
        let needs_party = token.claims.has("azp") || token.claims.list("aud")?.len() > 1;
        if needs_party && token.claims.text("azp") != Some(self.id) {
            return Err(invalid("the ID token was given to another client"));
        }
        self.issuer.identify(&token, self.id).await
    }
}

/// Whether a list in the metadata has `entry`, if the list is there.
fn lists(list: &Option<Vec<String>>, entry: &str) -> Option<bool> {
    list.as_ref().map(|list| list.iter().any(|listed| listed == entry))
}

fn is_same(given: Option<&str>, secret: &str) -> bool {
    given.is_some_and(|given| given.as_bytes().ct_eq(secret.as_bytes()).into())
}

fn random() -> Result<String, SignInError> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|_| unavailable("the system gives no random numbers"))?;
    Ok(URL_SAFE_NO_PAD.encode(bytes))
}

/// RFC 6749, section 2.3.1.
fn form_encoded(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

fn unavailable(why: &str) -> SignInError {
    SignInError::Unavailable(why.into())
}

/// The issuer's words, as one short line.
fn refused(error: &str, description: Option<&str>) -> SignInError {
    let words =
        description.map_or_else(|| error.to_owned(), |description| format!("{error} ({description})"));
    SignInError::Refused(words.chars().take(300).map(|c| if c.is_control() { ' ' } else { c }).collect())
}
