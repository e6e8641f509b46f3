//! The endpoint, as the wire layer sees it.

use std::sync::Arc;

use mullion_wire::{
    Capabilities, Changes, Implementation, Interest, Introduction, List, Listing, Peer, Reply, Request,
    Revision, RpcError, Service,
};

use crate::decision::{AccessContext, Requester};
use crate::runtime::Runtime;
use crate::tool_list::ClientProfile;
use crate::{content, pipeline, tool_list};

pub(super) struct WireService {
    pub runtime: Arc<Runtime>,
    /// Whom every HTTP request is taken for, if no credential is asked.
    #[cfg(feature = "http")]
    pub fixed: Option<crate::Caller>,
}

impl WireService {
    pub fn new(runtime: &Arc<Runtime>) -> Self {
        Self {
            runtime: runtime.clone(),
            #[cfg(feature = "http")]
            fixed: None,
        }
    }

    async fn once_started(&self, requester: &Requester) -> Result<AccessContext, RpcError> {
        tool_list::wait_for_apps(AccessContext::new(&self.runtime, requester)?).await
    }
}

impl Service for WireService {
    type Caller = Requester;

    fn identity(requester: &Requester) -> &str {
        requester.caller.session_identity()
    }

    async fn introduce(&self, requester: &Requester) -> Introduction {
        let Ok(access) = self.once_started(requester).await else { return Introduction::default() };
        let mut introduction = content::introduce(&access, tool_list::tokens_for_instructions(&access)).await;
        pipeline::late_instructions::announce(&access, &mut introduction);
        introduction
    }

    async fn list(
        &self,
        requester: &Requester,
        list: List,
        revision: Revision,
        capabilities: &Capabilities,
    ) -> Result<Listing, RpcError> {
        let access = self.once_started(requester).await?;
        if list == List::Tools {
            return tool_list::list(&access, ClientProfile::new(revision, capabilities)).await;
        }
        let entries = Box::pin(content::list(&access, list)).await;
        Ok(if entries.is_empty() { Vec::new() } else { vec![entries] })
    }

    fn handle(
        &self,
        requester: &Requester,
        request: Request,
        peer: Peer,
    ) -> impl Future<Output = Result<Reply, RpcError>> {
        pipeline::handle(&self.runtime, requester, request, peer)
    }

    async fn watch(
        &self,
        requester: &Requester,
        interest: Interest,
        revision: Revision,
        capabilities: &Capabilities,
    ) -> Result<Changes, RpcError> {
        super::watch::watch(&self.runtime, requester, interest, ClientProfile::new(revision, capabilities))
            .await
    }

    fn implementation(&self) -> &Implementation {
        &self.runtime.implementation
    }
}
