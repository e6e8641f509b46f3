//! A token that is kept in memory, since another can be had at any time.

use std::time::{Duration, Instant};

use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue};
use mullion::provider::BoxFuture;
use mullion_wire::client::Credentials;
use tokio::sync::Mutex;

use super::token_service::TokenService;
use super::tokens::Tokens;

/// How long a failure stands, so that a flood of calls is not one of token requests too.
const RETRY_AFTER: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct TokenCache(Mutex<State>);

#[derive(Default)]
struct State {
    tokens: Option<Tokens>,
    failure: Option<(Instant, String)>,
}

impl TokenCache {
    /// The `Authorization` header. `obtain` runs, once for all who wait, if the token is due or was `refused`.
    pub async fn header(
        &self,
        refused: Option<&HeaderMap>,
        obtain: impl Future<Output = Result<Tokens, String>>,
    ) -> Result<HeaderValue, String> {
        let mut state = self.0.lock().await;
        let refused = refused.and_then(|sent| sent.get(AUTHORIZATION));
        state.tokens.take_if(|tokens| tokens.have_expired() || tokens.header().as_ref() == refused);
        state.failure.take_if(|(since, _)| since.elapsed() >= RETRY_AFTER);
        if state.failure.is_none() && state.tokens.as_ref().is_none_or(Tokens::expire_soon) {
            match obtain.await {
                Ok(tokens) => state.tokens = Some(tokens),
                Err(reason) => state.failure = Some((Instant::now(), reason)),
            }
        }
        // A token that could not be replaced serves until it expires.
        match (state.tokens.as_ref().and_then(Tokens::header), &state.failure) {
            (Some(header), _) => Ok(header),
            (None, Some((_, reason))) => Err(reason.clone()),
            (None, None) => Err("its access token cannot be sent in a header".to_owned()),
        }
    }
}

/// The gateway's own token for an upstream, which all callers share.
pub struct ClientCredentials {
    service: TokenService,
    cache: TokenCache,
}

impl ClientCredentials {
    pub fn new(service: TokenService) -> Self {
        Self { service, cache: TokenCache::default() }
    }

    async fn header(&self, refused: Option<&HeaderMap>) -> Result<HeaderValue, String> {
        self.cache.header(refused, self.service.client_credentials()).await
    }
}

impl Credentials for ClientCredentials {
    fn headers(&self) -> BoxFuture<'_, Result<HeaderMap, String>> {
        Box::pin(async { Ok(HeaderMap::from_iter([(AUTHORIZATION, self.header(None).await?)])) })
    }

    fn refresh<'a>(&'a self, refused: &'a HeaderMap) -> BoxFuture<'a, Result<bool, String>> {
        Box::pin(async { self.header(Some(refused)).await.map(|_| true) })
    }
}
