//! An upstream's URL and credentials, for a provider that speaks plain HTTP to it.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, COOKIE, LOCATION};
use http::{HeaderMap, Method, Response, StatusCode};
use mullion::Caller;
use mullion::provider::{Health, Permit, Provider, ToolSelection};
use mullion_wire::client::{ClientError, HttpTarget};
use parking_lot::Mutex;
use url::Url;

use crate::isolation::InstanceKey;
use crate::launcher::Launcher;
use crate::owner_credentials::{CredentialLookup, OwnerCredentials};
use crate::secrets::Masker;
use crate::settings::Source;
use crate::upstream::Upstream;

const MAX_REDIRECTS: usize = 5;

/// Sends requests with all that an [`Upstream::url`] was given: headers, placeholders, stored credentials and limits.
///
/// Credentials go to the origin of that URL alone. Each error is a text for the caller, with no secret in it.
pub struct HttpApi {
    launcher: Launcher,
    serves_every_tenant: bool,
    instances: Mutex<HashMap<InstanceKey, Arc<Instance>>>,
    /// The last other origin that was asked. It gets no credentials.
    foreign: Mutex<Option<(Url, HttpTarget)>>,
}

/// The URL and credentials of one tenant or user.
struct Instance {
    launcher: Launcher,
    /// Without its query, which is in `query`.
    url: Url,
    query: Vec<(String, String)>,
    target: HttpTarget,
}

/// An [`HttpApi`] as one caller reaches it, for one call.
pub struct HttpSession<'a> {
    api: &'a HttpApi,
    instance: Arc<Instance>,
}

impl HttpApi {
    /// The API at the upstream's URL. A bad URL or header is reported by each session.
    pub fn new(upstream: Upstream) -> Self {
        Self {
            serves_every_tenant: upstream.serves_every_tenant(),
            launcher: Launcher::new(upstream.settings),
            instances: Mutex::default(),
            foreign: Mutex::default(),
        }
    }

    /// The caller's session. If it lacks a credential, the error says how to set it.
    pub async fn session(&self, permit: &Permit) -> Result<HttpSession<'_>, String> {
        let (caller, settings) = (permit.caller(), &self.launcher.settings);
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

    /// Whether it has any header, query parameter or credential to send.
    pub fn has_credentials(&self) -> bool {
        let settings = &self.launcher.settings;
        !self.configured_names().is_empty()
            || settings.headers_command.is_some()
            || settings.credentials.is_some()
            || settings.keyring.is_some()
    }

    /// The headers, query parameters and cookies that its settings fill, and that no caller may.
    pub fn configured_names(&self) -> Vec<String> {
        let settings = &self.launcher.settings;
        let pairs = settings.headers.iter().chain(&settings.query);
        let mut names: Vec<_> = pairs.map(|(name, _)| name.trim().to_owned()).collect();
        names.extend_from_slice(&settings.secret_names);
        if let Source::Url(url) = &settings.source
            && let Ok(url) = Url::parse(url)
        {
            names.extend(url.query_pairs().map(|(name, _)| name.into_owned()));
        }
        let cookies = settings.headers.iter().filter(|(name, _)| COOKIE == name.trim());
        let cookies = cookies.flat_map(|(_, all)| all.split(';')).filter_map(|it| it.split_once('='));
        names.extend(cookies.map(|(name, _)| name.trim().to_owned()));
        names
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
        self.launcher.diagnostics.health()
    }
}

impl Instance {
    fn new(launcher: Launcher) -> Result<Self, String> {
        let Source::Url(url) = &launcher.settings.source else { return Err("it has no URL".to_owned()) };
        let target = launcher.target(url)?;
        let mut url = Url::parse(url).map_err(|error| format!("its URL is not valid: {error}"))?;
        let query = launcher.settings.query.iter().cloned().chain(url.query_pairs().into_owned()).collect();
        url.set_query(None);
        url.set_fragment(None);
        Ok(Self { launcher, url, query, target })
    }

    /// Adds the configured query parameters that `url` lacks.
    fn complete(&self, url: &mut Url) {
        for (name, value) in &self.query {
            if !url.query_pairs().any(|(own, _)| own == *name) {
                url.query_pairs_mut().append_pair(name, value);
            }
        }
        if url.username().is_empty() && (!self.url.username().is_empty() || self.url.password().is_some()) {
            let _ = (url.set_username(self.url.username()), url.set_password(self.url.password()));
        }
    }
}

impl HttpSession<'_> {
    /// The upstream's URL with this caller's names filled in, and no query.
    pub fn url(&self) -> &Url {
        &self.instance.url
    }

    /// Masks the credentials that this session has sent.
    pub fn masker(&self) -> Masker {
        self.instance.launcher.masker()
    }

    /// Sends a caller's request, within the time-out for a call. Any status is a reply.
    ///
    /// A header of the credentials wins over one in `headers`. No cookie is kept.
    pub async fn send(
        &self,
        method: Method,
        url: Url,
        headers: HeaderMap,
        body: Option<Bytes>,
    ) -> Result<Response<Bytes>, String> {
        let Launcher { settings, diagnostics, .. } = &self.instance.launcher;
        let (timeout, max_bytes) = (settings.client.call_timeout.get(), settings.client.max_message_bytes);
        let sent = tokio::time::timeout(timeout, self.follow(method, url, headers, body, max_bytes)).await;
        sent.unwrap_or(Err(ClientError::TimedOut(timeout))).map_err(|error| {
            // With stored credentials the reason may be advice for one caller, and hold its link.
            if settings.keyring.is_none() || error.may_have_run() {
                diagnostics.failure(&format!("a call failed: {error}"));
            }
            diagnostics.explain(&error.to_string(), error.may_have_run())
        })
    }

    /// Fetches a file of up to `max_bytes`, within the time-out for starting.
    pub async fn fetch(
        &self,
        url: Url,
        headers: HeaderMap,
        max_bytes: usize,
    ) -> Result<Response<Bytes>, String> {
        let Launcher { settings, diagnostics, .. } = &self.instance.launcher;
        let timeout = settings.client.start_timeout;
        let sent =
            tokio::time::timeout(timeout, self.follow(Method::GET, url, headers, None, max_bytes)).await;
        sent.unwrap_or(Err(ClientError::TimedOut(timeout)))
            .map_err(|error| diagnostics.tidy(&error.to_string()))
    }

    /// Follows the redirects that stay on the origin, and that do not turn a write into a read unasked.
    async fn follow(
        &self,
        mut method: Method,
        mut url: Url,
        mut headers: HeaderMap,
        mut body: Option<Bytes>,
        max_bytes: usize,
    ) -> Result<Response<Bytes>, ClientError> {
        let is_own = is_same_origin(&self.instance.url, &url);
        let foreign = if is_own { None } else { Some(self.api.foreign_target(&url)?) };
        let target = foreign.as_ref().unwrap_or(&self.instance.target);
        let (mut redirects, is_safe) = (0, method.is_safe());
        loop {
            if is_own {
                self.instance.complete(&mut url);
            }
            let reply = match target
                .exchange(method.clone(), &url, headers.clone(), body.as_ref(), max_bytes)
                .await
            {
                Err(error) if redirects > 0 && !is_safe => {
                    return Err(ClientError::Interrupted(error.to_string()));
                }
                reply => reply?,
            };
            let is_followed = match reply.status() {
                StatusCode::MOVED_PERMANENTLY | StatusCode::FOUND => method.is_safe(),
                status => status == StatusCode::SEE_OTHER,
            };
            let location = || url.join(reply.headers().get(LOCATION)?.to_str().ok()?).ok();
            match (is_followed && redirects < MAX_REDIRECTS).then(location).flatten() {
                Some(next) if is_same_origin(&url, &next) => (url, redirects) = (next, redirects + 1),
                _ => return Ok(reply),
            }
            if !method.is_safe() {
                (method, body) = (Method::GET, None);
                headers.remove(CONTENT_TYPE);
                headers.remove(CONTENT_LENGTH);
            }
        }
    }
}

/// As `Url::origin` compares them, without its allocations.
fn is_same_origin(one: &Url, other: &Url) -> bool {
    (one.scheme(), one.host_str(), one.port()) == (other.scheme(), other.host_str(), other.port())
}

impl fmt::Debug for HttpApi {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("HttpApi").field("name", &self.launcher.settings.name).finish_non_exhaustive()
    }
}

impl fmt::Debug for HttpSession<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("HttpSession").finish_non_exhaustive()
    }
}
