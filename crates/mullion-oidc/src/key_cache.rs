//! Keeps what an issuer publishes current, without letting callers flood the issuer or an outage stop them.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use mullion_wire::background;
use parking_lot::Mutex;
use tokio::time::Instant;
use url::Url;

use crate::discovery::{Metadata, discover};
use crate::keys::KeySet;

/// Older keys are still used, and are refreshed in the background.
const REFRESH_AFTER: Duration = Duration::from_secs(60);
/// For older keys the request waits, unless the issuer is known to be down.
const WAIT_AFTER: Duration = Duration::from_secs(5 * 60);
/// Older keys are never used.
const DISCARD_AFTER: Duration = Duration::from_secs(60 * 60);
const REDISCOVER_AFTER: Duration = Duration::from_secs(60 * 60);

/// Fetches may come `BURST` in a row, and then one every `SPACING`.
const BURST: u32 = 3;
const SPACING: Duration = Duration::from_secs(5);

/// An issuer's metadata and keys, as they were fetched.
pub(crate) struct Documents {
    pub metadata: Arc<Metadata>,
    pub keys: KeySet,
    discovered: Instant,
    fetched: Instant,
}

/// The outcome of a fetch. The error is for the operator.
pub(crate) type FetchResult = Result<Arc<Documents>, String>;

pub(crate) struct KeyCache {
    name: String,
    url: Url,
    state: Mutex<State>,
}

struct State {
    last_good: Option<Arc<Documents>>,
    /// The latest fetch, finished or not.
    latest: Option<Shared<BoxFuture<'static, FetchResult>>>,
    is_fetching: bool,
    is_down: bool,
    /// The rate limit: each fetch moves this on by `SPACING`.
    busy_until: Instant,
}

impl KeyCache {
    pub fn new(name: String, url: Url) -> Arc<Self> {
        let state = State {
            last_good: None,
            latest: None,
            is_fetching: false,
            is_down: false,
            busy_until: Instant::now(),
        };
        Arc::new(Self { name, url, state: Mutex::new(state) })
    }

    /// The cached keys, if they are fresh enough to use.
    pub fn cached(self: &Arc<Self>) -> Option<Arc<Documents>> {
        let mut state = self.state.lock();
        let documents = state.last_good.clone()?;
        let age = documents.fetched.elapsed();
        if age >= if state.is_down { DISCARD_AFTER } else { WAIT_AFTER } {
            return None;
        }
        if age >= REFRESH_AFTER {
            drop(self.fetch_if_allowed(&mut state));
        }
        Some(documents)
    }

    /// The cached keys, or else freshly fetched ones.
    pub async fn current(self: &Arc<Self>) -> FetchResult {
        match self.cached() {
            Some(documents) => Ok(documents),
            None => self.newest().await.or_else(|why| self.cached().ok_or(why)),
        }
    }

    /// Asks the issuer again. While the rate limit forbids that, this gives the last result.
    pub async fn newest(self: &Arc<Self>) -> FetchResult {
        let latest = self.fetch_if_allowed(&mut self.state.lock());
        latest.await
    }

    fn fetch_if_allowed(self: &Arc<Self>, state: &mut State) -> Shared<BoxFuture<'static, FetchResult>> {
        let now = Instant::now();
        if let Some(latest) = &state.latest
            && (state.is_fetching || state.busy_until > now + SPACING * (BURST - 1))
        {
            return latest.clone();
        }
        state.busy_until = state.busy_until.max(now) + SPACING;
        state.is_fetching = true;
        // After a failure the keys may have moved, so the metadata is read again too.
        let known = state.last_good.clone();
        let known = known.filter(|known| !state.is_down && known.discovered.elapsed() < REDISCOVER_AFTER);
        // A task of its own, so that a caller who hangs up does not cancel it for the others.
        let task = background::detached(Arc::clone(self).fetch_and_record(known));
        let fetch = task.map(|ended| ended.unwrap_or_else(|error| Err(error.to_string())));
        state.latest.insert(fetch.boxed().shared()).clone()
    }

    async fn fetch_and_record(self: Arc<Self>, known: Option<Arc<Documents>>) -> FetchResult {
        let fetched = self.fetch(known).await;
        let mut state = self.state.lock();
        match &fetched {
            Ok(documents) => state.last_good = Some(Arc::clone(documents)),
            Err(why) => tracing::warn!(issuer = self.name, why, "cannot fetch an issuer's keys"),
        }
        state.is_down = fetched.is_err();
        state.is_fetching = false;
        fetched
    }

    async fn fetch(&self, known: Option<Arc<Documents>>) -> FetchResult {
        let (metadata, discovered) = match known {
            Some(known) => (Arc::clone(&known.metadata), known.discovered),
            None => (Arc::new(discover(&self.name, &self.url).await?), Instant::now()),
        };
        let keys = KeySet::fetch(metadata.jwks_uri.as_ref().ok_or("it has no `jwks_uri`")?).await?;
        Ok(Arc::new(Documents { metadata, keys, discovered, fetched: Instant::now() }))
    }
}
