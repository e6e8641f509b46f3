//! One owner's login, as the credentials of a connection.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue};
use mullion::provider::BoxFuture;
use mullion_store::Owner;
use mullion_wire::background;
use mullion_wire::client::{Challenge, Credentials};
use tokio::sync::Mutex;
use tokio::time::Instant;
use url::Url;

use super::app::AttachedApp;
use super::error::Result;
use super::oauth::Requirements;
use super::refresh::fresh_header;
use super::{advice, login};

/// How long a token is used before the store is read again.
const CACHE_TIME: Duration = Duration::from_secs(1);

pub(super) struct BearerToken {
    app: Arc<AttachedApp>,
    owner: Owner,
    cached: Mutex<Option<(Instant, HeaderLookup)>>,
    /// Turns the cache off, so that a call which follows a login for more scopes has the new token.
    expects_login: AtomicBool,
}

/// `None` if there is no login.
type HeaderLookup = Result<Option<HeaderValue>, String>;

impl BearerToken {
    pub fn new(app: Arc<AttachedApp>, owner: Owner) -> Self {
        Self { app, owner, cached: Mutex::default(), expects_login: AtomicBool::new(false) }
    }

    /// `refused` are the headers of a request that got a 401.
    async fn header(&self, refused: Option<&HeaderMap>) -> HeaderLookup {
        let mut cached = self.cached.lock().await;
        if let Some((read_at, lookup)) = &*cached
            && read_at.elapsed() < CACHE_TIME
            && !self.expects_login.load(Ordering::Relaxed)
        {
            let was_refused = matches!((lookup, refused), (Ok(ours), Some(sent)) if ours.as_ref() == sent.get(AUTHORIZATION));
            if !was_refused {
                return lookup.clone();
            }
        }
        let (app, owner) = (self.app.clone(), self.owner.clone());
        let refused = refused.and_then(|sent| sent.get(AUTHORIZATION)).cloned();
        // In a task of its own: a refresh that is dropped halfway would lose the new refresh token.
        let task = background::detached(self.app.refreshes.track_future(async move {
            fresh_header(&app, &owner, refused).await.map_err(|error| error.to_string())
        }));
        let lookup = task.await.unwrap_or_else(|error| Err(error.to_string()));
        if cached.as_ref().is_some_and(|(_, earlier)| *earlier != lookup) {
            self.expects_login.store(false, Ordering::Relaxed);
        }
        *cached = Some((Instant::now(), lookup.clone()));
        lookup
    }

    fn requirements(&self, challenge: &Challenge) -> Option<Requirements> {
        Requirements::of(challenge, &Url::parse(self.app.oauth().ok()?.0).ok()?)
    }

    /// Has the next login ask for the scopes, and gives advice on it.
    async fn ask_for_scopes(&self, scopes: &[String]) -> Result<String> {
        let grant = self.app.grant(&self.owner).await?;
        let were_asked_for =
            grant.is_some_and(|it| scopes.iter().all(|scope| it.value.tokens.scopes.contains(scope)));
        login::remember_missing_scopes(&self.app, &self.owner, scopes).await?;
        self.expects_login.store(true, Ordering::Relaxed);
        Ok(advice::after_insufficient_scope(&self.app, &self.owner, scopes, were_asked_for))
    }
}

impl Credentials for BearerToken {
    fn headers(&self) -> BoxFuture<'_, Result<HeaderMap, String>> {
        Box::pin(async {
            match self.header(None).await? {
                None if self.owner != Owner::Shared => Err("its login has ended".to_owned()),
                header => Ok(header.into_iter().map(|header| (AUTHORIZATION, header)).collect()),
            }
        })
    }

    fn challenged<'a>(&'a self, challenge: &'a Challenge) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(async {
            let requirements = self.requirements(challenge);
            if challenge.is_insufficient_scope() {
                let scopes = requirements.unwrap_or_default().scopes;
                return Err(self.ask_for_scopes(&scopes).await.unwrap_or_else(|error| error.to_string()));
            }
            if let Some(requirements) = requirements
                && let Err(error) = login::remember_requirements(&self.app, &self.owner, requirements).await
            {
                tracing::debug!(app = %self.app.slug(), "a challenge was not kept: {error}");
            }
            Ok(())
        })
    }

    fn refresh<'a>(&'a self, refused: &'a HeaderMap) -> BoxFuture<'a, Result<bool, String>> {
        Box::pin(async {
            let header = self.header(Some(refused)).await?;
            header.map(|_| true).ok_or_else(|| advice::after_unauthorized(&self.app))
        })
    }
}
