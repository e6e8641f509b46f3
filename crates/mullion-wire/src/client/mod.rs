//! The client end: one model of a server, whatever its era and transport.

mod call;
mod draft;
mod error;
mod events;
mod exchange;
#[cfg(feature = "__fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod http;
mod http_sse;
mod inbound;
mod link;
mod list;
mod opening;
mod options;
mod outcome;
mod parking;
mod pipe;
mod roots;
mod subscriptions;
mod table;
mod target;
mod tasks;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::BoxStream;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::{Instant, timeout};

pub use error::ClientError;
pub use opening::Description;
pub use options::{ClientOptions, Dialect, Remark, Roots};
pub use target::{Credentials, HttpTarget, is_loopback};

use self::call::Call;
use self::draft::Draft;
use self::link::{Link, Opened};
use self::parking::Parking;
use self::roots::RootsGate;
use self::tasks::Tasks;
use crate::{Json, List, Peer, Reply, Request};

/// A connection to one server. Dropping it disconnects.
pub struct Client {
    link: Opened,
    description: Description,
    parking: Arc<Parking>,
    roots_gate: RootsGate,
    tasks: Tasks,
}

impl Client {
    /// Connects over a pair of streams that carry a message a line, such as a child's output and input.
    pub async fn over_pipe(
        reader: impl AsyncRead + Send + Unpin + 'static,
        writer: impl AsyncWrite + Send + Unpin + 'static,
        options: ClientOptions,
    ) -> Result<Self, ClientError> {
        opening::over_pipe(pipe::open(reader, writer, options)).await.map(Self::new)
    }

    /// Connects over Streamable HTTP or, if the server has only that, over HTTP+SSE.
    pub async fn over_http(target: HttpTarget, options: ClientOptions) -> Result<Self, ClientError> {
        opening::over_http(target, options).await.map(Self::new)
    }

    fn new((link, description): (Opened, Description)) -> Self {
        Self {
            link,
            description,
            parking: Arc::default(),
            roots_gate: RootsGate::default(),
            tasks: Tasks::default(),
        }
    }

    /// What the server said of itself.
    pub fn description(&self) -> &Description {
        &self.description
    }

    /// Relays a request of `peer`. Only `owner` hears of it or can resume it. Dropping the future cancels it.
    pub async fn request(&self, request: &Request, peer: &Peer, owner: &str) -> Result<Reply, ClientError> {
        Call { client: self, link: &self.link, request, peer, owner }.run().await
    }

    /// All pages of a list, or as many as the server gave by `deadline`. Only a failed first page is an error.
    pub async fn list(&self, list: List, deadline: Instant) -> Result<Vec<Json>, ClientError> {
        list::gather(&self.link, &self.description, list, deadline).await
    }

    /// Resolves when a list may have changed since this last resolved.
    pub async fn lists_changed(&self) {
        self.link.lists_changed.notified().await;
    }

    /// Subscribes to a resource. The stream gives its URI, or a part's, on each change, until the connection ends.
    pub async fn watch(&self, uri: String) -> BoxStream<'static, String> {
        subscriptions::watch(&self.link, uri).await
    }

    /// Whether the server says anything at all within `patience` of being asked.
    pub async fn is_responsive(&self, patience: Duration) -> bool {
        let heard = self.link.heard();
        let ping = if self.link.is_stateless() { "server/discover" } else { "ping" };
        let answered = async |method| {
            let answer = Draft::new(&self.link, method).start().result().await;
            matches!(answer, Ok(_) | Err(ClientError::Rpc(_) | ClientError::Malformed(_)))
        };
        let pinged = async {
            // Some servers ignore a method that they lack.
            matches!(timeout(patience / 2, answered(ping)).await, Ok(true))
                || answered(List::Tools.method()).await
        };
        timeout(patience, pinged).await.unwrap_or(false) || self.link.heard() != heard
    }

    /// Whether a call waits for its caller's answers, or a task is unfinished or has not been collected.
    pub fn is_waiting(&self) -> bool {
        // No short circuit: asking also clears expired tasks.
        self.tasks.any_live() | !self.parking.is_empty()
    }

    /// Whether the connection has ended.
    pub fn is_closed(&self) -> bool {
        self.link.ended.is_cancelled()
    }

    /// Resolves when the connection ends, with the reason.
    pub async fn closed(&self) -> String {
        self.link.ended.cancelled().await;
        self.link.table.lock().closed().unwrap_or_default().to_owned()
    }

    /// Ends the connection, and the HTTP session if there is one. Calls in flight fail with `reason`.
    pub async fn close(&self, reason: &str) {
        Link::close(&self.link, reason);
        if let Some(http) = self.link.streamable() {
            http.end_session(&self.link).await;
        }
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Client").field("description", &self.description).finish_non_exhaustive()
    }
}
