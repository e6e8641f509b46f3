//! Tokio's ways to start a task, each compiled once.
//!
//! Tokio compiles over a hundred functions for each type of future or closure that it is given, so these box it first.

use std::any::Any;
use std::io;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

type Output = Box<dyn Any + Send>;

/// Starts `work` on the current runtime.
pub fn spawn(work: impl Future<Output = ()> + Send + 'static) -> JoinHandle<()> {
    spawn_on(&Handle::current(), Box::pin(work))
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
    let (sender, output) = tokio::sync::oneshot::channel::<Output>();
    spawn(work.map(|output| drop(sender.send(Box::new(output)))));
    output.map(|output| downcast(output.map_err(|_| io::Error::other("the task panicked or was cancelled"))?))
}

/// The same, on a thread where `work` may block.
pub fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> impl Future<Output = io::Result<T>> + Send + 'static {
    spawn_blocking(Box::new(|| Box::new(work()))).map(|output| downcast(output?))
}

#[inline(never)]
fn spawn_blocking(work: Box<dyn FnOnce() -> Output + Send>) -> JoinHandle<Output> {
    tokio::task::spawn_blocking(work)
}

fn downcast<T: 'static>(output: Output) -> io::Result<T> {
    output.downcast().map(|output| *output).map_err(|_| io::Error::other("the task gave another type"))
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
    }
}
