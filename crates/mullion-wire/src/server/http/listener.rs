//! The accept loop.

use std::future::poll_fn;
use std::io::ErrorKind;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use axum::response::Response;
use futures_util::future::Either;
use futures_util::{FutureExt, TryFutureExt};
use http::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{sleep, timeout};
use tokio_util::either::Either as Transport;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tower_service::Service as _;

use super::admission::Authenticate;
use super::send_timeout::SendTimeout;
use super::tls::ByteStream;
use super::tower::HttpService;
use crate::background;
use crate::concurrency::CallerKey;
use crate::server::task_scope::TaskScope;

/// How long to wait for a descriptor or for memory, when accepting fails for lack of one.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// How long a connection that has sent no request is kept once its place is needed.
const FIRST_REQUEST_WAIT: Duration = Duration::from_secs(1);
/// A longer time-out makes no difference, and could overflow the clock.
const LONGEST_WAIT: Duration = Duration::from_hours(24 * 365);

/// Serves `mcp` at `/mcp`, and `fallback` at every other path, until `shutdown` resolves.
///
/// Streams then end in good order, and calls get [`Limits::drain_timeout`](crate::Limits::drain_timeout) to finish.
/// `Host` and `Origin` are not checked for `fallback`: [`HttpOptions::check`](crate::HttpOptions::check) does that.
/// Its requests carry the client's address as a [`ConnectInfo<SocketAddr>`].
pub async fn serve<S: Authenticate>(
    listener: TcpListener,
    mcp: HttpService<S>,
    fallback: Router,
    shutdown: impl Future<Output = ()>,
) {
    let scope = Arc::clone(&mcp.0.scope);
    let _guard = scope.guard();
    let mut shutdown = pin!(shutdown);
    let mut acceptor = Acceptor {
        listener,
        places: Arc::new(Semaphore::new(mcp.0.server.0.limits.connections.min(Semaphore::MAX_PERMITS))),
        winding_down: scope.closing_token(),
        scope: &scope,
    };
    loop {
        tokio::select! {
            accepted = acceptor.next() => scope.spawn_busy(Box::pin(connection(accepted, mcp.clone(), fallback.clone()))),
            () = &mut shutdown => break,
        }
    }
    drop(acceptor);
    mcp.drain().await;
}

struct Acceptor<'a> {
    listener: TcpListener,
    places: Arc<Semaphore>,
    /// Has the connections so far close as soon as they are idle.
    winding_down: CancellationToken,
    scope: &'a TaskScope,
}

struct Accepted {
    stream: TcpStream,
    peer: SocketAddr,
    winding_down: CancellationToken,
    place: Option<OwnedSemaphorePermit>,
}

impl Acceptor<'_> {
    async fn next(&mut self) -> Accepted {
        let (stream, peer) = self.accept().await;
        if self.places.available_permits() == 0 {
            self.close_idle_connections();
        }
        let place = Arc::clone(&self.places).acquire_owned().await.ok();
        Accepted { stream, peer, winding_down: self.winding_down.child_token(), place }
    }

    async fn accept(&mut self) -> (TcpStream, SocketAddr) {
        let mut reported = false;
        loop {
            match self.listener.accept().await {
                Ok(accepted) => return accepted,
                Err(error)
                    if matches!(error.kind(), ErrorKind::ConnectionAborted | ErrorKind::ConnectionReset) => {}
                Err(error) => {
                    if !std::mem::replace(&mut reported, true) {
                        tracing::warn!(%error, "cannot accept connections for now");
                    }
                    self.close_idle_connections();
                    sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    }

    fn close_idle_connections(&mut self) {
        std::mem::replace(&mut self.winding_down, self.scope.closing_token()).cancel();
    }
}

/// Waits for `token`, in a task whose waker never changes. A connection is polled several times for each request, and
/// polling the token would take its lock each time.
fn cancelled(token: CancellationToken) -> impl Future<Output = ()> {
    let (mut task, mut has_waker) =
        (AbortOnDropHandle::new(background::spawn(token.cancelled_owned())), false);
    poll_fn(move |context| {
        if std::mem::replace(&mut has_waker, true) && !task.is_finished() {
            return Poll::Pending;
        }
        pin!(tokio::task::unconstrained(&mut task)).poll(context).map(drop)
    })
}

/// `None` if a TLS handshake fails, or takes as long as a request's headers may.
async fn secure<S: Authenticate, T: ByteStream + 'static>(
    stream: T,
    mcp: &HttpService<S>,
) -> Option<Transport<T, Box<dyn ByteStream>>> {
    let Some(tls) = &mcp.0.options.tls else { return Some(Transport::Left(stream)) };
    let time_limit = mcp.0.server.0.limits.header_timeout.min(LONGEST_WAIT);
    Some(Transport::Right(timeout(time_limit, tls.accept(Box::new(stream))).await.ok()?.ok()?))
}

async fn connection<S: Authenticate>(accepted: Accepted, mcp: HttpService<S>, fallback: Router) {
    let Accepted { stream, peer, winding_down, place: _place } = accepted;
    let _ = stream.set_nodelay(true);
    let server = &mcp.0.server.0;
    let (has_request, recipient) = (AtomicBool::new(false), Arc::new(Mutex::new(None::<CallerKey>)));
    let is_backlogged = {
        let (server, recipient) = (server.clone(), recipient.clone());
        move || recipient.lock().is_some_and(|caller| server.calls.is_backlogged(caller))
    };
    let stream = SendTimeout::new(stream, server.limits.send_timeout, is_backlogged);
    let secured = tokio::select! {
        secured = secure(stream, &mcp) => secured,
        // A handshake has as long as a first request, or a full server would finish none.
        () = winding_down.cancelled().then(|()| sleep(FIRST_REQUEST_WAIT)) => None,
    };
    let Some(stream) = secured else { return };
    let note_recipient = |response: &Response| {
        if let Some(caller) = response.extensions().get() {
            *recipient.lock() = Some(*caller);
        }
    };
    let route = service_fn(|mut request: Request<Incoming>| {
        has_request.store(true, Relaxed);
        match request.uri().path() {
            "/mcp" | "/mcp/" => {
                Either::Left(mcp.respond(request, Some(peer.ip())).inspect_ok(note_recipient))
            }
            _ => {
                request.extensions_mut().insert(ConnectInfo(peer));
                Either::Right(Box::pin(fallback.clone().call(request)))
            }
        }
    });
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(server.limits.header_timeout.min(LONGEST_WAIT))
            .serve_connection(TokioIo::new(stream), route)
    );
    let closing = cancelled(winding_down);
    // A connection's errors are caused by its client, so they are not logged.
    tokio::select! {
        biased;
        _ = connection.as_mut() => return,
        _ = closing => {}
    }
    // A new connection's first request may be on its way.
    if !has_request.load(Relaxed)
        && (timeout(FIRST_REQUEST_WAIT, connection.as_mut()).await.is_ok() || !has_request.load(Relaxed))
    {
        return;
    }
    connection.as_mut().graceful_shutdown();
    let _ = connection.await;
}
