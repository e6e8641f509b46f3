//! Progress and logs, and the queue that takes them to a client.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::sync::mpsc;

use super::meta;
use crate::rpc::writer::MessageWriter;
use crate::{Json, Object};

/// A notification that belongs to one request.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Notice {
    /// The parameters of `notifications/progress`, less the token.
    Progress(Object),
    /// A level, and the other parameters of `notifications/message`.
    Log(LogLevel, Object),
}

/// The severity of a log message, as syslog grades it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogLevel {
    /// Detail for whoever is debugging.
    Debug,
    /// The ordinary course of work.
    Info,
    /// Ordinary, but worth noting.
    Notice,
    /// Something may be wrong.
    Warning,
    /// An operation failed.
    Error,
    /// A component failed.
    Critical,
    /// Someone must act now.
    Alert,
    /// Nothing works.
    Emergency,
}

/// Something sent ahead of a response.
#[derive(Debug)]
pub(crate) enum Interim {
    /// The stream is open, so its headers can be sent.
    Opened,
    Message(Vec<u8>),
}

/// Nobody reads the stream any more.
#[derive(Debug)]
pub(crate) struct Disconnected;

/// Queues what precedes a response: notices, questions and changes.
#[derive(Debug, Clone)]
pub(crate) struct Notifier {
    queue: mpsc::Sender<Interim>,
    progress_token: Option<Json>,
}

impl Notifier {
    pub fn new(capacity: usize, progress_token: Option<Json>) -> (Self, mpsc::Receiver<Interim>) {
        let (queue, receiver) = mpsc::channel(capacity.clamp(1, tokio::sync::Semaphore::MAX_PERMITS));
        (Self { queue, progress_token }, receiver)
    }

    /// Queues `interim`, waiting for room.
    pub async fn send(&self, interim: Interim) -> Result<(), Disconnected> {
        self.queue.send(interim).await.map_err(|_| Disconnected)
    }

    /// Queues `message` if there is room.
    pub fn try_send(&self, message: Vec<u8>) {
        let _ = self.queue.try_send(Interim::Message(message));
    }

    /// Whether the response has been sent, or the client has gone.
    pub fn is_closed(&self) -> bool {
        self.queue.is_closed()
    }

    pub fn notify(&self, notice: &Notice) {
        let begin = |method| MessageWriter::message().member("method", method).open("params");
        let (writer, params, own_key) = match notice {
            Notice::Progress(params) => {
                let token = self.progress_token.as_deref().unwrap_or(RawValue::NULL);
                let key = meta::PROGRESS_TOKEN;
                (begin("notifications/progress").member(key, token), params, key)
            }
            Notice::Log(level, params) => {
                (begin("notifications/message").member("level", level), params, "level")
            }
        };
        self.try_send(writer.members(params.iter().filter(|(key, _)| *key != own_key)).finish());
    }
}

/// Queues messages on whichever stream a handshake-era session has open for what belongs to no request.
#[derive(Debug, Clone, Default)]
pub(crate) struct SessionNotifier(Arc<Mutex<Option<Notifier>>>);

impl SessionNotifier {
    pub fn attach(&self, stream: Notifier) {
        *self.0.lock() = Some(stream);
    }

    /// Queues `message` if a stream is open and has room.
    pub fn try_send(&self, message: Vec<u8>) {
        if let Some(stream) = &*self.0.lock() {
            stream.try_send(message);
        }
    }
}
