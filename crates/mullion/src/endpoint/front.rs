//! The endpoint, as the wire layer sees it.

use std::sync::Arc;

use mullion_wire::{
    Changes, Implementation, Interest, Introduction, List, Listing, Method, Peer, Reply, Request, Revision,
    RpcError, Service,
};

use super::Endpoint;
use super::call::Road;
use super::core::Core;
use super::standing::{Asker, Standing};

pub(super) struct Front {
    pub core: Arc<Core>,
    /// Whom every HTTP request is taken for, if no credential is asked.
    #[cfg(feature = "http")]
    pub fixed: Option<crate::Caller>,
}

impl Front {
    pub fn new(endpoint: &Endpoint) -> Self {
        Self {
            core: endpoint.core.clone(),
            #[cfg(feature = "http")]
            fixed: None,
        }
    }
}

impl Service for Front {
    type Caller = Asker;

    fn identity(asker: &Asker) -> &str {
        asker.caller.identity()
    }

    async fn introduce(&self, asker: &Asker) -> Introduction {
        let Ok(standing) = Standing::new(&self.core, asker) else { return Introduction::default() };
        standing.settled().await.map(|standing| standing.introduce()).unwrap_or_default()
    }

    async fn list(&self, asker: &Asker, list: List, revision: Revision) -> Result<Listing, RpcError> {
        Standing::new(&self.core, asker)?.settled().await?.list(list, revision).await
    }

    async fn handle(&self, asker: &Asker, request: Request, peer: Peer) -> Result<Reply, RpcError> {
        let standing = Standing::new(&self.core, asker)?;
        match request.method {
            Method::CallTool { .. } => standing.call_tool(request, peer, Road::Direct).await,
            // Boxed, so that the rarer requests do not make every call's future larger.
            Method::Task { .. } => Box::pin(standing.operate_task(request, peer)).await,
            _ => Box::pin(async { standing.settled().await?.serve_content(request, peer).await }).await,
        }
    }

    async fn watch(
        &self,
        asker: &Asker,
        interest: Interest,
        revision: Revision,
    ) -> Result<Changes, RpcError> {
        super::watch::watch(&self.core, asker, interest, revision).await
    }

    fn implementation(&self) -> &Implementation {
        &self.core.implementation
    }
}
