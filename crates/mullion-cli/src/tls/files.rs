//! Reading certificates and keys.

use std::path::{Path, PathBuf};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{Error, InconsistentKeys, ServerConfig};

use super::{HTTP_1_1, crypto};

#[derive(Debug, Clone)]
pub(super) struct Files {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

/// What the two files hold at one moment.
#[derive(PartialEq)]
pub(super) struct KeyPair {
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
}

impl Files {
    pub fn read(&self) -> Result<KeyPair, String> {
        let chain = read_chain(&self.certificate)?;
        // The parser's own message could quote the key.
        let key = PrivateKeyDer::from_pem_slice(&read(&self.key)?).map_err(|_| {
            format!("{} has no private key in PEM form, or one with a passphrase", self.key.display())
        })?;
        Ok(KeyPair { chain, key })
    }

    pub fn server_config(&self, KeyPair { chain, key }: &KeyPair) -> Result<ServerConfig, String> {
        let config =
            ServerConfig::builder_with_provider(crypto()).with_safe_default_protocol_versions().and_then(
                |builder| builder.with_no_client_auth().with_single_cert(chain.clone(), key.clone_key()),
            );
        let (certificate, key) = (self.certificate.display(), self.key.display());
        let mut config = config.map_err(|error| match error {
            Error::InconsistentKeys(InconsistentKeys::KeyMismatch) => {
                format!("{key} is not the key of the first certificate in {certificate}")
            }
            error => format!("{certificate} and {key} cannot be used: {error}"),
        })?;
        config.alpn_protocols = vec![HTTP_1_1.to_vec()];
        Ok(config)
    }
}

/// The certificates in a file. There is at least one.
pub(super) fn read_chain(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    match CertificateDer::pem_slice_iter(&read(path)?).collect::<Result<Vec<_>, _>>() {
        Ok(chain) if !chain.is_empty() => Ok(chain),
        _ => Err(format!("{} has no certificate in PEM form, or one that is cut short", path.display())),
    }
}

fn read(path: &Path) -> Result<Vec<u8>, String> {
    let bytes = std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).to_vec())
}
