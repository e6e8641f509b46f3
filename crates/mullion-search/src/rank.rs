//! Orders the documents and picks the best.

use fixedbitset::FixedBitSet;

use crate::index::Index;
use crate::lexical;
use crate::query::Query;
use crate::scopes::{Hit, PostingList, Scopes};
use crate::scores::Scores;

/// What is left of a deprecated action's score, so that its replacement comes before it.
const DEPRECATED_WEIGHT: f32 = 0.6;

/// What a search has found.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Ranking {
    /// The best documents, best first.
    pub hits: Vec<Hit>,
    /// How many hits there would be with no limit.
    pub total: usize,
    /// Whether any is likely to be what the query asks for. If not, they are only the nearest.
    pub fits: bool,
}

/// The best `limit` documents for `query`.
///
/// A scope is an index and the documents in it that may be seen; one past the end of the set is hidden. Hidden
/// documents have no effect on the result. An action whose name (`name` or `app_name`) is the whole query comes
/// first, ties keep the order of the scopes and their documents, and what is unrelated to the query is left out.
pub fn search(query: &Query, scopes: &[(&Index, &FixedBitSet)], limit: usize) -> Ranking {
    let scopes = Scopes::new(scopes);
    let mut scores = lexical::scores(&query.concepts, &scopes);
    #[cfg(feature = "embeddings")]
    crate::semantic::add_similarity(&mut scores, query, &scopes);
    for slot in scopes.deprecated() {
        scores.update(slot, |score| score * DEPRECATED_WEIGHT);
    }
    boost_names(&mut scores, query, &scopes);
    let total = scores.by_slot.iter().filter(|score| **score > 0.0).count();
    let hits = scores.best(limit).into_iter().filter_map(|slot| scopes.hit(slot)).collect();
    Ranking { hits, total, fits: scores.fits && total > 0 }
}

/// Puts an action whose name is the query first. An exact match beats one that differs in case or separators.
fn boost_names(scores: &mut Scores, query: &Query, scopes: &Scopes) {
    let names: Vec<_> = query.normalized_name.into_iter().chain([query.name]).collect();
    let lists = scopes.look_up(&names);
    for name in 0..names.len() {
        let mut named = lists.iter().filter(|list| list.term == name).flat_map(PostingList::slots).peekable();
        if named.peek().is_some() {
            let boost = scores.highest() + 1.0;
            named.for_each(|slot| scores.update(slot, |score| score + boost));
            scores.fits = true;
        }
    }
}
