//! Serving TLS from a certificate file and a key file, and reaching a server that does.

mod client;
mod files;
mod server;

use std::sync::Arc;

use rustls::crypto::CryptoProvider;

pub(crate) use self::server::TlsServer;

const HTTP_1_1: &[u8] = b"http/1.1";

fn crypto() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}
