//! Beginning, finishing and ending one owner's login.

use mullion_store::{Actor, Owner};
use serde::{Deserialize, Serialize};
use url::Url;

use super::app::AttachedApp;
use super::error::{Error, Result};
use super::grant::Grant;
use super::oauth::{Callback, LoginRequest, PendingLogin, Requirements};
use super::records::RecordKind;

/// An upstream cannot make the list of scopes grow without end.
const MAX_MISSING_SCOPES: usize = 64;

/// What the upstream said when it refused calls. It is stored, since the next login may run in another process.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct LoginHints {
    upstream: String,
    /// From the last 401.
    requirements: Option<Requirements>,
    /// From each 403 since the last login.
    pub missing_scopes: Vec<String>,
}

pub(super) async fn hints(app: &AttachedApp, owner: &Owner) -> Result<LoginHints> {
    let (upstream, _) = app.oauth()?;
    let stored = app.records.read::<LoginHints>(owner, RecordKind::LoginHints).await?;
    let none = || LoginHints { upstream: upstream.to_owned(), ..LoginHints::default() };
    Ok(stored.filter(|hints| hints.upstream == upstream).unwrap_or_else(none))
}

/// Keeps what a 401 has asked for, for the owner's next login.
pub(super) async fn remember_requirements(
    app: &AttachedApp,
    owner: &Owner,
    requirements: Requirements,
) -> Result<()> {
    update_hints(app, owner, |hints| hints.requirements = Some(requirements)).await
}

/// Has the owner's next login ask for these scopes too.
pub(super) async fn remember_missing_scopes(
    app: &AttachedApp,
    owner: &Owner,
    scopes: &[String],
) -> Result<()> {
    let add = |hints: &mut LoginHints| {
        hints.missing_scopes.retain(|known| !scopes.contains(known));
        hints.missing_scopes.splice(..0, scopes.iter().cloned());
        hints.missing_scopes.truncate(MAX_MISSING_SCOPES);
    };
    update_hints(app, owner, add).await
}

async fn update_hints(app: &AttachedApp, owner: &Owner, update: impl FnOnce(&mut LoginHints)) -> Result<()> {
    let known = hints(app, owner).await?;
    let mut hints = known.clone();
    update(&mut hints);
    if hints == known { Ok(()) } else { app.records.put(owner, RecordKind::LoginHints, &hints).await }
}

/// The page to send the browser to, and what to keep until it comes back to `redirect_uri`.
pub(super) async fn begin(
    app: &AttachedApp,
    owner: &Owner,
    redirect_uri: &str,
) -> Result<(Url, PendingLogin)> {
    // A locked login fails here, before anyone has gone through a provider's pages.
    let earlier = app.records.read::<Grant>(owner, RecordKind::Grant).await?;
    let LoginHints { upstream, requirements, missing_scopes: mut more_scopes } = hints(app, owner).await?;
    // A login for more scopes must not lose those that it has.
    if let Some(earlier) = earlier.filter(|it| it.upstream == upstream && !more_scopes.is_empty()) {
        more_scopes.splice(..0, earlier.tokens.scopes);
    }
    let own_document = app.links.client_metadata_url(app.slug());
    let request = LoginRequest {
        redirect_uri,
        requirements: requirements.as_ref(),
        more_scopes: &more_scopes,
        own_document,
    };
    app.oauth_client()?.begin(request).await.map_err(|error| Error::Login(app.mask(&error, [])))
}

/// The stored login with this `state`. Only one who asks gets it, so a code is never used twice.
pub(super) async fn take_pending(
    app: &AttachedApp,
    owner: &Owner,
    state: &str,
) -> Result<Option<PendingLogin>> {
    let pending = app.records.read::<PendingLogin>(owner, RecordKind::PendingLogin).await?;
    let Some(pending) = pending.filter(|it| it.state == state) else { return Ok(None) };
    Ok(app.records.delete(owner, RecordKind::PendingLogin).await?.then_some(pending))
}

/// Trades the callback's code for tokens, and stores them.
pub(super) async fn finish(
    app: &AttachedApp,
    owner: &Owner,
    login: PendingLogin,
    callback: &Callback,
    by: &Actor,
) -> Result<()> {
    let sent =
        [callback.code.as_deref(), Some(&login.pkce_verifier), login.registration.client_secret.as_deref()];
    let outcome = app.oauth_client()?.finish(&login, callback).await;
    // Also after a failure: a scope that the server refuses must not spoil every later login.
    update_hints(app, owner, |hints| hints.missing_scopes.clear()).await?;
    let (registration, tokens) = outcome.map_err(|error| Error::Login(app.mask(&error, sent)))?;
    let grant = Grant {
        id: login.state,
        upstream: app.oauth()?.0.to_owned(),
        registration,
        tokens,
        claimed_until: 0,
    };
    app.records.set_credential(owner, RecordKind::Grant, &grant, by).await
}

/// Removes a login, and says whether it was there. Its tokens are then revoked, or this is [`Error::NotRevoked`].
pub(super) async fn end(app: &AttachedApp, owner: &Owner, by: &Actor) -> Result<bool> {
    let grant = match app.records.read::<Grant>(owner, RecordKind::Grant).await {
        Err(Error::Locked(_)) => {
            Err(Error::NotRevoked("they were locked under another server secret".to_owned()))
        }
        read => Ok(read?),
    };
    app.records.delete(owner, RecordKind::PendingLogin).await?;
    app.records.delete(owner, RecordKind::LoginHints).await?;
    let was_there = app.records.remove_credential(owner, RecordKind::Grant, by).await?;
    if let Some(grant) = grant? {
        revoke(app, &grant).await?;
    }
    Ok(was_there)
}

pub(super) async fn revoke(app: &AttachedApp, grant: &Grant) -> Result<()> {
    let client = app.oauth_client().map_err(|error| Error::NotRevoked(error.to_string()))?;
    let outcome = client.revoke(&grant.registration, &grant.tokens).await;
    outcome.map_err(|error| Error::NotRevoked(app.mask(&error, grant.secrets())))
}
