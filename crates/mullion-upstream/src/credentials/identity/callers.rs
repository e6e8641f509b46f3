//! The identities that one upstream's instances speak for, and their headers.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Weak};

use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue};
use mullion::provider::{BoxFuture, Permit};
use mullion_wire::client::Credentials;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::IDENTITY_HEADER;
use super::jwt::{Jwt, audience};
use super::keys::SigningKeys;
use super::subject::Subject;
use crate::caller_identity::{IdentityGuard, IdentitySource, InstanceIdentity};
use crate::credentials::error::{Error, Result};
use crate::credentials::oauth::{SubjectToken, TokenCache, TokenService};
use crate::isolation::{InstanceKey, Isolation};

/// One person's clients can hold different tokens, and each is exchanged once.
const MAX_IDENTITIES_PER_CALLER: usize = 4;

pub(in crate::credentials) struct CallerIdentities {
    keys: Arc<SigningKeys>,
    /// The gateway's name in the tokens that it signs.
    issuer: Arc<Mutex<String>>,
    forwards_jwt: bool,
    exchange: Option<TokenService>,
    /// Each lives as long as the caller's instance.
    callers: Mutex<HashMap<InstanceKey, Weak<RecentIdentities>>>,
}

/// The latest comes first.
type RecentIdentities = Mutex<VecDeque<Arc<Identity>>>;

/// A subject, and the tokens that were made for it.
struct Identity {
    subject: Subject,
    jwt: Mutex<Option<Jwt>>,
    exchanged: TokenCache,
}

impl Identity {
    fn new(subject: Subject) -> Arc<Self> {
        Arc::new(Self { subject, jwt: Mutex::default(), exchanged: TokenCache::default() })
    }
}

impl CallerIdentities {
    pub fn new(
        keys: Arc<SigningKeys>,
        issuer: Arc<Mutex<String>>,
        forwards_jwt: bool,
        exchange: Option<TokenService>,
    ) -> Self {
        Self { keys, issuer, forwards_jwt, exchange, callers: Mutex::default() }
    }

    fn recent(&self, key: &InstanceKey) -> Arc<RecentIdentities> {
        let mut callers = self.callers.lock();
        if let Some(recent) = callers.get(key).and_then(Weak::upgrade) {
            return recent;
        }
        callers.retain(|_, recent| recent.strong_count() > 0);
        let recent = Arc::default();
        callers.insert(key.clone(), Arc::downgrade(&recent));
        recent
    }

    async fn jwt(&self, identity: &Identity, audience: &str) -> Result<HeaderValue> {
        let key = self.keys.active().await?;
        let mut latest = identity.jwt.lock();
        let jwt = match latest.take().filter(|jwt| jwt.is_fresh(&key)) {
            Some(fresh) => fresh,
            None => Jwt::sign(&key, &self.issuer.lock(), audience, &identity.subject)?,
        };
        HeaderValue::try_from(&latest.insert(jwt).text).map_err(Error::signing)
    }

    /// The `Authorization` header, if tokens are exchanged. It is another than the one that was `refused`.
    async fn exchanged(
        &self,
        identity: &Identity,
        refused: Option<&HeaderMap>,
    ) -> Result<Option<HeaderValue>, String> {
        let (Some(service), subject) = (&self.exchange, &identity.subject) else { return Ok(None) };
        let obtain = async || {
            // An issuer knows the gateway as a client, and need not accept its JWTs.
            if subject.is_gateway()
                && let Ok(tokens) = service.client_credentials().await
            {
                return Ok(tokens);
            }
            if let Some(token) = &subject.token {
                return service.exchange(SubjectToken::Access(token)).await;
            }
            let key = self.keys.active().await.map_err(|error| error.to_string())?;
            let jwt = Jwt::sign(&key, &self.issuer.lock(), service.server(), subject);
            service.exchange(SubjectToken::Jwt(&jwt.map_err(|error| error.to_string())?.text)).await
        };
        identity.exchanged.header(refused, obtain()).await.map(Some)
    }
}

impl IdentitySource for CallerIdentities {
    fn identify<'a>(&'a self, permit: &'a Permit) -> BoxFuture<'a, Result<IdentityGuard, String>> {
        Box::pin(async {
            if permit.caller().is_delegated() {
                return Err(Error::DelegatedKey.to_string());
            }
            let subject = Subject::of(permit, self.exchange.as_ref().and_then(TokenService::issuer));
            let recent = self.recent(&InstanceKey::of(permit.caller(), Isolation::Caller));
            let identity = {
                let mut recent = recent.lock();
                let known = recent.iter().find(|known| known.subject == subject).cloned();
                known.unwrap_or_else(|| {
                    let identity = Identity::new(subject);
                    recent.truncate(MAX_IDENTITIES_PER_CALLER - 1);
                    recent.push_back(identity.clone());
                    identity
                })
            };
            // First, so that a refusal reaches this caller, and starts or disturbs no instance.
            self.exchanged(&identity, None).await?;
            let mut identities = recent.lock();
            identities.retain(|known| !Arc::ptr_eq(known, &identity));
            identities.push_front(identity);
            drop(identities);
            Ok(recent as IdentityGuard)
        })
    }

    fn for_instance(self: Arc<Self>, key: &InstanceKey, url: &str) -> InstanceIdentity {
        let recent = match key {
            InstanceKey::Listing => Arc::new(Mutex::new([Identity::new(Subject::gateway())].into())),
            key => self.recent(key),
        };
        let lapsed = CancellationToken::new();
        let headers =
            IdentityHeaders { source: self, recent, audience: audience(url), lapsed: lapsed.clone() };
        InstanceIdentity { headers: Arc::new(headers), lapsed }
    }
}

/// The headers of one instance.
struct IdentityHeaders {
    source: Arc<CallerIdentities>,
    recent: Arc<RecentIdentities>,
    audience: String,
    lapsed: CancellationToken,
}

impl IdentityHeaders {
    fn identity(&self) -> Result<Arc<Identity>, String> {
        self.recent.lock().front().cloned().ok_or_else(|| "its caller is not known".to_owned())
    }
}

impl Credentials for IdentityHeaders {
    fn headers(&self) -> BoxFuture<'_, Result<HeaderMap, String>> {
        Box::pin(async {
            let (identity, mut headers) = (self.identity()?, HeaderMap::new());
            if self.source.forwards_jwt {
                let jwt = self.source.jwt(&identity, &self.audience).await;
                headers.insert(IDENTITY_HEADER, jwt.map_err(|error| error.to_string())?);
            }
            match self.source.exchanged(&identity, None).await {
                Ok(token) => headers.extend(token.map(|token| (AUTHORIZATION, token))),
                // Many servers list their tools to anyone. If this one does not, `refresh` gives the reason.
                Err(_) if identity.subject.is_gateway() => {}
                Err(reason) => {
                    self.lapsed.cancel();
                    return Err(reason);
                }
            }
            Ok(headers)
        })
    }

    fn refresh<'a>(&'a self, refused: &'a HeaderMap) -> BoxFuture<'a, Result<bool, String>> {
        Box::pin(async { Ok(self.source.exchanged(&*self.identity()?, Some(refused)).await?.is_some()) })
    }
}
