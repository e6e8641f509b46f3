//! The keys that sign callers' identities. They are sealed in the store, so every replica has the same.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use jiff::Timestamp;
use jsonwebtoken::jwk::{Jwk, JwkSet, PublicKeyUse, ThumbprintHash};
use jsonwebtoken::{Algorithm, EncodingKey};
use mullion::access::Slug;
use mullion::provider::Json;
use mullion_store::{Actor, Owner, Secrets};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use crate::credentials::clock::unix_time;
use crate::credentials::error::{Error, Result};
use crate::credentials::records::{RecordKind, Records};

pub(super) const TOKEN_LIFETIME_SECONDS: u64 = 120;
/// How long a new key is published before it signs. Common verifiers keep a key set for up to this long.
const PUBLISHED_BEFORE_SECONDS: u64 = 600;
/// How long a key is published after it last signed: for its tokens, and for clocks that are off.
const PUBLISHED_AFTER_SECONDS: u64 = TOKEN_LIFETIME_SECONDS + 180;
/// How long the keys are used before the store is read again.
const CACHE_TIME: Duration = Duration::from_secs(1);

/// The keys of a [`Vault`](crate::credentials::Vault). The first is made when it is first needed.
pub struct SigningKeys {
    records: Records,
    cached: Mutex<Option<(Instant, Arc<KeyRing>)>>,
}

/// How a new key takes over.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rotation {
    /// It is published now and signs in ten minutes, so that no token is refused.
    Gradual,
    /// It signs now, and every other key is withdrawn, also one that is locked.
    Immediate,
}

/// A published key.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct SigningKey {
    /// Its `kid`.
    pub id: String,
    /// What it is used for now.
    pub state: SigningKeyState,
    /// When it began, or will begin, to sign.
    pub signs_from: Timestamp,
}

/// What a published key is used for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SigningKeyState {
    /// It will sign.
    Next,
    /// It signs.
    Active,
    /// Tokens that it has signed may still be valid.
    Retired,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct PrivateKey {
    pub id: String,
    /// In hex.
    pkcs8: String,
    signs_from: u64,
}

/// In the order in which they sign.
#[derive(Default, Serialize, Deserialize)]
struct KeyRing(Vec<PrivateKey>);

impl SigningKeys {
    pub(in crate::credentials) fn new(secrets: Secrets) -> Self {
        Self { records: Records { secrets, app: Slug::mullion() }, cached: Mutex::default() }
    }

    /// The JSON Web Key Set that upstreams verify with.
    pub async fn key_set(&self) -> Result<Json> {
        let ring = self.ring().await?;
        let keys = ring.published(unix_time()).iter().map(PrivateKey::public).collect::<Result<_>>()?;
        Ok(mullion_wire::to_json(&JwkSet { keys }))
    }

    /// The keys of that set, oldest first.
    pub async fn list(&self) -> Result<Vec<SigningKey>> {
        let (ring, now) = (self.ring().await?, unix_time());
        let active = ring.active(now).map(|key| &key.id);
        let describe = |key: &PrivateKey| SigningKey {
            id: key.id.clone(),
            state: match key {
                _ if active == Some(&key.id) => SigningKeyState::Active,
                _ if key.signs_from > now => SigningKeyState::Next,
                _ => SigningKeyState::Retired,
            },
            signs_from: Timestamp::from_second(key.signs_from.cast_signed()).unwrap_or_default(),
        };
        Ok(ring.published(now).iter().map(describe).collect())
    }

    /// Makes a new key. Every replica follows within a second.
    pub async fn rotate(&self, rotation: Rotation, by: &Actor) -> Result<()> {
        let now = unix_time();
        let (mut keys, signs_from) = match rotation {
            Rotation::Gradual => (self.load().await?.published(now).to_vec(), now + PUBLISHED_BEFORE_SECONDS),
            Rotation::Immediate => (Vec::new(), now),
        };
        let key = PrivateKey::generate(signs_from)?;
        let what = format!("signing key {}", key.id);
        let record = self.records.audit_record("signing_key.rotate", &Owner::Shared, &what, by);
        keys.push(key);
        self.records.put_audited(&Owner::Shared, RecordKind::SigningKeys, &KeyRing(keys), record).await?;
        self.cached.lock().await.take();
        Ok(())
    }

    /// The key that signs now.
    pub(super) async fn active(&self) -> Result<PrivateKey> {
        self.ring().await?.active(unix_time()).cloned().ok_or_else(|| Error::signing("there is no key"))
    }

    async fn ring(&self) -> Result<Arc<KeyRing>> {
        let mut cached = self.cached.lock().await;
        let ring = match &*cached {
            Some((read_at, ring)) if read_at.elapsed() < CACHE_TIME => return Ok(ring.clone()),
            earlier => match (self.load().await, earlier) {
                // Upstreams still verify, and sessions last, while the store is down.
                (Err(Error::Store(_)), Some((_, ring))) => ring.clone(),
                (loaded, _) => Arc::new(loaded?),
            },
        };
        *cached = Some((Instant::now(), ring.clone()));
        Ok(ring)
    }

    async fn load(&self) -> Result<KeyRing> {
        let read = async || match self.records.read(&Owner::Shared, RecordKind::SigningKeys).await {
            Err(Error::Locked(_)) => Err(Error::LockedSigningKeys),
            read => read,
        };
        if let Some(ring) = read().await? {
            return Ok(ring);
        }
        // Of replicas that start together, one's key is stored, and all read that.
        let first = KeyRing(vec![PrivateKey::generate(unix_time())?]);
        self.records.create(&Owner::Shared, RecordKind::SigningKeys, &first).await?;
        read().await?.ok_or_else(|| Error::signing("the stored keys cannot be read"))
    }
}

impl KeyRing {
    /// The first key also signs on a replica whose clock is behind that of its maker.
    fn active(&self, now: u64) -> Option<&PrivateKey> {
        self.0.iter().rfind(|key| key.signs_from <= now).or(self.0.first())
    }

    fn published(&self, now: u64) -> &[PrivateKey] {
        let oldest = self.0.iter().rposition(|key| key.signs_from + PUBLISHED_AFTER_SECONDS <= now);
        self.0.get(oldest.unwrap_or(0)..).unwrap_or_default()
    }
}

impl PrivateKey {
    fn generate(signs_from: u64) -> Result<Self> {
        let pkcs8 = EcdsaKeyPair::generate_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &SystemRandom::new());
        let key = Self { id: String::new(), pkcs8: hex::encode(pkcs8.map_err(Error::signing)?), signs_from };
        Ok(Self { id: key.public()?.thumbprint(ThumbprintHash::SHA256).map_err(Error::signing)?, ..key })
    }

    pub fn encoding_key(&self) -> Result<EncodingKey> {
        Ok(EncodingKey::from_ec_der(&hex::decode(&self.pkcs8).map_err(Error::signing)?))
    }

    fn public(&self) -> Result<Jwk> {
        let mut key =
            Jwk::from_encoding_key(&self.encoding_key()?, Algorithm::ES256).map_err(Error::signing)?;
        (key.common.key_id, key.common.public_key_use) =
            (Some(self.id.clone()), Some(PublicKeyUse::Signature));
        Ok(key)
    }
}

impl fmt::Display for SigningKeyState {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Next => "next",
            Self::Active => "active",
            Self::Retired => "retired",
        })
    }
}

impl fmt::Debug for SigningKeys {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("SigningKeys").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_published_before_it_signs_and_until_its_tokens_have_expired() {
        let key = |id: &str, signs_from| PrivateKey { id: id.to_owned(), pkcs8: String::new(), signs_from };
        let ring = KeyRing(vec![key("a", 1000), key("b", 5000)]);
        for (now, active, published) in [
            (990, "a", "ab"),
            (4999, "a", "ab"),
            (5000, "b", "ab"),
            (5000 + TOKEN_LIFETIME_SECONDS, "b", "ab"),
            (5000 + PUBLISHED_AFTER_SECONDS, "b", "b"),
        ] {
            let ids: String = ring.published(now).iter().map(|key| key.id.as_str()).collect();
            assert_eq!((ring.active(now).unwrap().id.as_str(), ids.as_str()), (active, published), "{now}");
        }
    }
}
