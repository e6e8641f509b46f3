//! Writes a request in the form of the server's era and transport.

use std::sync::Arc;

use http::{HeaderMap, HeaderName, HeaderValue};
use serde::Serialize;
use serde_json::value::RawValue;

use super::exchange::Exchange;
use crate::client::capabilities;
use crate::client::connection::pending::PendingRequest;
use crate::client::connection::state::{Connection, MessageKind, Outgoing};
use crate::client::options::ClientOptions;
use crate::concurrency::Backlog;
use crate::protocol::peer::CancelReason;
use crate::protocol::{headers, meta};
use crate::rpc::writer::MessageWriter;
use crate::{LogLevel, Mirror, Object, Revision};

const WITH_EMPTY_RESULT: [&str; 7] = [
    "logging/setLevel",
    "ping",
    "resources/subscribe",
    "resources/unsubscribe",
    "subscriptions/listen",
    "tasks/cancel",
    "tasks/update",
];

/// A request whose parameters are being written.
pub(crate) struct RequestBuilder<'a> {
    connection: &'a Arc<Connection>,
    id: u64,
    method: &'static str,
    revision: Revision,
    writer: MessageWriter,
    /// Present where the request needs any.
    headers: Option<HeaderMap>,
}

/// What a request takes from its caller. The client's own requests have the default.
#[derive(Default)]
pub(crate) struct CallerOptions<'a> {
    pub owner: Option<&'a str>,
    pub meta: Option<&'a Object>,
    pub backlog: Backlog,
    pub progress: bool,
    pub log_level: Option<LogLevel>,
    pub capabilities: Object,
    pub cancel_reason: Option<CancelReason>,
    /// See [`PendingRequest::task`].
    pub task: Option<(String, u64)>,
}

impl<'a> RequestBuilder<'a> {
    pub fn new(connection: &'a Arc<Connection>, method: &'static str) -> Self {
        Self::in_revision(connection, connection.revision(), method)
    }

    pub fn in_revision(connection: &'a Arc<Connection>, revision: Revision, method: &'static str) -> Self {
        let id = connection.next_id();
        let writer =
            MessageWriter::with_capacity(256).member("id", &id).member("method", method).open("params");
        let headers = (!revision.has_handshake() && connection.transport.is_streamable_http()).then(|| {
            let mut map = HeaderMap::with_capacity(8);
            map.insert(headers::PROTOCOL_VERSION, HeaderValue::from_static(revision.as_str()));
            map.insert(headers::METHOD, HeaderValue::from_static(method));
            map
        });
        Self { connection, id, method, revision, writer, headers }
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
        self.start_with_meta(None)
    }

    pub fn start_with_meta(self, meta: Option<&Object>) -> Exchange {
        let ClientOptions { callers, roots, .. } = &self.connection.options;
        let capabilities = capabilities::for_own_requests(callers.get().as_ref(), *roots);
        self.start_for(CallerOptions { capabilities, meta, ..CallerOptions::default() })
    }

    pub fn start_for(self, options: CallerOptions<'_>) -> Exchange {
        let Self { connection, id, method, revision, mut writer, headers } = self;
        let stateless = !revision.has_handshake();
        let passing = options.meta.into_iter().flat_map(Object::iter);
        let mut passing = passing.filter(|(key, _)| !meta::is_per_hop(key)).peekable();
        if stateless || options.progress || passing.peek().is_some() {
            writer = writer.open("_meta").members(passing);
        }
        if options.progress {
            writer = writer.member(meta::PROGRESS_TOKEN, &id);
        }
        if stateless {
            writer = writer.member(meta::PROTOCOL_VERSION, revision.as_str());
            writer = writer.member(meta::CLIENT_INFO, &connection.client_info);
            if let Some(level) = options.log_level {
                writer = writer.member(meta::LOG_LEVEL, &level);
            }
            writer = writer.member(meta::CLIENT_CAPABILITIES, &options.capabilities);
        }
        // Closing its response is what cancels a stateless request over HTTP, and an opening request is never cancelled.
        let cancels_by_message = headers.is_none() && !matches!(method, "initialize" | "server/discover");
        let kind = match headers {
            Some(headers) => MessageKind::Stateless(headers),
            None if method == "initialize" => MessageKind::Initialize,
            None => MessageKind::Session,
        };
        let mut pending = PendingRequest::new(options.owner);
        (pending.task, pending.cancel_reason) = (options.task, options.cancel_reason);
        pending.backlog = options.backlog;
        pending.ignores_result = WITH_EMPTY_RESULT.contains(&method);
        let outgoing = Outgoing { id: Some(id), body: writer.finish().into(), kind };
        Exchange::new(connection.clone(), id, pending, outgoing, cancels_by_message)
    }
}
