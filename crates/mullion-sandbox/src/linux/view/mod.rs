//! Keeping what a running child is shown in step with the real folders.

mod folder;
mod namespaces;
mod tracker;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;
use tempfile::TempDir;
use tokio::sync::SetOnce;
use tokio::time::timeout;

pub(super) use self::folder::Folder;
pub(super) use self::namespaces::Namespaces;
pub(super) use self::tracker::Tracker;
use crate::Error;

const CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// A child could stop the process that updates its mounts.
const UPDATE_TIMEOUT: Duration = Duration::from_secs(10);

/// What a running child is shown. Keep it until the child has ended: dropping it kills what is left of it.
pub struct View {
    shared: Arc<Shared>,
    _temp: Option<TempDir>,
}

struct Shared {
    tracker: RwLock<Tracker>,
    /// `None` under Landlock, whose grants cannot be changed.
    namespaces: Option<Namespaces>,
    /// Why the child must be ended.
    failure: SetOnce<String>,
}

impl View {
    pub(super) fn new(tracker: Tracker, namespaces: Option<Namespaces>, temp: Option<TempDir>) -> Self {
        let shared = Shared { tracker: RwLock::new(tracker), namespaces, failure: SetOnce::new() };
        Self { shared: Arc::new(shared), _temp: temp }
    }

    /// Brings the view up to date if a folder has changed, and says whether the child may go on.
    ///
    /// Call it before giving the child work, so that it cannot write to a file that has been replaced. While nothing
    /// changes, it takes one `stat` of each folder that holds protected files.
    pub async fn refresh(&self) -> bool {
        if !self.shared.tracker.try_read().is_some_and(|tracker| tracker.looks_current()) {
            Box::pin(self.check()).await;
        }
        !self.shared.failure.initialized()
    }

    /// Keeps the view up to date. Resolves, with the reason, when that takes a new child.
    pub async fn follow(&self) -> String {
        loop {
            match timeout(CHECK_INTERVAL, self.shared.failure.wait()).await {
                Ok(reason) => return reason.clone(),
                Err(_) => self.check().await,
            }
        }
    }

    /// The work goes on if this future is dropped, so no change is noted and then not made.
    async fn check(&self) {
        let shared = self.shared.clone();
        let checking = tokio::task::spawn_blocking(move || {
            let mut tracker = shared.tracker.write();
            if !shared.failure.initialized()
                && let Err(error) = shared.update(&mut tracker)
            {
                let _ = shared.failure.set(error.to_string());
            }
        });
        if !matches!(timeout(UPDATE_TIMEOUT, checking).await, Ok(Ok(()))) {
            let _ = self.shared.failure.set("its confinement could not be brought up to date".to_owned());
        }
    }
}

impl Shared {
    fn update(&self, tracker: &mut Tracker) -> Result<(), Error> {
        let changes = tracker.changes()?;
        match &self.namespaces {
            Some(namespaces) if !changes.is_empty() => namespaces.update(changes),
            _ => Ok(()),
        }
    }
}
