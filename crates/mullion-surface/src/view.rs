//! How one request wants its list.

use std::sync::Arc;

use crate::{
    options::Form,
    set::{ActionId, ActionSet},
};

/// What a client's protocol revision accepts in a tool definition.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dialect {
    /// Up to 2025-11-25: `outputSchema` describes an object, and no top-level property is a boolean schema.
    Handshake,
    /// From 2026-07-28: any schema, but every `x-mcp-header` must be valid.
    #[default]
    Stateless,
}

/// What can differ from one request to the next, apart from the actions. It can be a cache key.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct View {
    /// The form of the list.
    pub form: Form,
    /// Whether a full group's action table is written in TOON.
    pub toon: bool,
    /// What the client accepts.
    pub dialect: Dialect,
    /// The actions to show with their compact description, if they have one.
    pub compact: ActionSet,
    /// An action that is listed alone, and what follows its description for this caller.
    pub note: Option<(ActionId, Arc<str>)>,
    /// Whether the client shows the pages of MCP Apps. If so, even `search` lists the actions that have one.
    pub shows_pages: bool,
    /// The actions to list once more under their own names, for pages alone. A host looks a page's call up by
    /// that name.
    pub for_pages: ActionSet,
    /// Whether a result may be cut. A part of one could not meet an `outputSchema`, so none is listed.
    pub may_cut_results: bool,
    /// Whether a group gives way to its actions, each with its [`Origin`](crate::Origin), as a gateway wants it.
    pub opens_groups: bool,
}

impl View {
    /// A view of `form`, without TOON, for the newest revision.
    pub fn new(form: Form) -> Self {
        Self { form, ..Self::default() }
    }

    /// Sets [`toon`](Self::toon).
    #[must_use]
    pub fn with_toon(self, toon: bool) -> Self {
        Self { toon, ..self }
    }

    /// Sets [`dialect`](Self::dialect).
    #[must_use]
    pub fn with_dialect(self, dialect: Dialect) -> Self {
        Self { dialect, ..self }
    }

    /// Sets [`compact`](Self::compact).
    #[must_use]
    pub fn with_compact(self, compact: ActionSet) -> Self {
        Self { compact, ..self }
    }

    /// Sets [`shows_pages`](Self::shows_pages).
    #[must_use]
    pub fn with_pages(self, shows_pages: bool) -> Self {
        Self { shows_pages, ..self }
    }
}
