//! A login's tokens, and refreshing them once however many replicas find them stale.

use std::sync::Arc;
use std::time::Duration;

use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue};
use jiff::Timestamp;
use mullion::provider::BoxFuture;
use mullion_store::{Owner, Secret};
use oauth2::TokenResponse;
use rmcp::transport::auth::StoredCredentials;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

use super::app::{App, Slot, encode};
use super::error::Result;
use super::oauth::{self, Attempt, Failure, Registration};
use crate::Credentials;

/// How long a token is used before the store is read again.
const TRUSTED_FOR: Duration = Duration::from_secs(1);
/// A token is refreshed this long before it expires, or halfway through a shorter life.
const MARGIN_SECONDS: u64 = 60;
/// Outlasts a refresh and the saving of it, on a clock that is somewhat off.
const CLAIM_SECONDS: u64 = oauth::PATIENCE.as_secs() + 20;
const CLAIM_POLL: Duration = Duration::from_millis(50);
/// How long new tokens are held on to while the store is down. The old ones may be spent.
const SAVE_PATIENCE: Duration = Duration::from_mins(10);
const SAVE_PAUSE: Duration = Duration::from_millis(250);

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Grant {
    /// Differs for each login, and stays through its refreshes.
    pub name: String,
    /// The URL that it was issued for. It is sent to no other.
    upstream: String,
    registration: Registration,
    tokens: StoredCredentials,
    /// Until when one replica alone may refresh it. A server that sees a refresh token twice may end the login.
    claimed_until: u64,
}

pub(super) fn now() -> u64 {
    Timestamp::now().as_second().unsigned_abs()
}

impl Grant {
    pub fn new(upstream: &str, attempt: Attempt, tokens: StoredCredentials) -> Self {
        let Attempt { registration, proof } = attempt;
        Self { name: proof.csrf_token, upstream: upstream.to_owned(), registration, tokens, claimed_until: 0 }
    }

    pub fn is_usable_at(&self, upstream: &str) -> bool {
        self.upstream == upstream
            && self.access_token().is_some()
            && (self.can_refresh() || !self.has_expired())
    }

    fn access_token(&self) -> Option<&String> {
        Some(self.tokens.token_response.as_ref()?.access_token().secret())
    }

    fn refresh_token(&self) -> Option<&String> {
        Some(self.tokens.token_response.as_ref()?.refresh_token()?.secret())
    }

    fn can_refresh(&self) -> bool {
        self.refresh_token().is_some()
    }

    fn header(&self) -> Option<HeaderValue> {
        HeaderValue::try_from(format!("Bearer {}", self.access_token()?)).ok()
    }

    /// The seconds that the access token has left, and that it had at first.
    fn life(&self) -> Option<(u64, u64)> {
        let whole = self.tokens.token_response.as_ref()?.expires_in()?.as_secs();
        Some((self.tokens.token_received_at?.saturating_add(whole).saturating_sub(now()), whole))
    }

    fn has_expired(&self) -> bool {
        self.life().is_some_and(|(left, _)| left == 0)
    }

    fn is_due(&self) -> bool {
        self.can_refresh() && self.life().is_some_and(|(left, whole)| left <= MARGIN_SECONDS.min(whole / 2))
    }
}

/// One owner's access token, as a header.
pub(super) struct Bearer {
    app: Arc<App>,
    owner: Owner,
    latest: Mutex<Option<(Instant, Current)>>,
}

/// `None` if there is no login.
type Current = Result<Option<HeaderValue>, String>;

impl Bearer {
    pub fn of(app: Arc<App>, owner: Owner) -> Arc<dyn Credentials> {
        Arc::new(Self { app, owner, latest: Mutex::default() })
    }

    async fn current(&self, refused: Option<Option<&HeaderValue>>) -> Current {
        let mut latest = self.latest.lock().await;
        let was_refused =
            |current: &Current| current.as_ref().is_ok_and(|header| Some(header.as_ref()) == refused);
        if let Some((_, current)) =
            latest.as_ref().filter(|(at, it)| at.elapsed() < TRUSTED_FOR && !was_refused(it))
        {
            return current.clone();
        }
        // In a task of its own: a refresh that is dropped halfway would lose the new refresh token.
        let renewal = renewed(self.app.clone(), self.owner.clone(), refused.flatten().cloned());
        let current =
            self.app.vault.refreshes.spawn(renewal).await.unwrap_or_else(|error| Err(error.to_string()));
        *latest = Some((Instant::now(), current.clone()));
        current
    }

    fn unauthorized(&self) -> String {
        format!("it answered HTTP 401. If it uses OAuth, run `mullion login {}`", self.app.slug)
    }
}

impl Credentials for Bearer {
    fn headers(&self) -> BoxFuture<'_, Result<HeaderMap, String>> {
        Box::pin(async {
            match self.current(None).await? {
                None if self.owner != Owner::Shared => Err("its login has ended".to_owned()),
                header => Ok(header.into_iter().map(|header| (AUTHORIZATION, header)).collect()),
            }
        })
    }

    fn refresh<'a>(&'a self, refused: &'a HeaderMap) -> BoxFuture<'a, Result<bool, String>> {
        Box::pin(async {
            let current = self.current(Some(refused.get(AUTHORIZATION))).await?;
            current.map(|_| true).ok_or_else(|| self.unauthorized())
        })
    }
}

/// The stored token, after a refresh if it is due or was `refused`.
async fn renewed(app: Arc<App>, owner: Owner, mut refused: Option<HeaderValue>) -> Current {
    let mut may_refresh = true;
    loop {
        let Some((grant, seen)) = app.grant(&owner).await.map_err(|error| error.to_string())? else {
            return Ok(None);
        };
        let header = Some(grant.header().ok_or("its access token cannot be sent in a header")?);
        let works = header != refused && !grant.has_expired();
        let is_claimed = grant.claimed_until > now();
        if !may_refresh || (works && (is_claimed || !grant.is_due())) {
            return Ok(header);
        }
        if is_claimed {
            sleep(CLAIM_POLL).await;
            continue;
        }
        match refresh(&app, &owner, grant, &seen).await {
            Ok(was_ours) => (may_refresh, refused) = (!was_ours, refused.filter(|_| !was_ours)),
            Err(_) if works => return Ok(header),
            Err(error) => return Err(error.to_string()),
        }
    }
}

/// Claims the grant and refreshes it, or ends it if that can never be done. False if another was quicker.
async fn refresh(app: &App, owner: &Owner, grant: Grant, seen: &Secret) -> Result<bool> {
    let (secrets, id) = (&app.vault.secrets, app.id(owner, Slot::Grant));
    let claimed = Grant { claimed_until: now() + CLAIM_SECONDS, ..grant.clone() };
    if !secrets.compare_and_swap(&id, Some(seen), &encode(&claimed)).await? {
        return Ok(false);
    }
    let outcome = match grant.can_refresh() {
        true => app.authority()?.refresh(&grant.registration, grant.tokens.clone()).await,
        false => Err(Failure::Final("its token was refused".to_owned())),
    };
    let sent = [grant.access_token(), grant.refresh_token(), grant.registration.client_secret.as_ref()];
    let outcome = outcome.map_err(|failure| (app.failure(&failure, sent), failure));
    let mut next = Grant { claimed_until: 0, ..grant };
    let mut verdict = Ok(true);
    match outcome {
        Ok(tokens) => next.tokens = tokens,
        Err((error, Failure::Final(_))) => {
            tracing::info!(app = %app.slug, "a login has ended: {error}");
            next.tokens.token_response = None;
        }
        Err((error, Failure::Other(_))) => verdict = Err(error),
    }
    let began = Instant::now();
    loop {
        match save(app, owner, &next).await {
            Err(_) if began.elapsed() < SAVE_PATIENCE => sleep(SAVE_PAUSE).await,
            saved => return saved.and(verdict),
        }
    }
}

/// Saves a refreshed grant, unless its owner has disconnected or logged in anew meanwhile.
async fn save(app: &App, owner: &Owner, next: &Grant) -> Result<()> {
    if let Some((_, seen)) =
        app.read::<Grant>(owner, Slot::Grant).await?.filter(|(stored, _)| stored.name == next.name)
    {
        app.vault.secrets.compare_and_swap(&app.id(owner, Slot::Grant), Some(&seen), &encode(next)).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Part of its shape is `rmcp`'s. If that changes, stored logins need a migration.
    #[test]
    fn a_grant_of_the_first_release_is_read() {
        let stored = r#"{"name":"n","upstream":"https://a.example/mcp","claimed_until":0,
            "registration":{"issuer":"https://id.example","client_id":"c","client_secret":null,"redirect":"https://b.example/"},
            "tokens":{"client_id":"c","granted_scopes":["read"],"token_received_at":1,"issuer":"https://id.example",
            "token_response":{"access_token":"a","token_type":"bearer","expires_in":60,"refresh_token":"r"}}}"#;
        let grant: Grant = serde_json::from_str(stored).unwrap();
        assert!(grant.is_usable_at("https://a.example/mcp") && grant.is_due());
        assert_eq!(
            (grant.header().unwrap(), grant.refresh_token().unwrap().as_str()),
            ("Bearer a".parse().unwrap(), "r")
        );
        assert_eq!(
            serde_json::to_value(grant).unwrap(),
            serde_json::from_str::<serde_json::Value>(stored).unwrap()
        );
    }
}
