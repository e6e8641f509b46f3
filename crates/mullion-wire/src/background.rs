//! Tokio's ways to start a task, each compiled once.
//!
//! Tokio compiles over a hundred functions for each type of future or closure that it is given, so these box it first.

use std::any::Any;
use std::io;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::runtime::Handle;
use tokio::task::{JoinError, JoinHandle};
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

type Output = Box<dyn Any + Send>;

/// Starts `work` on the current runtime.
pub fn spawn(work: impl Future<Output = ()> + Send + 'static) -> JoinHandle<()> {
    spawn_on(&Handle::current(), Box::pin(work))
}

/// The same, and has `tracker` wait for it.
pub fn spawn_tracked(tracker: &TaskTracker, work: impl Future<Output = ()> + Send + 'static) {
    spawn(tracker.track_future(work));
}

/// Starts `work` on `runtime`.
#[inline(never)]
pub fn spawn_on(runtime: &Handle, work: BoxFuture<'static, ()>) -> JoinHandle<()> {
    runtime.spawn(work)
}

/// Starts `work` at once, and gives its output. It goes on if that is no longer awaited, and fails only by a panic or at shutdown.
pub fn detached<T: Send + 'static>(
    work: impl Future<Output = T> + Send + 'static,
) -> impl Future<Output = io::Result<T>> + Send + 'static {
    spawn_for_output(Box::pin(work.map(erase))).map(downcast)
}

/// The same, but dropping the future ends the work.
pub fn attached<T: Send + 'static>(
    work: impl Future<Output = T> + Send + 'static,
) -> impl Future<Output = io::Result<T>> + Send + 'static {
    AbortOnDropHandle::new(spawn_for_output(Box::pin(work.map(erase)))).map(downcast)
}

/// Like [`detached`], on a thread where `work` may block.
pub fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> impl Future<Output = io::Result<T>> + Send + 'static {
    spawn_blocking(Box::new(|| erase(work()))).map(downcast)
}

#[inline(never)]
fn spawn_for_output(work: BoxFuture<'static, Output>) -> JoinHandle<Output> {
    tokio::spawn(work)
}

#[inline(never)]
fn spawn_blocking(work: Box<dyn FnOnce() -> Output + Send>) -> JoinHandle<Output> {
    tokio::task::spawn_blocking(work)
}

fn erase(output: impl Any + Send) -> Output {
    Box::new(output)
}

fn downcast<T: 'static>(output: Result<Output, JoinError>) -> io::Result<T> {
    output
        .map_err(io::Error::other)?
        .downcast()
        .map(|output| *output)
        .map_err(|_| io::Error::other("the task gave another type"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn work_gives_its_output_or_its_failure_and_runs_unawaited() {
        assert_eq!((detached(async { 1 }).await.unwrap(), blocking(|| "two").await.unwrap()), (1, "two"));
        assert!(
            detached::<()>(async { panic!() }).await.is_err() && blocking::<()>(|| panic!()).await.is_err()
        );
        let (sender, ran) = tokio::sync::oneshot::channel();
        drop(detached(async { sender.send(3) }));
        assert_eq!(ran.await, Ok(3));
        let (sender, ran) = tokio::sync::oneshot::channel();
        drop(attached(async { sender.send(4) }));
        assert!(ran.await.is_err());
    }
}
