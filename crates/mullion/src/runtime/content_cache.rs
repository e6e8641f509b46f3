//! The compiled form of what callers' own instances list.

use std::sync::Arc;

use quick_cache::sync::Cache;

use crate::catalogue::{CompiledApp, Content};
use crate::provider::{Offer, Provider};

const OFFERS: usize = 1024;

/// By the app's id and the offer's address. Holding the offer keeps that address from being used again.
pub(crate) struct ContentCache(Cache<(u64, usize), (Arc<Offer>, Arc<Content>)>);

impl Default for ContentCache {
    fn default() -> Self {
        Self(Cache::new(OFFERS))
    }
}

impl ContentCache {
    pub fn get(&self, app: &CompiledApp, provider: &Arc<dyn Provider>, offer: Arc<Offer>) -> Arc<Content> {
        let key = (app.id, Arc::as_ptr(&offer).addr());
        if let Some((_, content)) = self.0.get(&key) {
            return content;
        }
        let sources = [(provider, &*offer)];
        let content =
            Arc::new(Content::new(app.slug.as_ref(), app.catalog.options(), &sources, &mut Vec::new()));
        self.0.insert(key, (offer, content.clone()));
        content
    }
}
