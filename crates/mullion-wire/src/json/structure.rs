//! What valid JSON must also satisfy: bounded nesting, and no key twice in one object.
//!
//! Parsers disagree about which of two equal keys wins, so a validator and an upstream could
//! read different values from one message.

use std::borrow::Cow;
use std::collections::HashSet;

use super::members::unquote;
use super::scan::string_end;

/// Up to this many keys, comparing each pair is cheaper than hashing.
const FEW_KEYS: usize = 12;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum StructureError {
    #[error("it is nested more than {0} levels deep")]
    TooDeep(usize),
    #[error("the key {0:.80} appears twice in one object")]
    DuplicateKey(String),
    #[error("a key is not valid Unicode")]
    BrokenKey,
}

/// Checks `json`, whose syntax is known to be valid, in time linear in its length.
pub(crate) fn check(json: &str, max_depth: usize) -> Result<(), StructureError> {
    let bytes = json.as_bytes();
    // The keys of all open objects, and where each open container's keys begin.
    let mut keys = Vec::with_capacity(16);
    let mut open = Vec::with_capacity(8);
    let mut last_string = 0..0;
    let mut at = 0;
    // Most messages have no escape, and then a key is what stands between its quotes.
    let has_escapes = memchr::memchr(b'\\', bytes).is_some();
    while let Some(byte) = bytes.get(at) {
        at += 1;
        match byte {
            b'"' => {
                last_string = at - 1..string_end(bytes, at);
                at = last_string.end;
            }
            b':' if !has_escapes => {
                let key = json.get(last_string.start + 1..last_string.end.saturating_sub(1));
                keys.push(key.ok_or(StructureError::BrokenKey)?.into());
            }
            b':' => {
                keys.push(json.get(last_string.clone()).and_then(unquote).ok_or(StructureError::BrokenKey)?)
            }
            b'{' | b'[' if open.len() >= max_depth => return Err(StructureError::TooDeep(max_depth)),
            b'{' | b'[' => open.push(keys.len()),
            b'}' | b']' => {
                let first = open.pop().unwrap_or_default();
                if let Some(key) = keys.get(first..).and_then(repeated) {
                    return Err(StructureError::DuplicateKey(format!("{key:?}")));
                }
                keys.truncate(first);
            }
            _ => {}
        }
    }
    Ok(())
}

fn repeated<'k>(keys: &'k [Cow<'_, str>]) -> Option<&'k str> {
    let mut keys = keys.iter().map(|key| &**key);
    if keys.len() > FEW_KEYS {
        let mut seen = HashSet::with_capacity(keys.len());
        return keys.find(|key| !seen.insert(*key));
    }
    while let Some(key) = keys.next() {
        if keys.clone().any(|later| later == key) {
            return Some(key);
        }
    }
    None
}
