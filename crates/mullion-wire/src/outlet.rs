//! The way to a client for what precedes a response: notices, questions and changes.

use serde_json::value::RawValue;
use tokio::sync::mpsc;

use crate::message::Writer;
use crate::{Json, Notice, meta};

/// Something sent ahead of a response.
#[derive(Debug)]
pub(crate) enum Interim {
    /// A stream is live, though it has nothing to say yet.
    Opened,
    Message(Vec<u8>),
}

/// Nobody reads the stream any more.
#[derive(Debug)]
pub(crate) struct Disconnected;

#[derive(Debug, Clone)]
pub(crate) struct Outlet {
    queue: mpsc::Sender<Interim>,
    progress_token: Option<Json>,
}

impl Outlet {
    pub fn new(capacity: usize, progress_token: Option<Json>) -> (Self, mpsc::Receiver<Interim>) {
        let (queue, receiver) = mpsc::channel(capacity.clamp(1, tokio::sync::Semaphore::MAX_PERMITS));
        (Self { queue, progress_token }, receiver)
    }

    /// Queues `interim`, waiting for room.
    pub async fn send(&self, interim: Interim) -> Result<(), Disconnected> {
        self.queue.send(interim).await.map_err(|_| Disconnected)
    }

    /// Queues `message` if there is room.
    pub fn offer(&self, message: Vec<u8>) {
        let _ = self.queue.try_send(Interim::Message(message));
    }

    pub fn notify(&self, notice: &Notice) {
        let begin = |method| Writer::message().member("method", method).open("params");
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
        self.offer(writer.members(params.iter().filter(|(key, _)| *key != own_key)).finish());
    }
}
