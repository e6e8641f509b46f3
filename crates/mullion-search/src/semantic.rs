//! Adds the similarity of embeddings to the lexical scores.

use crate::query::Query;
use crate::scopes::Scopes;

/// The weight of a lexical score beside a cosine. Scores are added rather than ranks, so the cosine decides when
/// few of a query's words match.
const LEXICAL_WEIGHT: f32 = 0.7;
/// A document that shares no word with the query is left out if its cosine is below this.
const MIN_COSINE: f32 = 0.2;

/// Each slot's lexical score combined with its cosine. Without an embedded query the scores are unchanged.
pub(crate) fn add_similarity(mut scores: Vec<f32>, query: &Query, scopes: &Scopes) -> Vec<f32> {
    let Some((model, query_vector)) = &query.embedding else { return scores };
    let mut cosines = vec![None; scores.len()];
    for scope in scopes.iter() {
        let Some(vectors) = scope.index.passages.vectors(*model) else { continue };
        for (document, slot) in scope.allowed() {
            if let Some(cosine) = cosines.get_mut(slot) {
                *cosine = vectors.cosine(document, query_vector).map(|cosine| cosine.max(0.0));
            }
        }
    }
    let Some(best_cosine) = cosines.iter().flatten().copied().reduce(f32::max) else { return scores };
    let best_score = scores.iter().copied().fold(f32::MIN_POSITIVE, f32::max);

    for (score, cosine) in scores.iter_mut().zip(cosines) {
        let lexical = *score;
        // For a document that is not embedded yet, the cosine is estimated from the lexical score.
        let cosine = cosine.unwrap_or(lexical / best_score * best_cosine);
        if lexical > 0.0 || cosine >= MIN_COSINE {
            *score = cosine + LEXICAL_WEIGHT * lexical;
        }
    }
    scores
}
