//! Finds its way through JSON far faster than a parser, since it checks nothing. What it finds in invalid JSON is arbitrary.

use std::borrow::Cow;
use std::iter;

use super::members::unquote;

/// So many bytes are tested at once, in a loop that compiles to vector instructions.
pub(super) const BLOCK_BYTES: usize = 64;

/// The key and the text of each member, if the valid `json` is an object.
pub fn member_texts(json: &str) -> impl Iterator<Item = (Cow<'_, str>, &str)> {
    let mut rest = json.trim_ascii_start().strip_prefix('{').unwrap_or_default();
    iter::from_fn(move || {
        rest = rest.get(rest.bytes().position(|byte| byte == b'"')?..)?;
        let (quoted_key, after_key) = rest.split_at_checked(string_end(rest.as_bytes(), 1))?;
        let value = after_key.trim_ascii_start().get(1..)?;
        let (value, after) = value.split_at_checked(value_end(value.as_bytes()))?;
        rest = after;
        Some((unquote(quoted_key).unwrap_or_default(), value.trim_ascii()))
    })
}

/// The text of each item, if the valid `json` is an array.
pub fn item_texts(json: &str) -> impl Iterator<Item = &str> {
    let mut rest = json.trim_ascii_start().strip_prefix('[').unwrap_or_default();
    iter::from_fn(move || {
        let (item, after) = rest.split_at_checked(value_end(rest.as_bytes()))?;
        rest = after.strip_prefix(',').unwrap_or_default();
        Some(item.trim_ascii()).filter(|item| !item.is_empty())
    })
}

/// The position of the comma or bracket that follows the first value.
fn value_end(bytes: &[u8]) -> usize {
    let (mut at, mut depth) = (0, 0_usize);
    while let Some(byte) = bytes.get(at) {
        match byte {
            b'"' => at = string_end(bytes, at + 1) - 1,
            b'{' | b'[' => depth += 1,
            b',' | b'}' | b']' if depth == 0 => break,
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        at += 1;
    }
    at
}

/// The position after the quote that closes the string whose content begins at `start`.
pub fn string_end(bytes: &[u8], start: usize) -> usize {
    let mut at = start;
    while let Some(offset) = bytes.get(at..).and_then(|rest| memchr::memchr(b'"', rest)) {
        let before = bytes.get(start..at + offset).unwrap_or_default();
        at += offset + 1;
        if before.iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 0 {
            return at;
        }
        // JSON in a text has an escaped quote every few bytes, and finding each would be slow.
        while bytes.get(at - 2..).and_then(<[u8]>::first_chunk).is_some_and(has_only_escaped_quotes) {
            at += BLOCK_BYTES;
        }
    }
    bytes.len()
}

/// Whether each quote after the first two bytes follows exactly one backslash.
fn has_only_escaped_quotes(block: &[u8; BLOCK_BYTES + 2]) -> bool {
    let may_close = |at: usize| (block[at + 2] == b'"') & ((block[at + 1] != b'\\') | (block[at] == b'\\'));
    !(0..BLOCK_BYTES).fold(false, |found, at| found | may_close(at))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::{Value, json};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn members_are_those_that_a_parser_finds(
            texts in prop::collection::vec(r#"(["\\]|[a,:é{}\[\] ]{1,9}){0,60}"#, 0..5),
            is_indented: bool,
        ) {
            let value = |at: usize, text| [json!(text), json!([{ "k": text }, 1]), json!(-1.5)][at % 3].clone();
            let object: Value = texts.iter().enumerate().map(|(at, text)| (text.clone(), value(at, text))).collect();
            let written = if is_indented { format!("{object:#}") } else { object.to_string() };
            let found = member_texts(&written).map(|(key, text)| (key, serde_json::from_str::<Value>(text).unwrap()));
            prop_assert_eq!(found.collect::<Value>().to_string(), object.to_string());
        }
    }

    #[test]
    fn members_and_items_keep_their_text() {
        let (_, list) = member_texts(r#"{"a":"b", "b" : [ "é,]" , {"c":[1]},2.0 ] }"#).last().unwrap();
        assert_eq!(item_texts(list).collect::<Vec<_>>(), [r#""é,]""#, r#"{"c":[1]}"#, "2.0"]);
        assert_eq!(
            (item_texts("[ ]").count(), item_texts("{}").count(), member_texts("[1]").count()),
            (0, 0, 0)
        );
    }
}
