//! A signed token, from its text to verified claims.
//!
//! No refusal repeats any part of the token: refusals go into headers and logs.

use std::time::{Duration, SystemTime};

use jsonwebtoken::crypto::{CryptoProvider, aws_lc};
use jsonwebtoken::{AlgorithmFamily, Header, TokenData, Validation, dangerous};
use mullion::TokenError;
use serde::de::IgnoredAny;

use crate::claims::{Claims, invalid};
use crate::keys::KeySet;

pub(crate) const MAX_BYTES: usize = 64 << 10;
/// How far an issuer's clock may run ahead. There is no such grace after `exp`.
const CLOCK_SKEW: Duration = Duration::from_secs(30);

/// What a token is presented as.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Access,
    Id,
}

/// The result of checking a token's signature against a set of keys.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SignatureCheck {
    Valid,
    Invalid,
    UnknownKey,
}

/// A well-formed token whose signature has not been checked.
pub(crate) struct Token<'a> {
    text: &'a str,
    header: Header,
    pub claims: Claims,
}

impl<'a> Token<'a> {
    pub fn parse(text: &'a str, purpose: Purpose) -> Result<Self, TokenError> {
        if text.len() > MAX_BYTES {
            return Err(invalid(format!("the token is over {MAX_BYTES} bytes")));
        }
        let TokenData { header, claims } = dangerous::insecure_decode(text)
            .map_err(|_| invalid("the token is not a JWT with a supported signature"))?;
        if header.alg.family() == AlgorithmFamily::Hmac {
            return Err(invalid("the token is signed with a shared secret, not with a key of the issuer"));
        }
        let kind = header.typ.as_deref().unwrap_or("jwt").to_ascii_lowercase();
        match (kind.strip_prefix("application/").unwrap_or(&kind), purpose) {
            ("jwt" | "jose", _) | ("at+jwt", Purpose::Access) => Ok(Self { text, header, claims }),
            _ => Err(invalid("the token is of another type (typ)")),
        }
    }

    /// Checks that the token is from `issuer`, for `audience` and valid now, and gives its expiry.
    pub fn check_claims(&self, issuer: &str, audience: &str) -> Result<SystemTime, TokenError> {
        if self.claims.text("iss") != Some(issuer) {
            return Err(invalid("the token is from another issuer"));
        }
        match self.claims.list("aud")?.as_slice() {
            [] => return Err(invalid("the token names no audience")),
            audiences if !audiences.contains(&audience) => {
                return Err(invalid(format!("the token is for another audience than {audience}")));
            }
            _ => {}
        }
        let now = SystemTime::now();
        for start in ["nbf", "iat"] {
            if self.claims.time(start)?.is_some_and(|start| start > now + CLOCK_SKEW) {
                return Err(invalid(format!("the token is not valid yet ({start})")));
            }
        }
        match self.claims.time("exp")? {
            None => Err(invalid("the token has no expiry")),
            Some(expires) if expires <= now => Err(invalid("the token has expired")),
            Some(expires) => Ok(expires),
        }
    }

    pub fn signature(&self, keys: &KeySet) -> SignatureCheck {
        if CryptoProvider::try_get_default().is_none() {
            // The host's build has both of jsonwebtoken's backends. It panics unless one is chosen, by anyone.
            let _ = aws_lc::DEFAULT_PROVIDER.install_default();
        }
        // The claims are `check_claims`' job, which is stricter and needs no key.
        let mut signature_only = Validation::new(self.header.alg);
        signature_only.required_spec_claims.clear();
        signature_only.validate_exp = false;
        signature_only.validate_aud = false;

        let mut outcome = SignatureCheck::UnknownKey;
        for key in keys.candidates(&self.header) {
            if jsonwebtoken::decode::<IgnoredAny>(self.text, key, &signature_only).is_ok() {
                return SignatureCheck::Valid;
            }
            outcome = SignatureCheck::Invalid;
        }
        outcome
    }
}
