//! MCP Apps: finding the actions that a page belongs to, and those that it calls.

use foldhash::HashMap;

use super::Catalog;
use crate::{render::NamedAction, set::ActionId};

#[derive(Debug, Default)]
pub(super) struct Pages {
    actions_by_uri: HashMap<Box<str>, Vec<ActionId>>,
    /// The actions that a page may call, by their own names. Empty if the app has no page.
    callable: HashMap<Box<str>, ActionId>,
    hidden_from_model: Vec<ActionId>,
}

impl Pages {
    pub fn new(actions: &[NamedAction]) -> Self {
        let actions = || actions.iter().map(|named| &named.action).zip((0..).map(ActionId));
        let mut pages = Self::default();
        for (action, id) in actions() {
            if let Some(uri) = action.page() {
                pages.actions_by_uri.entry(uri.into()).or_default().push(id);
            }
            pages.hidden_from_model.extend((!action.is_visible_to_model()).then_some(id));
        }
        if !pages.actions_by_uri.is_empty() {
            let callable = actions().filter(|(action, _)| action.is_visible_to_page());
            pages.callable = callable.map(|(action, id)| (action.name().into(), id)).collect();
        }
        pages
    }
}

impl Catalog {
    /// Whether any action has an MCP Apps page.
    pub fn has_pages(&self) -> bool {
        !self.pages.actions_by_uri.is_empty()
    }

    /// The actions whose results the page at `uri` shows.
    pub fn actions_with_page(&self, uri: &str) -> &[ActionId] {
        self.pages.actions_by_uri.get(uri).map_or(&[], Vec::as_slice)
    }

    /// The actions that only pages are meant to call.
    pub fn hidden_from_model(&self) -> &[ActionId] {
        &self.pages.hidden_from_model
    }

    /// The action that one of the app's pages means by `name`. A page knows only its server's own names.
    pub fn find_for_page(&self, name: &str) -> Option<ActionId> {
        self.pages.callable.get(name).copied()
    }
}
