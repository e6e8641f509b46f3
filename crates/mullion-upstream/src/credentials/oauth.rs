//! The OAuth exchanges, which `rmcp` makes. Each discovers the server anew, so any replica can make any of them.

use std::error::Error;
use std::time::Duration;

use mullion_wire::client::is_loopback;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, CredentialStore, InMemoryCredentialStore, InMemoryStateStore,
    OAuthClientConfig, StateStore, StoredAuthorizationState, StoredCredentials,
};
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use tracing::instrument::WithSubscriber;
use tracing::subscriber::NoSubscriber;
use url::Url;

use super::OAuth;

/// The longest that one step takes, with its discovery.
pub(super) const PATIENCE: Duration = Duration::from_secs(30);

/// One upstream's way to its authorization server.
#[derive(Clone, Copy)]
pub(super) struct Authority<'a> {
    pub upstream: &'a str,
    pub settings: &'a OAuth,
}

/// Who we are to one authorization server.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Registration {
    /// `None` for an upstream that is its own server, and does not describe it.
    issuer: Option<String>,
    client_id: String,
    /// One that it issued. A configured one is not stored.
    pub client_secret: Option<String>,
    redirect: String,
}

/// A login that waits for the browser to come back.
#[derive(Serialize, Deserialize)]
pub(super) struct Attempt {
    pub registration: Registration,
    pub proof: StoredAuthorizationState,
}

/// What the browser comes back with.
#[derive(Deserialize)]
pub(super) struct Callback {
    pub state: String,
    pub code: Option<String>,
    iss: Option<String>,
    error: Option<String>,
}

/// The text is the server's, and may repeat a secret.
pub(super) enum Failure {
    /// The tokens will never work again.
    Final(String),
    Other(String),
}

impl Failure {
    pub fn text(&self) -> &str {
        let (Self::Final(text) | Self::Other(text)) = self;
        text
    }
}

impl From<AuthError> for Failure {
    fn from(error: AuthError) -> Self {
        let first_cause = std::iter::successors(error.source(), |cause| (*cause).source()).last();
        let text = first_cause.map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}"));
        if matches!(error, AuthError::TokenRefreshRejected(_)) {
            Self::Final(text)
        } else {
            Self::Other(text)
        }
    }
}

fn other(text: &str) -> Failure {
    Failure::Other(text.to_owned())
}

impl Authority<'_> {
    /// The page to send the browser to, and what to keep until it comes back to `redirect`.
    pub async fn begin(self, redirect: &Url) -> Result<(Url, Attempt), Failure> {
        step(async {
            let (mut manager, issuer) = self.discover().await?;
            let scopes = match &self.settings.scopes[..] {
                [] => manager.select_initial_scopes(&[]).await,
                given => given.to_vec(),
            };
            let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();
            let client_id = self.settings.client_id.clone().unwrap_or_default();
            let mut registration =
                Registration { issuer, client_id, client_secret: None, redirect: redirect.to_string() };
            // This also tells a registration which kind of application it is for.
            let kind = if is_loopback(redirect) { "native" } else { "web" };
            manager.configure_client(self.client(&registration).with_application_type(kind))?;
            if self.settings.client_id.is_none() {
                let advised = |error| {
                    Failure::Other(format!("{error}. Register a client yourself, and set `client_id`"))
                };
                let client =
                    manager.register_client("Mullion", redirect.as_str(), &scopes).await.map_err(advised)?;
                (registration.client_id, registration.client_secret) =
                    (client.client_id, client.client_secret);
            }
            let states = InMemoryStateStore::new();
            manager.set_state_store(states.clone());
            let mut page =
                Url::parse(&manager.get_authorization_url(&scopes).await?).map_err(AuthError::from)?;
            if scopes.contains(&"offline_access") {
                // Without this, OpenID Connect has a server ignore that scope.
                page.query_pairs_mut().append_pair("prompt", "consent");
            }
            let state = page.query_pairs().filter(|(key, _)| key == "state").last().unwrap_or_default().1;
            let proof = states.load(&state).await?.ok_or_else(|| other("no state was made"))?;
            Ok((page, Attempt { registration, proof }))
        })
        .await
    }

    pub async fn finish(self, attempt: &Attempt, callback: &Callback) -> Result<StoredCredentials, Failure> {
        step(async {
            let Some(code) = &callback.code else {
                // The rest of an error is not shown: nothing proves that it is the server's.
                let is_denied = callback.error.as_deref() == Some("access_denied");
                return Err(other(if is_denied { "access was denied" } else { "the server gave no code" }));
            };
            let (mut manager, tokens) = self.resume(&attempt.registration).await?;
            let states = InMemoryStateStore::new();
            states.save(&attempt.proof.csrf_token, attempt.proof.clone()).await?;
            manager.set_state_store(states);
            manager
                .exchange_code_for_token_with_issuer(code, &callback.state, callback.iss.as_deref())
                .await?;
            issued(&tokens).await
        })
        .await
    }

    pub async fn refresh(
        self,
        registration: &Registration,
        old: StoredCredentials,
    ) -> Result<StoredCredentials, Failure> {
        step(async {
            let (manager, tokens) = self.resume(registration).await?;
            tokens.save(old).await?;
            match manager.refresh_token().await {
                // The server has forgotten a client that it registered. A configured one is the operator's to mend.
                Err(AuthError::TokenRefreshFailed(why))
                    if why.contains("invalid_client") && !self.is_configured(registration) =>
                {
                    Err(Failure::Final(why))
                }
                Err(error @ AuthError::AuthorizationRequired) => Err(Failure::Final(error.to_string())),
                Err(error) => Err(error.into()),
                Ok(_) => issued(&tokens).await,
            }
        })
        .await
    }

    async fn discover(self) -> Result<(AuthorizationManager, Option<String>), Failure> {
        require_tls(self.upstream)?;
        let mut manager = match self.settings.private_network {
            true => AuthorizationManager::new_allowing_private_addresses(self.upstream).await?,
            false => AuthorizationManager::new(self.upstream).await?,
        };
        if let Some(issuer) = &self.settings.issuer {
            manager.set_expected_issuer(issuer)?;
        }
        let metadata = manager.resolve_metadata().await?.metadata;
        let endpoints = [&metadata.authorization_endpoint, &metadata.token_endpoint];
        endpoints.into_iter().chain(&metadata.registration_endpoint).try_for_each(|url| require_tls(url))?;
        let issuer = metadata.issuer.clone();
        manager.set_metadata(metadata);
        Ok((manager, issuer))
    }

    /// What one server issued is never shown to another.
    async fn resume(
        self,
        registration: &Registration,
    ) -> Result<(AuthorizationManager, InMemoryCredentialStore), Failure> {
        let (mut manager, issuer) = self.discover().await?;
        if issuer != registration.issuer {
            return Err(match issuer {
                Some(_) => Failure::Final("the upstream now names another authorization server".to_owned()),
                None => other("the authorization server cannot be found"),
            });
        }
        let tokens = InMemoryCredentialStore::new();
        manager.set_credential_store(tokens.clone());
        manager.configure_client(self.client(registration))?;
        Ok((manager, tokens))
    }

    fn is_configured(self, registration: &Registration) -> bool {
        self.settings.client_id.as_ref() == Some(&registration.client_id)
    }

    fn client(self, registration: &Registration) -> OAuthClientConfig {
        let configured = self.settings.client_secret.as_ref().filter(|_| self.is_configured(registration));
        let mut client = OAuthClientConfig::new(&registration.client_id, &registration.redirect);
        client.client_secret =
            configured.map(|it| it.expose_secret().to_owned()).or(registration.client_secret.clone());
        client
    }
}

/// Bounds a step, and silences it: `rmcp` logs authorization codes.
async fn step<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let outcome = tokio::time::timeout(PATIENCE, Box::pin(work).with_subscriber(NoSubscriber::new())).await;
    outcome.unwrap_or_else(|_| Err(other("the authorization server did not answer in time")))
}

async fn issued(tokens: &InMemoryCredentialStore) -> Result<StoredCredentials, Failure> {
    tokens.load().await?.ok_or_else(|| other("the server issued no token"))
}

fn require_tls(url: &str) -> Result<(), Failure> {
    let url = Url::parse(url).map_err(AuthError::from)?;
    if url.scheme() == "https" || (url.scheme() == "http" && is_loopback(&url)) {
        return Ok(());
    }
    Err(Failure::Other(format!(
        "{}://{} is neither https nor on loopback",
        url.scheme(),
        url.host_str().unwrap_or_default()
    )))
}
