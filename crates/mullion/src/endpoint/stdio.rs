//! Serving one caller over standard input and output.

use futures_util::future::BoxFuture;
use tokio::io::{AsyncRead, AsyncWrite};

use super::Endpoint;
use super::client::Client;
use super::service::WireService;
use crate::caller::Caller;
use crate::error::Error;

impl Endpoint {
    /// Serves `caller` on standard input and output, until the input ends.
    pub async fn serve_stdio(&self, caller: Caller) -> Result<(), Error> {
        self.client(caller).serve_stdio().await
    }
}

impl Client {
    /// Serves this client's view on standard input and output, until the input ends.
    pub async fn serve_stdio(&self) -> Result<(), Error> {
        self.serving_stdio().await
    }

    /// Boxed, so that the server is compiled once, here, rather than in each program that serves.
    #[inline(never)]
    fn serving_stdio(&self) -> BoxFuture<'_, Result<(), Error>> {
        Box::pin(self.serve_lines(tokio::io::stdin(), tokio::io::stdout()))
    }

    /// Serves this client's view as over stdio, on any pair of streams, until `reader` ends.
    pub async fn serve_lines(
        &self,
        reader: impl AsyncRead + Unpin,
        writer: impl AsyncWrite + Unpin,
    ) -> Result<(), Error> {
        let server = self.endpoint.server(WireService::new(&self.endpoint.runtime));
        Ok(server.serve_lines(self.requester.clone(), reader, writer).await?)
    }
}
