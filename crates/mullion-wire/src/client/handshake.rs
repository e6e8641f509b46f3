//! Finds a server's era, and opens the connection in it.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::time::timeout;

use super::capabilities;
use super::connection::state::{Connection, MessageKind, Outgoing};
use super::description::ServerDescription;
use super::era::Knowledge;
use super::error::ClientError;
use super::request::builder::RequestBuilder;
use crate::rpc::writer;
use crate::{List, Object, Revision, RpcError};

/// How long `server/discover` is still waited for once `initialize` has failed, and how long a check may take.
const LATE_ANSWER_TIMEOUT: Duration = Duration::from_secs(2);

/// `initialize` is sent as well if `server/discover` has no answer within `probe_timeout`.
pub(crate) async fn negotiate(
    connection: &Arc<Connection>,
    known: Knowledge,
    probe_timeout: Duration,
) -> Result<ServerDescription, ClientError> {
    let description = if known.needs_probe() {
        probe(connection, probe_timeout).await?
    } else {
        initialize_or_discover(connection).await?
    };
    connection.set_revision(description.revision);
    Ok(description)
}

/// For a server that is thought to be of the handshake era. It may have been upgraded since.
async fn initialize_or_discover(connection: &Arc<Connection>) -> Result<ServerDescription, ClientError> {
    let error = match initialize(connection).await {
        Ok(description) => return Ok(description),
        Err(error) => error,
    };
    if !error.has_code(RpcError::UNSUPPORTED_REVISION) && !error.has_code(RpcError::METHOD_NOT_FOUND) {
        return Err(error);
    }
    timeout(LATE_ANSWER_TIMEOUT, discover(connection)).await.ok().and_then(Result::ok).flatten().ok_or(error)
}

async fn probe(
    connection: &Arc<Connection>,
    probe_timeout: Duration,
) -> Result<ServerDescription, ClientError> {
    let mut probe = pin!(discover(connection));
    let description = match timeout(probe_timeout, &mut probe).await {
        Ok(Ok(Some(description))) => description,
        Ok(Ok(None)) => initialize(connection).await?,
        // A stateless server that wants a login rejects `initialize` too, which must not hide the reason.
        Ok(Err(refusal)) => match initialize(connection).await {
            Err(ClientError::Rpc(_)) => return Err(refusal),
            initialized => initialized?,
        },
        // It is slow to start, or ignores what it does not know. Try `initialize` as well.
        Err(_) => {
            let mut handshake = pin!(initialize(connection));
            let (discovered, initialized) = tokio::select! {
                biased;
                discovered = &mut probe => (discovered.ok().flatten(), handshake.await),
                initialized = &mut handshake => match initialized {
                    Ok(_) => (None, initialized),
                    Err(_) => (timeout(LATE_ANSWER_TIMEOUT, probe).await.ok().and_then(Result::ok).flatten(), initialized),
                },
            };
            match (discovered, initialized) {
                (Some(description), Err(_)) => description,
                (Some(description), Ok(_)) if still_serves_stateless(connection).await => description,
                (_, initialized) => initialized?,
            }
        }
    };
    Ok(ServerDescription { rejected_probe: description.revision.has_handshake(), ..description })
}

/// What a stateless server says of itself; `None` from any other. An error if the request was not let through.
async fn discover(connection: &Arc<Connection>) -> Result<Option<ServerDescription>, ClientError> {
    match RequestBuilder::in_revision(connection, Revision::LATEST, "server/discover").start().result().await
    {
        Ok(result) => Ok(read_discovery(&result)),
        Err(refusal @ (ClientError::Unreachable(_) | ClientError::Status(401 | 403, ..))) => Err(refusal),
        Err(_) => Ok(None),
    }
}

fn read_discovery(result: &Object) -> Option<ServerDescription> {
    let supported: Vec<String> = result.read("supportedVersions")?;
    let is_latest = |date: &String| date == Revision::LATEST.as_str();
    supported.iter().any(is_latest).then(|| ServerDescription::read(Revision::LATEST, result))
}

/// A server of both eras may refuse stateless requests on a connection that has had a handshake.
async fn still_serves_stateless(connection: &Arc<Connection>) -> bool {
    let request = RequestBuilder::in_revision(connection, Revision::LATEST, List::Tools.method()).start();
    let result = request.result_within(LATE_ANSWER_TIMEOUT).await;
    result.is_ok_and(|result| result.text("resultType").is_some())
}

/// Opens a session.
pub(crate) async fn initialize(connection: &Arc<Connection>) -> Result<ServerDescription, ClientError> {
    let callers = connection.options.callers.get();
    let offered = Revision::V2025_11_25;
    let request = RequestBuilder::in_revision(connection, offered, "initialize")
        .param("protocolVersion", offered.as_str())
        .param("capabilities", &capabilities::for_session(callers.as_ref(), connection.options.roots))
        .param("clientInfo", &connection.client_info);
    let result = request.start().result().await?;
    let date: String = result
        .read("protocolVersion")
        .ok_or_else(|| ClientError::Malformed("its answer to initialize names no revision".to_owned()))?;
    // It answered `initialize`, so it is of the handshake era whichever revision it names.
    let revision = Revision::parse(&date).map_or(Revision::V2024_11_05, |revision| revision.min(offered));
    connection.set_revision(revision);
    let body = writer::notification("notifications/initialized", &json!({})).into();
    connection.send(Outgoing { id: None, body, kind: MessageKind::Initialized }).await?;
    *connection.log_level.lock() = None;
    connection.sessions.send_modify(|count| *count += 1);
    Ok(ServerDescription { told: callers, ..ServerDescription::read(revision, &result) })
}
