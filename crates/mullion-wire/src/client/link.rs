//! What all of a connection's requests share.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use bytes::Bytes;
use http::HeaderMap;
use parking_lot::Mutex;
use serde_json::value::RawValue;
use tokio::runtime::Handle;
use tokio::sync::{Notify, Semaphore, watch};
use tokio_util::sync::CancellationToken;

use super::http::Streamable;
use super::http_sse::HttpSse;
use super::list::TaskSupport;
use super::pipe::Pipe;
use super::subscriptions::Watchers;
use super::table::Table;
use super::{ClientError, ClientOptions, Remark};
use crate::{Json, LogLevel, Revision, RpcError, message, to_json};

/// Bounds the messages that nobody waits for, when a server provokes them and reads none.
const BACKGROUND_BYTES: usize = 8 << 20;
const BACKGROUND_OVERHEAD_BYTES: usize = 1024;
pub(super) const BACKGROUND_PATIENCE: Duration = Duration::from_secs(10);

pub(super) enum Transport {
    Pipe(Pipe),
    Streamable(Box<Streamable>),
    HttpSse(Box<HttpSse>),
}

/// A message on its way to the server.
pub(super) struct Outgoing {
    /// Set for a request.
    pub id: Option<u64>,
    pub body: Bytes,
    pub context: Context,
}

/// What HTTP must say of a message besides its body.
pub(super) enum Context {
    Stateless(HeaderMap),
    Initialize,
    Initialized,
    Session,
}

pub(super) struct Link {
    pub options: ClientOptions,
    pub client_info: Json,
    pub table: Mutex<Table>,
    pub watchers: Watchers,
    pub lists_changed: Notify,
    pub ended: CancellationToken,
    /// Counts the handshakes. What was arranged in one session is gone in the next.
    pub sessions: watch::Sender<u64>,
    /// The least severe level that this session has been asked for.
    pub log_level: Mutex<Option<LogLevel>>,
    pub task_support: Mutex<Option<Arc<TaskSupport>>>,
    /// Whether the server has ever made a request.
    pub has_asked: AtomicBool,
    pub runtime: Handle,
    transport: Transport,
    revision: Mutex<Revision>,
    last_id: AtomicU64,
    heard: AtomicU64,
    background: Arc<Semaphore>,
}

/// Owns a link, which its background work also holds: dropping this ends that work.
pub(super) struct Opened(Arc<Link>);

impl Deref for Opened {
    type Target = Arc<Link>;

    fn deref(&self) -> &Arc<Link> {
        &self.0
    }
}

impl Drop for Opened {
    fn drop(&mut self) {
        self.close("the connection was closed");
    }
}

impl Link {
    pub fn open(transport: Transport, options: ClientOptions) -> Opened {
        Opened(Arc::new(Self {
            client_info: to_json(&options.implementation),
            options,
            table: Mutex::default(),
            watchers: Watchers::default(),
            lists_changed: Notify::new(),
            ended: CancellationToken::new(),
            sessions: watch::Sender::new(0),
            log_level: Mutex::default(),
            task_support: Mutex::default(),
            has_asked: AtomicBool::new(false),
            runtime: Handle::current(),
            transport,
            revision: Mutex::new(Revision::LATEST),
            last_id: AtomicU64::new(0),
            heard: AtomicU64::new(0),
            background: Arc::new(Semaphore::new(BACKGROUND_BYTES)),
        }))
    }

    pub fn revision(&self) -> Revision {
        *self.revision.lock()
    }

    pub fn speak(&self, revision: Revision) {
        *self.revision.lock() = revision;
    }

    pub fn is_stateless(&self) -> bool {
        !self.revision().has_handshake()
    }

    pub fn streamable(&self) -> Option<&Streamable> {
        match &self.transport {
            Transport::Streamable(http) => Some(http),
            _ => None,
        }
    }

    /// Never 0, which some servers take for no id.
    pub fn next_id(&self) -> u64 {
        self.last_id.fetch_add(1, Ordering::Relaxed) + 1
    }

    /// How many messages the server has sent.
    pub fn heard(&self) -> u64 {
        self.heard.load(Ordering::Relaxed)
    }

    pub fn hear(&self) {
        self.heard.fetch_add(1, Ordering::Relaxed);
    }

    pub fn remark(&self, kind: Remark, text: &str) {
        (self.options.on_remark)(kind, text);
    }

    pub fn close(&self, reason: &str) {
        self.table.lock().close(reason);
        self.ended.cancel();
    }

    /// Sends a message. Over Streamable HTTP this also reads what comes back on its stream.
    pub async fn send(self: &Arc<Self>, outgoing: Outgoing) -> Result<(), ClientError> {
        match &self.transport {
            Transport::Pipe(pipe) => pipe.send(outgoing).await,
            Transport::Streamable(http) => http.send(self, outgoing).await,
            Transport::HttpSse(http) => Box::pin(http.send(self, outgoing)).await,
        }
    }

    /// Sends a notification or a response.
    pub async fn tell(self: &Arc<Self>, body: Vec<u8>) -> Result<(), ClientError> {
        self.send(Outgoing { id: None, body: body.into(), context: Context::Session }).await
    }

    /// Sends notifications or responses in order, without waiting. They are lost if too many wait already.
    pub fn tell_later(self: &Arc<Self>, bodies: Vec<Vec<u8>>) {
        let bytes = bodies.iter().map(Vec::len).sum::<usize>() + BACKGROUND_OVERHEAD_BYTES;
        let Ok(room) = self.background.clone().try_acquire_many_owned(bytes.try_into().unwrap_or(u32::MAX))
        else {
            return;
        };
        let link = self.clone();
        self.spawn(async move {
            for body in bodies {
                let _ = tokio::time::timeout(BACKGROUND_PATIENCE, link.tell(body)).await;
            }
            drop(room);
        });
    }

    /// Answers a request of the server with an error.
    pub fn refuse(self: &Arc<Self>, id: &RawValue, error: &RpcError) {
        self.tell_later(vec![message::error(Some(id), error)]);
    }

    /// Runs `work` until it or the connection ends.
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.runtime.spawn(self.ended.clone().run_until_cancelled_owned(work));
    }

    /// Notes that notifications may have been missed.
    pub fn assume_changes(&self) {
        *self.task_support.lock() = None;
        self.lists_changed.notify_one();
        self.watchers.tell_all();
    }
}

/// A pause that doubles with each use.
pub(super) struct Pause(Duration);

impl Pause {
    const FIRST: Duration = Duration::from_millis(100);
    const LONGEST: Duration = Duration::from_secs(30);

    pub fn new() -> Self {
        Self(Self::FIRST)
    }

    /// Waits before a stream is opened again. One that `lasted` a while starts the doubling afresh.
    pub async fn after(&mut self, lasted: Duration) {
        if lasted > Duration::from_secs(5) {
            self.0 = Self::FIRST;
        }
        tokio::time::sleep(self.0).await;
        self.0 = (self.0 * 2).min(Self::LONGEST);
    }
}
