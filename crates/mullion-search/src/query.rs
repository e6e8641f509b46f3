//! A query, split into the concepts that it mentions.

use foldhash::HashSet;

#[cfg(feature = "embeddings")]
use crate::embeddings::{Fingerprint, Model, ModelError, Vector};
use crate::english::{importance, is_stop_word, spelled_out, synonyms};
use crate::term::Term;

/// The weight of a synonym. The word itself has 1.
const SYNONYM_WEIGHT: f32 = 0.7;
/// In a query of more words than this, synonyms count for less: some of so many would match any document.
const SHORT_QUERY_WORDS: f32 = 3.0;

/// A request in everyday words, or an action's name.
#[derive(Debug, Clone)]
pub struct Query {
    pub(crate) concepts: Vec<Concept>,
    pub(crate) name: Term,
    pub(crate) normalized_name: Option<Term>,
    #[cfg(feature = "embeddings")]
    text: Box<str>,
    /// The query's vector, and the model that made it.
    #[cfg(feature = "embeddings")]
    pub(crate) embedding: Option<(Fingerprint, Vector)>,
}

/// The query is longer than [`Query::MAX_CHARS`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(
    "the query is longer than {} characters; say in a sentence what the tool should do",
    Query::MAX_CHARS
)]
#[non_exhaustive]
pub struct QueryTooLong;

/// A word or phrase of a query, with its synonyms. A document scores once for it, by its best term.
#[derive(Debug, Clone, Default)]
pub(crate) struct Concept {
    /// The word as the query has it; none for a phrase such as "look up".
    pub(crate) literal: Option<Term>,
    /// A stop word only chooses between names that match otherwise.
    pub(crate) is_stop_word: bool,
    /// How much it says about what is wanted, from 0 to 1.
    pub(crate) importance: f32,
    /// It has a capital or a digit, so it may be an argument, such as "Tokyo", which no action would mention.
    pub(crate) may_be_value: bool,
    /// Synonyms and prefixes, each with its weight.
    alternatives: Vec<(Term, f32)>,
}

impl Concept {
    /// Its terms with their weights, the literal one first.
    pub(crate) fn terms(&self) -> impl Iterator<Item = (Term, f32)> {
        self.literal.map(|term| (term, 1.0)).into_iter().chain(self.alternatives.iter().copied())
    }
}

impl Query {
    /// The length of the longest query, in characters.
    pub const MAX_CHARS: usize = 2000;

    /// Reads a request.
    ///
    /// # Errors
    /// If it is longer than [`Query::MAX_CHARS`].
    pub fn new(text: &str) -> Result<Self, QueryTooLong> {
        if text.chars().nth(Self::MAX_CHARS).is_some() {
            return Err(QueryTooLong);
        }
        Ok(Self {
            concepts: concepts(text),
            name: Term::name(text),
            normalized_name: Term::normalized_name(text),
            #[cfg(feature = "embeddings")]
            text: text.into(),
            #[cfg(feature = "embeddings")]
            embedding: None,
        })
    }

    /// Makes searches rank by meaning too, in the indexes that `model` has embedded. This blocks for milliseconds.
    ///
    /// # Errors
    /// If the model fails. The query still searches lexically.
    #[cfg(feature = "embeddings")]
    pub fn embed(&mut self, model: &Model) -> Result<(), ModelError> {
        if !self.concepts.is_empty() {
            self.embedding = Some((model.fingerprint(), model.embed(&self.text)?));
        }
        Ok(())
    }
}

fn concepts(text: &str) -> Vec<Concept> {
    let words = spelled_out(text);
    let terms: Vec<Term> = words.iter().map(|word| Term::word(word)).collect();
    let length = words.iter().filter(|word| !is_stop_word(word)).count() as f32;
    let weight = SYNONYM_WEIGHT * (SHORT_QUERY_WORDS / length).min(1.0);
    let weighted_synonyms = |phrase: &[Term]| synonyms(phrase).iter().map(|&term| (term, weight));

    let singles = words.iter().zip(&terms).map(|(word, &term)| {
        if is_stop_word(word) {
            return Concept {
                literal: Some(Term::stop_word(word)),
                is_stop_word: true,
                importance: 1.0,
                ..Concept::default()
            };
        }
        Concept {
            literal: Some(term),
            is_stop_word: false,
            importance: importance(term),
            may_be_value: !word.bytes().all(|byte| byte.is_ascii_lowercase()) || !text.contains(word),
            alternatives: weighted_synonyms(&[term]).chain(Term::prefixes(word)).collect(),
        }
    });
    let mut seen = HashSet::default();
    let mut concepts: Vec<Concept> = singles.filter(|concept| seen.insert(concept.literal)).collect();

    let mut seen = HashSet::default();
    let phrases = terms.windows(2).filter(|&pair| !synonyms(pair).is_empty() && seen.insert(pair));
    concepts.extend(phrases.map(|pair| Concept {
        importance: 1.0,
        alternatives: weighted_synonyms(pair).collect(),
        ..Concept::default()
    }));
    concepts
}
