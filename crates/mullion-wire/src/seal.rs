//! Values that a client or a browser carries for a server, and can neither read nor change.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use chacha20poly1305::aead::{Aead, OsRng, Payload};
use chacha20poly1305::{AeadCore, KeyInit, XChaCha20Poly1305};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

const NONCE_BYTES: usize = 24;
const MIN_SECRET_CHARS: usize = 32;

/// A server secret is too short to seal anything with.
#[derive(Debug, Clone, Copy, thiserror::Error)]
#[error(
    "the server's secret has fewer than {MIN_SECRET_CHARS} characters, so it could be guessed. Make a new one with \
     `openssl rand -hex 32`, and put this one in `old_secrets`, so that no stored credential is lost"
)]
#[non_exhaustive]
pub struct WeakSecret;

/// A key that encrypts and authenticates values, as text that is safe in a header, a cookie and a URL.
pub struct Seal(XChaCha20Poly1305);

impl Seal {
    /// Refuses a secret that is too short. White space around it does not count.
    pub fn check_secret(secret: &[u8]) -> Result<(), WeakSecret> {
        let length = str::from_utf8(secret).map_or(secret.len(), |text| text.trim().chars().count());
        if length < MIN_SECRET_CHARS { Err(WeakSecret) } else { Ok(()) }
    }

    /// The key that `secret` gives for one `domain` of use. With no secret it is random.
    ///
    /// The secret is not stretched, so it must be long and random.
    pub fn new(domain: &'static str, secret: Option<&[u8]>) -> Self {
        let derived =
            |secret| Sha256::new_with_prefix(domain).chain_update([0]).chain_update(secret).finalize();
        Self(XChaCha20Poly1305::new(&secret.map_or_else(|| XChaCha20Poly1305::generate_key(OsRng), derived)))
    }

    /// Text that differs each time, and opens only with the same `binding`. `None` if `value` is not JSON.
    pub fn close(&self, binding: &[u8], value: &impl Serialize) -> Option<String> {
        let (nonce, plain) = (XChaCha20Poly1305::generate_nonce(OsRng), serde_json::to_vec(value).ok()?);
        let sealed = self.0.encrypt(&nonce, Payload { msg: &plain, aad: binding }).ok()?;
        Some(URL_SAFE_NO_PAD.encode([&nonce[..], &sealed].concat()))
    }

    /// The value in `text`, if this key closed it with `binding`.
    pub fn open<T: DeserializeOwned>(&self, binding: &[u8], text: &str) -> Option<T> {
        let bytes = URL_SAFE_NO_PAD.decode(text).ok()?;
        let (nonce, msg) = bytes.split_first_chunk::<NONCE_BYTES>()?;
        serde_json::from_slice(&self.0.decrypt(nonce.into(), Payload { msg, aad: binding }).ok()?).ok()
    }
}

impl fmt::Debug for Seal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Seal").finish_non_exhaustive()
    }
}
