//! Serving a registry alone: with no app, slug or store.

use crate::caller::Caller;
use crate::endpoint::Endpoint;
use crate::endpoint::client::Client;
use crate::error::Error;
use crate::registry::Registry;
use crate::settings::Settings;

impl Registry {
    /// Serves on standard input and output, until the input ends.
    ///
    /// For another form, users or limits, give [`Settings::alone`] to an [`Endpoint`].
    pub async fn serve_stdio(self) -> Result<(), Error> {
        let endpoint = self.endpoint().await?;
        let served = endpoint.serve_stdio(Caller::default()).await;
        endpoint.shutdown().await;
        served
    }

    /// Serves Streamable HTTP at `/mcp`, with no credential, for as long as the program runs.
    ///
    /// Only requests for a loopback name, such as `localhost`, are accepted.
    #[cfg(feature = "http")]
    pub async fn serve_http(self, address: impl tokio::net::ToSocketAddrs) -> Result<(), Error> {
        let listener = tokio::net::TcpListener::bind(address).await?;
        self.endpoint().await?.http().serve(listener, axum::Router::new(), std::future::pending()).await;
        Ok(())
    }

    /// A client in this process, for tests. [`Endpoint::client`] makes one for any other caller.
    pub async fn client(self) -> Result<Client, Error> {
        Ok(self.endpoint().await?.client(Caller::default()))
    }

    /// Checks the registry, and starts an endpoint that serves it alone.
    pub async fn endpoint(self) -> Result<Endpoint, Error> {
        self.offer()?;
        Endpoint::start(Settings::alone(self)).await
    }
}
