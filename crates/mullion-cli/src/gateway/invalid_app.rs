//! Stands in for an entry of a list that cannot be used, so that it shows as a failed app.

use futures_util::{StreamExt, future, stream};
use mullion::provider::{BoxFuture, BoxStream, Offer, Peer, Permit, Provider, Reply, Request, RpcError};

pub(super) struct InvalidApp {
    pub reason: String,
}

impl Provider for InvalidApp {
    fn start(&self) -> BoxStream<'static, Result<Offer, String>> {
        stream::iter([Err(self.reason.clone())]).boxed()
    }

    fn serve(&self, _: Permit, _: Request, _: Peer) -> BoxFuture<'_, Result<Reply, RpcError>> {
        Box::pin(future::ready(Err(RpcError::internal(self.reason.clone()))))
    }
}
