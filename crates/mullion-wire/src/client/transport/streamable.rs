//! Streamable HTTP, with or without a session.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use parking_lot::Mutex;
use reqwest::Response;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout};

use super::body::{EventStream, is_event_stream, read_body_for};
use super::events::ResumePoint;
use super::status;
use super::target::HttpTarget;
use crate::client::backoff::Backoff;
use crate::client::connection::inbound;
use crate::client::connection::state::{Connection, MessageKind, Outgoing, Sending, Transport};
use crate::client::error::ClientError;
use crate::client::handshake;
use crate::concurrency::Backlog;
use crate::protocol::headers;

const MAX_FAILED_RESUMPTIONS: usize = 3;
const DEFAULT_RETRY: Duration = Duration::from_millis(200);
const SHORTEST_RETRY: Duration = Duration::from_millis(20);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
const DELETE_TIMEOUT: Duration = Duration::from_secs(1);

pub(crate) struct Streamable {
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

    fn take_offered_session(&self, connection: &Connection) {
        let offered = self.offered.lock().take();
        if offered.is_some() {
            connection.begin_instance();
        }
        *self.session.lock() = offered;
    }

    async fn post(&self, connection: &Arc<Connection>, outgoing: Outgoing) -> Result<(), ClientError> {
        let Outgoing { id, body, mut kind } = outgoing;
        if id.is_some_and(|id| !connection.requests.lock().mark_sent(id)) {
            return Ok(());
        }
        let mut may_renew = id.is_some() && matches!(kind, MessageKind::Session);
        let response = loop {
            let handshakes = if may_renew { *connection.sessions.borrow() } else { 0 };
            let headers = match &mut kind {
                MessageKind::Stateless(headers) => std::mem::take(headers),
                MessageKind::Initialize => HeaderMap::new(),
                MessageKind::Initialized => session_headers(connection, &self.offered),
                MessageKind::Session => session_headers(connection, &self.session),
            };
            let in_session = headers.contains_key(headers::SESSION_ID);
            let response = self.target.post(&self.target.url, headers, &body).await?;
            let status = response.status();
            if status.is_success() {
                break response;
            }
            let error =
                Box::pin(status::error_of(connection, response, matches!(kind, MessageKind::Stateless(_))))
                    .await;
            if std::mem::take(&mut may_renew) && in_session && is_session_lost(status, &error) {
                Box::pin(self.renew(connection, handshakes)).await?;
            } else if matches!(kind, MessageKind::Initialized) && status != StatusCode::UNAUTHORIZED {
                // Some servers answer any notification with an error, and work all the same.
                self.take_offered_session(connection);
                return Ok(());
            } else {
                return Err(error);
            }
        };
        match kind {
            MessageKind::Initialize => {
                let mut offered = response.headers().get(headers::SESSION_ID).cloned();
                if let Some(session) = &mut offered {
                    session.set_sensitive(true);
                }
                *self.offered.lock() = offered;
            }
            MessageKind::Initialized => self.take_offered_session(connection),
            MessageKind::Stateless(_) | MessageKind::Session => {}
        }
        let Some(id) = id else { return Ok(()) };
        let resumable = !matches!(kind, MessageKind::Stateless(_));
        if is_event_stream(&response) {
            return Box::pin(self.read_stream(connection, id, response, resumable)).await;
        }
        // Some servers answer on the session's own stream.
        if response.status() == StatusCode::ACCEPTED && matches!(kind, MessageKind::Session) {
            return Ok(());
        }
        let body =
            read_body_for(backlog_of(connection, id), response, connection.options.max_message_bytes).await?;
        inbound::receive(
            connection,
            body.ok_or_else(|| ClientError::Malformed(connection.too_long()))?,
            Some(id),
        );
        if connection.requests.lock().is_complete(id) {
            return Ok(());
        }
        Err(ClientError::Malformed("it is not a response to the request".to_owned()))
    }

    /// Reads a request's stream up to its response, and resumes the stream if it breaks before that.
    async fn read_stream(
        &self,
        connection: &Arc<Connection>,
        id: u64,
        response: Response,
        resumable: bool,
    ) -> Result<(), ClientError> {
        let mut events =
            EventStream::new(response, connection.options.max_message_bytes, ResumePoint::default())?;
        loop {
            events = events.for_caller(backlog_of(connection, id));
            let broken = loop {
                match events.next().await {
                    Ok(Some(event)) if event.is_message() => {
                        inbound::receive_line(connection, event.data, Some(id))
                    }
                    Ok(Some(_)) => {}
                    Ok(None) => {
                        break ClientError::Interrupted("it ended the stream without answering".to_owned());
                    }
                    Err(error) => break error,
                }
                if connection.requests.lock().is_complete(id) {
                    events.drain();
                    return Ok(());
                }
            };
            let resume_point = std::mem::take(&mut events.parser.resume_point);
            if !resumable || resume_point.last_id.is_none() {
                return Err(broken);
            }
            events = self.resume(connection, &resume_point).await.ok_or(broken)?;
        }
    }

    async fn resume(&self, connection: &Connection, resume_point: &ResumePoint) -> Option<EventStream> {
        for _ in 0..MAX_FAILED_RESUMPTIONS {
            sleep(retry_delay(resume_point)).await;
            match self.open_stream(connection, resume_point).await {
                Ok(events) => return Some(events),
                Err(ClientError::Status(400..=499, _)) => return None,
                Err(_) => {}
            }
        }
        None
    }

    async fn open_stream(
        &self,
        connection: &Connection,
        resume_point: &ResumePoint,
    ) -> Result<EventStream, ClientError> {
        let mut headers = session_headers(connection, &self.session);
        if let Some(Ok(id)) = resume_point.last_id.as_deref().map(HeaderValue::from_bytes) {
            headers.insert("last-event-id", id);
        }
        let response = self.target.get_events(headers).await?;
        EventStream::new(response, connection.options.max_message_bytes, resume_point.clone())
    }

    /// Opens a new session, unless there has been one since the count of `handshakes` was read.
    async fn renew(&self, connection: &Arc<Connection>, handshakes: u64) -> Result<(), ClientError> {
        let _alone = self.renewal.lock().await;
        if *connection.sessions.borrow() != handshakes {
            return Ok(());
        }
        let failed =
            |error| ClientError::Unreachable(format!("it forgot the session and opened no other: {error}"));
        handshake::initialize(connection).await.map_err(failed)?;
        connection.assume_changes();
        Ok(())
    }

    async fn delete_session(&self, connection: &Connection) {
        let headers = session_headers(connection, &self.session);
        if self.session.lock().take().is_some() {
            let delete = self.target.send(Method::DELETE, &self.target.url, headers, None);
            let _ = timeout(DELETE_TIMEOUT, delete).await;
        }
    }

    /// Reads a session's own stream for as long as the server offers one.
    async fn follow_session(
        &self,
        connection: &Arc<Connection>,
        listening: &mut Option<oneshot::Sender<()>>,
    ) {
        let handshakes = *connection.sessions.borrow();
        let (mut resume_point, mut backoff, mut has_worked) = (ResumePoint::default(), Backoff::new(), false);
        loop {
            let opened_at = Instant::now();
            let opened = self.open_stream(connection, &resume_point).await;
            if opened.is_ok() && resume_point.last_id.is_none() {
                connection.assume_changes();
            }
            drop(listening.take());
            match opened {
                Ok(mut events) => {
                    has_worked = true;
                    while let Ok(Some(event)) = events.next().await {
                        if event.is_message() {
                            inbound::receive_line(connection, event.data, None);
                        }
                    }
                    resume_point = events.parser.resume_point;
                    if resume_point.retry.is_some() {
                        sleep(retry_delay(&resume_point)).await;
                        continue;
                    }
                }
                // The server may have lost only the event id.
                Err(ClientError::Status(400..=499, _)) if resume_point.last_id.take().is_some() => {}
                Err(ClientError::Status(400 | 404, _)) if has_worked => {
                    let _ =
                        timeout(connection.options.start_timeout, self.renew(connection, handshakes)).await;
                }
                Err(ClientError::Status(400 | 404..=406 | 501, _) | ClientError::Malformed(_)) => return,
                Err(_) => {}
            }
            backoff.wait(opened_at.elapsed()).await;
        }
    }
}

impl Transport for Streamable {
    fn send(self: Arc<Self>, connection: Arc<Connection>, outgoing: Outgoing) -> Sending {
        Box::pin(async move { self.post(&connection, outgoing).await })
    }

    fn is_streamable_http(&self) -> bool {
        true
    }

    fn listen(self: Arc<Self>, connection: &Arc<Connection>, listening: oneshot::Sender<()>) {
        connection.spawn(follow_sessions(self, connection.clone(), listening));
    }

    fn end_session<'a>(&'a self, connection: &'a Connection) -> BoxFuture<'a, ()> {
        Box::pin(self.delete_session(connection))
    }
}

/// Keeps each session's own stream open.
async fn follow_sessions(http: Arc<Streamable>, connection: Arc<Connection>, listening: oneshot::Sender<()>) {
    let mut listening = Some(listening);
    let mut sessions = connection.sessions.subscribe();
    loop {
        tokio::select! {
            () = http.follow_session(&connection, &mut listening) => {
                let _ = sessions.changed().await;
            }
            _ = sessions.changed() => {}
        }
    }
}

fn backlog_of(connection: &Connection, id: u64) -> Backlog {
    connection.requests.lock().get(id).map(|pending| pending.backlog.clone()).unwrap_or_default()
}

fn session_headers(connection: &Connection, session: &Mutex<Option<HeaderValue>>) -> HeaderMap {
    let mut map = HeaderMap::with_capacity(4);
    map.insert(headers::PROTOCOL_VERSION, HeaderValue::from_static(connection.revision().as_str()));
    if let Some(session) = session.lock().clone() {
        map.insert(headers::SESSION_ID, session);
    }
    map
}

fn retry_delay(resume_point: &ResumePoint) -> Duration {
    resume_point.retry.unwrap_or(DEFAULT_RETRY).clamp(SHORTEST_RETRY, LONGEST_RETRY)
}

/// Whether a request was refused for its session. Servers that follow the SDKs' examples say so with a 400.
fn is_session_lost(status: StatusCode, error: &ClientError) -> bool {
    let blames_session = || {
        let why = error.to_string().to_ascii_lowercase();
        why.contains("session id") || why.contains("server not initialized")
    };
    let is_from_transport = matches!(error, ClientError::Status(..)) || error.has_code(-32000);
    matches!(error, ClientError::Status(404, _))
        || (status == StatusCode::BAD_REQUEST && is_from_transport && blames_session())
}
