//! Serving one caller over standard input and output.

use futures_util::future::BoxFuture;
use mullion_wire::background;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::runtime::{Handle, RuntimeFlavor};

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
        self.serve_streams(Box::new(tokio::io::stdin()), Box::new(tokio::io::stdout())).await
    }

    /// Boxed, so that the server is compiled once, here, rather than in each program that serves.
    #[doc(hidden)]
    #[inline(never)]
    pub fn serve_streams(
        &self,
        reader: Box<dyn AsyncRead + Send + Unpin>,
        writer: Box<dyn AsyncWrite + Send + Unpin>,
    ) -> BoxFuture<'_, Result<(), Error>> {
        let client = self.clone();
        Box::pin(async move {
            let serving = Box::pin(async move { client.serve_lines(reader, writer).await });
            // On another thread, a task could still use the streams after this future is dropped.
            if Handle::current().runtime_flavor() != RuntimeFlavor::CurrentThread {
                return serving.await;
            }
            // Waking a task is cheaper than waking the future of `main`, which takes a system call.
            background::attached(serving).await?
        })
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
