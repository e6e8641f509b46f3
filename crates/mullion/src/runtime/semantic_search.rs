//! The model that lets search rank by meaning, once it is loaded.

use std::sync::{Arc, OnceLock};

use mullion_search::{Model, Query};
use tokio::sync::watch;

pub(crate) struct SemanticSearch {
    pub(super) is_wanted: bool,
    pub(super) model: OnceLock<Arc<Model>>,
    /// Holds the failure, if there is one, and ticks whenever an app has been embedded.
    pub(super) progress: watch::Sender<Option<String>>,
}

impl SemanticSearch {
    pub fn new(is_wanted: bool) -> Self {
        Self { is_wanted, model: OnceLock::new(), progress: watch::Sender::new(None) }
    }

    /// Gives `query` its vector, once the model is loaded. This blocks for milliseconds.
    pub fn embed(&self, mut query: Query) -> Query {
        if let Some(Err(error)) = self.model.get().map(|model| query.embed(model)) {
            crate::log::warning!(%error, "could not embed a query, so it is searched by its words");
        }
        query
    }
}
