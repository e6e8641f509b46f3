//! Attaching upstreams to the store, and managing what is kept for them.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Weak};
use std::time::Duration;

use mullion::Caller;
use mullion::access::Slug;
use mullion_store::{Actor, Owner, Secrets, State, Store};
use mullion_wire::{Seal, WeakSecret};
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use tokio_util::task::TaskTracker;
use url::Url;

use super::app::AttachedApp;
use super::bearer::BearerToken;
use super::connection::Connection;
use super::error::{Error, Result};
use super::identity::{CallerIdentities, SigningKeys, audience};
use super::inventory::{self, CredentialState, StoredCredential};
use super::link::Links;
use super::needs::Needs;
use super::oauth::{ClientCredentials, GrantType, TokenService};
use super::per::Per;
use super::records::{RecordKind, Records};
use super::resolver::{HostPins, StoreResolver};
use super::{listing, login};
use crate::settings::{Settings, Source};
use crate::upstream::Upstream;

/// How long closing waits for refreshes.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(10);

/// Keeps upstreams' credentials in a store. Clones share it.
///
/// It keeps a [delegated key](Caller::is_delegated) from its user's own credentials. Beyond that it decides nothing
/// about access: whoever calls it has done that. Where a method takes `whose`, that caller's
/// user, tenant or neither counts, as the credential's [`Per`] says. `by` is what the audit log shows.
#[derive(Clone)]
pub struct Vault {
    store: Store,
    secrets: Secrets,
    /// [`Self::new`] cannot fail, so a weak secret is refused before anything is sealed with it.
    secret_check: Result<(), WeakSecret>,
    pub(super) links: Arc<Links>,
    signing_keys: Arc<SigningKeys>,
    issuer: Arc<Mutex<String>>,
    state: Arc<tokio::sync::Mutex<State>>,
    pins: HostPins,
    command_options: Arc<Mutex<Vec<String>>>,
    refreshes: TaskTracker,
    /// Each lives as long as its upstream. The latest comes last.
    apps: Arc<Mutex<Vec<Weak<AttachedApp>>>>,
}

impl Vault {
    /// A vault in `store`. Replicas must be given the same `secret`, which must be random.
    ///
    /// If that has fewer than 32 characters, [`Self::attach`] is [`Error::WeakSecret`].
    pub fn new(store: &Store, secret: &SecretString) -> Self {
        let (state, pins, command_options, refreshes, apps) = Default::default();
        let (secrets, links) = (store.secrets(secret), Arc::new(Links::new(secret)));
        let secret_check = Seal::check_secret(secret.expose_secret().as_bytes());
        let signing_keys = Arc::new(SigningKeys::new(secrets.clone()));
        let issuer = Arc::new(Mutex::new("mullion".to_owned()));
        Self {
            store: store.clone(),
            secrets,
            secret_check,
            links,
            signing_keys,
            issuer,
            state,
            pins,
            command_options,
            refreshes,
            apps,
        }
    }

    /// A vault that also opens what `old_secrets` sealed, however short they are. See [`Self::reseal`].
    ///
    /// With no `secret` the store's own is used. With one, the store's own counts as an old secret.
    pub async fn open(
        store: &Store,
        secret: Option<&SecretString>,
        old_secrets: &[SecretString],
    ) -> Result<Self> {
        let mut old_secrets = old_secrets.to_vec();
        let mut vault = match secret {
            Some(secret) => {
                old_secrets.extend(store.existing_server_secret().await);
                Self::new(store, secret)
            }
            None => Self::new(store, &store.server_secret().await?),
        };
        vault.secret_check?;
        vault.secrets = vault.secrets.with_old_keys(&old_secrets);
        vault.signing_keys = Arc::new(SigningKeys::new(vault.secrets.clone()));
        Ok(vault)
    }

    /// Seals under the server's secret all that only an old secret opens. Replicas may do this at the same time.
    pub async fn reseal(&self) -> Result<()> {
        if self.secrets.has_old_keys() { inventory::reseal(&self.secrets).await } else { Ok(()) }
    }

    /// Every secret and login in the store, also those of apps that are not attached.
    pub async fn list(&self) -> Result<Vec<StoredCredential>> {
        inventory::list(&self.secrets).await
    }

    /// How many of them none of the secrets opens.
    pub async fn locked(&self) -> Result<usize> {
        Ok(self.list().await?.iter().filter(|it| it.state == CredentialState::Locked).count())
    }

    /// Removes those for good, and says how many they were.
    pub async fn purge_locked(&self, by: &Actor) -> Result<usize> {
        inventory::purge_locked(&self.secrets, by).await
    }

    /// Waits briefly for the tokens that are being refreshed, which are lost if the store closes first.
    pub async fn close(&self) {
        self.refreshes.close();
        let _ = tokio::time::timeout(CLOSE_TIMEOUT, self.refreshes.wait()).await;
    }

    /// Says where browsers reach [`Self::router`]. Until then users are told of a command, and given no link.
    pub fn set_public_url(&self, url: Url) {
        *self.links.public_url.lock() = Some(url);
    }

    /// Sets the `iss` of the identities that it signs, less a final slash. The default is `mullion`.
    pub fn set_issuer(&self, url: &Url) {
        url.as_str().trim_end_matches('/').clone_into(&mut self.issuer.lock());
    }

    /// The keys that sign those identities.
    pub fn signing_keys(&self) -> Result<&SigningKeys> {
        self.secret_check?;
        Ok(&self.signing_keys)
    }

    /// Says where the console is, so that the router's pages can lead to it.
    pub fn set_console_url(&self, url: Url) {
        *self.links.console_url.lock() = Some(url);
    }

    /// Says at which issuer, if any, the user with an id signs in to that console. Such a user is asked for no key.
    pub fn set_issuer_of(&self, issuer_of: impl Fn(&str) -> Option<String> + Send + 'static) {
        *self.links.issuer_of.lock() = Box::new(issuer_of);
    }

    /// Sets the options that end each command in advice, such as `--servers FILE`.
    pub fn set_command_options(&self, options: Vec<String>) {
        *self.command_options.lock() = options;
    }

    /// Sets the pins that [the settings have](mullion::App::pin). An app with no account to list with offers its pin's tools.
    pub fn set_pins(&self, pins: impl IntoIterator<Item = (Slug, Arc<mullion::Pin>)>) {
        *self.pins.lock() = pins.into_iter().collect();
    }

    /// Makes `upstream` run with the credentials that are stored for `app`, and raises its isolation to match.
    ///
    /// The vault knows the app for as long as the upstream that this returns lives.
    pub fn attach(&self, app: Slug, mut upstream: Upstream, mut needs: Needs) -> Result<Upstream> {
        self.secret_check?;
        let settings = &mut upstream.settings;
        needs.validate(&settings.source)?;
        settings.secret_names.headers = needs.secrets.values().filter_map(|it| it.header.clone()).collect();
        settings.secret_names.query = needs.secrets.values().filter_map(|it| it.query.clone()).collect();
        self.attach_unstored(settings, &mut needs)?;
        let app = Arc::new(AttachedApp {
            records: Records { secrets: self.secrets.clone(), app },
            needs,
            upstream: settings.clone(),
            links: self.links.clone(),
            command_options: self.command_options.clone(),
            refreshes: self.refreshes.clone(),
            is_http_api: false.into(),
        });
        if app.needs.oauth.as_ref().is_some_and(|oauth| oauth.per == Per::App) {
            settings.credentials = Some(Arc::new(BearerToken::new(app.clone(), Owner::Shared)));
        }
        if app.needs.narrowest_owner() != Per::App {
            let (app, store, state) = (app.clone(), self.store.clone(), self.state.clone());
            settings.keyring = Some(Arc::new(StoreResolver { app, store, state, pins: self.pins.clone() }));
        }
        let mut apps = self.apps.lock();
        apps.retain(|known| known.strong_count() > 0);
        apps.push(Arc::downgrade(&app));
        Ok(upstream)
    }

    /// Sets up the credentials that are made as they are needed, and leaves in `needs` those that are stored.
    fn attach_unstored(&self, settings: &mut Settings, needs: &mut Needs) -> Result<()> {
        let Source::Url(url) = &settings.source else { return Ok(()) };
        let mut exchange = None;
        if let Some(oauth) = needs.oauth.take_if(|oauth| oauth.grant != GrantType::AuthorizationCode) {
            let grant = oauth.grant;
            let service = TokenService::new(&audience(url), oauth)
                .map_err(|error| Error::Invalid(error.to_string()))?;
            match grant {
                GrantType::TokenExchange => exchange = Some(service),
                _ => settings.credentials = Some(Arc::new(ClientCredentials::new(service))),
            }
        }
        if needs.forward_identity || exchange.is_some() {
            let (keys, issuer) = (self.signing_keys.clone(), self.issuer.clone());
            settings.identity =
                Some(Arc::new(CallerIdentities::new(keys, issuer, needs.forward_identity, exchange)));
        }
        Ok(())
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
        let app = self.app(app)?;
        let secret = app.declared_secret(name)?;
        app.set_secret(
            &secret.per.owner_for_access(whose)?,
            name,
            &secret.clean(name, value.expose_secret())?,
            by,
        )
        .await?;
        listing::adopt_if_vacant(&app, whose, secret.per, by).await
    }

    /// Removes a secret, and says whether it was there.
    pub async fn remove_secret(&self, app: &Slug, name: &str, whose: &Caller, by: &Actor) -> Result<bool> {
        let app = self.app(app)?;
        let owner = app.declared_secret(name)?.per.owner_for_access(whose)?;
        app.records.remove_credential(&owner, RecordKind::Secret(name), by).await
    }

    /// Removes a login, and says whether it was there. Its tokens are revoked, if their server can do that.
    ///
    /// After [`Error::NotRevoked`] the login is gone all the same.
    pub async fn logout(&self, app: &Slug, whose: &Caller, by: &Actor) -> Result<bool> {
        let app = self.app(app)?;
        login::end(&app, &app.oauth()?.1.per.owner_for_access(whose)?, by).await
    }

    /// `user`'s account for each app that has per-user credentials, in slug order.
    ///
    /// That includes apps in which the user holds no role, which it should not be shown. A delegated key has none.
    pub async fn connections(&self, user: &Caller) -> Result<Vec<Connection>> {
        self.read_connections(user, false).await
    }

    /// Like [`Self::connections`], but an account that is connected by one of these links lists the app's tools for
    /// everyone, unless another does already.
    pub async fn operators_connections(&self, operator: &Caller) -> Result<Vec<Connection>> {
        self.read_connections(operator, true).await
    }

    /// Removes all that is `user`'s own for an app, and nothing of its tenant's. Says whether there was any.
    pub async fn disconnect(&self, app: &Slug, user: &Caller, by: &Actor) -> Result<bool> {
        let (app, owner) = (self.app(app)?, Per::User.owner_for_access(user)?);
        let mut had_any = false;
        for name in app.needs.secrets.keys() {
            had_any |= app.records.remove_credential(&owner, RecordKind::Secret(name), by).await?;
        }
        app.records.delete(&owner, RecordKind::Refusal).await?;
        match login::end(&app, &owner, by).await {
            Err(error @ Error::NotRevoked(_)) => {
                tracing::warn!(app = %app.slug(), user = user.user(), "{error}");
                Ok(true)
            }
            had_login => Ok(had_login? || had_any),
        }
    }

    async fn read_connections(&self, user: &Caller, may_list_tools: bool) -> Result<Vec<Connection>> {
        let mut connections = Vec::new();
        if user.is_delegated() {
            return Ok(connections);
        }
        for app in self.apps().into_values() {
            if app.needs.narrowest_owner() == Per::User {
                connections.push(Connection::read(&app, user, may_list_tools).await?);
            }
        }
        Ok(connections)
    }

    fn apps(&self) -> BTreeMap<Slug, Arc<AttachedApp>> {
        self.apps.lock().iter().filter_map(Weak::upgrade).map(|app| (app.slug().clone(), app)).collect()
    }

    pub(super) fn app(&self, slug: &Slug) -> Result<Arc<AttachedApp>> {
        self.apps().remove(slug).ok_or_else(|| Error::UnknownApp(slug.clone()))
    }
}

impl fmt::Debug for Vault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Vault").field("store", &self.store).finish_non_exhaustive()
    }
}
