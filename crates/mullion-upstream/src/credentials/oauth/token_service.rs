//! The grants that need no browser: client credentials, and token exchange (RFC 8693).

use http::Method;
use http::header::ACCEPT;
use oauth2::basic::BasicErrorResponse;
use parking_lot::Mutex;
use secrecy::ExposeSecret;
use url::Url;

use super::client::within_timeout;
use super::discovery::{AuthorizationServer, Discovery};
use super::error::{Result, failed};
use super::http::{Http, read_body, secure_url};
use super::registration::AuthMethod;
use super::settings::OAuth;
use super::tokens::{TokenReply, Tokens};
use crate::diagnostics::Diagnostics;
use crate::secrets::{LearningMasker, Secrets};

const TOKEN_EXCHANGE: &str = "urn:ietf:params:oauth:grant-type:token-exchange";
const ACCESS_TOKEN: &str = "urn:ietf:params:oauth:token-type:access_token";
const JWT: &str = "urn:ietf:params:oauth:token-type:jwt";

/// Gets one upstream's tokens from the server that the operator has named. The upstream has no say in that.
pub struct TokenService {
    settings: OAuth,
    /// The `issuer`, or else the `token_url`.
    server: String,
    /// What tokens are asked for. With an empty one, nothing is named.
    resource: String,
    http: Http,
    /// Where and how the latest token was got.
    known: Mutex<Option<(String, AuthMethod)>>,
}

/// What shows whom a token is to be for.
#[derive(Clone, Copy)]
pub enum SubjectToken<'a> {
    /// One that the authorization server has issued.
    Access(&'a str),
    /// One that the gateway has signed.
    Jwt(&'a str),
}

impl TokenService {
    pub fn new(upstream: &str, settings: OAuth) -> Result<Self> {
        secure_url(upstream)?;
        let server = settings.issuer.clone().or_else(|| settings.token_url.clone());
        let server = server.ok_or_else(|| failed("this `grant` needs an `issuer` or a `token_url`"))?;
        Ok(Self {
            http: Http::new(&secure_url(settings.token_url.as_ref().unwrap_or(&server))?, true),
            resource: settings.resource.clone().unwrap_or_else(|| upstream.to_owned()),
            known: Mutex::default(),
            settings,
            server,
        })
    }

    pub fn issuer(&self) -> Option<&str> {
        self.settings.issuer.as_deref()
    }

    /// What a token that is made for this server names it by.
    pub fn server(&self) -> &str {
        &self.server
    }

    pub async fn client_credentials(&self) -> Result<Tokens, String> {
        let tokens = within_timeout(self.request(vec![("grant_type", "client_credentials")])).await;
        tokens.map_err(|error| {
            self.mask(&format!("no token was issued for its client credentials: {error}"), "")
        })
    }

    pub async fn exchange(&self, subject: SubjectToken<'_>) -> Result<Tokens, String> {
        let (token, kind) = match subject {
            SubjectToken::Access(token) => (token, ACCESS_TOKEN),
            SubjectToken::Jwt(token) => (token, JWT),
        };
        let form = vec![
            ("grant_type", TOKEN_EXCHANGE),
            ("subject_token", token),
            ("subject_token_type", kind),
            ("requested_token_type", ACCESS_TOKEN),
        ];
        let tokens = within_timeout(self.request(form)).await;
        tokens.map_err(|error| self.mask(&format!("the token exchange failed: {error}"), token))
    }

    async fn request(&self, grant: Vec<(&str, &str)>) -> Result<Tokens> {
        let (scope, mut form) = (self.settings.scopes.join(" "), grant);
        let audience = self.settings.audience.as_deref().unwrap_or_default();
        let target = [("scope", &*scope), ("resource", &self.resource), ("audience", audience)];
        form.extend(target.into_iter().filter(|(_, value)| !value.is_empty()));

        let known = self.known.lock().clone();
        let (endpoint, (mut method, fallback)) = match known {
            Some((endpoint, method)) => (endpoint, (method, None)),
            None => {
                let server = self.discover().await?;
                let methods = AuthMethod::supported_by(&server);
                (server.token_endpoint, methods)
            }
        };
        let mut reply = self.send(&endpoint, method, form.clone()).await?;
        // Servers that want the secret in the body often do not say so.
        if let (Err(refusal), Some(fallback), Some(_)) = (&reply, fallback, &self.settings.client_secret)
            && matches!(refusal.error().as_ref(), "invalid_client" | "invalid_request")
            && let Ok(second) = self.send(&endpoint, fallback, form).await?
        {
            (method, reply) = (fallback, Ok(second));
        }
        let reply =
            reply.map_err(|refusal| failed(format!("the authorization server answered {refusal}")))?;
        *self.known.lock() = Some((endpoint, method));
        Ok(Tokens::new(reply, Vec::new()))
    }

    async fn discover(&self) -> Result<AuthorizationServer> {
        if let Some(token_endpoint) = self.settings.token_url.clone() {
            return Ok(AuthorizationServer { token_endpoint, ..AuthorizationServer::default() });
        }
        let (issuer, url): (_, Url) = (&self.server, secure_url(&self.server)?);
        let found =
            Discovery { http: &self.http, upstream: &url, trusted: Some(issuer) }.server_at(issuer).await?;
        found.ok_or_else(|| {
            failed(format!("the authorization server {issuer} has no metadata: set `token_url`"))
        })
    }

    async fn send(
        &self,
        endpoint: &str,
        method: AuthMethod,
        form: Vec<(&str, &str)>,
    ) -> Result<Result<TokenReply, BasicErrorResponse>> {
        let request = self.http.request(Method::POST, endpoint).await?.header(ACCEPT, "application/json");
        let response =
            method.form(request, form, self.settings.client_id.as_deref(), self.secret()).send().await?;
        let (status, body) = (response.status(), read_body(response).await?);
        match (serde_json::from_slice(&body), serde_json::from_slice(&body)) {
            (Ok(tokens), _) if status.is_success() => Ok(Ok(tokens)),
            (_, Ok(refusal)) => Ok(Err(refusal)),
            _ => Err(failed(format!("the token endpoint answered HTTP {status} with no token"))),
        }
    }

    fn secret(&self) -> Option<&str> {
        self.settings.client_secret.as_ref().map(ExposeSecret::expose_secret)
    }

    /// A server's error may repeat what it was sent.
    fn mask(&self, text: &str, subject_token: &str) -> String {
        let mut secrets = Secrets::default();
        self.secret().into_iter().chain([subject_token]).for_each(|secret| secrets.add(secret));
        Diagnostics::new("", LearningMasker::new(secrets)).tidy(text)
    }
}
