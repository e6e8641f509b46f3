//! A user's own account for an app.

use std::sync::Arc;
use std::time::Duration;

use mullion::Caller;
use mullion::access::Slug;
use mullion_store::Owner;
use mullion_wire::client::Credentials;
use serde::Serialize;
use tokio::time::timeout;
use url::Url;

use super::app::AttachedApp;
use super::bearer::BearerToken;
use super::error::{Error, Result};
use super::link::Link;
use super::per::Per;
use super::records::RecordKind;
use super::{listing, login, refusal};

/// A page waits for it. The refresh itself goes on.
const REFRESH_WAIT: Duration = Duration::from_secs(2);

/// The state of a user's account for an app that has per-user credentials.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Connection {
    /// The app.
    pub app: Slug,
    /// Whether the user has given all that it needs from a user.
    pub connected: bool,
    /// Whether anything of the user's is stored, though it may be incomplete or no longer work.
    pub has_any: bool,
    /// Whether what is stored was sealed under another server secret.
    pub locked: bool,
    /// Whether the upstream has asked for more scopes, which connecting anew would get.
    pub lacks_scopes: bool,
    /// Whether the upstream has refused the secrets that are stored.
    pub refused: bool,
    /// Whether no account lists the app's tools yet.
    pub awaits_listing: bool,
    /// Whether this account lists the app's tools for everyone.
    pub lists_tools: bool,
    /// Where the user connects, or connects anew, if there is a public URL. It lasts 15 minutes.
    pub link: Option<Url>,
}

impl Connection {
    pub(super) async fn read(app: &Arc<AttachedApp>, user: &Caller, may_list_tools: bool) -> Result<Self> {
        let mut link = Link::new(app.slug(), user);
        link.may_list_tools = may_list_tools;
        let mut connection = Self {
            app: app.slug().clone(),
            connected: true,
            has_any: false,
            locked: false,
            lacks_scopes: false,
            refused: false,
            awaits_listing: false,
            lists_tools: false,
            link: app.links.url(&link),
        };
        let owner = Per::User.owner(user);
        match connection.add_credentials(app, &owner).await {
            Err(Error::Locked(_)) => {
                return Ok(Self { connected: false, has_any: true, locked: true, link: None, ..connection });
            }
            added => added?,
        }
        connection.refused = connection.connected && refusal::is_refused(app, user).await?;
        match listing::account(app).await {
            Err(Error::Locked(_)) => {}
            Err(error) => return Err(error),
            Ok(None) => connection.awaits_listing = true,
            Ok(Some((account, _))) => connection.lists_tools = Per::User.owner(&account) == owner,
        }
        Ok(connection)
    }

    async fn add_credentials(&mut self, app: &Arc<AttachedApp>, owner: &Owner) -> Result<()> {
        self.has_any = app.records.exists(owner, RecordKind::Grant).await?;
        if app.needs.has_user_login() {
            // If its token is due, only a refresh shows whether the login has been revoked.
            let _ = timeout(REFRESH_WAIT, BearerToken::new(app.clone(), owner.clone()).headers()).await;
            self.connected = app.grant(owner).await?.is_some();
            self.lacks_scopes = !login::hints(app, owner).await?.missing_scopes.is_empty();
        }
        for name in app.needs.user_secret_names() {
            self.connected &= app.secret(owner, name).await?.is_some();
            self.has_any |= app.records.exists(owner, RecordKind::Secret(name)).await?;
        }
        Ok(())
    }
}
