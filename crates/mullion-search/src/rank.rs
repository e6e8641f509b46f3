//! Orders the documents and picks the best.

use fixedbitset::FixedBitSet;

use crate::index::Index;
use crate::lexical;
use crate::query::Query;
use crate::scopes::{Found, Scopes};

/// A document that was found.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Hit {
    /// Its index's position among the scopes searched.
    pub scope: usize,
    /// Its position in that index.
    pub document: usize,
}

/// The best `limit` documents for `query`, best first.
///
/// A scope is an index and the documents in it that may be seen; one past the end of the set is hidden. Hidden
/// documents have no effect on the result. An action whose name (`name` or `app_name`) is the whole query comes
/// first, ties keep the order of the scopes and their documents, and what is unrelated to the query is left out.
pub fn search(query: &Query, scopes: &[(&Index, &FixedBitSet)], limit: usize) -> Vec<Hit> {
    let scopes = Scopes::new(scopes);
    let scores = lexical::scores(&query.concepts, &scopes);
    #[cfg(feature = "embeddings")]
    let scores = query.meaning.fuse(scores, &scopes);
    let scores = raise_names(scores, query, &scopes);
    best(scores, limit).filter_map(|slot| scopes.hit(slot)).collect()
}

/// Lifts the actions that the query names above the rest, and those it names to the letter above them.
fn raise_names(mut scores: Vec<f32>, query: &Query, scopes: &Scopes) -> Vec<f32> {
    let names: Vec<_> = query.squeezed_name.into_iter().chain([query.name]).collect();
    let found = scopes.look_up(&names);
    for name in 0..names.len() {
        let mut named = found.iter().filter(|found| found.term == name).flat_map(Found::slots).peekable();
        if named.peek().is_none() {
            continue;
        }
        let lift = scores.iter().copied().fold(0.0, f32::max) + 1.0;
        for slot in named {
            if let Some(score) = scores.get_mut(slot) {
                *score += lift;
            }
        }
    }
    scores
}

/// The slots with the highest scores above zero.
fn best(scores: Vec<f32>, limit: usize) -> impl Iterator<Item = usize> {
    let order = |a: &(usize, f32), b: &(usize, f32)| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0));
    let (mut ranked, mut bar) = (Vec::new(), 0.0);
    for (slot, score) in scores.into_iter().enumerate() {
        if score <= bar {
            continue;
        }
        ranked.push((slot, score));
        // Whatever comes later and does not beat the first that is cut can never be among the best.
        if ranked.len() / 2 > limit {
            bar = ranked.select_nth_unstable_by(limit, order).1.1;
            ranked.truncate(limit);
        }
    }
    ranked.sort_unstable_by(order);
    ranked.into_iter().take(limit).map(|(slot, _)| slot)
}
