//! Refreshing a login's tokens once, however many replicas find them stale.

use std::time::Duration;

use http::HeaderValue;
use mullion_store::Owner;
use tokio::time::{Instant, sleep};

use super::app::AttachedApp;
use super::clock::unix_time;
use super::error::{Error, Result};
use super::grant::Grant;
use super::login;
use super::oauth::{OAuthError, STEP_TIMEOUT};
use super::records::{RecordKind, Versioned};

/// Outlasts a refresh and the saving of it, on a clock that is somewhat off.
const CLAIM_SECONDS: u64 = STEP_TIMEOUT.as_secs() + 20;
const CLAIM_POLL_INTERVAL: Duration = Duration::from_millis(50);
/// How long new tokens are held while the store is down. The old ones may be spent.
const SAVE_TIMEOUT: Duration = Duration::from_mins(10);
const SAVE_RETRY_INTERVAL: Duration = Duration::from_millis(250);

/// The owner's `Authorization` header, after a refresh if one is due or the header was `refused`. `None` with no login.
pub(super) async fn fresh_header(
    app: &AttachedApp,
    owner: &Owner,
    refused: Option<HeaderValue>,
) -> Result<Option<HeaderValue>> {
    let mut has_refreshed = false;
    loop {
        let Some(stored) = app.grant(owner).await? else { return Ok(None) };
        let grant = &stored.value;
        let unsendable = || Error::Login("its access token cannot be sent in a header".to_owned());
        let header = Some(grant.tokens.header().ok_or_else(unsendable)?);
        let works = header != refused && !grant.tokens.have_expired();
        if has_refreshed || (works && (grant.is_being_refreshed() || !grant.tokens.need_refresh())) {
            return Ok(header);
        }
        if grant.is_being_refreshed() {
            sleep(CLAIM_POLL_INTERVAL).await;
            continue;
        }
        match claim_and_refresh(app, owner, stored).await {
            Ok(was_claimed) => has_refreshed = was_claimed,
            Err(_) if works => return Ok(header),
            Err(error) => return Err(error),
        }
    }
}

/// Refreshes the grant, or ends it if that can never be done. False if another replica has claimed it first.
async fn claim_and_refresh(app: &AttachedApp, owner: &Owner, stored: Versioned<Grant>) -> Result<bool> {
    let (client, Versioned { value: mut grant, version }) = (app.oauth_client()?, stored);
    grant.claimed_until = unix_time() + CLAIM_SECONDS;
    if !app.records.replace(owner, RecordKind::Grant, &version, &grant).await? {
        return Ok(false);
    }
    let mut outcome = Ok(true);
    match client.refresh(&grant.registration, &grant.tokens).await {
        Ok(tokens) => grant.tokens = tokens,
        Err(error @ OAuthError::LoginEnded(_)) => {
            tracing::info!(app = %app.slug(), "a login has ended: {}", app.mask(&error, grant.secrets()));
            grant.tokens.discard();
        }
        Err(error) => outcome = Err(Error::Login(app.mask(&error, grant.secrets()))),
    }
    grant.claimed_until = 0;
    let began = Instant::now();
    loop {
        match save(app, owner, &grant).await {
            Err(Error::Store(_)) if began.elapsed() < SAVE_TIMEOUT => sleep(SAVE_RETRY_INTERVAL).await,
            saved => return saved.and(outcome),
        }
    }
}

/// Saves a refreshed grant, unless its owner has logged out or logged in anew meanwhile.
async fn save(app: &AttachedApp, owner: &Owner, grant: &Grant) -> Result<()> {
    while let Some(stored) = app.records.read_versioned::<Grant>(owner, RecordKind::Grant).await? {
        if stored.value.id != grant.id
            || app.records.replace(owner, RecordKind::Grant, &stored.version, grant).await?
        {
            return Ok(());
        }
    }
    // The logout could revoke only the tokens that these replace.
    if let Err(error) = login::revoke(app, grant).await {
        tracing::warn!(app = %app.slug(), "{error}");
    }
    Ok(())
}
