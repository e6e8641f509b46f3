//! One issuer, and the one path by which its tokens are believed.

use std::sync::Arc;

use mullion::TokenError;

use crate::key_cache::KeyCache;
use crate::token::{Signature, Token, invalid};
use crate::{Identity, IssuerSettings};

pub(crate) struct Issuer {
    pub settings: IssuerSettings,
    pub cache: Arc<KeyCache>,
}

impl Issuer {
    /// Who holds `token`, if this issuer gave it out for `audience`.
    pub async fn identify(&self, token: &Token<'_>, audience: &str) -> Result<Identity, TokenError> {
        // First, so that a token which could never pass costs the issuer nothing.
        let expires = token.check_claims(&self.settings.url, audience)?;
        match self.signature(token).await {
            Some(Signature::Good) => Identity::read(&token.claims, &self.settings, expires),
            Some(Signature::Bad) => Err(invalid("the signature of the token is wrong")),
            Some(Signature::UnknownKey) => Err(invalid("the issuer has no key that fits the token")),
            // The cause is in the log: it names addresses that are not the caller's business.
            None => Err(TokenError::Unavailable("the keys of the issuer cannot be fetched".into())),
        }
    }

    /// `None` if only the issuer could tell, and it does not answer.
    async fn signature(&self, token: &Token<'_>) -> Option<Signature> {
        let by_keys_at_hand = || self.cache.at_hand().map(|published| token.signature(&published.keys));
        if by_keys_at_hand() == Some(Signature::Good) {
            return Some(Signature::Good);
        }
        // Even a wrong signature may be a new key's, under an old id or none.
        match self.cache.newest().await {
            Ok(published) => Some(token.signature(&published.keys)),
            Err(_) => by_keys_at_hand().filter(|signature| *signature != Signature::UnknownKey),
        }
    }
}
