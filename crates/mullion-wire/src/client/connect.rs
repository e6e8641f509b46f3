//! Opens a connection on the transport that the server has.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::timeout;

use super::connection::state::{Connection, OwnedConnection};
use super::description::ServerDescription;
use super::era::{Era, Knowledge};
use super::error::ClientError;
use super::options::ClientOptions;
use super::transport::http_sse;
use super::transport::streamable::Streamable;
use super::transport::target::HttpTarget;
use super::{handshake, subscriptions};

/// How long `server/discover` is waited for before `initialize` is sent as well.
const PROBE_TIMEOUT: Duration = Duration::from_millis(300);

/// The same over HTTP, where a server that ignores a request is rare and a distant one is not.
const HTTP_PROBE_TIMEOUT: Duration = Duration::from_secs(2);

/// How long the stream of notifications is waited for.
const STREAM_TIMEOUT: Duration = Duration::from_millis(300);

pub(crate) async fn over_pipe(
    connection: OwnedConnection,
) -> Result<(OwnedConnection, ServerDescription), ClientError> {
    let ClientOptions { era, start_timeout, .. } = &connection.options;
    let known = era.load();
    let opened = timeout(*start_timeout, handshake::negotiate(&connection, known, PROBE_TIMEOUT)).await;
    let error = match opened.unwrap_or(Err(ClientError::TimedOut(*start_timeout))) {
        Ok(description) => {
            era.set(Era::of(description.revision));
            return Ok(start_listening(connection, description).await);
        }
        Err(error) => error,
    };
    let has_ended = connection.ended.is_cancelled() || !error.may_have_run();
    match known {
        // The probe may be the cause, so the next try leaves it out.
        Knowledge::Unknown => era.store(Knowledge::ProbeFailed),
        // A crash says nothing of its era, and a probe's errors would hide the reason for the next one.
        Knowledge::Known(Era::Handshake) if has_ended => {}
        _ => era.store(Knowledge::Unknown),
    }
    Err(if known == Knowledge::Unknown && has_ended { ClientError::TryAgain } else { error })
}

pub(crate) async fn over_http(
    target: HttpTarget,
    options: ClientOptions,
) -> Result<(OwnedConnection, ServerDescription), ClientError> {
    let known = options.era.load();
    // Each connection has cookies of its own.
    let target = target.with_new_cookie_jar();
    let over_sse = async || {
        let connection = http_sse::open(target.clone(), options.clone()).await?;
        let description = handshake::initialize(&connection).await?;
        options.era.set(Era::HandshakeOverSse);
        Ok((connection, description))
    };
    let connect = async {
        if target.sse_only || known == Knowledge::Known(Era::HandshakeOverSse) {
            return over_sse().await;
        }
        let transport = Arc::new(Streamable::new(target.clone()));
        let connection = Connection::open(transport, options.clone());
        match handshake::negotiate(&connection, known, HTTP_PROBE_TIMEOUT).await {
            Ok(description) => {
                options.era.set(Era::of(description.revision));
                Ok((connection, description))
            }
            Err(error @ ClientError::Status(400 | 404 | 405, _)) => over_sse().await.map_err(|_| error),
            Err(error) => Err(error),
        }
    };
    let connected = timeout(options.start_timeout, connect).await;
    match connected.unwrap_or(Err(ClientError::TimedOut(options.start_timeout))) {
        Ok((connection, description)) => Ok(start_listening(connection, description).await),
        Err(error) => {
            options.era.store(Knowledge::Unknown);
            Err(error)
        }
    }
}

/// Starts listening, so that nothing is missed between here and the first list or call.
async fn start_listening(
    connection: OwnedConnection,
    description: ServerDescription,
) -> (OwnedConnection, ServerDescription) {
    let (listening, is_listening) = tokio::sync::oneshot::channel::<()>();
    if connection.is_stateless() {
        let lists = connection.options.follow_lists && description.announces_changes;
        connection.spawn(subscriptions::listen(
            connection.clone(),
            lists.then(|| description.clone()),
            listening,
        ));
    } else {
        connection.spawn(subscriptions::subscribe(connection.clone()));
        connection.transport.clone().listen(&connection, listening);
    }
    let _ = timeout(STREAM_TIMEOUT, is_listening).await;
    connection.lists_changed.notified().now_or_never();
    (connection, description)
}
