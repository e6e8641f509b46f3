//! What all of a connection's requests share.

use std::num::NonZeroU64;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bytes::Bytes;
use foldhash::HashMap;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::HeaderMap;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::runtime::Handle;
use tokio::sync::{Notify, Semaphore, oneshot, watch};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::elicitations::OpenElicitations;
use super::pending::PendingRequests;
use super::watchers::Watchers;
use crate::background;
use crate::client::error::ClientError;
use crate::client::options::{ClientOptions, Diagnostic};
use crate::rpc::writer;
use crate::{Answer, Json, LogLevel, Revision, RpcError, to_json};

/// Bounds the answers and notifications that are queued for a server which does not read them.
const BACKGROUND_BYTES: usize = 8 << 20;
const BACKGROUND_OVERHEAD_BYTES: usize = 1024;
pub(crate) const BACKGROUND_TIMEOUT: Duration = Duration::from_secs(10);

/// Carries messages to the server. Each transport hands what comes back to [`inbound`](super::inbound).
pub(crate) trait Transport: Send + Sync {
    /// Sends a message. Over Streamable HTTP this also reads what comes back on its stream.
    fn send(self: Arc<Self>, connection: Arc<Connection>, outgoing: Outgoing) -> Sending;

    /// Whether each request has an HTTP exchange of its own.
    fn is_streamable_http(&self) -> bool {
        false
    }

    /// Opens the stream of a session's notifications, if that is separate. `listening` is dropped once it is open.
    fn listen(self: Arc<Self>, _connection: &Arc<Connection>, _listening: oneshot::Sender<()>) {}

    /// Tells the server that the session is over, if the transport has sessions.
    fn end_session<'a>(&'a self, _connection: &'a Connection) -> BoxFuture<'a, ()> {
        Box::pin(async {})
    }
}

pub(crate) type Sending = BoxFuture<'static, Result<(), ClientError>>;

/// The handshake-era tools that can run as tasks, by name.
pub(crate) type TaskSupport = HashMap<String, TaskMode>;

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum TaskMode {
    Optional,
    Required,
}

/// A message on its way to the server.
pub(crate) struct Outgoing {
    /// Set for a request.
    pub id: Option<u64>,
    pub body: Bytes,
    pub kind: MessageKind,
}

/// Decides a message's HTTP headers.
pub(crate) enum MessageKind {
    Stateless(HeaderMap),
    Initialize,
    Initialized,
    Session,
}

pub(crate) struct Connection {
    pub options: ClientOptions,
    pub client_info: Json,
    pub requests: Mutex<PendingRequests>,
    pub watchers: Watchers,
    pub elicitations: OpenElicitations,
    pub lists_changed: Notify,
    pub ended: CancellationToken,
    /// Counts the handshakes. Subscriptions and the log level do not outlast a session.
    pub sessions: watch::Sender<u64>,
    /// The least severe level that this session has been asked for.
    pub log_level: Mutex<Option<LogLevel>>,
    pub task_support: Mutex<Option<Arc<TaskSupport>>>,

    pub runtime: Handle,
    pub transport: Arc<dyn Transport>,
    revision: Mutex<Revision>,
    /// See [`Client::instance`](crate::client::Client::instance). 0 stands for none.
    instance: AtomicU64,
    last_id: AtomicU64,
    received: AtomicU64,
    background: Arc<Semaphore>,
}

/// Closes the connection on drop. Background tasks hold it too, so the last `Arc` would never go by itself.
pub(crate) struct OwnedConnection(Arc<Connection>);

impl Deref for OwnedConnection {
    type Target = Arc<Connection>;

    fn deref(&self) -> &Arc<Connection> {
        &self.0
    }
}

impl Drop for OwnedConnection {
    fn drop(&mut self) {
        self.close("the connection was closed");
    }
}

impl Connection {
    pub fn open(transport: Arc<dyn Transport>, options: ClientOptions) -> OwnedConnection {
        OwnedConnection(Arc::new(Self {
            instance: AtomicU64::new(if transport.is_streamable_http() { 0 } else { next_instance() }),
            client_info: to_json(&options.implementation),
            options,
            requests: Mutex::default(),
            watchers: Watchers::default(),
            elicitations: OpenElicitations::default(),
            lists_changed: Notify::new(),
            ended: CancellationToken::new(),
            sessions: watch::Sender::new(0),
            log_level: Mutex::default(),
            task_support: Mutex::default(),

            runtime: Handle::current(),
            transport,
            revision: Mutex::new(Revision::LATEST),
            last_id: AtomicU64::new(0),
            received: AtomicU64::new(0),
            background: Arc::new(Semaphore::new(BACKGROUND_BYTES)),
        }))
    }

    pub fn revision(&self) -> Revision {
        *self.revision.lock()
    }

    pub fn set_revision(&self, revision: Revision) {
        *self.revision.lock() = revision;
    }

    pub fn is_stateless(&self) -> bool {
        !self.revision().has_handshake()
    }

    pub fn instance(&self) -> Option<NonZeroU64> {
        NonZeroU64::new(self.instance.load(Ordering::Relaxed))
    }

    /// Notes that the server has opened a session, which has none of an earlier one's state.
    pub fn begin_instance(&self) {
        self.instance.store(next_instance(), Ordering::Relaxed);
    }

    /// Never 0, which some servers take for no id.
    pub fn next_id(&self) -> u64 {
        self.last_id.fetch_add(1, Ordering::Relaxed) + 1
    }

    /// How many messages the server has sent.
    pub fn received_count(&self) -> u64 {
        self.received.load(Ordering::Relaxed)
    }

    pub fn count_received(&self) {
        self.received.fetch_add(1, Ordering::Relaxed);
    }

    pub fn too_long(&self) -> String {
        format!("it is larger than {} bytes", self.options.max_message_bytes)
    }

    pub fn report(&self, kind: Diagnostic, text: &str) {
        (self.options.on_diagnostic)(kind, text);
    }

    pub fn close(&self, reason: &str) {
        self.requests.lock().close(reason);
        self.ended.cancel();
    }

    pub fn send(self: &Arc<Self>, outgoing: Outgoing) -> Sending {
        if outgoing.id.is_none() {
            self.requests.lock().anonymous_errors.sent_one_way();
        }
        self.transport.clone().send(self.clone(), outgoing)
    }

    /// Sends a notification or a response.
    pub async fn send_one_way(self: &Arc<Self>, body: Vec<u8>) -> Result<(), ClientError> {
        self.send(Outgoing { id: None, body: body.into(), kind: MessageKind::Session }).await
    }

    /// Sends notifications or responses in order, without waiting. They are lost if too many wait already.
    pub fn send_in_background(self: &Arc<Self>, bodies: Vec<Vec<u8>>) {
        let bytes = bodies.iter().map(Vec::len).sum::<usize>() + BACKGROUND_OVERHEAD_BYTES;
        let Ok(room) = self.background.clone().try_acquire_many_owned(bytes.try_into().unwrap_or(u32::MAX))
        else {
            return;
        };
        let connection = self.clone();
        self.spawn(async move {
            for body in bodies {
                let _ = timeout(BACKGROUND_TIMEOUT, connection.send_one_way(body)).await;
            }
            drop(room);
        });
    }

    /// Answers a request of the server.
    pub async fn answer(self: &Arc<Self>, id: &Json, answer: &Answer) -> Result<(), ClientError> {
        let body = match answer {
            Ok(result) => writer::result(id, result),
            Err(error) => writer::error(Some(id), error),
        };
        let time_limit = self.options.call_timeout.get();
        timeout(time_limit, self.send_one_way(body)).await.unwrap_or(Err(ClientError::TimedOut(time_limit)))
    }

    /// Answers a request of the server with an error.
    pub fn refuse(self: &Arc<Self>, id: &RawValue, error: &RpcError) {
        self.send_in_background(vec![writer::error(Some(id), error)]);
    }

    /// Runs `work` until it or the connection ends.
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        background::spawn_on(
            &self.runtime,
            Box::pin(self.ended.clone().run_until_cancelled_owned(work).map(drop)),
        );
    }

    /// Notes that notifications may have been missed.
    pub fn assume_changes(&self) {
        *self.task_support.lock() = None;
        self.lists_changed.notify_one();
        self.watchers.notify_all();
    }
}

fn next_instance() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
