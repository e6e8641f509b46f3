//! The requests that a registered client makes at an authorization server's endpoints.

use http::{Method, StatusCode};
use oauth2::basic::{
    BasicErrorResponse, BasicRequestTokenError, BasicRevocationErrorResponse, BasicTokenIntrospectionResponse,
};
use oauth2::{
    AuthType, AuthUrl, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointNotSet, EndpointSet,
    PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, RefreshToken, RequestTokenError, Scope,
    StandardRevocableToken, TokenUrl,
};
use secrecy::ExposeSecret;
use url::Url;

use super::discovery::AuthorizationServer;
use super::error::{OAuthError, Result, failed};
use super::http::{Http, secure_url};
use super::registration::{AuthMethod, Registration};
use super::settings::OAuth;
use super::tokens::{TokenReply, Tokens};

/// How the standard, GitHub and Slack say that a code or a refresh token is dead.
const DEAD_GRANT_ERRORS: &[&str] =
    &["invalid_grant", "bad_refresh_token", "invalid_refresh_token", "token_revoked"];

type GrantClient = oauth2::Client<
    BasicErrorResponse,
    TokenReply,
    BasicTokenIntrospectionResponse,
    StandardRevocableToken,
    BasicRevocationErrorResponse,
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointSet,
>;
type TokenError = BasicRequestTokenError<OAuthError>;

pub struct Endpoints<'a> {
    pub http: &'a Http,
    pub settings: &'a OAuth,
    pub server: &'a AuthorizationServer,
    pub registration: &'a Registration,
}

impl Endpoints<'_> {
    /// The page to send a browser to, with a new state and PKCE challenge.
    pub fn authorization_page(&self, scopes: &[String]) -> Result<(Url, CsrfToken, PkceCodeVerifier)> {
        let (pkce_challenge, pkce_verifier) = PkceCodeChallenge::new_random_sha256();
        let (mut page, state) = self
            .client(AuthMethod::None)?
            .authorize_url(CsrfToken::new_random)
            .set_pkce_challenge(pkce_challenge)
            .add_scopes(scopes.iter().cloned().map(Scope::new))
            .url();
        page.query_pairs_mut()
            .extend_pairs(self.target_parameters())
            .extend_pairs(&self.settings.authorize_params);
        Ok((page, state, pkce_verifier))
    }

    /// The tokens for a code, and the way of sending the client's secret that worked.
    pub async fn exchange_code(&self, code: &str, pkce_verifier: &str) -> Result<(TokenReply, AuthMethod)> {
        let (mut method, fallback) = self.registration.auth_methods(self.server);
        let mut reply = self.send_code(&self.client(method)?, code, pkce_verifier).await;
        // Servers that want the secret in the body often do not say so.
        if let (Err(error), Some(fallback)) = (&reply, fallback)
            && self.client_secret().is_some()
            && !error_code(error).is_some_and(|code| DEAD_GRANT_ERRORS.contains(&code))
        {
            let second = self.send_code(&self.client(fallback)?, code, pkce_verifier).await;
            if !second.as_ref().is_err_and(|error| error_code(error) == Some("invalid_client")) {
                (method, reply) = (fallback, second);
            }
        }
        Ok((reply.map_err(|error| self.token_error(error))?, method))
    }

    pub async fn refresh(&self, refresh_token: &str) -> Result<TokenReply> {
        let client = self.client(self.registration.auth_methods(self.server).0)?;
        let refresh_token = RefreshToken::new(refresh_token.to_owned());
        let mut request = client.exchange_refresh_token(&refresh_token);
        for (name, value) in self.target_parameters() {
            request = request.add_extra_param(name, value);
        }
        request.request_async(self.http).await.map_err(|error| self.token_error(error))
    }

    /// Revokes the tokens (RFC 7009), if the server has an endpoint for that.
    pub async fn revoke(&self, tokens: &Tokens) -> Result<()> {
        let (Some(endpoint), Some(access_token)) = (&self.server.revocation_endpoint, tokens.access_token())
        else {
            return Ok(());
        };
        let status = match tokens.refresh_token() {
            Some(refresh_token) => {
                let status = self.send_revocation(endpoint, "refresh_token", refresh_token).await?;
                // A server need not revoke access tokens, and may just have revoked this one too.
                let _ = self.send_revocation(endpoint, "access_token", access_token).await;
                status
            }
            None => self.send_revocation(endpoint, "access_token", access_token).await?,
        };
        if status.is_success() { Ok(()) } else { Err(failed(format!("{endpoint} answered HTTP {status}"))) }
    }

    async fn send_code(
        &self,
        client: &GrantClient,
        code: &str,
        pkce_verifier: &str,
    ) -> std::result::Result<TokenReply, TokenError> {
        let mut request = client
            .exchange_code(AuthorizationCode::new(code.to_owned()))
            .set_pkce_verifier(PkceCodeVerifier::new(pkce_verifier.to_owned()));
        for (name, value) in self.target_parameters() {
            request = request.add_extra_param(name, value);
        }
        request.request_async(self.http).await
    }

    /// `oauth2` has this request too, but refuses to send it to a server on loopback.
    async fn send_revocation(&self, endpoint: &str, kind: &str, token: &str) -> Result<StatusCode> {
        let request = self.http.request(Method::POST, endpoint).await?;
        let (method, _) = self.registration.auth_methods(self.server);
        let form = vec![("token", token), ("token_type_hint", kind)];
        let request = method.form(request, form, Some(&self.registration.client_id), self.client_secret());
        Ok(request.send().await?.status())
    }

    /// The parameters that say which API a token is for.
    fn target_parameters(&self) -> Vec<(&'static str, &str)> {
        let both = [("resource", &self.registration.resource), ("audience", &self.settings.audience)];
        both.into_iter().filter_map(|(name, value)| Some((name, value.as_deref()?))).collect()
    }

    fn token_error(&self, error: TokenError) -> OAuthError {
        let has_ended = match error_code(&error) {
            // The server has forgotten a client that it registered. A configured one is the operator's to mend.
            Some("invalid_client") => !self.is_configured(),
            code => code.is_some_and(|code| DEAD_GRANT_ERRORS.contains(&code)),
        };
        let text = match error {
            RequestTokenError::Request(error) => return error,
            RequestTokenError::ServerResponse(refusal) => {
                format!("the authorization server answered {refusal}")
            }
            // The parser's own message could quote a token.
            RequestTokenError::Parse(error, _) => {
                format!("the token endpoint's reply has a bad `{}`", error.path())
            }
            RequestTokenError::Other(text) => text,
        };
        if has_ended { OAuthError::LoginEnded(text) } else { OAuthError::Failed(text) }
    }

    fn client(&self, method: AuthMethod) -> Result<GrantClient> {
        let redirect = RedirectUrl::new(self.registration.redirect_uri.clone());
        let client = oauth2::Client::new(ClientId::new(self.registration.client_id.clone()))
            .set_auth_uri(AuthUrl::from_url(secure_url(&self.server.authorization_endpoint)?))
            .set_token_uri(TokenUrl::from_url(secure_url(&self.server.token_endpoint)?))
            .set_redirect_uri(redirect.map_err(|error| failed(format!("the redirect is no URL: {error}")))?);
        let secret = self.client_secret().map(|secret| ClientSecret::new(secret.to_owned()));
        Ok(match (method, secret) {
            (AuthMethod::Basic, Some(secret)) => client.set_client_secret(secret),
            (AuthMethod::Post, Some(secret)) => {
                client.set_client_secret(secret).set_auth_type(AuthType::RequestBody)
            }
            _ => client,
        })
    }

    fn is_configured(&self) -> bool {
        self.settings.client_id.as_ref() == Some(&self.registration.client_id)
    }

    /// A configured secret goes only to a server that the operator has named.
    fn client_secret(&self) -> Option<&str> {
        let is_trusted = self.settings.issuer.is_some() || self.registration.trusted.is_some();
        let configured = self.settings.client_secret.as_ref().filter(|_| is_trusted && self.is_configured());
        configured.map(ExposeSecret::expose_secret).or(self.registration.client_secret.as_deref())
    }
}

fn error_code(error: &TokenError) -> Option<&str> {
    if let RequestTokenError::ServerResponse(refusal) = error { Some(refusal.error().as_ref()) } else { None }
}
