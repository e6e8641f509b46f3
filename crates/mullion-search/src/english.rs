//! Words that say little, abbreviations and synonyms, from the tables in `english/`. Other languages pass through.

use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};

use crate::term::Term;
use crate::words::{Compounds, words};

static STOP_WORDS: LazyLock<HashSet<&str>> =
    LazyLock::new(|| include_str!("english/stop-words.txt").split_whitespace().collect());

/// Words of politeness, praise and degree, which requests and descriptions of any kind are padded with.
static FILLER: LazyLock<HashSet<Term>> =
    LazyLock::new(|| include_str!("english/filler.txt").split_whitespace().map(Term::word).collect());

/// Words that the names of any app's actions may have.
static GENERIC: LazyLock<HashSet<&str>> =
    LazyLock::new(|| include_str!("english/generic.txt").split_whitespace().collect());

/// The weight of a filler word. Any other has 1.
const FILLER_WEIGHT: f32 = 0.3;

static ABBREVIATIONS: LazyLock<HashMap<String, &str>> = LazyLock::new(|| {
    rows(include_str!("english/abbreviations.txt"))
        .flat_map(|(short, long)| [(short.to_owned(), long), (format!("{short}s"), long)])
        .collect()
});

static SYNONYMS: LazyLock<HashMap<Vec<Term>, Vec<Term>>> = LazyLock::new(|| {
    let terms = |phrase: &'static str| phrase.split_whitespace().map(Term::word);
    let mut table = HashMap::<Vec<Term>, Vec<Term>>::default();
    for (phrase, meant) in rows(include_str!("english/synonyms.txt")) {
        let phrase: Vec<Term> = terms(phrase).collect();
        let synonyms = table.entry(phrase.clone()).or_default();
        for term in terms(meant) {
            if phrase != [term] && !synonyms.contains(&term) {
                synonyms.push(term);
            }
        }
    }
    table
});

/// Reads lines of the form `key, key: value`.
fn rows(table: &str) -> impl Iterator<Item = (&str, &str)> {
    table
        .lines()
        .filter(|line| !line.starts_with('#'))
        .filter_map(|line| line.split_once(':'))
        .flat_map(|(keys, value)| keys.split(',').map(move |key| (key.trim(), value.trim())))
}

pub(crate) fn is_stop_word(word: &str) -> bool {
    STOP_WORDS.contains(word)
}

pub(crate) fn is_generic(word: &str) -> bool {
    GENERIC.contains(word)
}

/// How much a word says about its text, from 0 to 1.
pub(crate) fn importance(word: Term) -> f32 {
    if FILLER.contains(&word) { FILLER_WEIGHT } else { 1.0 }
}

/// The words of `text`, with abbreviations spelled out.
pub(crate) fn spelled_out(text: &str) -> Vec<String> {
    let mut spelled = Vec::new();
    for word in words(text, Compounds::KeepWhole) {
        match ABBREVIATIONS.get(&word) {
            Some(long) => spelled.extend(long.split(' ').map(str::to_owned)),
            None => spelled.push(word),
        }
    }
    spelled
}

/// The words that tools use for an everyday phrase of one or two words.
pub(crate) fn synonyms(phrase: &[Term]) -> &'static [Term] {
    SYNONYMS.get(phrase).map_or(&[], Vec::as_slice)
}
