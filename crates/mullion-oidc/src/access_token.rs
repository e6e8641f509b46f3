//! Mullion's own access tokens. One holds all that a call needs, sealed for one endpoint.

use std::time::SystemTime;

use mullion::TokenError;
use mullion::access::{Principal, Tenant};
use mullion::store::Digest;
use serde::{Deserialize, Serialize};

use crate::claims::{Claims, invalid};
use crate::issuers::Issuers;
use crate::token::MAX_BYTES;

const PREFIX: &str = "mullion_access_";

#[derive(Serialize, Deserialize)]
pub(crate) struct AccessToken {
    pub grant: String,
    /// The one tenant that it is for. With none, it is for all of an issuer's user's.
    pub tenant: Option<Tenant>,
    pub expires: SystemTime,
    pub holder: Holder,
}

/// What the person showed. It is read again under the current keys and settings, so that an edit of those bites at once.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Holder {
    Key { user: Principal, sha256: Digest },
    Issuer(Claims),
}

impl AccessToken {
    /// `None` unless Mullion is its own authorization server, and the token is small enough to come back.
    pub fn seal(&self, issuers: &Issuers) -> Option<String> {
        let sealed = issuers.seal.as_ref()?.close(issuers.resource.resource.as_bytes(), self)?;
        (sealed.len() <= MAX_BYTES).then(|| format!("{PREFIX}{sealed}"))
    }

    /// `None` if `text` is a token of another kind.
    pub fn open(issuers: &Issuers, text: &str) -> Result<Option<Self>, TokenError> {
        let Some(sealed) = text.strip_prefix(PREFIX) else { return Ok(None) };
        let seal = issuers
            .seal
            .as_ref()
            .ok_or_else(|| invalid("this server no longer gives out tokens of its own"))?;
        let opened = (sealed.len() <= MAX_BYTES)
            .then(|| seal.open::<Self>(issuers.resource.resource.as_bytes(), sealed));
        match opened.flatten() {
            None => Err(invalid(
                "the token is not whole, is for another audience, or was sealed with another secret",
            )),
            Some(token) if token.expires <= SystemTime::now() => Err(invalid("the token has expired")),
            token => Ok(token),
        }
    }
}
