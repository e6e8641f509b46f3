//! What a server serves.

use bytes::Bytes;
use futures_util::stream::BoxStream;
use serde::{Deserialize, Serialize};

use crate::{Peer, Reply, Request, Revision, RpcError};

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
    ) -> impl Future<Output = Result<Changes, RpcError>> + Send;

    /// Names the server in results.
    fn implementation(&self) -> &Implementation;
}

/// The name and version of a client or server.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Implementation {
    /// The program's name.
    pub name: String,
    /// The program's version.
    pub version: String,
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

/// One of the four lists.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum List {
    /// `tools/list`.
    Tools,
    /// `prompts/list`.
    Prompts,
    /// `resources/list`.
    Resources,
    /// `resources/templates/list`.
    Templates,
}

impl List {
    /// The method that asks for it.
    pub fn method(self) -> &'static str {
        match self {
            Self::Tools => "tools/list",
            Self::Prompts => "prompts/list",
            Self::Resources => "resources/list",
            Self::Templates => "resources/templates/list",
        }
    }

    /// The member of the result that holds it.
    pub fn member(self) -> &'static str {
        match self {
            Self::Tools => "tools",
            Self::Prompts => "prompts",
            Self::Resources => "resources",
            Self::Templates => "resourceTemplates",
        }
    }
}

/// A list in pieces that are already serialised. Each is one or more entries joined by commas, on one line.
pub type Listing = Vec<Bytes>;

/// The changes that a client wants to hear of.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Interest {
    /// Changes to its tool list.
    pub tools: bool,
    /// Changes to its prompt list.
    pub prompts: bool,
    /// Changes to its lists of resources and templates.
    pub resources: bool,
    /// Updates to these resources.
    pub uris: Vec<String>,
}

/// Something that a client may want to fetch again.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Change {
    /// The tool list changed.
    Tools,
    /// The prompt list changed.
    Prompts,
    /// The list of resources or of templates changed.
    Resources,
    /// The resource with this URI changed.
    Updated(String),
}

/// A stream of changes.
pub type Changes = BoxStream<'static, Change>;
