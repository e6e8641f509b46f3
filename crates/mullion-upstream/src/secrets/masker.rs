//! Finding secrets in any spelling, and replacing them.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::{fmt, iter};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};

use super::classify::MIN_SECRET_BYTES;
use super::escapes::Escapes;

pub(super) const MASK: &str = "[secret]";
/// `***` in base64.
const BASE64_MASK: &str = "Kioq";
/// The base64 of anything shorter occurs in an image by chance.
const MIN_BASE64_BYTES: usize = 10;
/// How deep JSON in text in JSON, and a URL in a URL, are followed. Each layer is one more pass.
const MAX_BACKSLASH_LAYERS: usize = 5;
const MAX_PERCENT_LAYERS: usize = 2;

/// A text to look for, and the part of it to mask.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Needle {
    before: String,
    secret: String,
    after: String,
}

impl Needle {
    pub fn new(secret: &str) -> Self {
        Self::between("", secret, "")
    }

    pub fn between(before: &str, secret: &str, after: &str) -> Self {
        Self { before: before.to_owned(), secret: secret.to_owned(), after: after.to_owned() }
    }
}

/// What takes a secret's place.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Replacement {
    Mask,
    /// Base64 for asterisks, so that a blob stays base64. It starts `phase` characters into a group of four.
    Base64 {
        phase: usize,
        length: usize,
    },
}

impl Replacement {
    pub fn write(self, output: &mut String) {
        match self {
            Self::Mask => output.push_str(MASK),
            Self::Base64 { phase, length } => {
                output.extend(BASE64_MASK.chars().cycle().skip(phase).take(length))
            }
        }
    }
}

/// Where a secret is in a text.
#[derive(Debug, Clone, Copy)]
pub(super) struct Span {
    pub start: usize,
    pub end: usize,
    pub replacement: Replacement,
}

/// What a match of one pattern means.
#[derive(Clone, Copy)]
struct Pattern {
    /// How many bytes at each end are only context.
    context: (usize, usize),
    replacement: Replacement,
}

/// Replaces secrets with `[secret]`, as they are and when escaped, percent-encoded or in base64.
///
/// It takes time in proportion to the text, and is cheap to clone. The default has no secrets, and costs nothing.
#[derive(Clone, Default)]
pub struct Masker(Option<Arc<Automaton>>);

struct Automaton {
    searcher: Option<AhoCorasick>,
    patterns: Vec<Pattern>,
}

impl Masker {
    pub(super) fn new<'a>(needles: impl IntoIterator<Item = &'a Needle>) -> Self {
        let patterns: BTreeMap<_, _> = needles.into_iter().flat_map(patterns).collect();
        if patterns.is_empty() {
            return Self::default();
        }
        // A DFA would take megabytes for one long token, and each caller's instance has a masker.
        let searcher =
            AhoCorasick::builder().kind(Some(AhoCorasickKind::ContiguousNFA)).build(patterns.keys());
        Self(Some(Arc::new(Automaton {
            searcher: searcher.ok(),
            patterns: patterns.into_values().collect(),
        })))
    }

    /// Whether it has no secrets.
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// `text` without its secrets.
    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let spans = self.spans(text.as_bytes(), MAX_BACKSLASH_LAYERS);
        if spans.is_empty() {
            return text.into();
        }
        let (mut masked, mut done) = (String::with_capacity(text.len()), 0);
        for span in spans {
            masked.push_str(text.get(done..span.start).unwrap_or_default());
            span.replacement.write(&mut masked);
            done = span.end;
        }
        masked.push_str(text.get(done..).unwrap_or_default());
        masked.into()
    }

    /// The secrets in a JSON text. No span begins or ends inside an escape.
    pub(super) fn json_spans(&self, json: &str) -> Vec<Span> {
        let (json, layers) = (json.as_bytes(), MAX_BACKSLASH_LAYERS - 1);
        if self.is_empty() {
            return Vec::new();
        }
        beneath(json, Escapes::Backslash, |decoded| self.spans(decoded, layers))
            .unwrap_or_else(|| self.spans(json, 0))
    }

    /// In order, and apart from each other.
    fn spans(&self, text: &[u8], backslash_layers: usize) -> Vec<Span> {
        let Some(automaton) = &self.0 else { return Vec::new() };
        let mut spans = automaton.percent_spans(text, MAX_PERCENT_LAYERS);
        if let Some(layers) = backslash_layers.checked_sub(1) {
            spans.extend(beneath(text, Escapes::Backslash, |it| self.spans(it, layers)).unwrap_or_default());
        }
        merged(spans)
    }
}

impl fmt::Debug for Masker {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Masker").finish_non_exhaustive()
    }
}

impl Automaton {
    fn percent_spans(&self, text: &[u8], layers: usize) -> Vec<Span> {
        // There were too many secrets to search for, so nothing is known to be safe.
        let Some(searcher) = &self.searcher else {
            return vec![Span { start: 0, end: text.len(), replacement: Replacement::Mask }];
        };
        let mut spans = Vec::new();
        for found in searcher.find_overlapping_iter(text) {
            let Pattern { context: (before, after), replacement } = self.patterns[found.pattern()];
            // A short value beside its name must not be the start of a longer one.
            if before > 0 && after == 0 && text.get(found.end()).is_some_and(u8::is_ascii_alphanumeric) {
                continue;
            }
            push(&mut spans, Span { start: found.start() + before, end: found.end() - after, replacement });
        }
        if let Some(layers) = layers.checked_sub(1) {
            spans.extend(
                beneath(text, Escapes::Percent, |it| self.percent_spans(it, layers)).unwrap_or_default(),
            );
        }
        merged(spans)
    }
}

/// What `search` finds once a layer of `escapes` is undone, as spans of `text`. `None` if there is no such layer.
fn beneath(text: &[u8], escapes: Escapes, search: impl FnOnce(&[u8]) -> Vec<Span>) -> Option<Vec<Span>> {
    let mut spans = search(&escapes.decode(text)?);
    if !spans.is_empty() {
        escapes.map_back(text, spans.iter_mut().flat_map(|span| [&mut span.start, &mut span.end]));
    }
    Some(spans)
}

fn merged(mut spans: Vec<Span>) -> Vec<Span> {
    spans.sort_by_key(|span| span.start);
    let mut merged = Vec::with_capacity(spans.len());
    spans.into_iter().for_each(|span| push(&mut merged, span));
    merged
}

/// Joins `span` to the last if they overlap, so that no part of either secret is left.
fn push(spans: &mut Vec<Span>, span: Span) {
    let Some(last) = spans.last_mut().filter(|last| span.start < last.end && last.start < span.end) else {
        return spans.push(span);
    };
    let (start, end) = (last.start.min(span.start), last.end.max(span.end));
    let covering = [*last, span].into_iter().filter(|it| (it.start, it.end) == (start, end));
    let replacement = covering.map(|it| it.replacement).min().unwrap_or(Replacement::Mask);
    *last = Span { start, end, replacement };
}

/// The texts that give `needle` away.
fn patterns(Needle { before, secret, after }: &Needle) -> Vec<(String, Pattern)> {
    // In a URL a secret is already encoded, and the app may repeat it decoded.
    let decoded = Escapes::Percent.decode(secret.as_bytes()).and_then(|bytes| String::from_utf8(bytes).ok());
    let decoded = decoded.filter(|decoded| decoded.len() >= MIN_SECRET_BYTES);
    let mut patterns = Vec::new();
    for secret in iter::once(secret).chain(&decoded).filter(|secret| !secret.is_empty()) {
        let pattern = Pattern { context: (before.len(), after.len()), replacement: Replacement::Mask };
        let spellings = [secret.clone(), secret.replace(' ', "+")];
        patterns.extend(spellings.map(|spelling| (format!("{before}{spelling}{after}"), pattern)));
        if before.is_empty() && secret.len() >= MIN_BASE64_BYTES {
            patterns.extend(base64_patterns(secret));
        }
    }
    patterns
}

/// The characters that `secret` alone decides, at each of its three possible places in a group of bytes.
fn base64_patterns(secret: &str) -> impl Iterator<Item = (String, Pattern)> {
    let places =
        [STANDARD_NO_PAD, URL_SAFE_NO_PAD].into_iter().flat_map(|it| [0, 1, 2].map(|at| (it.clone(), at)));
    places.filter_map(move |(alphabet, offset)| {
        let encoded = alphabet.encode(" ".repeat(offset) + secret);
        let (phase, end) = ((offset * 8).div_ceil(6), (offset + secret.len()) * 8 / 6);
        let replacement = Replacement::Base64 { phase, length: end - phase };
        Some((encoded.get(phase..end)?.to_owned(), Pattern { context: (0, 0), replacement }))
    })
}
