//! Values that a client carries for us, and can neither read, change nor hand to another caller.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use chacha20poly1305::aead::{Aead, OsRng, Payload};
use chacha20poly1305::{AeadCore, KeyInit, XChaCha20Poly1305};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use crate::{RpcError, to_json};

const NONCE_BYTES: usize = 24;

/// The URL of the replica that holds what a sealed value names.
pub(super) type Home = String;

/// What a sealed value is for. It opens for that purpose alone.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Session,
    Question,
    Task,
    /// Resuming the request that has this digest.
    State([u8; 32]),
}

pub(super) struct Sealer {
    cipher: XChaCha20Poly1305,
    home: Option<Home>,
}

pub(super) struct Opened<T> {
    pub value: T,
    /// The replica that sealed it, unless that is this one.
    pub elsewhere: Option<Home>,
}

impl Sealer {
    pub fn new(secret: Option<&[u8]>, home: Option<Home>) -> Self {
        let key = match secret {
            Some(secret) => Sha256::new_with_prefix("mullion-wire seal 1").chain_update(secret).finalize(),
            None => XChaCha20Poly1305::generate_key(OsRng),
        };
        Self { cipher: XChaCha20Poly1305::new(&key), home }
    }

    /// A token that is safe in a header, and different each time.
    pub fn seal(&self, purpose: Purpose, identity: &str, value: &impl Serialize) -> Result<String, RpcError> {
        let nonce = XChaCha20Poly1305::generate_nonce(OsRng);
        let plain = to_json(&(&self.home, value));
        let payload = Payload { msg: plain.get().as_bytes(), aad: &binding(purpose, identity) };
        let sealed =
            self.cipher.encrypt(&nonce, payload).map_err(|_| RpcError::internal("Sealing failed"))?;
        Ok(URL_SAFE_NO_PAD.encode([&nonce[..], &sealed].concat()))
    }

    pub fn open<T: DeserializeOwned>(
        &self,
        purpose: Purpose,
        identity: &str,
        token: &str,
    ) -> Option<Opened<T>> {
        let bytes = URL_SAFE_NO_PAD.decode(token).ok()?;
        let (nonce, msg) = bytes.split_first_chunk::<NONCE_BYTES>()?;
        let plain =
            self.cipher.decrypt(nonce.into(), Payload { msg, aad: &binding(purpose, identity) }).ok()?;
        let (home, value): (Option<Home>, T) = serde_json::from_slice(&plain).ok()?;
        Some(Opened { value, elsewhere: home.filter(|home| Some(home) != self.home.as_ref()) })
    }
}

/// The tag fixes the length of all that precedes the identity, so no two bindings read alike.
fn binding(purpose: Purpose, identity: &str) -> Vec<u8> {
    let (tag, request): (u8, &[u8]) = match &purpose {
        Purpose::Session => (0, &[]),
        Purpose::Question => (1, &[]),
        Purpose::Task => (2, &[]),
        Purpose::State(request) => (3, request),
    };
    [&[tag], request, identity.as_bytes()].concat()
}
