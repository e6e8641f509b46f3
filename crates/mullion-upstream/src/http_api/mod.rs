//! An upstream's URL and credentials, for a provider that speaks plain HTTP to it.

mod monitor;
mod session;

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use http::header::COOKIE;
use mullion::Caller;
use mullion::access::Tenant;
use mullion::provider::{Health, Permit, Provider, ToolSelection};
use mullion_wire::client::{ClientError, HttpTarget};
use parking_lot::Mutex;
use url::Url;

use self::monitor::Monitor;
pub use self::session::HttpSession;
use self::session::{Instance, is_same_origin};
use crate::isolation::InstanceKey;
use crate::launcher::Launcher;
use crate::owner_credentials::{CredentialLookup, OwnerCredentials};
use crate::secrets::Masker;
use crate::settings::{ConfiguredNames, Source};
use crate::template::Field;
use crate::upstream::Upstream;

/// Sends requests with all that an [`Upstream::url`] was given: headers, placeholders, credentials, the caller's
/// identity and limits.
///
/// Credentials go to the origin of that URL alone. Each error is a text for the caller, with no secret in it.
pub struct HttpApi {
    launcher: Launcher,
    serves_every_tenant: bool,
    instances: Mutex<HashMap<InstanceKey, Arc<Instance>>>,
    /// The last other origin that was asked. It gets no credentials.
    foreign: Mutex<Option<(Url, HttpTarget)>>,
    monitor: Monitor,
}

impl HttpApi {
    /// The API at the upstream's URL. A bad URL or header is reported by each session.
    pub fn new(upstream: Upstream) -> Self {
        upstream.settings.keyring.iter().for_each(|resolver| resolver.note_http_api());
        Self {
            serves_every_tenant: upstream.serves_every_tenant(),
            launcher: Launcher::new(upstream.settings),
            instances: Mutex::default(),
            foreign: Mutex::default(),
            monitor: Monitor::default(),
        }
    }

    /// How far it keeps callers apart.
    pub fn separation(&self) -> mullion::provider::Separation {
        self.launcher.settings.separation()
    }

    /// The caller's session. If it lacks a credential, the error says how to set it.
    pub async fn session(&self, permit: &Permit) -> Result<HttpSession<'_>, String> {
        let (caller, settings) = (permit.caller(), &self.launcher.settings);
        let _identity = self.launcher.identify(permit).await.map_err(|why| self.unavailable(why))?;
        let owned = match &settings.keyring {
            None => None,
            Some(resolver) => match resolver.for_caller(caller).await {
                Ok(CredentialLookup::Found(owned)) => Some(owned),
                Ok(CredentialLookup::Missing(why)) | Err(why) => return Err(self.unavailable(why)),
            },
        };
        let instance = self.instance(InstanceKey::of(caller, settings.isolation), caller, owned);
        Ok(HttpSession { api: self, instance: instance.map_err(|why| self.unavailable(why))? })
    }

    /// The session for what is fetched on nobody's behalf. It has the credentials that list, if there are any.
    pub async fn listing_session(&self) -> Result<HttpSession<'_>, String> {
        let settings = &self.launcher.settings;
        let mut owned = None;
        if let Some(resolver) = &settings.keyring
            && let Ok(CredentialLookup::Found(found)) = resolver.for_listing().await
        {
            owned = Some(found);
        }
        let owner = owned.as_ref().and_then(|owned| owned.listing_as.as_ref());
        let caller = owner.or(settings.list_as.first()).cloned().unwrap_or_default();
        Ok(HttpSession { api: self, instance: self.instance(InstanceKey::Listing, &caller, owned)? })
    }

    fn instance(
        &self,
        key: InstanceKey,
        caller: &Caller,
        owned: Option<OwnerCredentials>,
    ) -> Result<Arc<Instance>, String> {
        if let Some(known) =
            self.instances.lock().get(&key).filter(|it| it.launcher.owner_credentials == owned)
        {
            return Ok(known.clone());
        }
        let instance = Arc::new(Instance::new(self.launcher.for_instance(&key, caller, owned))?);
        if self.has_url_template() && key != InstanceKey::Listing {
            self.monitor.add(&instance.url, key.tenant(), self.launcher.settings.max_instances);
        }
        let mut instances = self.instances.lock();
        // An instance holds nothing that cannot be made again, so any may give way.
        if instances.len() > self.launcher.settings.max_instances
            && let Some(other) = instances.keys().next().cloned()
        {
            instances.remove(&other);
        }
        instances.insert(key, instance.clone());
        Ok(instance)
    }

    fn foreign_target(&self, url: &Url) -> Result<HttpTarget, ClientError> {
        let mut foreign = self.foreign.lock();
        match &*foreign {
            Some((known, target)) if is_same_origin(known, url) => Ok(target.clone()),
            _ => Ok(foreign.insert((url.clone(), HttpTarget::new(url.as_str())?)).1.clone()),
        }
    }

    fn unavailable(&self, why: String) -> String {
        self.launcher.diagnostics.explain(&why, false)
    }

    fn has_url_template(&self) -> bool {
        self.launcher.settings.templates.iter().any(|(field, _)| *field == Field::Url)
    }

    /// Whether it has any header, query parameter, credential or identity to send.
    pub fn has_credentials(&self) -> bool {
        let settings = &self.launcher.settings;
        self.configured_names() != ConfiguredNames::default()
            || settings.headers_command.is_some()
            || settings.credentials.is_some()
            || settings.keyring.is_some()
            || settings.identity.is_some()
    }

    /// What its settings fill.
    pub fn configured_names(&self) -> ConfiguredNames {
        let settings = &self.launcher.settings;
        let mut names = settings.secret_names.clone();
        names.headers.extend(settings.headers.iter().map(|(name, _)| name.trim().to_owned()));
        names.query.extend(settings.query.iter().map(|(name, _)| name.clone()));
        if let Source::Url(url) = &settings.source
            && let Ok(url) = Url::parse(url)
        {
            names.query.extend(url.query_pairs().map(|(name, _)| name.into_owned()));
        }
        let cookies = settings.headers.iter().filter(|(name, _)| COOKIE == name.trim());
        let cookies = cookies.flat_map(|(_, all)| all.split(';')).filter_map(|it| it.split_once('='));
        names.cookies.extend(cookies.map(|(name, _)| name.trim().to_owned()));
        names
    }

    /// Masks the credentials that have been sent for `caller`, as [`Provider::mask`] does.
    pub fn masker_for(&self, caller: &Caller) -> Masker {
        let key = InstanceKey::of(caller, self.launcher.settings.isolation);
        self.instances.lock().get(&key).map_or(&self.launcher, |instance| &instance.launcher).masker()
    }

    /// As [`Provider::release`].
    pub fn release(&self, tenant: &Tenant) {
        self.instances.lock().retain(|key, _| key.tenant() != Some(tenant));
        self.monitor.release(tenant);
    }

    /// Says where calls go, for [`Self::monitor`]. A URL with a placeholder is known from each caller's session.
    pub fn set_server(&self, url: &Url) {
        if !self.has_url_template() {
            self.monitor.replace(url);
        }
    }

    /// Keeps [`Self::is_down`] true for as long as it is polled. It never ends.
    pub async fn monitor(&self) {
        self.monitor.run(&self.launcher).await;
    }

    /// As [`Provider::is_down`].
    pub fn is_down(&self, tenant: Option<&Tenant>) -> bool {
        self.monitor.is_down(tenant)
    }

    /// What [`Upstream::allow_tools`] and [`Upstream::deny_tools`] chose.
    pub fn selection(&self) -> &ToolSelection {
        &self.launcher.settings.selection
    }

    /// As [`Provider::serves_every_tenant`].
    pub fn serves_every_tenant(&self) -> bool {
        self.serves_every_tenant
    }

    /// Logs a failure and keeps it for [`Self::health`]. Gives it back without secrets.
    pub fn report_failure(&self, text: &str) -> String {
        self.launcher.diagnostics.failure(text)
    }

    /// Forgets the last failure.
    pub fn report_recovery(&self) {
        self.launcher.diagnostics.clear();
    }

    /// As [`Provider::health`].
    pub fn health(&self) -> Health {
        let mut health = self.launcher.diagnostics.health();
        health.tenants = self.monitor.tenants();
        health
    }
}

impl fmt::Debug for HttpApi {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("HttpApi").field("name", &self.launcher.settings.name).finish_non_exhaustive()
    }
}
