//! Writing a request as the server's era and transport want it.

use std::sync::Arc;

use http::{HeaderMap, HeaderName, HeaderValue};
use serde::Serialize;
use serde_json::value::RawValue;

use super::exchange::Exchange;
use super::link::{Context, Link, Outgoing};
use super::table::Entry;
use crate::message::Writer;
use crate::peer::CancelReason;
use crate::{Json, LogLevel, Mirror, Object, Revision, headers, meta};

/// A request whose parameters are being written.
pub(super) struct Draft<'a> {
    link: &'a Arc<Link>,
    id: u64,
    method: &'static str,
    revision: Revision,
    writer: Writer,
    /// Present where the request needs any.
    headers: Option<HeaderMap>,
}

/// What a request says on a caller's behalf.
#[derive(Default)]
pub(super) struct Behalf<'a> {
    pub owner: Option<&'a str>,
    pub meta: Option<&'a Object>,
    pub progress: bool,
    pub log_level: Option<LogLevel>,
    pub capabilities: Option<Json>,
    pub cancel_reason: Option<CancelReason>,
    /// See [`Entry::task`].
    pub task: Option<(String, u64)>,
}

impl<'a> Draft<'a> {
    pub fn new(link: &'a Arc<Link>, method: &'static str) -> Self {
        Self::in_revision(link, link.revision(), method)
    }

    pub fn in_revision(link: &'a Arc<Link>, revision: Revision, method: &'static str) -> Self {
        let id = link.next_id();
        let writer = Writer::with_capacity(256).member("id", &id).member("method", method).open("params");
        let headers = (!revision.has_handshake() && link.streamable().is_some()).then(|| {
            let mut map = HeaderMap::with_capacity(8);
            map.insert(headers::PROTOCOL_VERSION, HeaderValue::from_static(revision.as_str()));
            map.insert(headers::METHOD, HeaderValue::from_static(method));
            map
        });
        Self { link, id, method, revision, writer, headers }
    }

    pub fn param(self, key: &str, value: &(impl Serialize + ?Sized)) -> Self {
        Self { writer: self.writer.member(key, value), ..self }
    }

    pub fn params<'v>(self, params: impl IntoIterator<Item = (&'v str, &'v RawValue)>) -> Self {
        Self { writer: self.writer.members(params), ..self }
    }

    /// Adds the parameter that names what the request is for.
    pub fn subject(mut self, key: &str, name: &str) -> Self {
        self.header(HeaderName::from_static(headers::NAME), name);
        self.param(key, name)
    }

    pub fn mirror(mut self, mirrors: &[Mirror], arguments: Option<&RawValue>) -> Self {
        for mirror in mirrors {
            if self.headers.is_some()
                && let Some(value) = mirror.value(arguments)
                && let Ok(name) = HeaderName::try_from(mirror.header_name())
            {
                self.header(name, &value);
            }
        }
        self
    }

    fn header(&mut self, name: HeaderName, value: &str) {
        if let Some(map) = &mut self.headers
            && let Ok(value) = HeaderValue::from_str(&headers::encode(value))
        {
            let _ = map.try_insert(name, value);
        }
    }

    /// Makes it a request of the client's own. It is sent when the exchange is first read.
    pub fn start(self) -> Exchange {
        self.start_for(Behalf::default())
    }

    pub fn start_for(self, behalf: Behalf<'_>) -> Exchange {
        let Self { link, id, method, revision, mut writer, headers } = self;
        let stateless = !revision.has_handshake();
        let passing = behalf.meta.into_iter().flat_map(Object::iter);
        let mut passing = passing.filter(|(key, _)| !meta::is_per_hop(key)).peekable();
        if stateless || behalf.progress || passing.peek().is_some() {
            writer = writer.open("_meta").members(passing);
        }
        if behalf.progress {
            writer = writer.member(meta::PROGRESS_TOKEN, &id);
        }
        if stateless {
            writer = writer.member(meta::PROTOCOL_VERSION, revision.as_str());
            writer = writer.member(meta::CLIENT_INFO, &link.client_info);
            if let Some(level) = behalf.log_level {
                writer = writer.member(meta::LOG_LEVEL, &level);
            }
            writer = match &behalf.capabilities {
                Some(capabilities) => writer.member(meta::CLIENT_CAPABILITIES, capabilities),
                None => writer.open(meta::CLIENT_CAPABILITIES),
            };
        }
        // Closing its response is what cancels a stateless request over HTTP, and a greeting is never cancelled.
        let cancels_by_message = headers.is_none() && !matches!(method, "initialize" | "server/discover");
        let context = match headers {
            Some(headers) => Context::Stateless(headers),
            None if method == "initialize" => Context::Initialize,
            None => Context::Session,
        };
        let mut entry = Entry::new(behalf.owner);
        (entry.task, entry.cancel_reason) = (behalf.task, behalf.cancel_reason);
        let outgoing = Outgoing { id: Some(id), body: writer.finish().into(), context };
        Exchange::new(link.clone(), id, entry, outgoing, cancels_by_message)
    }
}
