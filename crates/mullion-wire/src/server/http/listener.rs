//! The accept loop.

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use futures_util::future::Either;
use http::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::task::AbortOnDropHandle;
use tower_service::Service as _;

use super::admission::Authenticate;
use super::tower::HttpService;

/// How long to wait for a descriptor or for memory, when accepting fails for lack of one.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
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
    loop {
        tokio::select! {
            (stream, peer) = accept(&listener) => {
                scope.spawn(connection(stream, peer, mcp.clone(), fallback.clone()));
            }
            () = &mut shutdown => break,
        }
    }
    drop(listener);
    mcp.drain().await;
}

async fn accept(listener: &TcpListener) -> (TcpStream, SocketAddr) {
    let mut reported = false;
    loop {
        match listener.accept().await {
            Ok(accepted) => return accepted,
            Err(error)
                if matches!(error.kind(), ErrorKind::ConnectionAborted | ErrorKind::ConnectionReset) => {}
            Err(error) => {
                if !std::mem::replace(&mut reported, true) {
                    tracing::warn!(%error, "cannot accept connections for now");
                }
                tokio::time::sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}

async fn connection<S: Authenticate>(
    stream: TcpStream,
    peer: SocketAddr,
    mcp: HttpService<S>,
    fallback: Router,
) {
    let _ = stream.set_nodelay(true);
    let route = service_fn(|mut request: Request<Incoming>| match request.uri().path() {
        "/mcp" | "/mcp/" => Either::Left(mcp.respond(request, Some(peer.ip()))),
        _ => {
            request.extensions_mut().insert(ConnectInfo(peer));
            Either::Right(Box::pin(fallback.clone().call(request)))
        }
    });
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(mcp.0.server.0.limits.header_timeout.min(LONGEST_WAIT))
            .serve_connection(TokioIo::new(stream), route)
    );
    // A task is cheaper to poll than a token, and a connection is polled several times for each request.
    let closing = AbortOnDropHandle::new(tokio::spawn(mcp.0.scope.closing()));
    // A connection's errors are caused by its client, so they are not logged.
    tokio::select! {
        biased;
        _ = connection.as_mut() => return,
        _ = closing => connection.as_mut().graceful_shutdown(),
    }
    let _ = connection.await;
}
