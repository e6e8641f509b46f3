//! The issuers that a server trusts. They follow the config.

use std::sync::Arc;

use arc_swap::ArcSwap;
use mullion_oidc::Issuers;
use url::Url;

use crate::config::Config;
use crate::failure::Outcome;

/// Clones share it.
#[derive(Clone)]
pub(crate) struct TrustedIssuers {
    endpoint: Url,
    issuers: Arc<ArcSwap<Issuers>>,
}

impl TrustedIssuers {
    /// Trusts nobody yet, for the endpoint that clients reach at `endpoint`.
    pub fn new(endpoint: Url) -> Outcome<Self> {
        Ok(Self { issuers: Arc::new(ArcSwap::from_pointee(Issuers::new(&endpoint, [])?)), endpoint })
    }

    pub fn current(&self) -> Issuers {
        Issuers::clone(&self.issuers.load())
    }

    /// Takes on the issuers of `config`. Those that stay keep their keys.
    pub fn follow(&self, config: &Config) -> Outcome<Issuers> {
        let issuers = self.current().reconfigured(&self.endpoint, config.issuer_settings())?;
        self.issuers.store(Arc::new(issuers.clone()));
        Ok(issuers)
    }
}
