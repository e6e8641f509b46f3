//! The tasks of one transport, and their graceful shutdown.

use std::time::Duration;

use futures_util::FutureExt;
use tokio::runtime::Handle;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use crate::background;

/// Waiters get child tokens, since polling one shared token would take one shared lock.
#[derive(Default)]
pub(crate) struct TaskScope {
    closing: CancellationToken,
    ended: CancellationToken,
    tasks: TaskTracker,
}

impl TaskScope {
    /// Runs `work` until it is done or the transport has ended.
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        // Destructors spawn too, and may run after the runtime has gone.
        if let Ok(runtime) = Handle::try_current() {
            let work = self.ended.child_token().run_until_cancelled_owned(work).map(drop);
            background::spawn_on(&runtime, Box::pin(self.tasks.track_future(work)));
        }
    }

    /// The same, for work that is polled often. Each poll of a token takes its locks, so another task watches it.
    #[cfg(feature = "http")]
    pub fn spawn_busy(&self, work: futures_util::future::BoxFuture<'static, ()>) {
        let task = tokio_util::task::AbortOnDropHandle::new(background::spawn_on(&Handle::current(), work));
        self.spawn(task.map(drop));
    }

    /// Resolves once the transport takes no more input.
    pub fn closing(&self) -> impl Future<Output = ()> + use<> {
        self.closing.child_token().cancelled_owned()
    }

    /// A token that is cancelled at that moment, if not before.
    #[cfg(feature = "http")]
    pub fn closing_token(&self) -> CancellationToken {
        self.closing.child_token()
    }

    /// Ends the streams, lets the rest finish within `limit`, and drops what is left.
    pub async fn drain(&self, limit: Duration) {
        self.closing.cancel();
        self.tasks.close();
        let _ = tokio::time::timeout(limit, self.tasks.wait()).await;
        self.ended.cancel();
    }

    /// Drops all work when the guard is dropped.
    pub fn guard(&self) -> DropGuard {
        self.ended.clone().drop_guard()
    }
}
