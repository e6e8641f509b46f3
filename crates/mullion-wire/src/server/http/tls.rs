//! Where a host puts TLS under the endpoint. The host has the certificates and the TLS library.

use std::{fmt, io};

use futures_util::future::BoxFuture;
use tokio::io::{AsyncRead, AsyncWrite};

/// Secures a server's connections.
pub trait Tls: fmt::Debug + Send + Sync + 'static {
    /// Makes the server's side of the handshake.
    fn accept(&self, stream: Box<dyn ByteStream>) -> BoxFuture<'_, io::Result<Box<dyn ByteStream>>>;

    /// A client that trusts the certificates of the server's replicas.
    #[cfg(feature = "client")]
    fn replica_client(&self) -> reqwest::ClientBuilder {
        reqwest::Client::builder()
    }
}

/// A connection, before or after its handshake.
pub trait ByteStream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> ByteStream for T {}
