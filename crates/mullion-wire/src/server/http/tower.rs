//! The endpoint as a tower service.

use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::response::Response;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::Request;
use http_body::Body;

use super::admission::{Authenticate, HttpOptions};
use super::endpoint::Endpoint;
use crate::boxed_in_place;
use crate::server::state::Server;

/// An MCP endpoint, as a tower service. It answers at whatever path it is mounted.
pub struct HttpService<S: Authenticate>(pub(crate) Arc<Endpoint<S>>);

impl<S: Authenticate> Server<S> {
    /// This server as an HTTP endpoint, for [`serve`](crate::serve) or for any router.
    pub fn http(&self, options: HttpOptions) -> HttpService<S> {
        HttpService(Arc::new(Endpoint::new(self.clone(), options)))
    }
}

impl<S: Authenticate> HttpService<S> {
    /// Ends the notification streams, and waits a bounded time for calls whose clients have gone.
    ///
    /// [`serve`](crate::serve) does this itself. Any other graceful shutdown would wait for the streams forever.
    pub async fn drain(&self) {
        self.0.scope.drain(self.0.server.0.limits.drain_timeout).await;
    }

    /// The peer is passed beside the request, since an extension costs three allocations.
    pub(crate) fn respond<B>(
        &self,
        request: Request<B>,
        peer: Option<IpAddr>,
    ) -> BoxFuture<'static, Result<Response, Infallible>>
    where
        B: Body<Data = Bytes, Error: Send> + Send + Unpin + 'static,
    {
        let endpoint = Arc::clone(&self.0);
        boxed_in_place(|| async move { Ok(endpoint.respond(request, peer).await) })
    }
}

impl<S: Authenticate> Clone for HttpService<S> {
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
        self.respond(request, None)
    }
}
