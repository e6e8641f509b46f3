//! The issuers that an endpoint trusts.

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use futures_util::future::{BoxFuture, join_all};
use mullion::access::{Principal, Tenant};
use mullion::{Caller, TokenError, Verified, Verifier};
use mullion_wire::Seal;
use url::Url;

use crate::access_token::{AccessToken, Holder};
use crate::claims::{Claims, invalid};
use crate::issuer::Issuer;
use crate::key_cache::KeyCache;
use crate::notices::Notices;
use crate::resource::ResourceMetadata;
use crate::token::{Purpose, Token};
use crate::{Identity, IssuerSettings, SettingsError, TokenMismatch, issuer_of};

/// The issuers that an endpoint trusts. Clones share their keys.
///
/// Give it to [`mullion::Settings::verifier`], and serve its [`router`](Self::router).
#[derive(Clone)]
pub struct Issuers {
    all: Arc<[Issuer]>,
    endpoint: Url,
    pub(crate) resource: Arc<ResourceMetadata>,
    /// Set if Mullion is its own authorization server.
    pub(crate) seal: Option<Arc<Seal>>,
    pub(crate) fetches_client_documents: bool,
    refusals: Arc<Notices>,
}

impl Issuers {
    /// Trusts these issuers for the endpoint that clients reach at `endpoint`, such as
    /// `https://mcp.example.com/mcp`. It makes no request, and needs no runtime.
    pub fn new(
        endpoint: &Url,
        settings: impl IntoIterator<Item = IssuerSettings>,
    ) -> Result<Self, SettingsError> {
        Self::build(endpoint, settings.into_iter().collect(), &[], None)
    }

    /// Like [`new`](Self::new), but an issuer that stays keeps its keys, so a reload during its outage does no harm.
    pub fn reconfigured(
        &self,
        endpoint: &Url,
        settings: impl IntoIterator<Item = IssuerSettings>,
    ) -> Result<Self, SettingsError> {
        let built = Self::build(endpoint, settings.into_iter().collect(), &self.all, self.seal.clone())?;
        Ok(built.with_client_documents(self.fetches_client_documents))
    }

    /// With a `secret`, clients are sent to Mullion's own [`AuthorizationServer`](crate::AuthorizationServer), and
    /// the tokens that it seals with that secret are accepted. Replicas share it. It must be long and random.
    #[must_use]
    pub fn with_authorization_server(self, secret: Option<&[u8]>) -> Self {
        let settings: Vec<_> = self.iter().map(|issuer| issuer.settings.clone()).collect();
        Self {
            resource: Arc::new(ResourceMetadata::new(&self.endpoint, &settings, secret.is_some())),
            seal: secret.map(|secret| Arc::new(Seal::new("mullion access token", Some(secret)))),
            ..self
        }
    }

    /// Sets whether a client may name itself by the URL of a metadata document, as it may by default. Where the
    /// internet cannot be reached, turn it off: clients then register.
    #[must_use]
    pub fn with_client_documents(self, fetches_client_documents: bool) -> Self {
        Self { fetches_client_documents, ..self }
    }

    /// Whether Mullion is its own authorization server.
    pub fn has_authorization_server(&self) -> bool {
        self.seal.is_some()
    }

    /// Fetches every issuer's metadata and keys now. Gives the URL of each that cannot be used, with the cause.
    pub async fn check(&self) -> Vec<(&str, String)> {
        let with_keys = self.iter().filter(|issuer| issuer.settings.authorization_endpoint.is_none());
        let checks = with_keys.map(|issuer| async {
            let fault = match issuer.cache.newest().await {
                Ok(documents) if documents.keys.is_empty() => {
                    "its `jwks_uri` holds no signing key of a supported type".to_owned()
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
        if let Some(own) = AccessToken::open(self, token)? {
            let Holder::Issuer(claims) = &own.holder else {
                return Err(invalid("the token stands for a key"));
            };
            return self.read(claims, own.expires);
        }
        if !token.contains('.') {
            return Err(invalid("the token is no known key, and not a JWT"));
        }
        let token = Token::parse(token, Purpose::Access)?;
        let issuer = self.named_in(&token.claims)?;
        let identity = issuer.identify(&token).await?;
        issuer.note_missing_groups(&token.claims);
        Ok(identity)
    }

    /// Whom claims that were verified earlier stand for, under today's settings.
    pub(crate) fn read(&self, claims: &Claims, expires: SystemTime) -> Result<Identity, TokenError> {
        let issuer = self.named_in(claims)?;
        if issuer.settings.client_id.is_none() {
            return Err(invalid("the issuer no longer signs people in here"));
        }
        Identity::read(claims, &issuer.settings, expires)
    }

    fn named_in(&self, claims: &Claims) -> Result<&Issuer, TokenError> {
        claims
            .text("iss")
            .and_then(|url| self.find(url))
            .ok_or_else(|| invalid("the token is from another issuer"))
    }

    async fn verified(&self, token: &str) -> Result<Verified, TokenError> {
        let Some(AccessToken { grant, tenant, expires, holder }) = AccessToken::open(self, token)? else {
            return Ok(self.remembered(self.identify(token).await?).verified(None));
        };
        match holder {
            Holder::Key { user, sha256 } => {
                let caller = Caller::new(user).in_tenant(tenant.unwrap_or_default()).with_grant(&grant);
                Ok(Verified::new(caller, expires).given_for_key(sha256.0))
            }
            Holder::Issuer(claims) => {
                let mut identity = self.remembered(self.read(&claims, expires)?);
                if let Some(tenant) = tenant {
                    identity = identity
                        .in_tenant(&tenant)
                        .ok_or_else(|| invalid("the user has left the grant's tenant"))?;
                    identity.other_tenants.clear();
                }
                Ok(identity.verified(Some(&grant)))
            }
        }
    }

    fn remembered(&self, identity: Identity) -> Identity {
        // Without a client of its own, an issuer signs nobody in to a page.
        if let Some(issuer) = self.of(&identity.user).filter(|issuer| issuer.settings.client_id.is_some()) {
            issuer.recent_tokens.record(&identity);
        }
        identity
    }

    /// Tells the operator why, and what the token says of itself. Nothing proves that, and it is no secret.
    fn note_refusal(&self, token: &str, cause: &str) {
        if !self.refusals.is_due(cause) {
            return;
        }
        let claims = Token::parse(token, Purpose::Access).map(|token| token.claims).unwrap_or_default();
        let [iss, aud] =
            ["iss", "aud"].map(|name| claims.all().get(name).map(|it| format!("{:.200}", it.to_string())));
        tracing::info!(cause, iss, aud, "refused a token; this cause is logged once a minute at most");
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

    pub(crate) fn of(&self, user: &Principal) -> Option<&Issuer> {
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
        seal: Option<Arc<Seal>>,
    ) -> Result<Self, SettingsError> {
        let urls = IssuerSettings::checked_urls(&settings)?;
        let resource = Arc::new(ResourceMetadata::new(endpoint, &settings, seal.is_some()));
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
            Issuer { settings, cache, recent_tokens, notices: Notices::default() }
        });
        Ok(Self {
            all: all.collect(),
            endpoint: endpoint.clone(),
            resource,
            seal,
            fetches_client_documents: true,
            refusals: Arc::default(),
        })
    }
}

impl Verifier for Issuers {
    fn verify<'a>(&'a self, token: &'a str) -> BoxFuture<'a, Result<Verified, TokenError>> {
        Box::pin(async move {
            let verified = self.verified(token).await;
            if let Err(TokenError::Invalid(cause)) = &verified {
                self.note_refusal(token, cause);
            }
            verified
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

    fn challenge_at(&self, host: &str) -> Vec<(&'static str, String)> {
        self.resource.at_host(host).challenge()
    }
}

impl fmt::Debug for Issuers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter().map(|issuer| &issuer.settings)).finish()
    }
}
