//! The server's side of TLS, with the certificate that the files hold now.

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use arc_swap::ArcSwap;
use mullion::provider::BoxFuture;
use mullion_wire::background;
use mullion_wire::{ByteStream, Tls};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio_rustls::TlsAcceptor;

use super::client::OwnServerVerifier;
use super::files::{Files, KeyPair};
use crate::config::ServerConfig;
use crate::failure::{Failure, Outcome};

/// The files are compared by content, since renewals rename, relink and overwrite them in every way.
const RENEWAL_POLL: Duration = Duration::from_secs(1);
/// The first byte that a TLS client sends.
const HANDSHAKE_RECORD: u8 = 0x16;
const USE_HTTPS: &[u8] = b"HTTP/1.1 400 Bad Request\r\ncontent-type: text/plain\r\ncontent-length: 29\r\n\
    connection: close\r\n\r\nThis port serves https only.\n";

pub(crate) struct TlsServer {
    files: Files,
    /// What the files held at the start.
    first: KeyPair,
    current: ArcSwap<rustls::ServerConfig>,
    replicas: Arc<OwnServerVerifier>,
}

impl TlsServer {
    /// `None` if the config asks for no TLS.
    pub fn load(server: &ServerConfig) -> Outcome<Option<Arc<Self>>> {
        Self::try_load(server).map_err(Failure::usage)
    }

    fn try_load(server: &ServerConfig) -> Result<Option<Arc<Self>>, String> {
        let (Some(certificate), Some(key)) = (server.tls_cert.clone(), server.tls_key.clone()) else {
            return Ok(None);
        };
        let files = Files { certificate, key };
        let refuse = |why| format!("cannot serve TLS: {why}");
        let first = files.read().map_err(refuse)?;
        let current = ArcSwap::from_pointee(files.server_config(&first).map_err(refuse)?);
        let replicas = OwnServerVerifier::new(&files.certificate, server);
        Ok(Some(Arc::new(Self { files, first, current, replicas })))
    }

    /// Why `serve` would refuse to start.
    pub fn problem(server: &ServerConfig) -> Option<String> {
        Self::try_load(server).err()
    }

    /// Takes up each renewal, for new connections. While the files are not a pair, the last good one stays.
    pub async fn follow_renewals(self: Arc<Self>) {
        let (mut seen, mut problem) = (None, None);
        loop {
            tokio::time::sleep(RENEWAL_POLL).await;
            let files = self.files.clone();
            let Ok(read) = background::blocking(move || files.read()).await else { return };
            if seen.as_ref().map_or(read.as_ref() == Ok(&self.first), |seen| *seen == read) {
                // Only now, since a renewal writes one file after the other.
                if let Some(why) = problem.take() {
                    tracing::error!("the last good TLS certificate is kept: {why}");
                }
                continue;
            }
            let config = read.as_ref().map_err(String::clone).and_then(|pair| self.files.server_config(pair));
            problem = config.map(|config| self.renew(config)).err();
            seen = Some(read);
        }
    }

    fn renew(&self, config: rustls::ServerConfig) {
        self.current.store(Arc::new(config));
        self.replicas.note_certificate();
        tracing::info!("Reloaded the TLS certificate {}", self.files.certificate.display());
    }
}

impl Tls for TlsServer {
    fn accept(&self, stream: Box<dyn ByteStream>) -> BoxFuture<'_, io::Result<Box<dyn ByteStream>>> {
        Box::pin(async move {
            let mut stream = BufReader::with_capacity(1, stream);
            if stream.fill_buf().await? != [HANDSHAKE_RECORD] {
                stream.write_all(USE_HTTPS).await?;
                stream.shutdown().await?;
                // Closing with the request unread would reset the connection, and lose the answer.
                tokio::io::copy(&mut stream.take(1 << 16), &mut tokio::io::sink()).await?;
                return Err(io::ErrorKind::InvalidData.into());
            }
            Ok(Box::new(TlsAcceptor::from(self.current.load_full()).accept(stream).await?) as _)
        })
    }

    fn replica_client(&self) -> reqwest::ClientBuilder {
        self.replicas.clone().client()
    }
}

impl fmt::Debug for TlsServer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("TlsServer").field("files", &self.files).finish_non_exhaustive()
    }
}
