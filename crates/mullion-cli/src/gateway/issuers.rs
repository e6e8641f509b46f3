//! The issuers that a server trusts. They follow the config.

use std::sync::Arc;

use arc_swap::ArcSwap;
use mullion::store::{Location, Store};
use mullion_oidc::Issuers;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use crate::config::{Config, ServerConfig};
use crate::failure::Outcome;

/// Clones share the issuers.
#[derive(Clone)]
pub(crate) struct TrustedIssuers {
    endpoint: Url,
    issuers: Arc<ArcSwap<Issuers>>,
    /// What Mullion's own tokens are sealed with. PostgreSQL has none unless the config gives one.
    secret: Option<SecretString>,
}

impl TrustedIssuers {
    /// Trusts nobody yet, for the endpoint that clients reach at `endpoint`.
    pub fn new(endpoint: Url) -> Outcome<Self> {
        Ok(Self {
            issuers: Arc::new(ArcSwap::from_pointee(Issuers::new(&endpoint, [])?)),
            endpoint,
            secret: None,
        })
    }

    pub async fn load_secret(&mut self, store: &Store, server: &ServerConfig) -> Outcome {
        self.secret = match (&server.secret, store.location()) {
            (Some(secret), _) => Some(secret.into()),
            (None, Location::Postgres(_)) => None,
            (None, _) => Some(store.server_secret().await?.clone()),
        };
        Ok(())
    }

    pub fn current(&self) -> Issuers {
        Issuers::clone(&self.issuers.load())
    }

    /// Takes on the issuers of `config`. Those that stay keep their keys.
    pub fn follow(&self, config: &Config) -> Outcome<Issuers> {
        let secret = self.secret.as_ref().filter(|_| config.server.authorization_server);
        let issuers = self.current().reconfigured(&self.endpoint, config.issuer_settings())?;
        let issuers = issuers
            .with_authorization_server(secret.map(|secret| secret.expose_secret().as_bytes()))
            .with_client_documents(config.server.client_documents.unwrap_or(true));
        self.issuers.store(Arc::new(issuers.clone()));
        Ok(issuers)
    }
}
