//! Values that a browser carries for a time, and can neither read nor change.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use crate::Error;

const NONCE_BYTES: usize = 24;

/// A value that can be sealed. It opens for its own purpose alone.
pub(crate) trait Sealed: Serialize + DeserializeOwned {
    const PURPOSE: &[u8];
}

pub(crate) struct Sealer(XChaCha20Poly1305);

impl Sealer {
    pub fn new(secret: &[u8]) -> Self {
        let key = Sha256::new_with_prefix("mullion-console seal 1").chain_update(secret).finalize();
        Self(XChaCha20Poly1305::new(&key))
    }

    /// ASCII that is safe in a cookie and in a URL.
    pub fn seal<T: Sealed>(&self, value: &T, lifetime: Duration) -> Result<String, Error> {
        let expires = Timestamp::now().checked_add(lifetime).unwrap_or(Timestamp::MAX);
        let plain = serde_json::to_vec(&(expires, value)).map_err(failed)?;
        let nonce = random::<NONCE_BYTES>()?;
        let sealed =
            self.0.encrypt(&nonce.into(), Payload { msg: &plain, aad: T::PURPOSE }).map_err(failed)?;
        Ok(URL_SAFE_NO_PAD.encode([&nonce[..], &sealed].concat()))
    }

    pub fn open<T: Sealed>(&self, text: &str) -> Option<T> {
        let bytes = URL_SAFE_NO_PAD.decode(text).ok()?;
        let (nonce, msg) = bytes.split_first_chunk::<NONCE_BYTES>()?;
        let plain = self.0.decrypt(nonce.into(), Payload { msg, aad: T::PURPOSE }).ok()?;
        let (expires, value): (Timestamp, T) = serde_json::from_slice(&plain).ok()?;
        (Timestamp::now() < expires).then_some(value)
    }
}

pub(crate) fn random<const N: usize>() -> Result<[u8; N], Error> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(failed)?;
    Ok(bytes)
}

fn failed(cause: impl ToString) -> Error {
    Error::Seal(cause.to_string())
}
