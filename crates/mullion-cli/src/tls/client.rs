//! Reaching this server or one of its replicas, at an address that its certificate need not name.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, SignatureScheme};
use rustls_platform_verifier::Verifier;

use super::files::read_chain;
use super::{HTTP_1_1, crypto};
use crate::config::ServerConfig;

/// Replicas do not all take up a renewal at once.
const REMEMBERED_CERTIFICATES: usize = 2;

/// Accepts the server's own certificate, and any that the system trusts for the address or for `public_url`'s host.
#[derive(Debug)]
pub(super) struct OwnServerVerifier {
    file: PathBuf,
    /// The latest comes first.
    own: Mutex<VecDeque<CertificateDer<'static>>>,
    public_name: Option<ServerName<'static>>,
    /// `None` if the system has no certificates. They are slow to read.
    system: OnceLock<Option<Verifier>>,
    crypto: Arc<CryptoProvider>,
}

impl OwnServerVerifier {
    pub fn new(certificate: &Path, server: &ServerConfig) -> Arc<Self> {
        let public_host = server.public_url.as_ref().and_then(|url| url.0.host_str());
        let verifier = Self {
            file: certificate.to_owned(),
            own: Mutex::default(),
            public_name: public_host.and_then(|host| host.to_owned().try_into().ok()),
            system: OnceLock::new(),
            crypto: crypto(),
        };
        verifier.note_certificate();
        Arc::new(verifier)
    }

    /// Adds the certificate that the file holds now.
    pub fn note_certificate(&self) {
        let Some(certificate) = read_chain(&self.file).into_iter().flatten().next() else { return };
        let mut own = self.own.lock();
        if !own.contains(&certificate) {
            own.push_front(certificate);
            own.truncate(REMEMBERED_CERTIFICATES);
        }
    }

    pub fn client(self: Arc<Self>) -> reqwest::ClientBuilder {
        let Ok(config) = ClientConfig::builder_with_provider(crypto()).with_safe_default_protocol_versions()
        else {
            return reqwest::Client::builder();
        };
        let mut config = config.dangerous().with_custom_certificate_verifier(self).with_no_client_auth();
        config.alpn_protocols = vec![HTTP_1_1.to_vec()];
        reqwest::Client::builder().tls_backend_preconfigured(config)
    }

    fn is_own(&self, certificate: &CertificateDer<'_>) -> bool {
        let is_known = || self.own.lock().iter().any(|own| own == certificate);
        if !is_known() {
            self.note_certificate();
        }
        is_known()
    }
}

impl ServerCertVerifier for OwnServerVerifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.is_own(certificate) {
            return Ok(ServerCertVerified::assertion());
        }
        let system = self.system.get_or_init(|| Verifier::new(self.crypto.clone()).ok());
        let system = system.as_ref().ok_or(CertificateError::UnknownIssuer)?;
        let verify =
            |name: &ServerName<'_>| system.verify_server_cert(certificate, intermediates, name, ocsp, now);
        self.public_name.as_ref().and_then(|name| verify(name).ok()).map_or_else(|| verify(name), Ok)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signed, &self.crypto.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signed, &self.crypto.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.crypto.signature_verification_algorithms.supported_schemes()
    }
}
