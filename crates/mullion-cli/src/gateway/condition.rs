//! What a server knows of its own health, besides what its endpoint does.

use tokio::sync::watch;

use super::watch::FileWatcher;

pub(crate) type SharedCondition = watch::Sender<Condition>;

#[derive(Clone, Default)]
pub(crate) struct Condition {
    /// The config's files, as they were when it was last taken or rejected.
    pub(super) examined: Option<FileWatcher>,
    /// Why the config is rejected, if it is.
    pub rejection: Option<String>,
    /// The edited keys that are read only at the start.
    pub needs_restart: Vec<&'static str>,
    pub secret: SecretCheck,
}

/// How this replica's secret compares with that of the others.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum SecretCheck {
    #[default]
    Shared,
    Wrong,
    /// It was the shared one, until a replica with a newer secret started.
    Superseded,
}

impl Condition {
    /// Whether no edit has been saved that is still to be taken or rejected.
    pub fn is_current(&self) -> bool {
        self.examined.as_ref().is_some_and(FileWatcher::is_current)
    }
}
