//! Asking an issuer for tokens.

use std::io;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use oauth2::basic::{
    BasicErrorResponse, BasicRevocationErrorResponse, BasicTokenIntrospectionResponse, BasicTokenType,
};
use oauth2::{
    AccessToken, AuthType, AuthorizationCode, ClientId, ClientSecret, HttpRequest, HttpResponse,
    PkceCodeVerifier, RefreshToken, RequestTokenError, Scope, StandardRevocableToken, TokenResponse,
    TokenUrl,
};
use reqwest::StatusCode;
use reqwest::header::AUTHORIZATION;
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};

use super::client::{Client, Extras, PendingSignIn, is_unsupported};
use super::error::SignInError;
use crate::fetch;

/// How issuers refuse Mullion's own credentials.
const CLIENT_ERRORS: [&str; 2] = ["invalid_client", "unauthorized_client"];

type OAuthClient = oauth2::Client<
    BasicErrorResponse,
    Tokens,
    BasicTokenIntrospectionResponse,
    StandardRevocableToken,
    BasicRevocationErrorResponse,
>;

/// How the client's secret is sent. An issuer's metadata does not say which way this client was registered for.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) enum ClientAuth {
    /// Form-encoded, as RFC 6749 has it.
    #[default]
    Basic,
    /// For issuers that do not decode it.
    UnencodedBasic,
    Post,
}

impl Client<'_> {
    pub async fn exchange_code(&self, code: String, pending: &PendingSignIn) -> Result<Tokens, SignInError> {
        let mut methods = self.auth_methods().into_iter().peekable();
        loop {
            let auth = methods.next().unwrap_or_default();
            let client = self
                .oauth(auth)
                .set_redirect_uri(pending.redirect_uri.clone())
                .set_token_uri(self.token_url()?);
            let verifier = PkceCodeVerifier::new(pending.code_verifier.clone());
            let mut request =
                client.exchange_code(AuthorizationCode::new(code.clone())).set_pkce_verifier(verifier);
            if pending.extras.resource {
                request = request.add_extra_param("resource", self.resource);
            }
            match request.request_async(&|request| send(self.with_auth(request, auth))).await {
                Ok(tokens) => return Ok(Tokens { client_auth: auth, ..tokens }),
                Err(error) if !has_code(&error, &CLIENT_ERRORS) => return Err(self.failure(error)),
                Err(_) if methods.peek().is_some() => {}
                Err(error) => {
                    if self.issuer.notices.is_due("client refused") {
                        let issuer = &self.issuer.settings.url;
                        tracing::warn!(issuer, "the issuer refuses this `client_id` and `client_secret`");
                    }
                    return Err(self.failure(error));
                }
            }
        }
    }

    pub async fn refresh(
        &self,
        token: &RefreshToken,
        extras: Extras,
        auth: ClientAuth,
    ) -> Result<Tokens, SignInError> {
        let client = self.oauth(auth).set_token_uri(self.token_url()?);
        let mut request = client.exchange_refresh_token(token);
        if extras.resource {
            request = request.add_extra_param("resource", self.resource);
        }
        request.request_async(&|request| send(self.with_auth(request, auth))).await.map_err(|error| {
            // The fault is not the person's, so it must not sign everybody out.
            if has_code(&error, &CLIENT_ERRORS)
                || has_code(&error, &["server_error", "temporarily_unavailable"])
            {
                self.unavailable(&self.failure(error).to_string())
            } else {
                self.failure(error)
            }
        })
    }

    /// Those worth trying, in order.
    fn auth_methods(&self) -> Vec<ClientAuth> {
        let Some(secret) = &self.issuer.settings.client_secret else { return vec![ClientAuth::Post] };
        let takes = |method| !is_unsupported(&self.metadata.token_endpoint_auth_methods_supported, method);
        let is_changed =
            |text: &str| url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>() != text;
        let takes_basic = takes("client_secret_basic");
        let methods = [
            (ClientAuth::Basic, takes_basic),
            (
                ClientAuth::UnencodedBasic,
                takes_basic && (is_changed(self.id) || is_changed(secret.expose_secret())),
            ),
            (ClientAuth::Post, !takes_basic || takes("client_secret_post")),
        ];
        methods
            .into_iter()
            .filter_map(|(method, is_worth_trying)| is_worth_trying.then_some(method))
            .collect()
    }

    fn oauth(&self, auth: ClientAuth) -> OAuthClient {
        let mut client = OAuthClient::new(ClientId::new(self.id.to_owned()));
        if let Some(secret) = &self.issuer.settings.client_secret {
            client = client.set_client_secret(ClientSecret::new(secret.expose_secret().to_owned()));
        }
        client.set_auth_type(if matches!(auth, ClientAuth::Post) {
            AuthType::RequestBody
        } else {
            AuthType::BasicAuth
        })
    }

    /// The `oauth2` crate always encodes the header.
    fn with_auth(&self, mut request: HttpRequest, auth: ClientAuth) -> HttpRequest {
        if let (ClientAuth::UnencodedBasic, Some(secret)) = (auth, &self.issuer.settings.client_secret)
            && let Ok(header) =
                format!("Basic {}", STANDARD.encode([self.id, secret.expose_secret()].join(":"))).try_into()
        {
            request.headers_mut().insert(AUTHORIZATION, header);
        }
        request
    }

    /// Neither the body nor an error's description is passed on: they may repeat the code or the secret.
    fn failure(&self, error: RequestTokenError<io::Error, BasicErrorResponse>) -> SignInError {
        match error {
            RequestTokenError::ServerResponse(refusal) => SignInError::refused(refusal.error().as_ref()),
            RequestTokenError::Request(error) => self.unavailable(&error.to_string()),
            RequestTokenError::Parse(..) => self.unavailable("its answer holds no tokens"),
            RequestTokenError::Other(why) => self.unavailable(&why),
        }
    }

    fn token_url(&self) -> Result<TokenUrl, SignInError> {
        let endpoint = self.metadata.token_endpoint.clone();
        endpoint
            .map(TokenUrl::from_url)
            .ok_or_else(|| SignInError::unavailable("the issuer has no token endpoint"))
    }
}

fn has_code(error: &RequestTokenError<io::Error, BasicErrorResponse>, codes: &[&str]) -> bool {
    matches!(error, RequestTokenError::ServerResponse(refusal) if codes.contains(&refusal.error().as_ref()))
}

/// Gives a token endpoint's answer the status that it means. Some refuse with 200, and some with no body.
async fn send(request: HttpRequest) -> io::Result<HttpResponse> {
    let mut response =
        fetch::send(request.try_into().map_err(io::Error::other)?).await.map_err(io::Error::other)?;
    let status = response.status();
    let is_refusal = serde_json::from_slice::<BasicErrorResponse>(response.body()).is_ok();
    if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS {
        return Err(io::Error::other(format!("it answered {status}")));
    } else if status.is_success() {
        *response.status_mut() = if is_refusal { StatusCode::BAD_REQUEST } else { StatusCode::OK };
    } else if status == StatusCode::BAD_REQUEST && !is_refusal {
        *response.body_mut() = br#"{"error": "invalid_grant"}"#.into();
    }
    Ok(response)
}

/// The members of a token response that are used. The others are not read, since issuers vary in their types.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Tokens {
    pub access_token: AccessToken,
    pub id_token: Option<String>,
    pub refresh_token: Option<RefreshToken>,
    /// The way that got them.
    #[serde(skip)]
    pub client_auth: ClientAuth,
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
        self.refresh_token.as_ref()
    }

    fn scopes(&self) -> Option<&Vec<Scope>> {
        None
    }
}
