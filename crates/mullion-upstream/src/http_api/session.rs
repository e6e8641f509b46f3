//! One caller's requests to an API.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, LOCATION};
use http::{HeaderMap, Method, Response, StatusCode};
use mullion_wire::client::{ClientError, HttpTarget};
use mullion_wire::{Backlog, Peer};
use url::Url;

use super::HttpApi;
use crate::launcher::Launcher;
use crate::secrets::Masker;
use crate::settings::Source;

const MAX_REDIRECTS: usize = 5;

/// The URL and credentials of one tenant or user.
pub(super) struct Instance {
    pub launcher: Launcher,
    /// Without its query, which is in `query`.
    pub url: Url,
    query: Vec<(String, String)>,
    target: HttpTarget,
}

/// An [`HttpApi`] as one caller reaches it, for one call.
pub struct HttpSession<'a> {
    pub(super) api: &'a HttpApi,
    pub(super) instance: Arc<Instance>,
}

impl Instance {
    pub fn new(launcher: Launcher) -> Result<Self, String> {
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
        peer: &Peer,
    ) -> Result<Response<Bytes>, String> {
        let Launcher { settings, diagnostics, .. } = &self.instance.launcher;
        let (timeout, max_bytes) = (settings.client.call_timeout.get(), settings.client.max_message_bytes);
        let sending = self.follow(method, url, headers, body, max_bytes, peer.backlog());
        let sent =
            tokio::time::timeout(timeout, sending).await.unwrap_or(Err(ClientError::TimedOut(timeout)));
        self.api.monitor.note_call(sent.is_ok());
        sent.map_err(|error| {
            // With credentials of its own the reason may be advice for one caller, and hold its link.
            if (settings.keyring.is_none() && settings.identity.is_none()) || error.may_have_run() {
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
        let (timeout, backlog) = (settings.client.start_timeout, Backlog::default());
        let sent =
            tokio::time::timeout(timeout, self.follow(Method::GET, url, headers, None, max_bytes, &backlog))
                .await;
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
        backlog: &Backlog,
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
                .exchange(method.clone(), &url, headers.clone(), body.as_ref(), max_bytes, backlog)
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
pub(super) fn is_same_origin(one: &Url, other: &Url) -> bool {
    (one.scheme(), one.host_str(), one.port()) == (other.scheme(), other.host_str(), other.port())
}

impl fmt::Debug for HttpSession<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("HttpSession").finish_non_exhaustive()
    }
}
