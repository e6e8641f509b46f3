//! The keys of an index.

use std::borrow::Cow;
use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use rust_stemmers::{Algorithm, Stemmer};

use crate::words::letters_and_digits;

/// Words that agree in so many first characters are taken to be related, with the weight of such a match.
const PREFIXES: [(usize, f32); 2] = [(4, 0.4), (6, 0.8)];

/// Something that a query and a document can have in common. A 64-bit hash, so an index keeps no words.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Term(u64);

#[derive(Hash)]
enum Kind {
    Stem,
    Prefix,
    StopWord,
    Name,
    NormalizedName,
}

impl Term {
    fn new(kind: Kind, text: &str) -> Self {
        Self(FixedState::default().hash_one((kind, text)))
    }

    /// A word in any of its inflections.
    pub(crate) fn word(word: &str) -> Self {
        Self::new(Kind::Stem, &stem(word))
    }

    /// The starts of a word, with their weights. They forgive late typing errors, clipped words and endings that no
    /// stemmer here knows.
    pub(crate) fn prefixes(word: &str) -> impl Iterator<Item = (Self, f32)> {
        PREFIXES.into_iter().filter_map(|(length, weight)| {
            let (at, last) = word.char_indices().nth(length - 1)?;
            Some((Self::new(Kind::Prefix, word.get(..at + last.len_utf8())?), weight))
        })
    }

    pub(crate) fn stop_word(word: &str) -> Self {
        Self::new(Kind::StopWord, word)
    }

    /// An action's exact name.
    pub(crate) fn name(name: &str) -> Self {
        Self::new(Kind::Name, name.trim())
    }

    /// An action's whole name, whatever its case and separators.
    pub(crate) fn normalized_name(name: &str) -> Option<Self> {
        let normalized = letters_and_digits(name);
        (!normalized.is_empty()).then(|| Self::new(Kind::NormalizedName, &normalized))
    }
}

fn stem(word: &str) -> Cow<'_, str> {
    // Nothing longer is a word, and a stemmer's time can grow faster than its input.
    const MAX_BYTES: usize = 64;
    match word.chars().next() {
        _ if word.len() > MAX_BYTES => word.into(),
        Some('a'..='z') => Stemmer::create(Algorithm::English).stem(word),
        Some('а'..='я') => Stemmer::create(Algorithm::Russian).stem(word),
        _ => word.into(),
    }
}
