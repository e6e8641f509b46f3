//! Streamable HTTP, with or without a session.

use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, HeaderValue, Method, StatusCode};
use parking_lot::Mutex;
use reqwest::Response;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout};

use super::events::Bookmark;
use super::link::{Context, Link, Outgoing, Pause};
use super::target::{Events, is_event_stream, read_body};
use super::{ClientError, HttpTarget, opening};
use crate::message::Message;
use crate::{RpcError, headers};

const MAX_ERROR_BYTES: usize = 64 * 1024;
const MAX_FAILED_RESUMPTIONS: usize = 3;
const DEFAULT_RETRY: Duration = Duration::from_millis(200);
const SHORTEST_RETRY: Duration = Duration::from_millis(20);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
const GOODBYE_PATIENCE: Duration = Duration::from_secs(1);

pub(super) struct Streamable {
    target: HttpTarget,
    session: Mutex<Option<HeaderValue>>,
    /// A session whose handshake is not finished, so that no call may use it yet.
    offered: Mutex<Option<HeaderValue>>,
    renewal: tokio::sync::Mutex<()>,
}

impl Streamable {
    pub fn new(target: HttpTarget) -> Self {
        Self { target, session: Mutex::default(), offered: Mutex::default(), renewal: Default::default() }
    }

    pub async fn send(&self, link: &Arc<Link>, outgoing: Outgoing) -> Result<(), ClientError> {
        let Outgoing { id, body, mut context } = outgoing;
        if id.is_some_and(|id| !link.table.lock().depart(id)) {
            return Ok(());
        }
        let mut may_renew = id.is_some() && matches!(context, Context::Session);
        let response = loop {
            let handshakes = if may_renew { *link.sessions.borrow() } else { 0 };
            let headers = match &mut context {
                Context::Stateless(headers) => std::mem::take(headers),
                Context::Initialize => HeaderMap::new(),
                Context::Initialized => session_headers(link, &self.offered),
                Context::Session => session_headers(link, &self.session),
            };
            let in_session = headers.contains_key(headers::SESSION_ID);
            let response = self.target.post(&self.target.url, headers, &body).await?;
            let status = response.status();
            if status.is_success() {
                break response;
            }
            let error = Box::pin(refusal(link, response, matches!(context, Context::Stateless(_)))).await;
            if std::mem::take(&mut may_renew) && in_session && is_forgotten(status, &error) {
                self.renew(link, handshakes).await?;
            } else if matches!(context, Context::Initialized) && status != StatusCode::UNAUTHORIZED {
                // Some servers take any notification amiss, and work all the same.
                *self.session.lock() = self.offered.lock().take();
                return Ok(());
            } else {
                return Err(error);
            }
        };
        match context {
            Context::Initialize => {
                let mut offered = response.headers().get(headers::SESSION_ID).cloned();
                offered.iter_mut().for_each(|session| session.set_sensitive(true));
                *self.offered.lock() = offered;
            }
            Context::Initialized => *self.session.lock() = self.offered.lock().take(),
            Context::Stateless(_) | Context::Session => {}
        }
        let Some(id) = id else { return Ok(()) };
        let resumable = !matches!(context, Context::Stateless(_));
        if is_event_stream(&response) {
            return Box::pin(self.read_stream(link, id, response, resumable)).await;
        }
        // Some servers answer on the session's own stream.
        if response.status() == StatusCode::ACCEPTED && matches!(context, Context::Session) {
            return Ok(());
        }
        let body = read_body(response, link.options.max_message_bytes).await?;
        link.receive(&body.ok_or_else(|| ClientError::Malformed(link.too_long()))?, Some(id));
        if link.table.lock().is_settled(id) {
            return Ok(());
        }
        Err(ClientError::Malformed("it is not a response to the request".to_owned()))
    }

    /// Reads a request's stream up to its response, and takes the stream up again if it breaks before.
    async fn read_stream(
        &self,
        link: &Arc<Link>,
        id: u64,
        response: Response,
        resumable: bool,
    ) -> Result<(), ClientError> {
        let mut events = Events::new(response, link.options.max_message_bytes, Bookmark::default());
        loop {
            let broken = loop {
                match events.next().await {
                    Ok(Some(event)) if event.is_message() => link.receive_line(&event.data, Some(id)),
                    Ok(Some(_)) => {}
                    Ok(None) => {
                        break ClientError::Interrupted("it ended the stream without answering".to_owned());
                    }
                    Err(error) => break error,
                }
                if link.table.lock().is_settled(id) {
                    events.drain();
                    return Ok(());
                }
            };
            let bookmark = std::mem::take(&mut events.parser.bookmark);
            if !resumable || bookmark.last_id.is_none() {
                return Err(broken);
            }
            events = self.resume(link, &bookmark).await.ok_or(broken)?;
        }
    }

    async fn resume(&self, link: &Link, bookmark: &Bookmark) -> Option<Events> {
        for _ in 0..MAX_FAILED_RESUMPTIONS {
            sleep(retry_delay(bookmark)).await;
            match self.open_stream(link, bookmark).await {
                Ok(events) => return Some(events),
                Err(ClientError::Status(400..=499, _)) => return None,
                Err(_) => {}
            }
        }
        None
    }

    async fn open_stream(&self, link: &Link, bookmark: &Bookmark) -> Result<Events, ClientError> {
        let mut headers = session_headers(link, &self.session);
        if let Some(Ok(id)) = bookmark.last_id.as_deref().map(HeaderValue::from_bytes) {
            headers.insert("last-event-id", id);
        }
        let response = self.target.get_events(headers).await?;
        Ok(Events::new(response, link.options.max_message_bytes, bookmark.clone()))
    }

    /// Opens a new session, unless there has been one since the count of `handshakes` was read.
    async fn renew(&self, link: &Arc<Link>, handshakes: u64) -> Result<(), ClientError> {
        let _alone = self.renewal.lock().await;
        if *link.sessions.borrow() != handshakes {
            return Ok(());
        }
        let failed =
            |error| ClientError::Unreachable(format!("it forgot the session and opened no other: {error}"));
        opening::initialize(link).await.map_err(failed)?;
        link.assume_changes();
        Ok(())
    }

    pub async fn end_session(&self, link: &Link) {
        let headers = session_headers(link, &self.session);
        if self.session.lock().take().is_some() {
            let delete = self.target.send(Method::DELETE, &self.target.url, headers, None);
            let _ = timeout(GOODBYE_PATIENCE, delete).await;
        }
    }

    /// Reads a session's own stream for as long as the server will have it.
    async fn follow_session(&self, link: &Arc<Link>, listening: &mut Option<oneshot::Sender<()>>) {
        let handshakes = *link.sessions.borrow();
        let (mut bookmark, mut pause, mut has_worked) = (Bookmark::default(), Pause::new(), false);
        loop {
            let opened_at = Instant::now();
            let opened = self.open_stream(link, &bookmark).await;
            if opened.is_ok() && bookmark.last_id.is_none() {
                link.assume_changes();
            }
            drop(listening.take());
            match opened {
                Ok(mut events) => {
                    has_worked = true;
                    while let Ok(Some(event)) = events.next().await {
                        if event.is_message() {
                            link.receive_line(&event.data, None);
                        }
                    }
                    bookmark = events.parser.bookmark;
                    if bookmark.retry.is_some() {
                        sleep(retry_delay(&bookmark)).await;
                        continue;
                    }
                }
                // It may be only the bookmark that the server has lost.
                Err(ClientError::Status(400..=499, _)) if bookmark.last_id.take().is_some() => {}
                Err(ClientError::Status(400 | 404, _)) if has_worked => {
                    let _ = timeout(link.options.start_timeout, self.renew(link, handshakes)).await;
                }
                Err(ClientError::Status(400 | 404..=406 | 501, _) | ClientError::Malformed(_)) => return,
                Err(_) => {}
            }
            pause.after(opened_at.elapsed()).await;
        }
    }
}

/// Keeps each session's own stream open, if the link is one of Streamable HTTP.
pub(super) async fn listen(link: Arc<Link>, listening: oneshot::Sender<()>) {
    let Some(http) = link.streamable() else { return };
    let mut listening = Some(listening);
    let mut sessions = link.sessions.subscribe();
    loop {
        tokio::select! {
            () = http.follow_session(&link, &mut listening) => {
                let _ = sessions.changed().await;
            }
            _ = sessions.changed() => {}
        }
    }
}

fn session_headers(link: &Link, session: &Mutex<Option<HeaderValue>>) -> HeaderMap {
    let mut map = HeaderMap::with_capacity(4);
    map.insert(headers::PROTOCOL_VERSION, HeaderValue::from_static(link.revision().as_str()));
    if let Some(session) = session.lock().clone() {
        map.insert(headers::SESSION_ID, session);
    }
    map
}

fn retry_delay(bookmark: &Bookmark) -> Duration {
    bookmark.retry.unwrap_or(DEFAULT_RETRY).clamp(SHORTEST_RETRY, LONGEST_RETRY)
}

/// What a response with a failing status means. Of its body only a JSON-RPC error is ever repeated.
pub(super) async fn refusal(link: &Link, response: Response, stateless: bool) -> ClientError {
    let status = response.status();
    if status.is_redirection() {
        let why = "only a 307 or 308 to the same origin is followed".to_owned();
        return ClientError::Status(status.as_u16(), why);
    }
    let body = read_body(response, MAX_ERROR_BYTES).await.ok().flatten().unwrap_or_default();
    let Ok(Message::Response { id, outcome: Err(error) }) = Message::parse(&body, link.options.max_depth)
    else {
        return ClientError::Status(status.as_u16(), String::new());
    };
    // A refusal of our credentials is not the caller's to act on.
    let is_about_us = matches!(status.as_u16(), 401 | 403)
        || (status == StatusCode::NOT_FOUND && !stateless && !is_from_handler(&error));
    if id.is_none() || is_about_us {
        return ClientError::Status(status.as_u16(), error.message);
    }
    ClientError::Rpc(error)
}

/// Some servers give 404 for a thing that a call did not find. That call ran, and must not be sent again.
fn is_from_handler(error: &RpcError) -> bool {
    let is_reserved = (-32768..=-32000).contains(&error.code);
    (!is_reserved || matches!(error.code, RpcError::INVALID_PARAMS | RpcError::RESOURCE_NOT_FOUND))
        && !error.message.to_ascii_lowercase().contains("session")
}

/// Whether a request was refused for its session. Servers that follow the SDKs' examples say so with a 400.
fn is_forgotten(status: StatusCode, error: &ClientError) -> bool {
    let blames_session = || {
        let why = error.to_string().to_ascii_lowercase();
        why.contains("session id") || why.contains("server not initialized")
    };
    let is_from_transport = matches!(error, ClientError::Status(..)) || error.has_code(-32000);
    matches!(error, ClientError::Status(404, _))
        || (status == StatusCode::BAD_REQUEST && is_from_transport && blames_session())
}
