//! What a request is for.

use std::sync::Arc;

use mullion_surface::ActionId;

use crate::catalogue::CompiledApp;

/// Something of one app, which access is decided for.
#[derive(Clone)]
pub(crate) struct Target {
    pub app: Arc<CompiledApp>,
    pub item: Item,
}

#[derive(Clone)]
pub(crate) enum Item {
    Action(ActionId),
    /// By its local name.
    Prompt(String),
    /// By its URI, or its template.
    Resource(String),
    /// The app's instructions, and its lists of prompts and resources.
    Lists,
}

impl Target {
    pub fn action(&self) -> Option<ActionId> {
        match self.item {
            Item::Action(action) => Some(action),
            _ => None,
        }
    }

    /// The name that its provider knows it by.
    pub fn local_name(&self) -> &str {
        match &self.item {
            Item::Action(action) => self.app.catalog.action(*action).name(),
            Item::Prompt(name) | Item::Resource(name) => name,
            Item::Lists => "",
        }
    }
}
