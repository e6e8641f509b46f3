//! Values that a client or a browser carries for a server, and can neither read nor change.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

const KEY_BYTES: usize = 32;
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
///
/// If the system gives no random numbers, it seals nothing.
pub struct Seal(Option<XChaCha20Poly1305>);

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
        let key = secret.map(derived).or_else(|| random::<KEY_BYTES>().map(Into::into));
        Self(key.as_ref().map(XChaCha20Poly1305::new))
    }

    /// Text that differs each time, and opens only with the same `binding`. `None` if `value` is not JSON.
    pub fn close(&self, binding: &[u8], value: &impl Serialize) -> Option<String> {
        let (nonce, plain) = (random::<NONCE_BYTES>()?, serde_json::to_vec(value).ok()?);
        let sealed = self.0.as_ref()?.encrypt(&nonce.into(), Payload { msg: &plain, aad: binding }).ok()?;
        Some(URL_SAFE_NO_PAD.encode([&nonce[..], &sealed].concat()))
    }

    /// The value in `text`, if this key closed it with `binding`.
    pub fn open<T: DeserializeOwned>(&self, binding: &[u8], text: &str) -> Option<T> {
        let bytes = URL_SAFE_NO_PAD.decode(text).ok()?;
        let (nonce, msg) = bytes.split_first_chunk::<NONCE_BYTES>()?;
        serde_json::from_slice(&self.0.as_ref()?.decrypt(nonce.into(), Payload { msg, aad: binding }).ok()?)
            .ok()
    }
}

fn random<const N: usize>() -> Option<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).ok().map(|()| bytes)
}

impl fmt::Debug for Seal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Seal").finish_non_exhaustive()
    }
}
