//! The client behind one request: what it can do, and how to notify it.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use serde_json::value::RawValue;
use tokio::sync::mpsc;

use super::capabilities::Capabilities;
use super::headers::ParamHeaders;
use super::notice::SessionNotifier;
use super::notice::{LogLevel, Notice, Notifier};
use super::request::Mirror;
use super::revision::Revision;
use crate::Json;
use crate::concurrency::Backlog;
use crate::rpc::error::RpcError;

/// The client behind one request. A request is cancelled by dropping its future.
#[derive(Debug, Clone)]
pub struct Peer {
    pub(crate) revision: Revision,
    pub(crate) capabilities: Capabilities,
    pub(crate) name: Option<Arc<str>>,
    pub(crate) wants_progress: bool,
    pub(crate) log_level: Option<LogLevel>,
    pub(crate) accepts_tasks: bool,
    pub(crate) backlog: Backlog,
    pub(crate) notices: Option<NoticeSink>,
    pub(crate) session: Option<SessionNotifier>,
    /// The request's `Mcp-Param-*` headers, where its transport and revision have them.
    pub(crate) param_headers: Option<ParamHeaders>,
    pub(crate) roots: RootsVersion,
    /// Present if a notification can cancel the request.
    pub(crate) cancel_reason: Option<CancelReason>,
}

/// Set just before a request is dropped, if its client said why.
pub(crate) type CancelReason = Arc<OnceLock<Json>>;

/// Changes whenever a session's roots may have. No two sessions share one; other requests have the default.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct RootsVersion(u64);

impl RootsVersion {
    pub fn fresh() -> Self {
        static LAST: AtomicU64 = AtomicU64::new(0);
        Self(LAST.fetch_add(1, Ordering::Relaxed) + 1)
    }

    /// For a client with no session, whose roots are known only by its answer.
    #[cfg(feature = "client")]
    pub fn of(answer: &crate::Answer) -> Self {
        let mut hasher = std::hash::DefaultHasher::new();
        std::hash::Hash::hash(&answer.as_ref().ok().map(|roots| roots.get()), &mut hasher);
        Self(std::hash::Hasher::finish(&hasher))
    }
}

#[derive(Debug, Clone)]
pub(crate) enum NoticeSink {
    InProcess(mpsc::Sender<Notice>),
    Wire(Notifier),
}

impl Peer {
    /// A client in this process, which wants no notices and no tasks.
    pub fn new(revision: Revision, capabilities: Capabilities) -> Self {
        Self {
            revision,
            capabilities,
            name: None,
            wants_progress: false,
            log_level: None,
            accepts_tasks: false,
            backlog: Backlog::default(),
            notices: None,
            session: None,
            param_headers: None,
            roots: RootsVersion::default(),
            cancel_reason: None,
        }
    }

    /// Sends this client progress, and logs from `level` up, through `notices`.
    pub fn listening(self, level: LogLevel, notices: mpsc::Sender<Notice>) -> Self {
        let notices = Some(NoticeSink::InProcess(notices));
        Self { wants_progress: true, log_level: Some(level), notices, ..self }
    }

    /// The revision that it speaks.
    pub fn revision(&self) -> Revision {
        self.revision
    }

    /// What it declared that it can do.
    pub fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    /// What it calls itself, as `NAME/VERSION`. Nothing checks it.
    pub fn name(&self) -> Option<&Arc<str>> {
        self.name.as_ref()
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

    /// The large replies that its caller has not read yet.
    pub fn backlog(&self) -> &Backlog {
        &self.backlog
    }

    /// Sends a notice, if the client wants it. Never waits: a client too slow to keep up misses notices.
    pub fn notify(&self, notice: Notice) {
        let wanted = match &notice {
            Notice::Progress(_) => self.wants_progress,
            Notice::Log(level, _) => self.log_level.is_some_and(|least| *level >= least),
        };
        match self.notices.as_ref().filter(|_| wanted) {
            Some(NoticeSink::InProcess(sender)) => drop(sender.try_send(notice)),
            Some(NoticeSink::Wire(notifier)) => notifier.notify(&notice),
            None => {}
        }
    }

    /// Sends a notification ahead of the response or, once that has gone, on the session's own stream.
    pub(crate) fn notify_session(&self, message: Vec<u8>) {
        match (&self.notices, &self.session) {
            (Some(NoticeSink::Wire(request)), _) if !request.is_closed() => request.try_send(message),
            (_, Some(session)) => session.try_send(message),
            _ => {}
        }
    }

    /// Checks that the request's headers repeat the marked arguments, where its transport and revision require it.
    pub fn check_mirrors(&self, mirrors: &[Mirror], arguments: Option<&RawValue>) -> Result<(), RpcError> {
        let Some(param_headers) = &self.param_headers else { return Ok(()) };
        mirrors.iter().try_for_each(|mirror| param_headers.check(mirror, arguments))
    }
}
