//! Knowing that a service refuses the secrets that a user has given.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use http::HeaderMap;
use mullion::Caller;
use mullion::provider::BoxFuture;
use mullion_store::{Digest, Owner};
use mullion_wire::List;
use mullion_wire::client::Credentials;
use secrecy::ExposeSecret;
use tokio::time::{Instant, timeout};

use super::app::AttachedApp;
use super::error::Result;
use super::lookup::credentials_of;
use super::per::Per;
use super::records::{RecordKind, encode};
use crate::isolation::{InstanceKey, Isolation};
use crate::launcher::Launcher;
use crate::settings::Source;

/// A person waits for it.
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

/// Notes each 401 to a connection that has one user's secrets. It adds no header.
pub(super) struct RefusalWatch {
    app: Arc<AttachedApp>,
    owner: Owner,
    /// The note counts for these secrets alone, so new ones start afresh.
    secrets: Digest,
}

impl RefusalWatch {
    pub fn new(app: Arc<AttachedApp>, owner: Owner, secrets: &[String]) -> Self {
        Self { app, owner, secrets: digest(secrets) }
    }
}

impl Credentials for RefusalWatch {
    fn headers(&self) -> BoxFuture<'_, Result<HeaderMap, String>> {
        Box::pin(async { Ok(HeaderMap::new()) })
    }

    fn refresh<'a>(&'a self, _: &'a HeaderMap) -> BoxFuture<'a, Result<bool, String>> {
        Box::pin(async {
            let Self { app, owner, secrets } = self;
            // An instance that is refused tries again and again.
            if app.records.read(owner, RecordKind::Refusal).await.is_ok_and(|noted| noted != Some(*secrets))
                && let Err(error) = app.records.put(owner, RecordKind::Refusal, secrets).await
            {
                tracing::debug!(app = %app.slug(), "a refusal was not kept: {error}");
            }
            Ok(false)
        })
    }
}

fn digest(secrets: &[String]) -> Digest {
    Digest::of(encode(&secrets).expose_secret())
}

/// Whether the service has answered 401 to the secrets that `user` has now.
pub(super) async fn is_refused(app: &Arc<AttachedApp>, user: &Caller) -> Result<bool> {
    let Some(noted) = app.records.read::<Digest>(&Per::User.owner(user), RecordKind::Refusal).await? else {
        return Ok(false);
    };
    Ok(credentials_of(app, user).await?.is_ok_and(|credentials| digest(&credentials.secrets) == noted))
}

/// Forgets an earlier refusal, and says whether the service refuses the secrets of `user` now.
///
/// Only an MCP server at a URL can be asked without doing anything. Of any other, the first call tells.
pub(super) async fn probe(app: &Arc<AttachedApp>, user: &Caller) -> Result<bool> {
    app.records.delete(&Per::User.owner(user), RecordKind::Refusal).await?;
    let can_ask = matches!(app.upstream.source, Source::Url(_))
        && app.upstream.identity.is_none()
        && !app.is_http_api.load(Ordering::Relaxed);
    let credentials =
        credentials_of(app, user).await?.ok().filter(|it| can_ask && it.refusal_watch.is_some());
    let Some(credentials) = credentials else { return Ok(false) };
    let key = InstanceKey::of(user, Isolation::Caller);
    let launcher = Launcher::new(app.upstream.clone()).for_instance(&key, user, Some(credentials));
    let asking = async {
        let client = launcher.launch(PROBE_TIMEOUT, &mut None).await.ok()?;
        // A server may greet anyone.
        let _ = client.list(List::Tools, Instant::now() + PROBE_TIMEOUT).await;
        client.close("it was only asked whether a secret works").await;
        Some(())
    };
    let _ = timeout(PROBE_TIMEOUT, Box::pin(asking)).await;
    is_refused(app, user).await
}
