//! An issuer's public keys, each tied to the algorithms that it is for.

use jsonwebtoken::jwk::{AlgorithmParameters, EllipticCurve, Jwk, KeyOperations, PublicKeyUse};
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, DecodingKeyKind, Header};
use serde::Deserialize;
use url::Url;

use crate::fetch;

/// How many keys one token is tried against. More than one fits only if the token or the keys have no id.
const MAX_TRIED: usize = 4;

pub(crate) struct KeySet(Vec<Key>);

struct Key {
    id: Option<String>,
    algorithms: Vec<Algorithm>,
    material: DecodingKey,
}

impl KeySet {
    /// Fetches the set, and leaves out each key that cannot check a signature here.
    pub async fn fetch(url: &Url) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Document {
            keys: Vec<serde_json::Value>,
        }

        let document = fetch::get(url).await.and_then(|response| fetch::json::<Document>(&response));
        let keys = document.map_err(|why| format!("{url}: {why}"))?.keys;
        Ok(Self(keys.into_iter().filter_map(|key| Key::new(serde_json::from_value(key).ok()?)).collect()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The keys that may have signed a token with this header.
    pub fn candidates<'a>(&'a self, header: &'a Header) -> impl Iterator<Item = &'a DecodingKey> {
        let fits = |key: &&Key| {
            let same_id = key.id.as_ref().zip(header.kid.as_ref()).is_none_or(|(own, named)| own == named);
            same_id && key.algorithms.contains(&header.alg)
        };
        self.0.iter().filter(fits).map(|key| &key.material).take(MAX_TRIED)
    }
}

impl Key {
    fn new(jwk: Jwk) -> Option<Self> {
        let common = &jwk.common;
        let signs = common.public_key_use.as_ref().is_none_or(|purpose| *purpose == PublicKeyUse::Signature)
            && common.key_operations.as_ref().is_none_or(|allowed| allowed.contains(&KeyOperations::Verify));
        let mut algorithms = algorithms_of(&jwk.algorithm).to_vec();
        algorithms.retain(|&algorithm| common.key_algorithm.is_none_or(|only| only == algorithm.into()));
        if !signs || algorithms.is_empty() {
            return None;
        }
        let material = without_padding(DecodingKey::from_jwk(&jwk).ok()?);
        Some(Self { id: jwk.common.key_id, algorithms, material })
    }
}

/// A shared secret has none: one that is published proves nothing.
fn algorithms_of(key: &AlgorithmParameters) -> &'static [Algorithm] {
    match key {
        AlgorithmParameters::RSA(_) => AlgorithmFamily::Rsa.algorithms(),
        AlgorithmParameters::EllipticCurve(key) if key.curve == EllipticCurve::P256 => &[Algorithm::ES256],
        AlgorithmParameters::EllipticCurve(key) if key.curve == EllipticCurve::P384 => &[Algorithm::ES384],
        AlgorithmParameters::OctetKeyPair(key) if key.curve == EllipticCurve::Ed25519 => &[Algorithm::EdDSA],
        _ => &[],
    }
}

/// Some issuers write a zero byte before an RSA modulus (RFC 7518, section 6.3.1.1).
fn without_padding(key: DecodingKey) -> DecodingKey {
    match key.kind() {
        DecodingKeyKind::RsaModulusExponent { n, e } => {
            DecodingKey::from_rsa_raw_components(n.strip_prefix(&[0]).unwrap_or(n), e)
        }
        DecodingKeyKind::SecretOrDer(_) => key,
    }
}
