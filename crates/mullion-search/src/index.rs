//! One app's inverted index.
//!
//! A posting depends on its own document alone: field lengths are measured against constants, not against
//! the averages that BM25F would take. That is what keeps a hidden document from affecting a ranking.

use std::ops::Range;

use foldhash::HashMap;

use crate::document::Document;
#[cfg(feature = "embeddings")]
use crate::embeddings::{Model, ModelError, Passages};
use crate::english::{is_stop_word, spelled_out};
use crate::term::Term;
use crate::words::{Compounds, words};

/// BM25's `k1`: the weighted frequency at which a term gets half its highest score.
const SATURATION: f32 = 1.5;
/// BM25's `b`: how much a long field lowers the weight of its words.
const LENGTH_PENALTY: f32 = 0.6;
/// The same for a summary, which is long more often because its action does much than because it rambles.
const SUMMARY_LENGTH_PENALTY: f32 = 0.3;

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Name,
    App,
    Title,
    Summary,
    Details,
    ParameterNames,
    ParameterDescriptions,
}

impl Field {
    /// What one occurrence of a word counts for, in a field of `length` words.
    fn weight(self, length: usize) -> f32 {
        let (weight, usual_length) = match self {
            Self::Name => (3.0, 3.0),
            Self::App => (1.5, 1.0),
            Self::Title => (1.0, 3.0),
            Self::Summary => (1.5, 8.0),
            Self::Details => (0.5, 30.0),
            Self::ParameterNames => (0.5, 8.0),
            Self::ParameterDescriptions => (0.3, 40.0),
        };
        let penalty = if self == Self::Summary { SUMMARY_LENGTH_PENALTY } else { LENGTH_PENALTY };
        weight / (1.0 - penalty + penalty * length as f32 / usual_length)
    }

    /// Prefix matches are noisy, so only the short fields that identify an action have them.
    fn matches_by_prefix(self) -> bool {
        matches!(self, Self::Name | Self::App | Self::Title | Self::Summary)
    }
}

/// A number from 0 to 1 in two bytes.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Fraction(u16);

impl Fraction {
    fn new(value: f32) -> Self {
        Self((value * f32::from(u16::MAX)).ceil() as u16)
    }

    pub(crate) fn get(self) -> f32 {
        f32::from(self.0) * (1.0 / f32::from(u16::MAX))
    }
}

/// A term's presence in one document.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Posting {
    pub(crate) document: u32,
    /// How much the document is about the term.
    pub(crate) strength: Fraction,
    /// How much of the document's name the term makes up.
    pub(crate) name_share: Fraction,
}

/// The searchable form of one app's actions.
#[derive(Debug)]
pub struct Index {
    len: usize,
    terms: HashMap<Term, Range<u32>>,
    postings: Box<[Posting]>,
    pub(crate) deprecated: Box<[usize]>,
    #[cfg(feature = "embeddings")]
    pub(crate) passages: Passages,
}

impl Index {
    /// Indexes the documents. Their positions here are their numbers in an allowed set and in a hit.
    pub fn new<'a>(documents: impl IntoIterator<Item = Document<'a>>) -> Self {
        Self::of(documents.into_iter().collect())
    }

    fn of(documents: Vec<Document<'_>>) -> Self {
        let (mut postings, mut stems) = (Vec::new(), StemCache::default());
        for (number, document) in (0..u32::MAX).zip(&documents) {
            let counts = DocumentTerms::of(document, &mut stems).terms.into_iter();
            postings.extend(counts.map(|(term, count)| (term, count.posting(number))));
        }
        postings.sort_unstable_by_key(|&(term, posting)| (term, posting.document));

        let mut terms = HashMap::default();
        for (at, &(term, _)) in (0..u32::MAX).zip(&postings) {
            terms.entry(term).or_insert(at..at).end = at + 1;
        }
        Self {
            len: documents.len(),
            terms,
            postings: postings.iter().map(|&(_, posting)| posting).collect(),
            deprecated: (0..).zip(&documents).filter(|(_, it)| it.is_deprecated).map(|(at, _)| at).collect(),
            #[cfg(feature = "embeddings")]
            passages: Passages::new(&documents),
        }
    }

    /// The number of documents.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no documents.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub(crate) fn postings(&self, term: Term) -> &[Posting] {
        let range = self.terms.get(&term);
        range.and_then(|at| self.postings.get(at.start as usize..at.end as usize)).unwrap_or_default()
    }
}

#[cfg(feature = "embeddings")]
impl Index {
    /// Gives each document its vector. This blocks; searches go on meanwhile, and use the vectors once all are made.
    ///
    /// Vectors are kept in the folder `cache` by model and text, so only new texts cost time. A damaged file is
    /// made again, and a folder that cannot be written to is logged and otherwise harmless.
    ///
    /// # Errors
    /// If the model fails, or another model has embedded this index.
    pub fn embed(&self, model: &Model, cache: Option<&std::path::Path>) -> Result<(), ModelError> {
        self.passages.embed(model, cache)
    }

    /// Whether [`Index::embed`] has finished.
    pub fn is_embedded(&self) -> bool {
        self.passages.is_embedded()
    }
}

#[derive(Default)]
struct TermFrequency {
    frequency: f32,
    name_share: f32,
}

impl TermFrequency {
    fn posting(&self, document: u32) -> Posting {
        Posting {
            document,
            strength: Fraction::new(self.frequency / (self.frequency + SATURATION)),
            name_share: Fraction::new(self.name_share),
        }
    }
}

/// The words stemmed so far. Stemming is slow, and an app's actions repeat each other's words.
type StemCache = HashMap<String, Term>;

/// The terms of one document.
struct DocumentTerms<'s> {
    terms: HashMap<Term, TermFrequency>,
    stems: &'s mut StemCache,
}

impl<'s> DocumentTerms<'s> {
    fn of(document: &Document, stems: &'s mut StemCache) -> Self {
        let Document { app, name, title, parameters, .. } = document;
        let (summary, details) = document.summary_and_details();
        let mut counts = Self { terms: HashMap::default(), stems };
        counts.add_name(name);
        counts.add(Field::App, [*app]);
        counts.add(Field::Title, [*title]);
        counts.add(Field::Summary, [summary]);
        counts.add(Field::Details, [details]);
        counts.add(Field::ParameterNames, parameters.iter().map(|&(name, _)| name));
        counts.add(Field::ParameterDescriptions, parameters.iter().map(|&(_, description)| description));

        let flat_name = format!("{app}_{name}");
        // "Read file" is more likely a request than the name of a deprecated `read_file`.
        let normalized = |name| Term::normalized_name(name).filter(|_| !document.is_deprecated);
        let whole_names = [*name, &flat_name].map(|name| [Some(Term::name(name)), normalized(name)]);
        counts
            .terms
            .extend(whole_names.into_iter().flatten().flatten().map(|term| (term, TermFrequency::default())));
        counts
    }

    fn add_name(&mut self, name: &str) {
        // `getUser` is indexed whole as well, and is no longer than `get_user` for that.
        let wholes = words(name, Compounds::KeepWhole).len() - words(name, Compounds::PartsOnly).len();
        let (stop_words, words): (Vec<_>, Vec<_>) =
            spelled_out(name).into_iter().partition(|word| is_stop_word(word));
        let name_share = 1.0 / (words.len() + stop_words.len() - wholes) as f32;
        self.add_words(Field::Name, words.len().saturating_sub(wholes), words, name_share);
        // Stop words count in a name, since only they tell `turn_on` from `turn_off`.
        for word in &stop_words {
            self.terms.entry(Term::stop_word(word)).or_default().name_share += name_share;
        }
    }

    fn add<'a>(&mut self, field: Field, texts: impl IntoIterator<Item = &'a str>) {
        let words: Vec<_> =
            texts.into_iter().flat_map(spelled_out).filter(|word| !is_stop_word(word)).collect();
        self.add_words(field, words.len(), words, 0.0);
    }

    fn add_words(&mut self, field: Field, length: usize, words: Vec<String>, name_share: f32) {
        let weight = field.weight(length);
        for word in words {
            for (prefix, _) in Term::prefixes(&word).take_while(|_| field.matches_by_prefix()) {
                self.terms.entry(prefix).or_default().frequency += weight;
            }
            let term = *self.stems.entry(word).or_insert_with_key(|word| Term::word(word));
            let count = self.terms.entry(term).or_default();
            count.frequency += weight;
            count.name_share += name_share;
        }
    }
}
