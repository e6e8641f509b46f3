//! A request, read into the things that it mentions.

use foldhash::HashSet;

use crate::english::{is_stop_word, spelled_out, synonyms};
use crate::term::Term;

/// What a synonym counts for beside the word itself.
const SYNONYM_WEIGHT: f32 = 0.7;
/// What a word with the same start counts for beside the word itself.
const PREFIX_WEIGHT: f32 = 0.4;

/// A request in everyday words, or an action's name.
#[derive(Debug, Clone)]
pub struct Query {
    pub(crate) concepts: Vec<Concept>,
    pub(crate) name: Term,
    pub(crate) squeezed_name: Option<Term>,
    #[cfg(feature = "embeddings")]
    pub(crate) meaning: crate::embeddings::Meaning,
}

/// The query is longer than [`Query::MAX_CHARS`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(
    "the query is longer than {} characters; say in a sentence what the tool should do",
    Query::MAX_CHARS
)]
#[non_exhaustive]
pub struct QueryTooLong;

/// One thing that a query mentions. A document is credited once for it, by its best wording.
#[derive(Debug, Clone)]
pub(crate) struct Concept {
    /// The word as it was said; none for a phrase such as "look up".
    pub(crate) said: Option<Term>,
    /// A stop word only chooses between names that match otherwise.
    pub(crate) is_stop_word: bool,
    /// Other wordings, each with its weight.
    alternatives: Vec<(Term, f32)>,
}

impl Concept {
    /// Each way to say it, with its weight. The word as it was said is the first.
    pub(crate) fn wordings(&self) -> impl Iterator<Item = (Term, f32)> {
        self.said.map(|term| (term, 1.0)).into_iter().chain(self.alternatives.iter().copied())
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
            squeezed_name: Term::squeezed_name(text),
            #[cfg(feature = "embeddings")]
            meaning: crate::embeddings::Meaning::new(text),
        })
    }
}

fn concepts(text: &str) -> Vec<Concept> {
    let words = spelled_out(text);
    let terms: Vec<Term> = words.iter().map(|word| Term::word(word)).collect();
    let weighted_synonyms = |phrase: &[Term]| synonyms(phrase).iter().map(|&term| (term, SYNONYM_WEIGHT));

    let singles = words.iter().zip(&terms).map(|(word, &term)| {
        if is_stop_word(word) {
            return Concept {
                said: Some(Term::stop_word(word)),
                is_stop_word: true,
                alternatives: Vec::new(),
            };
        }
        let prefix = Term::prefix(word).map(|prefix| (prefix, PREFIX_WEIGHT));
        Concept {
            said: Some(term),
            is_stop_word: false,
            alternatives: weighted_synonyms(&[term]).chain(prefix).collect(),
        }
    });
    let mut seen = HashSet::default();
    let mut concepts: Vec<Concept> = singles.filter(|concept| seen.insert(concept.said)).collect();

    let mut seen = HashSet::default();
    let phrases = terms.windows(2).filter(|&pair| !synonyms(pair).is_empty() && seen.insert(pair));
    concepts.extend(phrases.map(|pair| Concept {
        said: None,
        is_stop_word: false,
        alternatives: weighted_synonyms(pair).collect(),
    }));
    concepts
}
