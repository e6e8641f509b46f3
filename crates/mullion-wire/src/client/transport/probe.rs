//! Finding out whether an HTTP server can be reached, with no request that it would count or log.

use std::error::Error;

use tower::BoxError;
use tower::util::MapResultLayer;
use url::Url;

use super::target::{cannot_connect, client_for};
use crate::client::error::ClientError;

/// Connects as a request would, through any proxy and with TLS, and hangs up.
#[derive(Debug, Clone)]
pub struct ConnectionProbe {
    url: Url,
    client: reqwest::Client,
}

/// Stands in for a connection that was made, so that nothing is sent on it.
#[derive(Debug, thiserror::Error)]
#[error("it has connected")]
struct Connected;

fn hang_up<Connection>(connected: Result<Connection, BoxError>) -> Result<Connection, BoxError> {
    connected.and(Err(Connected.into()))
}

impl ConnectionProbe {
    /// A probe of the server that `url` is on.
    pub fn new(url: &Url) -> Result<Self, ClientError> {
        let client = client_for(url)?.connector_layer(MapResultLayer::new(hang_up)).build();
        Ok(Self { url: url.clone(), client: client.map_err(|error| cannot_connect(url, error))? })
    }

    /// Fails if no connection can be made.
    pub async fn run(&self) -> Result<(), ClientError> {
        let Err(error) = self.client.head(self.url.clone()).send().await else { return Ok(()) };
        let mut causes = std::iter::successors(error.source(), |cause| (*cause).source());
        if causes.any(|cause| cause.is::<Connected>()) {
            Ok(())
        } else {
            Err(cannot_connect(&self.url, error))
        }
    }
}
