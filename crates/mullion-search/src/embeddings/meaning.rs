//! A query's vector, and how it joins the lexical ranking.

use super::error::ModelError;
use super::model::{Fingerprint, Model};
use super::vector::Vector;
use crate::query::Query;
use crate::scopes::Scopes;

/// What a lexical score counts for beside a cosine. Scores are added rather than ranks, so where words explain
/// little of a query, meaning decides.
const LEXICAL_WEIGHT: f32 = 0.7;
/// The cosine below which a document with no word in common with the query is unrelated to it.
const RELATED: f32 = 0.2;

#[derive(Debug, Clone)]
pub(crate) struct Meaning {
    text: Box<str>,
    vector: Option<(Fingerprint, Vector)>,
}

impl Query {
    /// Makes searches rank by meaning too, in the indexes that `model` has embedded. This blocks for milliseconds.
    ///
    /// # Errors
    /// If the model fails. The query still searches lexically.
    pub fn embed(&mut self, model: &Model) -> Result<(), ModelError> {
        if !self.concepts.is_empty() {
            self.meaning.vector = Some((model.fingerprint(), model.embed(&self.meaning.text)?));
        }
        Ok(())
    }
}

impl Meaning {
    pub(crate) fn new(text: &str) -> Self {
        Self { text: text.into(), vector: None }
    }

    /// Turns each slot's lexical score into one that counts meaning too.
    pub(crate) fn fuse(&self, mut scores: Vec<f32>, scopes: &Scopes) -> Vec<f32> {
        let Some((model, query)) = &self.vector else { return scores };
        let mut cosines = vec![None; scores.len()];
        for scope in scopes.iter() {
            let Some(vectors) = scope.index.passages.vectors(*model) else { continue };
            for (document, slot) in scope.allowed() {
                if let Some(cosine) = cosines.get_mut(slot) {
                    *cosine = vectors.cosine(document, query).map(|cosine| cosine.max(0.0));
                }
            }
        }
        let Some(best_cosine) = cosines.iter().flatten().copied().reduce(f32::max) else { return scores };
        let best_score = scores.iter().copied().fold(f32::MIN_POSITIVE, f32::max);

        for (score, cosine) in scores.iter_mut().zip(cosines) {
            let lexical = *score;
            // A document that has no vector yet is taken to be as close in meaning as it is in words.
            let cosine = cosine.unwrap_or(lexical / best_score * best_cosine);
            if lexical > 0.0 || cosine >= RELATED {
                *score = cosine + LEXICAL_WEIGHT * lexical;
            }
        }
        scores
    }
}
