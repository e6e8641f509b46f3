//! Finds its way through JSON far faster than a parser, since it checks nothing. What it finds in invalid JSON is arbitrary.

use std::iter;

use serde_json::value::RawValue;

/// So many bytes are tested at once, in a loop that compiles to vector instructions.
const BLOCK_BYTES: usize = 64;

/// One member of an object, as it was written.
#[derive(Clone, Copy)]
pub(crate) struct Member<'a> {
    /// From the key's first quote to the end of the value.
    pub text: &'a [u8],
    pub value: &'a [u8],
    quoted_key: &'a [u8],
    /// All that follows the value.
    pub after: &'a [u8],
}

impl Member<'_> {
    pub fn has_key(&self, key: &str) -> bool {
        match self.quoted_key {
            [_, plain @ .., _] if plain.len() <= key.len() => {
                plain == key.as_bytes() && !plain.contains(&b'\\')
            }
            quoted => {
                quoted.contains(&b'\\') && serde_json::from_slice(quoted).is_ok_and(|own: String| own == key)
            }
        }
    }
}

/// The members of `json`, in order. What is not an object has none.
pub(crate) fn members(json: &[u8]) -> impl Iterator<Item = Member<'_>> {
    let mut rest = json.trim_ascii_start().strip_prefix(b"{").unwrap_or_default();
    iter::from_fn(move || {
        rest = rest.get(rest.iter().position(|byte| *byte == b'"')?..)?;
        let (quoted_key, after_key) = rest.split_at_checked(string_end(rest, 1))?;
        let value = after_key.trim_ascii_start().get(1..)?;
        let (value, after) = value.split_at_checked(value_end(value))?;
        let text = rest.get(..rest.len() - after.len())?.trim_ascii_end();
        rest = after;
        Some(Member { text, value: value.trim_ascii(), quoted_key, after })
    })
}

/// The text of the member `key`, if the valid `json` is an object that has it.
pub fn member_text<'a>(json: &'a str, key: &str) -> Option<&'a str> {
    let member = members(json.as_bytes()).find(|member| member.has_key(key))?;
    let end = json.get(..json.len() - member.after.len())?.trim_ascii_end().len();
    json.get(end - member.value.len()..end)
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

/// Whether `json` is an object whose member `key` is `true`.
pub fn has_flag(json: &RawValue, key: &str) -> bool {
    members(json.get().as_bytes()).any(|member| member.value == b"true" && member.has_key(key))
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
pub(crate) fn string_end(bytes: &[u8], start: usize) -> usize {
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
            let found: Vec<_> = members(written.as_bytes()).collect();
            prop_assert_eq!(found.len(), object.as_object().unwrap().len());
            for (member, (key, value)) in found.iter().zip(object.as_object().unwrap()) {
                prop_assert!(member.has_key(key) && !member.has_key("other"));
                prop_assert_eq!(&serde_json::from_slice::<Value>(member.value).unwrap(), value);
                let alone: Value = serde_json::from_slice(&[b"{", member.text, b"}"].concat()).unwrap();
                prop_assert_eq!(alone, json!({ key: value }));
            }
        }
    }

    #[test]
    fn members_and_items_keep_their_text() {
        let list = member_text(r#"{"a":"b", "b" : [ "é,]" , {"c":[1]},2.0 ] }"#, "b").unwrap();
        assert_eq!(item_texts(list).collect::<Vec<_>>(), [r#""é,]""#, r#"{"c":[1]}"#, "2.0"]);
        assert_eq!(
            (item_texts("[ ]").count(), item_texts("{}").count(), member_text("[1]", "b")),
            (0, 0, None)
        );
    }

    #[test]
    fn a_flag_is_a_member_of_the_top_level() {
        let has = |json: &str| has_flag(serde_json::from_str(json).unwrap(), "isError");
        assert!(has(r#"{"a":"\\", "isError" : true }"#) && has(r#"{"is\u0045rror":true}"#));
        assert!(!has(r#"{"a":{"isError":true},"isError":false}"#) && !has(r#"["isError",true]"#));
    }
}
