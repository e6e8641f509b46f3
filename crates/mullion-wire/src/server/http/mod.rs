//! The Streamable HTTP transport.

mod body;
mod checks;
mod endpoint;
mod guard;
mod listener;
#[cfg_attr(not(feature = "client"), path = "no_replicas.rs")]
mod replicas;
mod respond;
mod route;

use std::convert::Infallible;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::response::Response;
use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::Request;
use http::request::Parts;
use http_body::Body;

use self::endpoint::Endpoint;
pub use self::guard::{HttpOptions, Refusal};
pub use self::listener::serve;
use super::Server;
use crate::Service;

/// A [`Service`] that can tell who sent an HTTP request.
pub trait Authenticate: Service {
    /// The caller behind `request`. It is asked for every request, before the body is read.
    fn authenticate(&self, request: &Parts) -> impl Future<Output = Result<Self::Caller, Refusal>> + Send;
}

/// An MCP endpoint, as a tower service. It answers at whatever path it is mounted.
pub struct HttpService<S>(Arc<Endpoint<S>>);

impl<S: Authenticate> Server<S> {
    /// This server as an HTTP endpoint, for [`serve`] or for any router.
    pub fn http(&self, options: HttpOptions) -> HttpService<S> {
        HttpService(Arc::new(Endpoint::new(self.clone(), options)))
    }
}

impl<S> HttpService<S> {
    /// Ends the notification streams, and waits a bounded time for calls whose clients have gone.
    ///
    /// [`serve`] does this itself. Any other graceful shutdown would wait for the streams forever.
    pub async fn drain(&self) {
        self.0.lifetime.drain(self.0.server.0.limits.drain_timeout).await;
    }
}

impl<S> Clone for HttpService<S> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<S, B> tower_service::Service<Request<B>> for HttpService<S>
where
    S: Authenticate,
    B: Body<Data = Bytes, Error: Send> + Send + Unpin + 'static,
{
    type Response = Response;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let endpoint = Arc::clone(&self.0);
        async move { Ok(endpoint.respond(request).await.unwrap_or_else(|refused| *refused)) }.boxed()
    }
}
