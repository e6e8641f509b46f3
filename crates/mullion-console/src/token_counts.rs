//! What tools cost in tokens. Counting is slow, so no page waits for much of it.

use std::sync::Arc;

use mullion::surface::prompt_tokens;
use mullion::{ListedTool, Listing};
use mullion_wire::background;
use quick_cache::sync::Cache;
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;

const MAX_TOOLS: usize = 20_000;
/// The most actions, over all forms, that are counted while a page waits.
const COUNTED_AT_ONCE: usize = 3000;

pub(crate) struct TokenCounts {
    /// By the digest of a tool's definition.
    tools: Cache<[u8; 32], usize>,
    background: Arc<Semaphore>,
}

impl Default for TokenCounts {
    fn default() -> Self {
        Self { tools: Cache::new(MAX_TOOLS), background: Arc::new(Semaphore::new(1)) }
    }
}

impl TokenCounts {
    pub fn of(&self, tool: &ListedTool) -> usize {
        let digest = Sha256::digest(tool.definition.get()).into();
        self.tools.get(&digest).unwrap_or_else(|| {
            let tokens = prompt_tokens([&*tool.definition]);
            self.tools.insert(digest, tokens);
            tokens
        })
    }

    /// Whether little of `listings` is left to count. If much is, that is begun in the background.
    pub fn are_at_hand<'a>(&self, listings: impl Iterator<Item = &'a Listing>) -> bool {
        let uncounted: Vec<_> =
            listings.flat_map(Listing::apps).filter(|app| !app.is_counted()).cloned().collect();
        if uncounted.iter().flat_map(|app| app.actions()).nth(COUNTED_AT_ONCE).is_none() {
            return true;
        }
        // One at a time. A page that finds it busy asks again shortly.
        if let Ok(permit) = self.background.clone().try_acquire_owned() {
            background::spawn(async move {
                for app in uncounted {
                    // Each by itself, so that a server that is stopping waits for one at most.
                    let _ = background::blocking(move || app.tokens()).await;
                }
                drop(permit);
            });
        }
        false
    }
}
