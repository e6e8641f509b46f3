//! Orders the documents and picks the best.

use fixedbitset::FixedBitSet;

use crate::index::Index;
use crate::lexical;
use crate::query::Query;
use crate::scopes::{Hit, PostingList, Scopes};

/// The best `limit` documents for `query`, best first.
///
/// A scope is an index and the documents in it that may be seen; one past the end of the set is hidden. Hidden
/// documents have no effect on the result. An action whose name (`name` or `app_name`) is the whole query comes
/// first, ties keep the order of the scopes and their documents, and what is unrelated to the query is left out.
pub fn search(query: &Query, scopes: &[(&Index, &FixedBitSet)], limit: usize) -> Vec<Hit> {
    let scopes = Scopes::new(scopes);
    let scores = lexical::scores(&query.concepts, &scopes);
    #[cfg(feature = "embeddings")]
    let scores = crate::semantic::add_similarity(scores, query, &scopes);
    let scores = boost_names(scores, query, &scopes);
    best(scores, limit).filter_map(|slot| scopes.hit(slot)).collect()
}

/// Puts an action whose name is the query first. An exact match beats one that differs in case or separators.
fn boost_names(mut scores: Vec<f32>, query: &Query, scopes: &Scopes) -> Vec<f32> {
    let names: Vec<_> = query.normalized_name.into_iter().chain([query.name]).collect();
    let lists = scopes.look_up(&names);
    for name in 0..names.len() {
        let mut named = lists.iter().filter(|list| list.term == name).flat_map(PostingList::slots).peekable();
        if named.peek().is_none() {
            continue;
        }
        let boost = scores.iter().copied().fold(0.0, f32::max) + 1.0;
        for slot in named {
            if let Some(score) = scores.get_mut(slot) {
                *score += boost;
            }
        }
    }
    scores
}

/// The slots with the highest scores above zero.
fn best(scores: Vec<f32>, limit: usize) -> impl Iterator<Item = usize> {
    let order = |a: &(usize, f32), b: &(usize, f32)| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0));
    let (mut ranked, mut threshold) = (Vec::new(), 0.0);
    for (slot, score) in scores.into_iter().enumerate() {
        if score <= threshold {
            continue;
        }
        ranked.push((slot, score));
        // A later score must beat the best one that is dropped here.
        if ranked.len() / 2 > limit {
            threshold = ranked.select_nth_unstable_by(limit, order).1.1;
            ranked.truncate(limit);
        }
    }
    ranked.sort_unstable_by(order);
    ranked.into_iter().take(limit).map(|(slot, _)| slot)
}
