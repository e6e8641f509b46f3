//! Mullion as an OAuth client of one issuer.

use std::sync::Arc;
use std::time::{Duration, SystemTime};
use std::{fmt, io};

use oauth2::basic::{
    BasicErrorResponse, BasicRevocationErrorResponse, BasicTokenIntrospectionResponse, BasicTokenType,
};
use oauth2::{
    AccessToken, AuthType, AuthUrl, AuthorizationCode, ClientId, ClientSecret, CsrfToken, HttpRequest,
    HttpResponse, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, RefreshToken, RequestTokenError, Scope,
    StandardRevocableToken, TokenResponse, TokenUrl,
};
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use url::Url;

use super::error::SignInError;
use crate::discovery::Metadata;
use crate::fetch;
use crate::issuer::Issuer;
use crate::issuers::Issuers;

const TIME_TO_FINISH: Duration = Duration::from_secs(10 * 60);

type OAuthClient = oauth2::Client<
    BasicErrorResponse,
    Tokens,
    BasicTokenIntrospectionResponse,
    StandardRevocableToken,
    BasicRevocationErrorResponse,
>;

/// A sign-in that has begun. Keep it for the one browser that began it, where nobody can read or change it
/// (a sealed `HttpOnly`, `SameSite=Lax` cookie), and drop it when that browser comes back.
#[derive(Clone, Serialize, Deserialize)]
pub struct PendingSignIn {
    pub(super) issuer: String,
    redirect_uri: RedirectUrl,
    pub(super) state: String,
    pub(super) nonce: String,
    code_verifier: String,
    pub(super) expires: SystemTime,
}

impl fmt::Debug for PendingSignIn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PendingSignIn").field("issuer", &self.issuer).finish_non_exhaustive()
    }
}

pub(super) struct Client<'a> {
    pub issuer: &'a Issuer,
    pub id: &'a str,
    pub metadata: Arc<Metadata>,
    /// What the access token is asked for (RFC 8707).
    resource: &'a str,
}

impl<'a> Client<'a> {
    pub async fn new(issuers: &'a Issuers, url: &str) -> Result<Self, SignInError> {
        let issuer = issuers.find(url).ok_or(SignInError::UnknownIssuer)?;
        let id = issuer.settings.client_id.as_deref().ok_or(SignInError::UnknownIssuer)?;
        let documents = issuer.cache.current().await;
        let documents = documents.map_err(|_| SignInError::unavailable("the issuer does not answer"))?;
        // An issuer whose audiences are not URLs finds the audience by the endpoint's URL, as it does for clients.
        let audience = &issuer.settings.audience;
        let is_url = Url::parse(audience).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        let resource = if is_url { audience } else { &issuers.resource.resource };
        Ok(Self { issuer, id, metadata: Arc::clone(&documents.metadata), resource })
    }

    /// The URL to send the browser to.
    pub fn authorize(&self, redirect_uri: &Url) -> Result<(Url, PendingSignIn), SignInError> {
        // Some issuers do PKCE without saying so. Where one ignores it, the nonce still ties the code to the browser.
        if is_unsupported(&self.metadata.code_challenge_methods_supported, "S256") {
            return Err(SignInError::unavailable("the issuer does not support PKCE with S256"));
        }
        let Some(endpoint) = self.metadata.authorization_endpoint.clone() else {
            return Err(SignInError::unavailable("the issuer has no authorization endpoint"));
        };
        let redirect_uri = RedirectUrl::from_url(redirect_uri.clone());
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let nonce = CsrfToken::new_random().into_secret();
        let (url, state) = self
            .oauth(&redirect_uri)
            .set_auth_uri(AuthUrl::from_url(endpoint))
            .authorize_url(CsrfToken::new_random)
            .add_scopes(self.scopes())
            .set_pkce_challenge(challenge)
            .add_extra_param("nonce", &nonce)
            .add_extra_param("resource", self.resource)
            .url();
        let pending = PendingSignIn {
            issuer: self.issuer.settings.url.clone(),
            redirect_uri,
            state: state.into_secret(),
            nonce,
            code_verifier: verifier.into_secret(),
            expires: SystemTime::now() + TIME_TO_FINISH,
        };
        Ok((url, pending))
    }

    pub async fn exchange_code(&self, code: String, pending: &PendingSignIn) -> Result<Tokens, SignInError> {
        let Some(endpoint) = self.metadata.token_endpoint.clone() else {
            return Err(SignInError::unavailable("the issuer has no token endpoint"));
        };
        let client = self.oauth(&pending.redirect_uri).set_token_uri(TokenUrl::from_url(endpoint));
        let request = client
            .exchange_code(AuthorizationCode::new(code))
            .set_pkce_verifier(PkceCodeVerifier::new(pending.code_verifier.clone()))
            .add_extra_param("resource", self.resource);
        // Neither the body nor an error's description is passed on: they may repeat the code or the secret.
        let why = match request.request_async(&send).await {
            Ok(tokens) => return Ok(tokens),
            Err(RequestTokenError::ServerResponse(refusal)) => {
                return Err(SignInError::refused(refusal.error().as_ref()));
            }
            Err(RequestTokenError::Request(error)) => error.to_string(),
            Err(RequestTokenError::Parse(..)) => "its answer holds no tokens".to_owned(),
            Err(RequestTokenError::Other(why)) => why,
        };
        tracing::warn!(issuer = pending.issuer, why, "cannot exchange a sign-in's code");
        Err(SignInError::unavailable("the issuer gave no tokens, and the server's log has the cause"))
    }

    fn oauth(&self, redirect_uri: &RedirectUrl) -> OAuthClient {
        let mut client =
            OAuthClient::new(ClientId::new(self.id.to_owned())).set_redirect_uri(redirect_uri.clone());
        if let Some(secret) = &self.issuer.settings.client_secret {
            client = client.set_client_secret(ClientSecret::new(secret.expose_secret().to_owned()));
        }
        if is_unsupported(&self.metadata.token_endpoint_auth_methods_supported, "client_secret_basic") {
            client = client.set_auth_type(AuthType::RequestBody);
        }
        client
    }

    /// They include the scopes of MCP clients, since a token's audience and groups can depend on those.
    fn scopes(&self) -> Vec<Scope> {
        let mut scopes = vec![Scope::new("openid".to_owned())];
        for name in self.issuer.settings.client_scopes.iter().chain(&self.issuer.settings.scopes) {
            let scope = Scope::new(name.clone());
            if !scopes.contains(&scope) {
                scopes.push(scope);
            }
        }
        scopes
    }
}

/// Whether the metadata has this list, and the list lacks `method`.
fn is_unsupported(supported: &Option<Vec<String>>, method: &str) -> bool {
    supported.as_ref().is_some_and(|supported| !supported.iter().any(|listed| listed == method))
}

async fn send(request: HttpRequest) -> io::Result<HttpResponse> {
    fetch::send(request.try_into().map_err(io::Error::other)?).await.map_err(io::Error::other)
}

/// The members of a token response that are used. The others are not read, since issuers vary in their types.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Tokens {
    pub access_token: AccessToken,
    pub id_token: Option<String>,
}

impl TokenResponse for Tokens {
    type TokenType = BasicTokenType;

    fn access_token(&self) -> &AccessToken {
        &self.access_token
    }

    fn token_type(&self) -> &BasicTokenType {
        &BasicTokenType::Bearer
    }

    fn expires_in(&self) -> Option<Duration> {
        None
    }

    fn refresh_token(&self) -> Option<&RefreshToken> {
        None
    }

    fn scopes(&self) -> Option<&Vec<Scope>> {
        None
    }
}
