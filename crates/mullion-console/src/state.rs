//! What every request to the console can reach.

use std::sync::Arc;

use axum::http::header::HOST;
use axum::http::request::Parts;
use mullion::store::Store;
use mullion::wire::HttpOptions;
use mullion::{Caller, Endpoint};
use mullion_oidc::{AuthorizationServer, Issuers};
use mullion_wire::Seal;
use url::Url;

use crate::connections::Connections;
use crate::problem::Problem;
use crate::session::Sessions;
use crate::token_counts::TokenCounts;

pub(crate) type SharedState = Arc<ConsoleState>;
pub(crate) type CurrentIssuers = Arc<dyn Fn() -> Option<Issuers> + Send + Sync>;

pub(crate) struct ConsoleState {
    pub endpoint: Endpoint,
    pub http: HttpOptions,
    pub public_url: Option<Url>,
    pub issuers: CurrentIssuers,
    pub authorization_server: AuthorizationServer,
    pub connections: Option<Box<dyn Connections>>,
    /// Whom the host takes every request for, if it asks for no credential.
    pub fixed_caller: Option<Caller>,
    pub sessions: Sessions,
    pub token_counts: TokenCounts,
    /// The endpoint's or, if it has none, one in memory.
    pub store: Store,
    /// For notices, and the calls that are tried.
    pub seal: Seal,
}

impl ConsoleState {
    pub fn signs_clients_in(&self) -> bool {
        (self.issuers)().is_some_and(|issuers| issuers.has_authorization_server())
    }

    /// The URL at which the sender of `request` reaches `path`.
    pub fn url_of(&self, path: &str, request: &Parts) -> Result<Url, Problem> {
        let host = request.headers.get(HOST).and_then(|host| host.to_str().ok());
        let host = host.or_else(|| Some(request.uri.authority()?.as_str())).unwrap_or_default();
        let scheme = if self.sessions.is_secure(request) { "https" } else { "http" };
        let site = self.public_url.clone().map_or_else(|| format!("{scheme}://{host}").parse(), Ok);
        site.and_then(|site| site.join(path))
            .map_err(|error| Problem::invalid(format!("the Host header: {error}")))
    }
}
