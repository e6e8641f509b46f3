//! The cache of rendered tool lists. Callers who have the same actions of an app share its fragment.
//!
//! Of many who lack the same entry at once, one makes it and the others wait.

use std::convert::Infallible;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::Arc;

use bytes::Bytes;
use mullion_surface::{ActionSet, View};
use quick_cache::Weighter;
use quick_cache::sync::Cache;

use crate::catalogue::CompiledApp;

/// The most bytes of rendered tools that are kept.
const CAPACITY: u64 = 64 << 20;
/// What an entry weighs besides its bytes.
const ENTRY_WEIGHT: usize = 256;
/// How many fragments' digests are kept.
const DIGESTS: usize = 100_000;
const EMPTY_DIGEST: u64 = 0;
/// How many directories of apps are kept.
const DIRECTORIES: usize = 10_000;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    app: u64,
    actions: ActionSet,
    view: View,
}

/// One app's tools, joined by commas.
pub(crate) type Fragment = Bytes;

/// Numbers, by the keyed hash of what they were worked out from.
type ByHash = Cache<u64, u64>;

#[derive(Clone)]
struct ByBytes;

impl Weighter<Key, Fragment> for ByBytes {
    fn weight(&self, _: &Key, fragment: &Fragment) -> u64 {
        (fragment.len() + ENTRY_WEIGHT) as u64
    }
}

pub(crate) struct ListCache {
    rendered: Cache<Key, Fragment, ByBytes>,
    /// Apart from the fragments, so that streams neither fill that cache nor depend on it.
    digests: ByHash,
    #[cfg(feature = "tokens")]
    costs: Cache<Key, Arc<[mullion_surface::Choice]>>,
    #[cfg(feature = "tokens")]
    prompt_tokens: ByHash,
    #[cfg(feature = "tokens")]
    text_tokens: ByHash,
    directories: Cache<u64, Option<Arc<str>>>,
    hasher: RandomState,
}

impl Default for ListCache {
    fn default() -> Self {
        Self {
            // Few estimated items means few shards, so that one large list still fits in a shard.
            rendered: Cache::with_weighter(128, CAPACITY, ByBytes),
            digests: Cache::new(DIGESTS),
            #[cfg(feature = "tokens")]
            costs: Cache::new(20_000),
            #[cfg(feature = "tokens")]
            prompt_tokens: Cache::new(DIGESTS),
            #[cfg(feature = "tokens")]
            text_tokens: Cache::new(DIRECTORIES),
            directories: Cache::new(DIRECTORIES),
            hasher: RandomState::new(),
        }
    }
}

impl ListCache {
    pub fn get(&self, compiled: &CompiledApp, actions: ActionSet, view: View) -> Fragment {
        let key = Key { app: compiled.id, actions, view };
        let Ok(fragment) =
            self.rendered.get_or_insert_with::<_, Infallible>(&key, || Ok(render(compiled, &key)));
        fragment
    }

    /// The digest of what [`get`](Self::get) gives, unless that is empty.
    pub fn digest(&self, compiled: &CompiledApp, actions: ActionSet, view: View) -> Option<u64> {
        let key = Key { app: compiled.id, actions, view };
        let digest = get_or_work_out(&self.digests, self.hash(&key), &|| {
            let fragment = self.rendered.peek(&key).unwrap_or_else(|| render(compiled, &key));
            if fragment.is_empty() { EMPTY_DIGEST } else { self.hash(fragment) }
        });
        (digest != EMPTY_DIGEST).then_some(digest)
    }

    /// The directory of apps that is written from `source`.
    pub fn directory(&self, source: impl Hash, write: impl FnOnce() -> Option<String>) -> Option<Arc<str>> {
        let write = || Ok::<_, std::convert::Infallible>(write().map(Arc::from));
        let Ok(directory) = self.directories.get_or_insert_with(&self.hash(source), write);
        directory
    }

    pub fn hash(&self, value: impl Hash) -> u64 {
        self.hasher.hash_one(value)
    }

    /// What the tools that [`get`](Self::get) gives cost a model.
    #[cfg(feature = "tokens")]
    pub fn prompt_tokens(&self, compiled: &CompiledApp, actions: ActionSet, view: View) -> usize {
        let key = Key { app: compiled.id, actions, view };
        get_or_work_out(&self.prompt_tokens, self.hash(&key), &|| {
            let tools = compiled.catalog.render(&key.actions, &key.view);
            mullion_surface::prompt_tokens(tools.iter().map(|tool| &*tool.json)) as u64
        }) as usize
    }

    #[cfg(feature = "tokens")]
    pub fn has_prompt_tokens(&self, compiled: &CompiledApp, actions: ActionSet, view: View) -> bool {
        self.prompt_tokens.get(&self.hash(Key { app: compiled.id, actions, view })).is_some()
    }

    #[cfg(feature = "tokens")]
    pub fn text_tokens(&self, text: &str) -> usize {
        let count = || mullion_surface::count_tokens(text) as u64;
        get_or_work_out(&self.text_tokens, self.hash(text), &count) as usize
    }

    /// What the actions cost in `view` and in each leaner form.
    #[cfg(feature = "tokens")]
    pub fn choices(
        &self,
        compiled: &CompiledApp,
        actions: ActionSet,
        view: View,
    ) -> Arc<[mullion_surface::Choice]> {
        let key = Key { app: compiled.id, actions, view };
        let count = || Ok(compiled.catalog.choices(&key.actions, &key.view).into());
        let Ok(choices) = self.costs.get_or_insert_with::<_, Infallible>(&key, count);
        choices
    }
}

fn get_or_work_out(cache: &ByHash, hash: u64, work_out: &dyn Fn() -> u64) -> u64 {
    let Ok(number) = cache.get_or_insert_with::<_, Infallible>(&hash, || Ok(work_out()));
    number
}

fn render(compiled: &CompiledApp, key: &Key) -> Fragment {
    join(compiled.catalog.render(&key.actions, &key.view).iter().map(|tool| tool.json.get()))
}

pub(crate) fn join<'a>(entries: impl Iterator<Item = &'a str>) -> Fragment {
    entries.collect::<Vec<_>>().join(",").into()
}
