//! Setting a console up.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::request::Parts;
use axum::middleware::from_fn_with_state;
use mullion::access::Tenant;
use mullion::store::Store;
use mullion::wire::HttpOptions;
use mullion::{Caller, Endpoint};
use mullion_oidc::{AuthorizationServer, Issuers};
use secrecy::ExposeSecret;
use url::Url;

use crate::connections::Connections;
use crate::error::Error;
use crate::page_url::PageUrl;
use crate::session::Sessions;
use crate::state::{ConsoleState, CurrentIssuers, SharedState};
use crate::token_counts::TokenCounts;
use crate::viewer::Viewer;
use crate::{middleware, notice, pages};

/// The console of one endpoint. Clones share it.
#[derive(Clone)]
pub struct Console(SharedState);

/// How a [`Console`] is reached, and how people sign in to it besides by key.
#[must_use]
pub struct ConsoleBuilder {
    endpoint: Endpoint,
    http: HttpOptions,
    public_url: Option<Url>,
    issuers: CurrentIssuers,
    connections: Option<Box<dyn Connections>>,
    secret: Option<Vec<u8>>,
    fixed_caller: Option<Caller>,
}

impl Console {
    /// Prepares a console that takes keys, under the loopback names.
    pub fn builder(endpoint: Endpoint) -> ConsoleBuilder {
        ConsoleBuilder {
            endpoint,
            http: HttpOptions::default(),
            public_url: None,
            issuers: Arc::new(|| None),
            connections: None,
            secret: None,
            fixed_caller: None,
        }
    }

    /// A router that serves `/console` and all below it, to be merged into the host's own.
    ///
    /// While its [issuers](ConsoleBuilder::issuers) have an authorization server, it serves that too, at `/oauth`.
    pub fn router<S: Clone + Send + Sync + 'static>(&self) -> Router<S> {
        pages::routes()
            .route_layer(from_fn_with_state(self.0.clone(), notice::carry))
            .route_layer(from_fn_with_state(self.0.clone(), middleware::protect))
            .with_state(self.0.clone())
            .merge(self.0.authorization_server.router())
    }

    /// The path and query of a link that opens the console signed in with `key`.
    ///
    /// The key cannot be read from it, but anyone who has the link can sign in until `valid_for` has passed or a
    /// session that it opened is signed out.
    pub fn link(&self, key: &str, valid_for: Duration) -> Result<String, Error> {
        Ok(PageUrl::new("/console/link")
            .with("ticket", self.0.sessions.seal_link(key, valid_for)?)
            .to_string())
    }

    /// Who is signed in to the console in the browser that sent `request`, for the host's own pages.
    ///
    /// With a `tenant`, it is the user acting there, if its credential permits that.
    /// A browser sends its session with any link that it follows, so such a page needs its own CSRF protection.
    pub async fn caller(&self, request: &Parts, tenant: Option<Tenant>) -> Option<Caller> {
        Some(Viewer::in_tenant(&self.0, request, tenant).await.ok()??.caller)
    }
}

impl ConsoleBuilder {
    /// Sets the `Host` and `Origin` headers that are accepted besides the loopback names.
    pub fn http(self, http: HttpOptions) -> Self {
        Self { http, ..self }
    }

    /// Sets the address that users know the server by, and accepts its host. With `https`, cookies are `Secure`.
    pub fn public_url(self, url: Url) -> Self {
        Self { public_url: Some(url), ..self }
    }

    /// Lets people sign in at each issuer that has a client id. Its redirect URI is `/console/callback`. With
    /// several, `https://id.example.com/staff` has `/console/callback/id-example-com-staff`.
    ///
    /// `current` is asked on each request, so the sessions from an issuer end when it is taken away. It gives
    /// the endpoint's own [verifier](mullion::Settings::verifier), which must accept the sessions' access tokens.
    pub fn issuers(self, current: impl Fn() -> Option<Issuers> + Send + Sync + 'static) -> Self {
        Self { issuers: Arc::new(current), ..self }
    }

    /// Lets anyone in as `caller`, with no credential. Use it on loopback only, beside an endpoint that does the same.
    ///
    /// Such a session answers no approvals, since the program whose call waits could open one.
    pub fn as_caller(self, caller: Caller) -> Self {
        Self { fixed_caller: Some(caller), ..self }
    }

    /// Shows users their own accounts at upstream servers.
    pub fn connections(self, connections: impl Connections) -> Self {
        Self { connections: Some(Box::new(connections)), ..self }
    }

    /// Sets what sessions and links are sealed with. Replicas share it. It must be long and random.
    ///
    /// With none, a SQLite store's own secret is used. With neither, or with no store, sessions are valid in this
    /// process only.
    pub fn secret(self, secret: impl Into<Vec<u8>>) -> Self {
        Self { secret: Some(secret.into()), ..self }
    }

    /// Makes the console.
    pub async fn build(self) -> Result<Console, Error> {
        let Self { endpoint, mut http, public_url, issuers, connections, secret, fixed_caller } = self;
        secret.as_deref().map(mullion_wire::Seal::check_secret).transpose()?;
        let secret = match secret {
            None => stored_secret(&endpoint).await?,
            given => given,
        };
        let store = match endpoint.store() {
            Some(store) => store.clone(),
            None => Store::open("sqlite::memory:").await?,
        };
        let is_https = http.tls.is_some() || public_url.as_ref().is_some_and(|url| url.scheme() == "https");
        let sessions = Sessions::new(store.clone(), secret.as_deref(), is_https);
        if let Some(url) = &public_url {
            http.hosts.extend(url.host_str().map(str::to_owned));
            http.origins.push(url.origin().ascii_serialization());
        }
        let token_counts = TokenCounts::default();
        let current = Arc::clone(&issuers);
        let authorization_server = AuthorizationServer::new(endpoint.clone(), move || current());
        let state = ConsoleState {
            endpoint,
            http,
            public_url,
            issuers,
            authorization_server,
            connections,
            fixed_caller,
            sessions,
            token_counts,
            store,
            seal: mullion_wire::Seal::new("mullion console pages", secret.as_deref()),
        };
        Ok(Console(Arc::new(state)))
    }
}

async fn stored_secret(endpoint: &Endpoint) -> Result<Option<Vec<u8>>, Error> {
    if let Some(store) = endpoint.store() {
        match store.server_secret().await {
            Err(mullion::store::Error::SecretRequired) => {}
            stored => return Ok(Some(stored?.expose_secret().into())),
        }
    }
    Ok(None)
}
