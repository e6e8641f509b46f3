//! Adds the similarity of embeddings to the lexical scores.

use crate::embeddings::{Fingerprint, Vector};
use crate::query::Query;
use crate::scopes::Scopes;
use crate::scores::Scores;

/// The weight of a lexical score beside a cosine. Scores are added rather than ranks, so the cosine decides when
/// few of a query's words match.
const LEXICAL_WEIGHT: f32 = 0.55;
/// A document that shares no word with the query is left out if its cosine is below this.
const MIN_COSINE: f32 = 0.15;
/// A document with this cosine fits the query, whatever words they share.
const FITTING_COSINE: f32 = 0.4;
/// How many of the best documents are compared with each other, and the weight of that beside a cosine.
const FEEDBACK_DOCUMENTS: usize = 30;
const FEEDBACK_WEIGHT: f32 = 0.3;

/// Combines each slot's lexical score with its cosine. Without an embedded query the scores are unchanged.
pub(crate) fn add_similarity(scores: &mut Scores, query: &Query, scopes: &Scopes) {
    let Some((model, query_vector)) = &query.embedding else { return };
    let mut cosines = vec![None; scores.by_slot.len()];
    for scope in scopes.iter() {
        let Some(vectors) = scope.index.passages.vectors(*model) else { continue };
        for (document, slot) in scope.allowed() {
            if let Some(cosine) = cosines.get_mut(slot) {
                *cosine = vectors.cosine(document, query_vector).map(|cosine| cosine.max(0.0));
            }
        }
    }
    let Some(best_cosine) = cosines.iter().flatten().copied().reduce(f32::max) else { return };
    let best_score = scores.highest().max(f32::MIN_POSITIVE);
    scores.fits |= best_cosine >= FITTING_COSINE;

    for (score, cosine) in scores.by_slot.iter_mut().zip(cosines) {
        let lexical = *score;
        // For a document that is not embedded yet, the cosine is estimated from the lexical score.
        let cosine = cosine.unwrap_or(lexical / best_score * best_cosine);
        if lexical > 0.0 || cosine >= MIN_COSINE {
            *score = cosine + LEXICAL_WEIGHT * lexical;
        }
    }
    add_feedback(scores, *model, scopes);
}

/// Pseudo-relevance feedback: of the best documents, one that resembles the others rises, and a chance match falls.
fn add_feedback(scores: &mut Scores, model: Fingerprint, scopes: &Scopes) {
    let with_vector = |slot| {
        let hit = scopes.hit(slot)?;
        Some((slot, scopes.iter().nth(hit.scope)?.index.passages.vectors(model)?.get(hit.document)?))
    };
    let best: Vec<(usize, Vector)> =
        scores.best(FEEDBACK_DOCUMENTS).into_iter().filter_map(with_vector).collect();
    let count = best.len() as f32;
    let resemblance =
        |vector: &Vector| best.iter().map(|(_, other)| vector.cosine(other)).sum::<f32>() / count;
    let resemblances: Vec<_> = best.iter().map(|(_, vector)| resemblance(vector)).collect();
    // Measured from the mean, so that a document with no vector loses nothing by it.
    let mean = resemblances.iter().sum::<f32>() / count;
    for ((slot, _), resemblance) in best.iter().zip(resemblances) {
        scores.update(*slot, |score| (score + FEEDBACK_WEIGHT * (resemblance - mean)).max(f32::MIN_POSITIVE));
    }
}
