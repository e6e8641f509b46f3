//! The client behind one request: what it can do, and the way back to it.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;
use tokio::sync::mpsc;

use crate::headers::Mirrored;
use crate::members::Members;
use crate::outlet::Outlet;
use crate::{InputRequest, Json, Mirror, Object, Revision, RpcError, meta, to_json};

/// The client behind one request. A request is cancelled by dropping its future.
#[derive(Debug, Clone)]
pub struct Peer {
    pub(crate) revision: Revision,
    pub(crate) capabilities: Capabilities,
    pub(crate) wants_progress: bool,
    pub(crate) log_level: Option<LogLevel>,
    pub(crate) accepts_tasks: bool,
    pub(crate) notices: Option<Notices>,
    /// The request's `Mcp-Param-*` headers, where its transport and revision have them.
    pub(crate) mirrored: Option<Mirrored>,
    pub(crate) roots: RootsVersion,
    /// There is one where a notification can cancel the request.
    pub(crate) cancel_reason: Option<CancelReason>,
}

/// Set just before a request is dropped, if its client said why.
pub(crate) type CancelReason = Arc<OnceLock<Json>>;

/// Differs between two requests if their clients' roots may. Requests outside any session have the default.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct RootsVersion(u64);

impl RootsVersion {
    pub fn fresh() -> Self {
        static LAST: AtomicU64 = AtomicU64::new(0);
        Self(LAST.fetch_add(1, Ordering::Relaxed) + 1)
    }
}

#[derive(Debug, Clone)]
pub(crate) enum Notices {
    InProcess(mpsc::Sender<Notice>),
    Wire(Outlet),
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
            mirrored: None,
            roots: RootsVersion::default(),
            cancel_reason: None,
        }
    }

    /// Sends this client progress, and logs from `level` up, through `notices`.
    pub fn listening(self, level: LogLevel, notices: mpsc::Sender<Notice>) -> Self {
        let notices = Some(Notices::InProcess(notices));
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
        match self.notices.as_ref().filter(|_| wanted) {
            Some(Notices::InProcess(sender)) => drop(sender.try_send(notice)),
            Some(Notices::Wire(outlet)) => outlet.notify(&notice),
            None => {}
        }
    }

    /// Checks that the request's headers repeat the marked arguments, where its transport and revision require it.
    pub fn check_mirrors(&self, mirrors: &[Mirror], arguments: Option<&RawValue>) -> Result<(), RpcError> {
        let Some(mirrored) = &self.mirrored else { return Ok(()) };
        mirrors.iter().try_for_each(|mirror| mirrored.check(mirror, arguments))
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
    pub(crate) fn missing_for(&self, request: &InputRequest) -> Option<(&'static str, Json)> {
        let params = request.params.as_deref().and_then(Members::of).unwrap_or_default();
        let uses = |key| params.get(key).is_some_and(|value| value.get() != "null");
        let (name, feature) = match request.method.as_str() {
            InputRequest::ELICIT if params.read::<String>("mode").as_deref() == Some("url") => {
                ("elicitation", Some("url"))
            }
            // Forms are implied, unless the client names only the other mode.
            InputRequest::ELICIT => ("elicitation", self.has_feature("elicitation", "url").then_some("form")),
            InputRequest::SAMPLE => ("sampling", (uses("tools") || uses("toolChoice")).then_some("tools")),
            _ => ("roots", None),
        };
        match feature {
            Some(feature) => {
                (!self.has_feature(name, feature)).then(|| (name, to_json(&json!({ feature: {} }))))
            }
            None => (!self.has(name)).then(|| (name, to_json(&json!({})))),
        }
    }

    pub(crate) fn has_feature(&self, name: &str, feature: &str) -> bool {
        let settings = self.0.get(name).and_then(Members::of);
        settings.and_then(|settings| settings.get(feature)).is_some_and(|value| value.get().starts_with('{'))
    }

    pub(crate) fn has_tasks_extension(&self) -> bool {
        self.has_feature("extensions", meta::TASKS_EXTENSION)
    }
}
