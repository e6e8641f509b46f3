//! The issuers that an endpoint trusts.

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};
use mullion::access::{Principal, Tenant};
use mullion::{TokenError, Verified, Verifier};
use url::Url;

use crate::issuer::Issuer;
use crate::key_cache::KeyCache;
use crate::resource::Resource;
use crate::token::{Purpose, Token, invalid};
use crate::{Identity, IssuerSettings, SettingsError, issuer_of};

/// The issuers that an endpoint trusts. Clones share their keys.
///
/// Give it to [`mullion::Settings::verifier`], and serve its [`router`](Self::router).
#[derive(Clone)]
pub struct Issuers {
    all: Arc<[Issuer]>,
    pub(crate) resource: Arc<Resource>,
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
                Ok(published) if published.keys.is_empty() => {
                    format!("{} holds no signing key of a supported type", published.metadata.jwks_uri)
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
        let IssuerSettings { audience, client_id, .. } = &issuer.settings;
        // Where one registration is both the API and the client, the audience does not tell the two kinds apart.
        if client_id.as_ref() == Some(audience) && token.claims.has("nonce") {
            return Err(invalid("the token is an ID token, not an access token"));
        }
        if token.claims.has("cnf") {
            return Err(invalid("the token is bound to a key (cnf), so it is not a bearer token"));
        }
        issuer.identify(&token, audience).await
    }

    /// Whether an identity that was kept has not expired, and its issuer is still trusted with the same settings.
    pub fn still_vouch_for(&self, identity: &Identity) -> bool {
        identity.expires > SystemTime::now()
            && self.of(&identity.user).is_some_and(|issuer| issuer.settings.reading() == identity.reading)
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
        let resource = Arc::new(Resource::new(endpoint, &settings));
        let all = settings.into_iter().zip(urls).map(|(settings, url)| {
            let cache = match before.iter().find(|old| old.settings.url == settings.url) {
                Some(old) => Arc::clone(&old.cache),
                None => KeyCache::new(settings.url.clone(), url),
            };
            Issuer { settings, cache }
        });
        Ok(Self { all: all.collect(), resource })
    }
}

impl Verifier for Issuers {
    fn verify<'a>(&'a self, token: &'a str) -> BoxFuture<'a, Result<Verified, TokenError>> {
        let verified = |who: Identity| Verified::new(who.caller(), who.expires).may_choose(who.other_tenants);
        self.identify(token).map(move |identified| identified.map(verified)).boxed()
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
