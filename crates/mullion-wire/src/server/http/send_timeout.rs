//! Ends a connection whose client does not read.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Instant, Sleep, sleep};

/// How often a stalled write is looked at, and so how long one lasts whose caller has too much unread.
const CHECK_INTERVAL: Duration = Duration::from_secs(2);
const JOINED_BYTES: usize = 1024;

/// A socket whose writes fail once they have made no progress for `timeout`, or sooner if `is_backlogged`.
pub(super) struct SendTimeout<F> {
    stream: TcpStream,
    timeout: Duration,
    is_backlogged: F,
    /// Since when the socket has been full, and the next check. A write that does not wait needs no timer.
    stalled: Option<(Instant, Pin<Box<Sleep>>)>,
}

impl<F: Fn() -> bool> SendTimeout<F> {
    pub fn new(stream: TcpStream, timeout: Duration, is_backlogged: F) -> Self {
        Self { stream, timeout, is_backlogged, stalled: None }
    }

    fn watch(
        &mut self,
        context: &mut Context<'_>,
        write: Poll<io::Result<usize>>,
    ) -> Poll<io::Result<usize>> {
        if write.is_ready() {
            self.stalled = None;
            return write;
        }
        let interval = CHECK_INTERVAL.min(self.timeout);
        let (since, check) = self.stalled.get_or_insert_with(|| (Instant::now(), Box::pin(sleep(interval))));
        loop {
            ready!(check.as_mut().poll(context));
            if since.elapsed() >= self.timeout || (self.is_backlogged)() {
                tracing::info!(peer = ?self.stream.peer_addr().ok(), "dropped a reply that its client did not read");
                // Otherwise the kernel would go on holding what it has buffered.
                let _ = self.stream.set_zero_linger();
                return Poll::Ready(Err(io::ErrorKind::TimedOut.into()));
            }
            check.set(sleep(interval));
        }
    }
}

impl<F: Unpin> AsyncRead for SendTimeout<F> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl<F: Fn() -> bool + Unpin> AsyncWrite for SendTimeout<F> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let write = Pin::new(&mut self.stream).poll_write(context, bytes);
        self.watch(context, write)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let write = match slices {
            // Joining a head and a short body costs less than the kernel's way through a list of buffers.
            [head, body] if head.len() + body.len() <= JOINED_BYTES => {
                let mut joined = [0; JOINED_BYTES];
                let joined = &mut joined[..head.len() + body.len()];
                joined[..head.len()].copy_from_slice(head);
                joined[head.len()..].copy_from_slice(body);
                Pin::new(&mut self.stream).poll_write(context, joined)
            }
            _ => Pin::new(&mut self.stream).poll_write_vectored(context, slices),
        };
        self.watch(context, write)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
