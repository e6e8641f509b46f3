//! Attaching upstreams to the store, and managing what is kept for them.

use std::fmt;
use std::sync::{Arc, Weak};
use std::time::Duration;

use mullion::Caller;
use mullion::access::Slug;
use mullion_store::{Actor, Owner, Secrets, State, Store};
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use serde::Serialize;
use tokio_util::task::TaskTracker;
use url::Url;

use super::app::{App, Slot};
use super::error::{Error, Result};
use super::grant::Bearer;
use super::ticket::{Purpose, Sealer, Ticket};
use super::{Needs, Per, Secret};
use crate::Upstream;

/// How long closing waits for refreshes.
const CLOSE_PATIENCE: Duration = Duration::from_secs(10);

/// Keeps upstreams' credentials in a store. Clones share it.
///
/// It decides nothing about access: whoever calls it has done that. Where a method takes `whose`, that caller's
/// user, tenant or neither counts, as the credential's [`Per`] says. `by` is what the audit log shows.
#[derive(Clone)]
pub struct Vault(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub store: Store,
    pub secrets: Secrets,
    pub sealer: Sealer,
    /// For the pins.
    pub state: tokio::sync::Mutex<State>,
    pub refreshes: TaskTracker,
    public_url: Mutex<Option<Url>>,
    /// Each lives as long as its upstream. The latest comes last.
    apps: Mutex<Vec<Weak<App>>>,
}

/// A user's standing with an app that has per-user credentials.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Connection {
    /// The app.
    pub app: Slug,
    /// Whether the user has given all that it needs from a user.
    pub connected: bool,
    /// Whether anything of the user's is stored, though it may be incomplete or no longer work.
    pub has_any: bool,
    /// Where the user connects, or connects anew, if there is a public URL. It lasts 15 minutes.
    pub link: Option<Url>,
}

impl Vault {
    /// A vault in `store`. Replicas must be given the same `secret`, which must be long and random.
    pub fn new(store: &Store, secret: &SecretString) -> Self {
        let (state, refreshes, public_url, apps) = Default::default();
        let (secrets, sealer) = (store.secrets(secret), Sealer::new(secret));
        Self(Arc::new(Shared { store: store.clone(), secrets, sealer, state, refreshes, public_url, apps }))
    }

    /// Waits briefly for the tokens that are being refreshed, which are lost if the store closes first.
    pub async fn close(&self) {
        self.0.refreshes.close();
        let _ = tokio::time::timeout(CLOSE_PATIENCE, self.0.refreshes.wait()).await;
    }

    /// Says where browsers reach [`Self::router`]. Until then users are told of a command, and given no link.
    pub fn set_public_url(&self, url: Url) {
        *self.0.public_url.lock() = Some(url);
    }

    /// Makes `upstream` run with the credentials that are stored for `app`, and raises its isolation to match.
    ///
    /// The vault knows the app for as long as the upstream that this returns lives.
    pub fn attach(&self, app: Slug, mut upstream: Upstream, needs: Needs) -> Result<Upstream> {
        let settings = &mut upstream.settings;
        needs.check(&settings.source)?;
        let app = Arc::new(App { vault: self.0.clone(), slug: app, needs, upstream: settings.clone() });
        if app.needs.oauth.as_ref().is_some_and(|oauth| oauth.per == Per::App) {
            settings.credentials = Some(Bearer::of(app.clone(), Owner::Shared));
        }
        if app.needs.per() != Per::App {
            settings.keyring = Some(Arc::new(app.clone()));
        }
        let mut apps = self.0.apps.lock();
        apps.retain(|known| known.strong_count() > 0);
        apps.push(Arc::downgrade(&app));
        Ok(upstream)
    }

    /// Sets a secret, less the white space around it. It is an operator's act, so it may come to list the tools.
    pub async fn set_secret(
        &self,
        app: &Slug,
        name: &str,
        whose: &Caller,
        value: &SecretString,
        by: &Actor,
    ) -> Result<()> {
        let attached = self.app(app)?;
        let need = need(&attached, name)?;
        attached
            .set_secret(&need.per.owner(whose), name, &need.clean(name, value.expose_secret())?, by)
            .await?;
        attached.nominate(whose, need.per, by).await
    }

    /// Removes a secret, and says whether it was there.
    pub async fn remove_secret(&self, app: &Slug, name: &str, whose: &Caller, by: &Actor) -> Result<bool> {
        let app = self.app(app)?;
        app.remove(&need(&app, name)?.per.owner(whose), Slot::Secret(name), by).await
    }

    /// Removes a login, and says whether it was there. The authorization server is not told.
    pub async fn logout(&self, app: &Slug, whose: &Caller, by: &Actor) -> Result<bool> {
        let app = self.app(app)?;
        app.remove(&app.authority()?.settings.per.owner(whose), Slot::Grant, by).await
    }

    /// `user`'s standing with each app that has per-user credentials, in slug order.
    ///
    /// That includes apps in which the user holds no role, which it should not be shown.
    pub async fn connections(&self, user: &Caller) -> Result<Vec<Connection>> {
        self.standings(user, false).await
    }

    /// Like [`Self::connections`], but an account that is connected by one of these links lists the app's tools for
    /// everyone, unless another does already.
    pub async fn operators_connections(&self, operator: &Caller) -> Result<Vec<Connection>> {
        self.standings(operator, true).await
    }

    async fn standings(&self, user: &Caller, is_operators: bool) -> Result<Vec<Connection>> {
        let apps: std::collections::BTreeMap<_, _> =
            self.apps().into_iter().map(|app| (app.slug.clone(), app)).collect();
        let (owner, mut connections) = (Per::User.owner(user), Vec::new());
        for (slug, app) in apps.into_iter().filter(|(_, app)| app.needs.per() == Per::User) {
            let mut connected = !app.needs.has_users_login() || app.grant(&owner).await?.is_some();
            let mut has_any = app.get(&owner, Slot::Grant).await?.is_some();
            for name in app.needs.users_secrets().collect::<Vec<_>>() {
                connected &= app.secret(&owner, name).await?.is_some();
                has_any |= app.get(&owner, Slot::Secret(name)).await?.is_some();
            }
            let mut ticket = Ticket::new(&slug, user);
            ticket.is_operators = is_operators;
            connections.push(Connection { link: self.0.link(&ticket), app: slug, connected, has_any });
        }
        Ok(connections)
    }

    /// Removes all that is `user`'s own for an app, and nothing of its tenant's. Says whether there was any.
    pub async fn disconnect(&self, app: &Slug, user: &Caller, by: &Actor) -> Result<bool> {
        let (app, owner) = (self.app(app)?, Per::User.owner(user));
        self.0.secrets.delete(&app.id(&owner, Slot::Attempt)).await?;
        let mut had_any = app.remove(&owner, Slot::Grant, by).await?;
        for name in app.needs.secrets.keys() {
            had_any |= app.remove(&owner, Slot::Secret(name), by).await?;
        }
        Ok(had_any)
    }

    fn apps(&self) -> Vec<Arc<App>> {
        self.0.apps.lock().iter().filter_map(Weak::upgrade).collect()
    }

    pub(super) fn app(&self, slug: &Slug) -> Result<Arc<App>> {
        self.apps().into_iter().rfind(|app| app.slug == *slug).ok_or_else(|| Error::UnknownApp(slug.clone()))
    }
}

pub(super) fn need<'a>(app: &'a App, name: &str) -> Result<&'a Secret> {
    app.needs.secrets.get(name).ok_or_else(|| {
        let known: Vec<_> = app.needs.secrets.keys().map(String::as_str).collect();
        let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
        Error::Invalid(format!("the app `{}` has no secret of that name; it has {known}", app.slug))
    })
}

impl Shared {
    /// The public address of a page of the router.
    pub fn page(&self, path: &[&str]) -> Option<Url> {
        let mut url = self.public_url.lock().clone()?;
        url.path_segments_mut().ok()?.pop_if_empty().push("connect").extend(path);
        Some(url)
    }

    pub fn link(&self, ticket: &Ticket) -> Option<Url> {
        self.page(&[&self.sealer.seal(ticket, Purpose::Link)?])
    }
}

impl fmt::Debug for Vault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Vault").field("store", &self.0.store).finish_non_exhaustive()
    }
}
