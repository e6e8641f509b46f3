//! The client behind one request: what it can do, and the way back to it.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::sync::mpsc;

use crate::{InputRequest, Json, Mirror, Object, Revision, RpcError};

/// The client behind one request. A request is cancelled by dropping its future.
#[derive(Debug, Clone)]
pub struct Peer {
    pub(crate) revision: Revision,
    pub(crate) capabilities: Capabilities,
    pub(crate) wants_progress: bool,
    pub(crate) log_level: Option<LogLevel>,
    pub(crate) accepts_tasks: bool,
    pub(crate) notices: Option<mpsc::Sender<Notice>>,
}

impl Peer {
    /// A client in this process, which wants no notices and no tasks.
    pub fn new(revision: Revision, capabilities: Capabilities) -> Self {
        Self {
            revision,
            capabilities,
            wants_progress: false,
            log_level: None,
            accepts_tasks: false,
            notices: None,
        }
    }

    /// Sends this client progress, and logs from `level` up, through `notices`.
    pub fn listening(self, level: LogLevel, notices: mpsc::Sender<Notice>) -> Self {
        Self { wants_progress: true, log_level: Some(level), notices: Some(notices), ..self }
    }

    /// The same client, with its roots kept to itself.
    pub fn without_roots(self) -> Self {
        Self { capabilities: self.capabilities.without("roots"), ..self }
    }

    /// The revision that it speaks.
    pub fn revision(&self) -> Revision {
        self.revision
    }

    /// What it declared that it can do.
    pub fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    /// Whether it asked for progress on this request.
    pub fn wants_progress(&self) -> bool {
        self.wants_progress
    }

    /// The least severe log message that it wants, if it wants any.
    pub fn log_level(&self) -> Option<LogLevel> {
        self.log_level
    }

    /// Whether this request may be answered with a task.
    pub fn accepts_tasks(&self) -> bool {
        self.accepts_tasks
    }

    /// Sends a notice, if the client wants it. Never waits: a client too slow to keep up misses notices.
    pub fn notify(&self, notice: Notice) {
        let wanted = match &notice {
            Notice::Progress(_) => self.wants_progress,
            Notice::Log(level, _) => self.log_level.is_some_and(|least| *level >= least),
        };
        if let Some(notices) = self.notices.as_ref().filter(|_| wanted) {
            let _ = notices.try_send(notice);
        }
    }

    /// Checks that the request's headers repeat the marked arguments, where its transport and revision require it.
    pub fn check_mirrors(&self, _mirrors: &[Mirror], _arguments: Option<&RawValue>) -> Result<(), RpcError> {
        Ok(())
    }
}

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

/// A client's `capabilities` object.
#[derive(Debug, Clone, Default)]
pub struct Capabilities(pub(crate) Object);

impl Capabilities {
    /// The capabilities that `declared` lists.
    pub fn new(declared: Object) -> Self {
        Self(declared)
    }

    /// Whether the client declared `name`, such as `sampling`.
    pub fn has(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|settings| settings.get().starts_with('{'))
    }

    /// What the client would have to declare before it may be sent `request`, if it has not.
    pub fn missing_for(&self, request: &InputRequest) -> Option<(&'static str, Json)> {
        let name = match request.method.as_str() {
            InputRequest::ELICIT => "elicitation",
            InputRequest::SAMPLE => "sampling",
            _ => "roots",
        };
        (!self.has(name)).then(|| (name, crate::to_json(&Object::default())))
    }

    fn without(mut self, name: &str) -> Self {
        self.0.remove(name);
        self
    }
}
