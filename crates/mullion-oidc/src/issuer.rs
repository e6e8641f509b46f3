//! One issuer, and how its tokens are verified.

use std::sync::Arc;
use std::time::SystemTime;

use mullion::TokenError;

use crate::claims::{Claims, invalid};
use crate::key_cache::KeyCache;
use crate::notices::Notices;
use crate::recent_tokens::RecentTokens;
use crate::token::{SignatureCheck, Token};
use crate::{Identity, IssuerSettings};

pub(crate) struct Issuer {
    pub settings: IssuerSettings,
    pub cache: Arc<KeyCache>,
    pub recent_tokens: Arc<RecentTokens>,
    pub notices: Notices,
}

impl Issuer {
    /// Who holds `token`, if it is an access token that this issuer gave out for the endpoint.
    pub async fn identify(&self, token: &Token<'_>) -> Result<Identity, TokenError> {
        let IssuerSettings { audience, client_id, .. } = &self.settings;
        if audience.is_empty() {
            return Err(invalid(
                "the issuer has no `audience` here, so only Mullion's own tokens sign its users in",
            ));
        }
        // Where one registration is both the API and the client, the audience does not tell the two kinds apart.
        if client_id.as_ref() == Some(audience) && token.claims.has("nonce") {
            return Err(invalid("the token is an ID token, not an access token"));
        }
        if token.claims.has("cnf") {
            return Err(invalid("the token is bound to a key (cnf), so it is not a bearer token"));
        }
        let expires = self.verify(token, audience).await?;
        Identity::read(&token.claims, &self.settings, expires)
    }

    /// Tells the operator if `claims` lack the groups. That refuses nobody, since many issuers leave an empty list out.
    pub fn note_missing_groups(&self, claims: &Claims) {
        let IssuerSettings { url, groups_claim, .. } = &self.settings;
        if !groups_claim.is_empty() && !claims.has(groups_claim) && self.notices.is_due("no groups") {
            tracing::warn!(
                issuer = url,
                claims = ?claims.all().keys().take(50).collect::<Vec<_>>(),
                "a user has no claim `{groups_claim}`, and so gets no groups from the issuer: \
                 check `groups_claim`, and the scope or mapper that adds it"
            );
        }
    }

    /// Checks that this issuer gave `token` out for `audience`, and gives its expiry.
    pub async fn verify(&self, token: &Token<'_>, audience: &str) -> Result<SystemTime, TokenError> {
        // The claims go first, so that a token which could never pass causes no request to the issuer.
        let expires = token.check_claims(&self.settings.url, audience)?;
        match self.signature(token).await {
            Some(SignatureCheck::Valid) => Ok(expires),
            Some(SignatureCheck::Invalid) => Err(invalid("the signature of the token is wrong")),
            Some(SignatureCheck::UnknownKey) => Err(invalid("the issuer has no key that fits the token")),
            // The cause is only logged, since it names internal addresses.
            None => Err(TokenError::Unavailable("the keys of the issuer cannot be fetched".into())),
        }
    }

    /// `None` if only the issuer could tell, and it does not answer.
    async fn signature(&self, token: &Token<'_>) -> Option<SignatureCheck> {
        let by_cached_keys = || self.cache.cached().map(|documents| token.signature(&documents.keys));
        if by_cached_keys() == Some(SignatureCheck::Valid) {
            return Some(SignatureCheck::Valid);
        }
        // Even a wrong signature may be a new key's, under an old id or none.
        match self.cache.newest().await {
            Ok(documents) => Some(token.signature(&documents.keys)),
            Err(_) => by_cached_keys().filter(|signature| *signature != SignatureCheck::UnknownKey),
        }
    }
}
