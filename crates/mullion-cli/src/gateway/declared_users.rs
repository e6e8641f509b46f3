//! Has the store follow the users that the config declares.

use std::convert::Infallible;
use std::time::Duration;

use mullion::Endpoint;
use mullion::store::ConfigVersion;

use crate::source::Source;

/// Well within the day after which a user whom no server declares is deleted.
const FOLLOW_EVERY: Duration = Duration::from_secs(60 * 60);

/// `None` if the system does not say when the file was written. Links are not followed, since a deployment often
/// points one name at each version in turn.
pub(super) fn version(source: &Source) -> Option<ConfigVersion> {
    Some(ConfigVersion {
        host: whoami::hostname().unwrap_or_default(),
        path: source.folder().ok()?.join(source.path.file_name()?).display().to_string(),
        modified: source.modified?.try_into().ok()?,
    })
}

/// A failure leaves the users who were taken out suspended, until the next time.
pub(super) async fn follow(endpoint: &Endpoint) {
    match endpoint.follow_declared_users().await {
        Ok(removed) => {
            for user in removed {
                tracing::info!(%user, "the user has left the config, so what was stored for it is removed");
            }
        }
        Err(error) => tracing::error!(%error, "cannot bring the store's users up to date with the config"),
    }
}

pub(super) async fn keep_following(endpoint: &Endpoint) -> Infallible {
    loop {
        tokio::time::sleep(FOLLOW_EVERY).await;
        follow(endpoint).await;
    }
}
