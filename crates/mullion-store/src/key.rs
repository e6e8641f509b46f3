//! Keys that callers present, and the digests that stand in for them.

use std::collections::BTreeSet;
use std::fmt;

use jiff::Timestamp;
use mullion_access::{Authority, Principal, Tenant};
use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::{Error, Result};

pub(crate) fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(Error::other)?;
    Ok(bytes)
}

/// A SHA-256 digest, written in hexadecimal.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Digest(pub [u8; 32]);

impl Digest {
    /// The digest of `bytes`.
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(bytes).into())
    }
}

/// It may be a key's, so it stays out of logs.
impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Digest").finish_non_exhaustive()
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode(self.0))
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        digest.to_string()
    }
}

impl TryFrom<String> for Digest {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        let invalid = |_| Error::Invalid("a SHA-256 digest is 64 hexadecimal digits".into());
        hex::FromHex::from_hex(text).map(Self).map_err(invalid)
    }
}

/// What is kept of a caller's key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Key {
    /// What the key is listed and revoked by. It is no secret.
    pub id: String,
    /// The digest of the whole secret.
    pub sha256: Digest,
    /// Whom it authenticates.
    pub user: Principal,
    /// The active tenant, unless a request chooses another.
    pub tenant: Tenant,
    /// The other tenants that a request may choose.
    pub other_tenants: BTreeSet<Tenant>,
    /// A note on what it is for.
    pub label: String,
    /// When it was minted.
    pub created: Timestamp,
    /// When it stops working.
    pub expires: Option<Timestamp>,
    /// Whether its admin right ends at its tenant, whoever its user is.
    pub confined: bool,
    /// The admin who made it, with the groups that its token claimed and the makers of its own key. Their denies
    /// count for this key. It is empty for a key that the operator made.
    #[serde(default)]
    pub makers: Vec<Principal>,
    /// Whether someone other than its user or the operator made it. It then does not unlock the user's own credentials.
    #[serde(default = "of_unknown_origin")]
    pub delegated: bool,
}

fn of_unknown_origin() -> bool {
    true
}

impl Key {
    /// On whose authority it was made.
    pub fn set_by(&self) -> Authority {
        if self.confined { Authority::Tenant } else { Authority::Cluster }
    }

    /// The id that `secret` begins with, if it has the shape of a minted key. Nothing says that there is such a key.
    pub fn id_in(secret: &str) -> Option<&str> {
        let (id, rest) = secret.strip_prefix("mullion_")?.split_once('_')?;
        (id.len() == 16 && rest.len() == 48 && id.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(id)
    }

    /// Makes a key and its secret, which is kept nowhere. [`Change::AddKey`](crate::Change::AddKey) stores the key.
    pub fn mint(user: Principal, tenant: Tenant) -> Result<(Self, SecretString)> {
        let id = hex::encode(random::<8>()?);
        let secret = format!("mullion_{id}_{}", hex::encode(random::<24>()?));
        let key = Self {
            id,
            sha256: Digest::of(&secret),
            user,
            tenant,
            other_tenants: BTreeSet::new(),
            label: String::new(),
            created: Timestamp::now(),
            expires: None,
            confined: false,
            delegated: false,
            makers: Vec::new(),
        };
        Ok((key, secret.into()))
    }
}
