//! The client end: one model of a server, whatever its era and transport.
//!
//! From the bottom up: `connection` matches the server's messages to requests, `request` sends one request,
//! `handshake` finds the server's era, `transport` carries the bytes, and `call` relays a caller's request.

mod address;
mod backoff;
mod call;
mod caller_capabilities;
mod capabilities;
mod connect;
mod connection;
mod description;
mod era;
mod error;
#[cfg(feature = "__fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod handshake;
mod list;
mod options;
mod request;
mod results;
mod subscriptions;
mod transport;

use std::fmt;
use std::num::NonZeroU64;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::{Instant, timeout};

use self::call::context::{Call, CallState};
use self::connection::state::OwnedConnection;
use self::request::builder::RequestBuilder;
use self::transport::pipe;
use crate::{Json, List, Peer, Reply, Request, boxed_in_place};

pub use self::address::AddressScope;
pub use self::caller_capabilities::CallerCapabilities;
pub use self::description::ServerDescription;
pub use self::era::{Era, EraCache};
pub use self::error::ClientError;
pub use self::options::{ClientOptions, Diagnostic, Roots, SharedDuration};
pub use self::transport::challenge::Challenge;
pub use self::transport::credentials::Credentials;
pub use self::transport::probe::ConnectionProbe;
pub use self::transport::target::{HttpTarget, is_loopback};

/// A connection to one server. Dropping it disconnects.
pub struct Client {
    connection: OwnedConnection,
    state: CallState,
}

impl Client {
    /// Connects over a pair of streams with one message on each line, such as a child's output and input.
    pub async fn over_pipe(
        reader: impl AsyncRead + Send + Unpin + 'static,
        writer: impl AsyncWrite + Send + Unpin + 'static,
        options: ClientOptions,
    ) -> Result<Self, ClientError> {
        connect::over_pipe(pipe::open(Box::new(reader), Box::new(writer), options)).await.map(Self::new)
    }

    /// Connects over Streamable HTTP or, if the server has only that, over HTTP+SSE.
    pub async fn over_http(target: HttpTarget, options: ClientOptions) -> Result<Self, ClientError> {
        connect::over_http(target, options).await.map(Self::new)
    }

    fn new((connection, description): (OwnedConnection, ServerDescription)) -> Self {
        Self { connection, state: CallState::new(description) }
    }

    /// What the server said of itself.
    pub fn description(&self) -> &ServerDescription {
        &self.state.description
    }

    /// Numbers the process or session that answers now. A later one has a higher number, and an HTTP server
    /// without sessions has none.
    pub fn instance(&self) -> Option<NonZeroU64> {
        self.connection.instance()
    }

    /// Relays a request of `peer`. Only `owner` gets its notices or can resume it. Dropping the future cancels it.
    // Boxed, so that it is compiled with this crate, which is optimised for speed.
    #[inline(never)]
    pub fn request<'a>(
        &'a self,
        request: &'a Request,
        peer: &'a Peer,
        owner: &'a str,
    ) -> BoxFuture<'a, Result<Reply, ClientError>> {
        boxed_in_place(|| self.relay(request, peer, owner))
    }

    async fn relay(&self, request: &Request, peer: &Peer, owner: &str) -> Result<Reply, ClientError> {
        if self.must_reopen_for(peer) {
            let reason = "a caller has capabilities that it was not told of";
            Box::pin(self.close(reason)).await;
            return Err(ClientError::Unreachable(reason.to_owned()));
        }
        call::run(Call { connection: &self.connection, state: &self.state, request, peer, owner }).await
    }

    /// A stateless client may declare more with a later request than with its first. A session cannot be told so.
    fn must_reopen_for(&self, peer: &Peer) -> bool {
        let ClientOptions { callers, roots, .. } = &self.connection.options;
        let Some(told) = &self.state.description.told else { return false };
        if !capabilities::exceeds(peer.capabilities(), told, *roots) {
            return false;
        }
        callers.forget();
        !self.connection.requests.lock().has_calls()
    }

    /// If the server was told only what its callers can do, ends the connection after its calls, so that the next is told of everything.
    pub async fn reopen_with_all_capabilities(&self) {
        let callers = &self.connection.options.callers;
        if callers.get().is_some() {
            callers.forget();
            while !self.is_closed() && self.connection.requests.lock().has_calls() {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
            self.close("it may list more for a client that can do more").await;
        }
    }

    /// All pages of a list, or as many as the server gave by `deadline`. Only a failed first page is an error.
    pub async fn list(&self, list: List, deadline: Instant) -> Result<Vec<Json>, ClientError> {
        list::read_all(&self.connection, &self.state.description, list, deadline).await
    }

    /// Resolves when a list may have changed since this last resolved.
    pub async fn lists_changed(&self) {
        self.connection.lists_changed.notified().await;
    }

    /// Subscribes to a resource. The stream gives its URI, or a part's, on each change, until the connection ends.
    pub async fn watch(&self, uri: String) -> BoxStream<'static, String> {
        subscriptions::watch(&self.connection, uri).await
    }

    /// Whether the server sends anything at all within `time_limit` of being asked.
    pub async fn is_responsive(&self, time_limit: Duration) -> bool {
        let received = self.connection.received_count();
        let ping = if self.connection.is_stateless() { "server/discover" } else { "ping" };
        let answered = async |method| {
            let answer = RequestBuilder::new(&self.connection, method).start().result().await;
            matches!(answer, Ok(_) | Err(ClientError::Rpc(_) | ClientError::Malformed(_)))
        };
        let pinged = async {
            // Some servers ignore a method that they lack.
            matches!(timeout(time_limit / 2, answered(ping)).await, Ok(true))
                || answered(List::Tools.method()).await
        };
        timeout(time_limit, pinged).await.unwrap_or(false) || self.connection.received_count() != received
    }

    /// Whether a call waits for its caller's answers, or a task is unfinished or has not been collected.
    pub fn is_waiting(&self) -> bool {
        // No short circuit: asking also clears expired tasks.
        self.state.tasks.any_live() | !self.state.suspended.is_empty()
    }

    /// Whether `request` resumes one of those calls, or is about one of `owner`'s tasks.
    pub fn continues(&self, request: &Request, owner: &str) -> bool {
        call::continues(&self.state, request, owner)
    }

    /// Whether the connection has ended.
    pub fn is_closed(&self) -> bool {
        self.connection.ended.is_cancelled()
    }

    /// Resolves when the connection ends, with the reason.
    pub async fn closed(&self) -> String {
        self.connection.ended.cancelled().await;
        self.connection.requests.lock().closed().unwrap_or_default().to_owned()
    }

    /// Ends the connection, and the HTTP session if there is one. Calls in flight fail with `reason`.
    pub async fn close(&self, reason: &str) {
        self.connection.close(reason);
        self.connection.transport.end_session(&self.connection).await;
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Client").field("description", &self.state.description).finish_non_exhaustive()
    }
}
