//! Mullion as the authorization server of its own endpoint.

mod authentication;
mod authorize;
pub(crate) mod clients;
mod error;
pub(crate) mod parameters;
mod routes;
mod secrets;
mod token;

use std::sync::Arc;

use mullion::Endpoint;
use mullion::store::Store;

pub use self::authentication::{Authentication, Person};
pub use self::authorize::{AuthorizationError, AuthorizationRequest};
use self::clients::Clients;
use self::error::OAuthError;
use crate::issuers::Issuers;

/// Signs MCP clients in, for people who show a key or sign in at an issuer. Clones share it.
///
/// Its [`router`](Self::router) serves all but `/oauth/authorize`, whose pages `mullion-console` has.
#[derive(Clone)]
pub struct AuthorizationServer {
    endpoint: Endpoint,
    current: Arc<dyn Fn() -> Option<Issuers> + Send + Sync>,
    clients: Arc<Clients>,
}

impl AuthorizationServer {
    /// `current` gives the endpoint's own verifier, and is asked on each request. The server answers while that was
    /// made [`with_authorization_server`](Issuers::with_authorization_server). The endpoint needs a store.
    pub fn new(endpoint: Endpoint, current: impl Fn() -> Option<Issuers> + Send + Sync + 'static) -> Self {
        Self { endpoint, current: Arc::new(current), clients: Arc::default() }
    }

    fn issuers(&self) -> Result<Issuers, OAuthError> {
        (self.current)().filter(Issuers::has_authorization_server).ok_or_else(OAuthError::switched_off)
    }

    fn store(&self) -> Result<&Store, OAuthError> {
        self.endpoint.store().ok_or_else(|| OAuthError::failed("the endpoint has no store"))
    }
}
