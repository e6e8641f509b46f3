//! The cache of rendered tool lists. Callers who have the same actions of an app share its piece.

use std::hash::{BuildHasher, Hash, RandomState};
#[cfg(feature = "tokens")]
use std::sync::Arc;

use bytes::Bytes;
use mullion_surface::{ActionSet, View};
use quick_cache::Weighter;
use quick_cache::sync::Cache;

use crate::catalogue::Served;

/// The most bytes of rendered tools that are kept.
const CAPACITY: u64 = 64 << 20;
/// What an entry weighs besides its bytes.
const ENTRY_WEIGHT: usize = 256;
/// How many pieces' digests are kept.
const DIGESTS: usize = 100_000;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    served: u64,
    actions: ActionSet,
    view: View,
}

/// One app's tools, joined by commas.
pub(crate) type Piece = Bytes;

#[derive(Clone)]
struct ByBytes;

impl Weighter<Key, Piece> for ByBytes {
    fn weight(&self, _: &Key, piece: &Piece) -> u64 {
        (piece.len() + ENTRY_WEIGHT) as u64
    }
}

pub(crate) struct Pieces {
    rendered: Cache<Key, Piece, ByBytes>,
    /// Apart from the pieces, so that streams neither fill that cache nor depend on it.
    digests: Cache<Key, Option<u64>>,
    #[cfg(feature = "tokens")]
    costs: Cache<Key, Arc<[mullion_surface::Choice]>>,
    hasher: RandomState,
}

impl Default for Pieces {
    fn default() -> Self {
        Self {
            // Few estimated items means few shards, so that one large list still fits in a shard.
            rendered: Cache::with_weighter(128, CAPACITY, ByBytes),
            digests: Cache::new(DIGESTS),
            #[cfg(feature = "tokens")]
            costs: Cache::new(20_000),
            hasher: RandomState::new(),
        }
    }
}

impl Pieces {
    pub fn get(&self, served: &Served, actions: ActionSet, view: View) -> Piece {
        let key = Key { served: served.id, actions, view };
        self.rendered.get(&key).unwrap_or_else(|| {
            let piece = render(served, &key);
            self.rendered.insert(key, piece.clone());
            piece
        })
    }

    /// The digest of what [`get`](Self::get) gives, unless that is empty.
    pub fn digest(&self, served: &Served, actions: ActionSet, view: View) -> Option<u64> {
        let key = Key { served: served.id, actions, view };
        self.digests.get(&key).unwrap_or_else(|| {
            let piece = self.rendered.peek(&key).unwrap_or_else(|| render(served, &key));
            let digest = (!piece.is_empty()).then(|| self.hash(piece));
            self.digests.insert(key, digest);
            digest
        })
    }

    pub fn hash(&self, value: impl Hash) -> u64 {
        self.hasher.hash_one(value)
    }

    /// What the actions cost in `view` and in each leaner form.
    #[cfg(feature = "tokens")]
    pub fn choices(&self, served: &Served, actions: ActionSet, view: View) -> Arc<[mullion_surface::Choice]> {
        let key = Key { served: served.id, actions, view };
        self.costs.get(&key).unwrap_or_else(|| {
            let choices: Arc<[_]> = served.catalog.choices(&key.actions, &key.view).into();
            self.costs.insert(key, choices.clone());
            choices
        })
    }
}

fn render(served: &Served, key: &Key) -> Piece {
    join(served.catalog.render(&key.actions, &key.view).iter().map(|tool| tool.json.get()))
}

pub(super) fn join<'a>(entries: impl Iterator<Item = &'a str>) -> Piece {
    entries.collect::<Vec<_>>().join(",").into()
}
