//! HTTP+SSE: one stream from the server, and a POST for each message to it.

use std::sync::Arc;

use http::{HeaderMap, StatusCode};
use url::Url;

use super::body::{EventStream, read_body};
use super::events::ResumePoint;
use super::status;
use super::target::HttpTarget;
use crate::client::connection::inbound;
use crate::client::connection::state::{Connection, Outgoing, OwnedConnection, Sending, Transport};
use crate::client::error::ClientError;
use crate::client::options::ClientOptions;
use crate::rpc::lines::Line;

const MAX_ACKNOWLEDGEMENT_BYTES: usize = 4096;

struct HttpSse {
    target: HttpTarget,
    endpoint: Url,
}

impl HttpSse {
    async fn post(&self, connection: &Connection, outgoing: Outgoing) -> Result<(), ClientError> {
        if outgoing.id.is_some_and(|id| !connection.requests.lock().mark_sent(id)) {
            return Ok(());
        }
        let response = self.target.post(&self.endpoint, HeaderMap::new(), &outgoing.body).await?;
        match response.status() {
            status if status.is_success() => {
                // Reading the body frees the connection for the next message.
                let _ = read_body(response, MAX_ACKNOWLEDGEMENT_BYTES).await;
                Ok(())
            }
            StatusCode::NOT_FOUND => {
                let reason = "it forgot the session";
                if let Some(id) = outgoing.id {
                    connection.requests.lock().complete(id, Err(ClientError::Unreachable(reason.to_owned())));
                }
                connection.close(reason);
                Err(ClientError::Unreachable(reason.to_owned()))
            }
            _ => Err(status::error_of(connection, response, false).await),
        }
    }
}

impl Transport for HttpSse {
    fn send(self: Arc<Self>, connection: Arc<Connection>, outgoing: Outgoing) -> Sending {
        Box::pin(async move { self.post(&connection, outgoing).await })
    }
}

pub(crate) async fn open(target: HttpTarget, options: ClientOptions) -> Result<OwnedConnection, ClientError> {
    let response = target.get_events(HeaderMap::new()).await?;
    let mut events = EventStream::new(response, options.max_message_bytes, ResumePoint::default())?;
    let endpoint = loop {
        let event = events.next().await?.ok_or_else(|| malformed("the stream named no endpoint"))?;
        if let (b"endpoint", Line::Whole(endpoint)) = (&*event.name, event.data) {
            break endpoint_of(&target.url, &endpoint)?;
        }
    };
    let connection = Connection::open(Arc::new(HttpSse { target, endpoint }), options);
    connection.spawn(read(connection.clone(), events));
    Ok(connection)
}

fn endpoint_of(stream: &Url, named: &[u8]) -> Result<Url, ClientError> {
    let endpoint = str::from_utf8(named).ok().and_then(|named| stream.join(named).ok());
    let endpoint = endpoint.ok_or_else(|| malformed("the stream's endpoint is not a URL"))?;
    if endpoint.origin() != stream.origin() {
        return Err(malformed("the stream's endpoint is on another origin"));
    }
    Ok(endpoint)
}

fn malformed(why: &str) -> ClientError {
    ClientError::Malformed(why.to_owned())
}

async fn read(connection: Arc<Connection>, mut events: EventStream) {
    while let Ok(Some(event)) = events.next().await {
        if event.is_message() {
            inbound::receive_line(&connection, event.data, None);
        }
    }
    connection.close("its event stream ended");
}
