//! The lists that a server offers, and changes to them.

use bytes::Bytes;
use futures_util::stream::BoxStream;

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

/// A list in chunks that are already serialised. Each is one or more entries joined by commas, on one line.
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
