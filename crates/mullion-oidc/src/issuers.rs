//! The issuers that an endpoint trusts.

use std::fmt;
use std::sync::Arc;

use futures_util::future::{BoxFuture, join_all};
use mullion::access::{Principal, Tenant};
use mullion::{TokenError, Verified, Verifier};
use url::Url;

use crate::claims::invalid;
use crate::issuer::Issuer;
use crate::key_cache::KeyCache;
use crate::resource::ResourceMetadata;
use crate::token::{Purpose, Token};
use crate::{Identity, IssuerSettings, SettingsError, TokenMismatch, issuer_of};

/// The issuers that an endpoint trusts. Clones share their keys.
///
/// Give it to [`mullion::Settings::verifier`], and serve its [`router`](Self::router).
#[derive(Clone)]
pub struct Issuers {
    all: Arc<[Issuer]>,
    pub(crate) resource: Arc<ResourceMetadata>,
}

impl Issuers {
    /// Trusts these issuers for the endpoint that clients reach at `endpoint`, such as
    /// `https://mcp.example.com/mcp`. It makes no request, and needs no runtime.
    pub fn new(
        endpoint: &Url,
        settings: impl IntoIterator<Item = IssuerSettings>,
    ) -> Result<Self, SettingsError> {
        Self::build(endpoint, settings.into_iter().collect(), &[])
    }

    /// Like [`new`](Self::new), but an issuer that stays keeps its keys, so a reload during its outage does no harm.
    pub fn reconfigured(
        &self,
        endpoint: &Url,
        settings: impl IntoIterator<Item = IssuerSettings>,
    ) -> Result<Self, SettingsError> {
        Self::build(endpoint, settings.into_iter().collect(), &self.all)
    }

    /// Fetches every issuer's metadata and keys now. Gives the URL of each that cannot be used, with the cause.
    pub async fn check(&self) -> Vec<(&str, String)> {
        let checks = self.all.iter().map(|issuer| async {
            let fault = match issuer.cache.newest().await {
                Ok(documents) if documents.keys.is_empty() => {
                    format!("{} holds no signing key of a supported type", documents.metadata.jwks_uri)
                }
                Ok(_) => return None,
                Err(why) => why,
            };
            Some((issuer.settings.url.as_str(), fault))
        });
        join_all(checks).await.into_iter().flatten().collect()
    }

    /// Verifies an access token, as the endpoint does.
    pub async fn identify(&self, token: &str) -> Result<Identity, TokenError> {
        let token = Token::parse(token, Purpose::Access)?;
        let issuer = token.claims.text("iss").and_then(|url| self.find(url));
        let issuer = issuer.ok_or_else(|| invalid("the token is from another issuer"))?;
        issuer.identify(&token).await
    }

    /// Checks a page's `identity` against the tokens that the same user's clients have sent to this process.
    ///
    /// Ask it on each request of a session that lasts at most [`MAX_SESSION`](crate::MAX_SESSION), so that the
    /// page allows no more than those clients are allowed.
    pub fn check_against_clients(&self, identity: &Identity) -> Result<(), TokenMismatch> {
        match self.of(&identity.user) {
            Some(issuer) => issuer.recent_tokens.check(identity),
            None => Ok(()),
        }
    }

    fn of(&self, user: &Principal) -> Option<&Issuer> {
        self.find(issuer_of(user.as_str())?)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Issuer> {
        self.all.iter()
    }

    pub(crate) fn find(&self, url: &str) -> Option<&Issuer> {
        self.iter().find(|issuer| issuer.settings.url == url)
    }

    fn build(
        endpoint: &Url,
        settings: Vec<IssuerSettings>,
        before: &[Issuer],
    ) -> Result<Self, SettingsError> {
        let urls = IssuerSettings::checked_urls(&settings)?;
        let resource = Arc::new(ResourceMetadata::new(endpoint, &settings));
        let all = settings.into_iter().zip(urls).map(|(settings, url)| {
            let old = before.iter().find(|old| old.settings.url == settings.url);
            let cache = match old {
                Some(old) => Arc::clone(&old.cache),
                None => KeyCache::new(settings.url.clone(), url),
            };
            let recent_tokens = match old {
                Some(old) if old.settings.reads_claims_like(&settings) => Arc::clone(&old.recent_tokens),
                _ => Arc::default(),
            };
            Issuer { settings, cache, recent_tokens }
        });
        Ok(Self { all: all.collect(), resource })
    }
}

impl Verifier for Issuers {
    fn verify<'a>(&'a self, token: &'a str) -> BoxFuture<'a, Result<Verified, TokenError>> {
        Box::pin(async move {
            let identity = self.identify(token).await?;
            // Without a client of its own, an issuer signs nobody in to a page.
            if let Some(issuer) = self.of(&identity.user).filter(|issuer| issuer.settings.client_id.is_some())
            {
                issuer.recent_tokens.record(&identity);
            }
            Ok(Verified::new(identity.caller(), identity.expires).may_choose(identity.other_tenants))
        })
    }

    fn still_trusts(&self, user: &Principal) -> bool {
        self.of(user).is_some()
    }

    fn owns(&self, user: &Principal) -> bool {
        issuer_of(user.as_str()).is_some()
    }

    fn tenant_of(&self, user: &Principal) -> Option<Tenant> {
        self.of(user)?.settings.tenant.clone()
    }

    fn challenge(&self) -> Vec<(&'static str, String)> {
        self.resource.challenge()
    }
}

impl fmt::Debug for Issuers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter().map(|issuer| &issuer.settings)).finish()
    }
}
