//! A grant's code and refresh tokens, and the digests that the store keeps of them.
//!
//! Each holds its grant's id, a family secret and a nonce. All of a grant's refresh tokens have one family secret, so a
//! spent one is told from a forgery with no list of them. That secret also seals the issuer's own tokens, which
//! therefore cannot be read from the store, and outlive a change of the server's secret.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::Timestamp;
use mullion::store::{Digest, Grant};
use mullion_wire::Seal;
use serde::{Deserialize, Serialize};

use super::authentication::Authentication;
use super::error::OAuthError;

const PREFIX: &str = "mullion_grant_";

pub(super) fn random_hex<const BYTES: usize>() -> Result<String, OAuthError> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).map_err(OAuthError::failed)?;
    Ok(hex::encode(bytes))
}

/// A code or a refresh token.
#[derive(Clone)]
pub(super) struct GrantSecret {
    pub grant: String,
    family: String,
    nonce: String,
}

impl GrantSecret {
    /// The first of a new family.
    pub fn new(grant: &str) -> Result<Self, OAuthError> {
        Ok(Self { grant: grant.to_owned(), family: random_hex::<24>()?, nonce: random_hex::<16>()? })
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (grant, secrets) = text.strip_prefix(PREFIX)?.split_once('_')?;
        let (family, nonce) = secrets.split_once('_')?;
        let is_id = grant.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_id.then(|| Self { grant: grant.to_owned(), family: family.to_owned(), nonce: nonce.to_owned() })
    }

    pub fn digest(&self) -> Digest {
        Digest::of(self.to_string())
    }

    pub fn family_digest(&self) -> Digest {
        Digest::of(&self.family)
    }

    /// The token that follows this one. It takes both this token and the stored `salt` to work it out.
    pub fn successor(&self, salt: &str) -> Self {
        Self { nonce: hex::encode(&Digest::of(format!("{salt}\n{self}")).0[..16]), ..self.clone() }
    }

    pub fn seal(&self, authentication: &Authentication) -> Result<String, OAuthError> {
        self.key()
            .close(self.grant.as_bytes(), authentication)
            .ok_or_else(|| OAuthError::failed("cannot seal a grant"))
    }

    pub fn open(&self, sealed: &str) -> Result<Authentication, OAuthError> {
        self.key()
            .open(self.grant.as_bytes(), sealed)
            .ok_or_else(|| OAuthError::invalid_grant("the grant is damaged"))
    }

    fn key(&self) -> Seal {
        Seal::new("mullion grant", Some(self.family.as_bytes()))
    }
}

impl fmt::Display for GrantSecret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PREFIX}{}_{}_{}", self.grant, self.family, self.nonce)
    }
}

/// What is stored with a grant. Its JSON is part of the store's format.
#[derive(Serialize, Deserialize)]
pub(super) struct TokenState {
    pub code: Digest,
    pub code_challenge: String,
    /// `None` until the code is redeemed.
    pub refresh: Option<RefreshState>,
    /// Sealed by the code, and then by the refresh tokens.
    pub authentication: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct RefreshState {
    pub family: Digest,
    pub current: Digest,
    /// What made the current token from the one before it.
    pub salt: String,
    /// Set while a replica asks the issuer, whose own refresh token may work only once.
    pub locked_until: Option<Timestamp>,
}

impl TokenState {
    pub fn of(grant: &Grant) -> Option<Self> {
        serde_json::from_str(&grant.token_state).ok()
    }

    pub fn write_to(&self, grant: &mut Grant) -> Result<(), OAuthError> {
        grant.token_state = serde_json::to_string(self).map_err(OAuthError::failed)?;
        Ok(())
    }

    /// RFC 7636, with the method S256.
    pub fn is_verified_by(&self, code_verifier: &str) -> bool {
        (43..=128).contains(&code_verifier.len())
            && URL_SAFE_NO_PAD.encode(Digest::of(code_verifier).0) == self.code_challenge
    }
}
