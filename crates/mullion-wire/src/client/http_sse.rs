//! HTTP+SSE: one stream from the server, and a POST for each message to it.

use std::sync::Arc;

use http::{HeaderMap, StatusCode};
use url::Url;

use super::events::Bookmark;
use super::link::{Link, Opened, Outgoing, Transport};
use super::target::{Events, read_body};
use super::{ClientError, ClientOptions, HttpTarget};
use crate::lines::Line;

const MAX_RECEIPT_BYTES: usize = 4096;

pub(super) struct HttpSse {
    target: HttpTarget,
    endpoint: Url,
}

impl HttpSse {
    pub async fn send(&self, link: &Link, outgoing: Outgoing) -> Result<(), ClientError> {
        if outgoing.id.is_some_and(|id| !link.table.lock().depart(id)) {
            return Ok(());
        }
        let response = self.target.post(&self.endpoint, HeaderMap::new(), &outgoing.body).await?;
        match response.status() {
            status if status.is_success() => {
                // Reading the receipt frees the connection for the next message.
                let _ = read_body(response, MAX_RECEIPT_BYTES).await;
                Ok(())
            }
            StatusCode::NOT_FOUND => {
                let reason = "it forgot the session";
                if let Some(id) = outgoing.id {
                    link.table.lock().settle(id, Err(ClientError::Unreachable(reason.to_owned())));
                }
                link.close(reason);
                Err(ClientError::Unreachable(reason.to_owned()))
            }
            _ => Err(super::http::refusal(link, response, false).await),
        }
    }
}

pub(super) async fn open(target: HttpTarget, options: ClientOptions) -> Result<Opened, ClientError> {
    let response = target.get_events(HeaderMap::new()).await?;
    let mut events = Events::new(response, options.max_message_bytes, Bookmark::default());
    let endpoint = loop {
        let event = events.next().await?.ok_or_else(|| malformed("the stream named no endpoint"))?;
        if let (b"endpoint", Line::Whole(endpoint)) = (&*event.name, &event.data) {
            break endpoint_of(&target.url, endpoint)?;
        }
    };
    let link = Link::open(Transport::HttpSse(Box::new(HttpSse { target, endpoint })), options);
    link.spawn(read(link.clone(), events));
    Ok(link)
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

async fn read(link: Arc<Link>, mut events: Events) {
    while let Ok(Some(event)) = events.next().await {
        if event.is_message() {
            link.receive_line(&event.data, None);
        }
    }
    link.close("its event stream ended");
}
