//! A tenant's or user's name as one path segment or one label of a host name.
//!
//! A plain name stays as it is. Any other gets a digest, behind a mark that no plain name has. Percent-encoding
//! would not do: a server that reads its path as a URL would decode it, and a long name would not fit.

use sha2::{Digest, Sha256};

const MAX_SEGMENT_BYTES: usize = 100;
const MAX_LABEL_BYTES: usize = 63;
/// How much of a name is kept before its digest, for people to know it by.
const HINT_CHARS: usize = 24;
const DIGEST_CHARS: usize = 32;

/// Distinct names give distinct segments, also on a disk that ignores letter case.
pub(crate) fn segment(name: &str) -> String {
    let is_plain = name.len() <= MAX_SEGMENT_BYTES
        && name.starts_with(is_word_character)
        && name.chars().all(|c| is_word_character(c) || "-.@".contains(c))
        && !name.contains("..")
        && !name.ends_with('.')
        && !is_windows_device(name);
    if is_plain { name.to_owned() } else { digest_segment(name) }
}

pub(crate) fn digest_segment(name: &str) -> String {
    let hint = hint(name);
    format!("{}+{}", if hint.is_empty() { "name" } else { &hint }, digest(name))
}

/// Whether `name` could be what [`digest_segment`] gives for another.
pub(crate) fn has_digest(name: &str) -> bool {
    name.split('+')
        .skip(1)
        .any(|rest| rest.chars().take_while(char::is_ascii_hexdigit).count() >= DIGEST_CHARS)
}

pub(crate) fn is_label(name: &str) -> bool {
    name.len() <= MAX_LABEL_BYTES
        && name.split('-').all(|word| !word.is_empty() && word.chars().all(is_word_character))
}

pub(crate) fn digest_label(name: &str) -> String {
    format!("name--{}", digest(name))
}

fn is_word_character(character: char) -> bool {
    matches!(character, 'a'..='z' | '0'..='9' | '_')
}

fn is_windows_device(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or_default();
    matches!(stem.as_bytes(), b"con" | b"prn" | b"aux" | b"nul")
        || matches!(stem.as_bytes(), [b'c', b'o', b'm', b'0'..=b'9'] | [b'l', b'p', b't', b'0'..=b'9'])
}

fn hint(name: &str) -> String {
    let name = name.to_ascii_lowercase();
    let words: Vec<_> = name.split(|c| !is_word_character(c)).filter(|word| !word.is_empty()).collect();
    words.join("_").chars().take(HINT_CHARS).collect()
}

fn digest(name: &str) -> String {
    hex::encode(&Sha256::digest(name)[..DIGEST_CHARS / 2])
}
