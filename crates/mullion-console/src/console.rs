//! Setting a console up.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::header::HOST;
use axum::http::request::Parts;
use axum::middleware::from_fn_with_state;
use mullion::access::Tenant;
use mullion::wire::HttpOptions;
use mullion::{Caller, Endpoint};
use mullion_oidc::Issuers;
use secrecy::ExposeSecret;
use url::Url;

use crate::pages::{self, TokenCounts};
use crate::problem::Problem;
use crate::seal::Sealer;
use crate::viewer::Viewer;
use crate::{Connections, guard};

/// The console of one endpoint. Clones share it.
#[derive(Clone)]
pub struct Console(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub endpoint: Endpoint,
    pub http: HttpOptions,
    pub public_url: Option<Url>,
    pub issuers: CurrentIssuers,
    pub connections: Option<Box<dyn Connections>>,
    pub sealer: Sealer,
    pub token_counts: TokenCounts,
}

type CurrentIssuers = Box<dyn Fn() -> Option<Issuers> + Send + Sync>;

/// How a [`Console`] is reached, and how people sign in to it besides by key.
#[must_use]
pub struct ConsoleBuilder {
    endpoint: Endpoint,
    http: HttpOptions,
    public_url: Option<Url>,
    issuers: CurrentIssuers,
    connections: Option<Box<dyn Connections>>,
    secret: Option<Vec<u8>>,
}

/// Why a console, or a link to it, could not be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The store's own secret could not be read.
    #[error(transparent)]
    Store(#[from] mullion::store::Error),
    /// A value could not be sealed.
    #[error("could not seal a value for the console")]
    Seal,
}

impl Console {
    /// Prepares a console that takes keys, under the loopback names.
    pub fn builder(endpoint: Endpoint) -> ConsoleBuilder {
        ConsoleBuilder {
            endpoint,
            http: HttpOptions::default(),
            public_url: None,
            issuers: Box::new(|| None),
            connections: None,
            secret: None,
        }
    }

    /// A router that serves `/console` and all below it, to be merged into the host's own.
    pub fn router<S: Clone + Send + Sync + 'static>(&self) -> Router<S> {
        pages::routes().route_layer(from_fn_with_state(self.clone(), guard::protect)).with_state(self.clone())
    }

    /// The path and query of a link that opens the console signed in with `key`.
    ///
    /// The key cannot be read from it, but for `valid_for` anyone who has the link can sign in.
    pub fn link(&self, key: &str, valid_for: Duration) -> Result<String, Error> {
        pages::link(&self.0.sealer, key, valid_for)
    }

    /// Who is signed in to the console in the browser that sent `request`, for the host's own pages.
    ///
    /// With a `tenant`, it is the user acting there, if its credential permits that.
    /// A browser sends its session with any link that it follows, so such a page needs its own CSRF protection.
    pub async fn caller(&self, request: &Parts, tenant: Option<Tenant>) -> Option<Caller> {
        Some(Viewer::in_tenant(self, request, tenant).await.ok()??.caller)
    }

    /// Whether the browser speaks HTTPS, though a proxy may have ended it.
    pub(crate) fn is_secure(&self, request: &Parts) -> bool {
        let forwarded = request.headers.get("x-forwarded-proto").and_then(|value| value.to_str().ok());
        let first_hop = forwarded.and_then(|hops| hops.split(',').next());
        self.0.public_url.as_ref().is_some_and(|url| url.scheme() == "https")
            || first_hop.is_some_and(|scheme| scheme.trim().eq_ignore_ascii_case("https"))
    }

    /// The URL at which the sender of `request` reaches `path`.
    pub(crate) fn url_of(&self, path: &str, request: &Parts) -> Result<Url, Problem> {
        let host = request.headers.get(HOST).and_then(|host| host.to_str().ok());
        let host = host.or_else(|| Some(request.uri.authority()?.as_str())).unwrap_or_default();
        let scheme = if self.is_secure(request) { "https" } else { "http" };
        let site = self.0.public_url.clone().map_or_else(|| format!("{scheme}://{host}").parse(), Ok);
        site.and_then(|site| site.join(path))
            .map_err(|error| Problem::invalid(format!("the Host header: {error}")))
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
    /// `current` is asked on each request, so the sessions from an issuer end when it is taken away.
    pub fn issuers(self, current: impl Fn() -> Option<Issuers> + Send + Sync + 'static) -> Self {
        Self { issuers: Box::new(current), ..self }
    }

    /// Shows users their own accounts at upstream servers.
    pub fn connections(self, connections: impl Connections) -> Self {
        Self { connections: Some(Box::new(connections)), ..self }
    }

    /// Sets what sessions and links are sealed with. Replicas share it. It must be long and random.
    ///
    /// With none, a SQLite store's own secret is used. Failing that, sessions are valid in this process only.
    pub fn secret(self, secret: impl Into<Vec<u8>>) -> Self {
        Self { secret: Some(secret.into()), ..self }
    }

    /// Makes the console.
    pub async fn build(self) -> Result<Console, Error> {
        let Self { endpoint, mut http, public_url, issuers, connections, secret } = self;
        let secret = match secret {
            None => stores_secret(&endpoint).await?,
            given => given,
        };
        let sealer = Sealer::new(secret.as_deref());
        if let Some(url) = &public_url {
            http.hosts.extend(url.host_str().map(str::to_owned));
            http.origins.push(url.origin().ascii_serialization());
        }
        let token_counts = TokenCounts::default();
        Ok(Console(Arc::new(Shared {
            endpoint,
            http,
            public_url,
            issuers,
            connections,
            sealer,
            token_counts,
        })))
    }
}

async fn stores_secret(endpoint: &Endpoint) -> Result<Option<Vec<u8>>, Error> {
    if let Some(store) = endpoint.store() {
        match store.server_secret().await {
            Err(mullion::store::Error::SecretRequired) => {}
            stored => return Ok(Some(stored?.expose_secret().into())),
        }
    }
    Ok(None)
}
