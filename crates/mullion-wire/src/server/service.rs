//! What a server serves.

use crate::{
    Capabilities, Changes, Implementation, Interest, List, Listing, Peer, Reply, Request, Revision, RpcError,
};

/// The part of an MCP server that is not protocol. One implementation serves every revision and transport.
pub trait Service: Send + Sync + 'static {
    /// Who is asking.
    type Caller: Clone + Send + Sync + 'static;

    /// What session ids, request state and task ids are bound to. It outlasts any one token.
    fn identity(caller: &Self::Caller) -> &str;

    /// Answers `initialize` and `server/discover`.
    fn introduce(&self, caller: &Self::Caller) -> impl Future<Output = Introduction> + Send;

    /// A whole list. No cursor is ever issued.
    fn list(
        &self,
        caller: &Self::Caller,
        list: List,
        revision: Revision,
        capabilities: &Capabilities,
    ) -> impl Future<Output = Result<Listing, RpcError>> + Send;

    /// Serves one request. It is called again for each round of answers.
    fn handle(
        &self,
        caller: &Self::Caller,
        request: Request,
        peer: Peer,
    ) -> impl Future<Output = Result<Reply, RpcError>> + Send;

    /// The changes that concern `caller` from the moment this resolves. The stream ends with its credential.
    fn watch(
        &self,
        caller: &Self::Caller,
        interest: Interest,
        revision: Revision,
        capabilities: &Capabilities,
    ) -> impl Future<Output = Result<Changes, RpcError>> + Send;

    /// Names the server in results.
    fn implementation(&self) -> &Implementation;
}

/// What a server tells one caller about itself.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Introduction {
    /// Guidance for the agent.
    pub instructions: Option<String>,
    /// Whether to declare prompts, resources and completions besides tools and logging.
    pub beyond_tools: bool,
    /// Whether to declare tasks.
    pub tasks: bool,
}
