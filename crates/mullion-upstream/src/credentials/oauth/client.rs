//! The steps of a login. None relies on memory of an earlier one, so any replica can make any of them.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use url::Url;

use super::callback::Callback;
use super::discovery::{AuthorizationServer, Discovery, lists};
use super::endpoints::Endpoints;
use super::error::{OAuthError, Result, failed};
use super::http::{Http, secure_url};
use super::registration::Registration;
use super::requirements::Requirements;
use super::settings::OAuth;
use super::tokens::Tokens;

/// The longest that one step takes, with its discovery.
pub const STEP_TIMEOUT: Duration = Duration::from_secs(30);
const OFFLINE_ACCESS: &str = "offline_access";

/// Talks to one upstream's authorization server.
pub struct OAuthClient<'a> {
    upstream: Url,
    settings: &'a OAuth,
    http: Http,
}

pub struct LoginRequest<'a> {
    pub redirect_uri: &'a str,
    /// From the last 401 that the upstream gave a call.
    pub requirements: Option<&'a Requirements>,
    /// Scopes to ask for besides the usual ones.
    pub more_scopes: &'a [String],
    /// The gateway's own client ID metadata document.
    pub own_document: Option<Url>,
}

/// A login that waits for the browser to come back.
#[derive(Serialize, Deserialize)]
pub struct PendingLogin {
    pub state: String,
    pub pkce_verifier: String,
    pub registration: Registration,
    server: AuthorizationServer,
    scopes: Vec<String>,
}

impl<'a> OAuthClient<'a> {
    pub fn new(upstream: &str, settings: &'a OAuth) -> Result<Self> {
        let upstream = secure_url(upstream)?;
        Ok(Self { http: Http::new(&upstream, settings.private_network), upstream, settings })
    }

    /// The page to send the browser to, and what to keep until it comes back.
    pub async fn begin(&self, request: LoginRequest<'_>) -> Result<(Url, PendingLogin)> {
        within_timeout(async {
            let LoginRequest { redirect_uri, requirements, more_scopes, own_document } = request;
            let discovered = self.discovery(self.settings.issuer.as_deref()).run(requirements).await?;
            if lists(&discovered.server.code_challenge_methods_supported, "S256") == Some(false) {
                return Err(failed("the authorization server does not support PKCE with S256"));
            }
            let scopes = self.scopes(&discovered.scopes, more_scopes, &discovered.server);
            let (http, document) = (&self.http, own_document.as_ref());
            let registration =
                Registration::obtain(http, self.settings, &discovered, redirect_uri, &scopes, document)
                    .await?;
            let server = discovered.server;
            let (mut page, state, verifier) =
                self.endpoints(&server, &registration).authorization_page(&scopes)?;
            // Without this, OpenID Connect has a server ignore that scope.
            if scopes.iter().any(|it| it == OFFLINE_ACCESS)
                && !self.settings.authorize_params.contains_key("prompt")
            {
                page.query_pairs_mut().append_pair("prompt", "consent");
            }
            let (state, pkce_verifier) = (state.into_secret(), verifier.into_secret());
            Ok((page, PendingLogin { state, pkce_verifier, registration, server, scopes }))
        })
        .await
    }

    /// Trades the callback's code for tokens. The caller has matched its state.
    pub async fn finish(&self, login: &PendingLogin, callback: &Callback) -> Result<(Registration, Tokens)> {
        let (code, endpoints) =
            (callback.code(&login.server)?, self.endpoints(&login.server, &login.registration));
        let (reply, method) = within_timeout(endpoints.exchange_code(code, &login.pkce_verifier)).await?;
        let mut registration = login.registration.clone();
        registration.auth_method = Some(method);
        Ok((registration, Tokens::new(reply, login.scopes.clone())))
    }

    pub async fn refresh(&self, registration: &Registration, tokens: &Tokens) -> Result<Tokens> {
        within_timeout(async {
            let Some(refresh_token) = tokens.refresh_token() else {
                return Err(OAuthError::LoginEnded("its token was refused".to_owned()));
            };
            let known = Requirements {
                resource_metadata: registration.resource_metadata.clone(),
                scopes: Vec::new(),
            };
            let discovered =
                self.discovery(registration.accepted_server(self.settings)).run(Some(&known)).await?;
            // What one server issued is never shown to another.
            if discovered.server.issuer != registration.issuer {
                return Err(OAuthError::LoginEnded(
                    "the upstream now names another authorization server".to_owned(),
                ));
            }
            let mut registration = registration.clone();
            registration.resource.get_or_insert(discovered.resource);
            Ok(tokens
                .refreshed(self.endpoints(&discovered.server, &registration).refresh(refresh_token).await?))
        })
        .await
    }

    /// Goes straight to the login's server, since the upstream may be gone.
    pub async fn revoke(&self, registration: &Registration, tokens: &Tokens) -> Result<()> {
        let (Some(location), Some(_)) = (registration.server_location(), tokens.access_token()) else {
            return Ok(());
        };
        within_timeout(async {
            let server =
                self.discovery(registration.accepted_server(self.settings)).server_at(location).await?;
            let server = server
                .ok_or_else(|| failed(format!("the authorization server {location} has no metadata")))?;
            self.endpoints(&server, registration).revoke(tokens).await
        })
        .await
    }

    fn discovery<'b>(&'b self, trusted: Option<&'b str>) -> Discovery<'b> {
        Discovery { http: &self.http, upstream: &self.upstream, trusted }
    }

    fn endpoints<'b>(
        &'b self,
        server: &'b AuthorizationServer,
        registration: &'b Registration,
    ) -> Endpoints<'b> {
        Endpoints { http: &self.http, settings: self.settings, server, registration }
    }

    fn scopes(&self, named: &[String], more: &[String], server: &AuthorizationServer) -> Vec<String> {
        let configured = &self.settings.scopes;
        let mut scopes: Vec<String> = Vec::new();
        for scope in (if configured.is_empty() { named } else { configured }).iter().chain(more) {
            if !scopes.contains(scope) {
                scopes.push(scope.clone());
            }
        }
        // Alone, it would take the place of the server's default scopes.
        let wants_offline =
            configured.is_empty() && !scopes.is_empty() && !scopes.iter().any(|it| it == OFFLINE_ACCESS);
        if wants_offline && lists(&server.scopes_supported, OFFLINE_ACCESS) == Some(true) {
            scopes.push(OFFLINE_ACCESS.to_owned());
        }
        scopes
    }
}

pub(super) async fn within_timeout<T>(step: impl Future<Output = Result<T>>) -> Result<T> {
    let outcome = tokio::time::timeout(STEP_TIMEOUT, Box::pin(step)).await;
    outcome.unwrap_or_else(|_| Err(failed("the authorization server did not answer in time")))
}
