//! Signing a person in to a web page: the authorization-code flow, with PKCE, state and nonce.

mod client;
mod error;
mod session;
mod token_endpoint;
mod userinfo;

use std::time::SystemTime;

use mullion::TokenError;
use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;
use url::{Url, form_urlencoded};

pub use self::client::PendingSignIn;
use self::client::{Client, Extras};
pub use self::error::SignInError;
pub(crate) use self::session::IssuerSession;
use self::token_endpoint::Tokens;
use crate::claims::{Claims, invalid};
use crate::identity::{Identity, display_name};
use crate::issuers::Issuers;
use crate::token::{Purpose, Token};

/// What a person signs in for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum SignInPurpose {
    /// A session in a browser.
    Page,
    /// A grant to a client, which lasts while the issuer renews the sign-in.
    Grant,
}

/// Which of a person's accounts at an issuer signs in.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum AccountChoice {
    /// The one that the browser is signed in to there, if any.
    #[default]
    Current,
    /// The issuer asks, as it should after a sign-out.
    Ask,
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
        Client::new(self, issuer)
            .await?
            .authorize(redirect_uri, Extras { resource: true, ..Extras::default() })
    }

    /// As [`begin_sign_in`](Self::begin_sign_in). If Mullion is its own authorization server, the sign-in needs no
    /// access token that this server can read, and
    /// [`AuthorizationServer::finish_sign_in`](crate::AuthorizationServer::finish_sign_in) finishes it.
    pub async fn begin_sign_in_for(
        &self,
        purpose: SignInPurpose,
        account: AccountChoice,
        issuer: &str,
        redirect_uri: &Url,
    ) -> Result<(Url, PendingSignIn), SignInError> {
        let client = Client::new(self, issuer).await?;
        let extras = Extras {
            resource: !client.issuer.settings.audience.is_empty(),
            claim_scopes: self.has_authorization_server(),
            offline_access: purpose == SignInPurpose::Grant,
            account_choice: account == AccountChoice::Ask,
        };
        client.authorize(redirect_uri, extras)
    }

    /// Begins again, asking for less, if `query` says that the issuer declined something that a sign-in can do without.
    pub async fn begin_sign_in_again(
        &self,
        pending: &PendingSignIn,
        query: &str,
    ) -> Option<(Url, PendingSignIn)> {
        let client =
            Client::new(self, &pending.issuer).await.ok().filter(|_| self.has_authorization_server())?;
        let Err(SignInError::Refused(words)) = read_code(&client, query, pending) else { return None };
        let asked = pending.extras;
        let fewer = match words.split(' ').next()? {
            "invalid_target" => Extras { resource: false, ..asked },
            // The groups are given up last.
            "invalid_scope" if asked.offline_access => Extras { offline_access: false, ..asked },
            "invalid_scope" => Extras { claim_scopes: false, ..asked },
            _ => asked,
        };
        client.authorize(pending.redirect_uri.url(), fewer).ok().filter(|_| fewer != asked)
    }

    /// Trades the code in `query` for tokens.
    async fn redeem(
        &self,
        pending: &PendingSignIn,
        query: &str,
    ) -> Result<(Client<'_>, Tokens), SignInError> {
        if pending.expires <= SystemTime::now() {
            return Err(SignInError::Expired);
        }
        let client = Client::new(self, &pending.issuer).await?;
        let tokens = client.exchange_code(read_code(&client, query, pending)?, pending).await?;
        if client.speaks_openid() && tokens.id_token.is_none() {
            return Err(SignInError::Invalid("it has no ID token".into()));
        }
        Ok((client, tokens))
    }

    /// Finishes a sign-in, given the query string with which the browser came back.
    ///
    /// The identity is read from an access token for the endpoint, exactly as a client's is. The ID token only
    /// ties the answer to this sign-in, and gives the name to show.
    pub async fn finish_sign_in(
        &self,
        pending: &PendingSignIn,
        query: &str,
    ) -> Result<Identity, SignInError> {
        Ok(self.finish_sign_in_with_token(pending, query).await?.0)
    }

    /// Like [`finish_sign_in`](Self::finish_sign_in), and also gives the access token, for
    /// [`Endpoint::sign_in`](mullion::Endpoint::sign_in).
    pub async fn finish_sign_in_with_token(
        &self,
        pending: &PendingSignIn,
        query: &str,
    ) -> Result<(Identity, SecretString), SignInError> {
        let (client, tokens) = self.redeem(pending, query).await?;
        let id_claims =
            verify_id_token(&client, &tokens.id_token.unwrap_or_default(), Some(&pending.nonce)).await?;

        let access_token = tokens.access_token.into_secret();
        let identified =
            async { client.issuer.identify(&Token::parse(&access_token, Purpose::Access)?).await };
        let mut identity = identified.await.map_err(|error| match error {
            TokenError::Invalid(why) => {
                tracing::warn!(issuer = pending.issuer, why, "refused the access token of a sign-in");
                SignInError::UnusableAccessToken(why)
            }
            other => other.into(),
        })?;
        identity.name = display_name(&id_claims).or(identity.name);
        Ok((identity, access_token.into()))
    }
}

/// Nothing in the query, not even an error, is used before it is known to answer this sign-in.
fn read_code(client: &Client<'_>, query: &str, pending: &PendingSignIn) -> Result<String, SignInError> {
    let parameter = |name: &str| {
        let mut values = form_urlencoded::parse(query.as_bytes()).filter(|(key, _)| key == name);
        match (values.next(), values.next()) {
            (first, None) => Ok(first.map(|(_, value)| value.into_owned())),
            _ => Err(SignInError::Invalid(format!("it has `{name}` twice"))),
        }
    };
    if !matches_secret(parameter("state")?.as_deref(), &pending.state) {
        return Err(SignInError::Invalid("it belongs to another sign-in".into()));
    }
    // RFC 9207: one issuer must not get another's code.
    match parameter("iss")? {
        Some(named) if named != pending.issuer => {
            let why = format!("it does not name the issuer that was asked, but {named:.200}");
            return Err(SignInError::Invalid(why));
        }
        None if client.metadata.authorization_response_iss_parameter_supported => {
            return Err(SignInError::Invalid("it does not name the issuer that was asked".into()));
        }
        _ => {}
    }
    match (parameter("error")?, parameter("error_description")?) {
        (Some(error), Some(description)) => Err(SignInError::refused(&format!("{error} ({description})"))),
        (Some(error), None) => Err(SignInError::refused(&error)),
        (None, _) => parameter("code")?.ok_or_else(|| SignInError::Invalid("it has no code".into())),
    }
}

/// One that comes with a refresh has no `nonce` to match.
async fn verify_id_token(client: &Client<'_>, text: &str, nonce: Option<&str>) -> Result<Claims, TokenError> {
    let checked = check_id_token(client, text, nonce).await;
    checked
        .inspect_err(|why| tracing::warn!(issuer = client.issuer.settings.url, %why, "refused an ID token"))
}

async fn check_id_token(client: &Client<'_>, text: &str, nonce: Option<&str>) -> Result<Claims, TokenError> {
    let token = Token::parse(text, Purpose::Id)?;
    if nonce.is_some_and(|nonce| !matches_secret(token.claims.text("nonce"), nonce)) {
        return Err(invalid("the ID token belongs to another sign-in"));
    }
    let needs_party = token.claims.has("azp") || token.claims.list("aud")?.len() > 1;
    if needs_party && token.claims.text("azp") != Some(client.id) {
        return Err(invalid("the ID token was given to another client"));
    }
    client.issuer.verify(&token, client.id).await?;
    Ok(token.claims)
}

fn matches_secret(given: Option<&str>, secret: &str) -> bool {
    given.is_some_and(|given| given.as_bytes().ct_eq(secret.as_bytes()).into())
}
