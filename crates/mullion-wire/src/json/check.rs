//! Checks in one pass that a text is JSON, with bounded nesting and no key twice in one object.
//!
//! Parsers disagree about which of two equal keys wins, so a validator and an upstream could
//! read different values from one message.

use std::borrow::Cow;
use std::collections::HashSet;

use super::members::unquote;
use super::token;

/// Up to this many keys, comparing each pair is cheaper than hashing.
const FEW_KEYS: usize = 12;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum InvalidJson {
    #[error("it is not JSON")]
    Syntax,
    #[error("it is nested more than {0} levels deep")]
    TooDeep(usize),
    #[error("the key {0:.80} appears twice in one object")]
    DuplicateKey(String),
    #[error("a key is not valid Unicode")]
    BrokenKey,
}

pub(crate) fn check(json: &str, max_depth: usize) -> Result<(), InvalidJson> {
    check_each(json, max_depth, |_, _, _| {})
}

/// The same, and shows `on_member` each member as its value ends: its depth from 1, its key and its value.
pub(crate) fn check_each<'a>(
    json: &'a str,
    max_depth: usize,
    mut on_member: impl FnMut(usize, &str, &'a str),
) -> Result<(), InvalidJson> {
    let mut cursor = Cursor { json, at: 0, keys: Vec::with_capacity(16) };
    let mut open: Vec<Container> = Vec::with_capacity(8);
    loop {
        let first = cursor.peek();
        let mut start = cursor.at;
        match first {
            Some(b'{' | b'[') if open.len() >= max_depth => return Err(InvalidJson::TooDeep(max_depth)),
            Some(bracket @ (b'{' | b'[')) => {
                let container = Container { is_object: bracket == b'{', start, first_key: cursor.keys.len() };
                cursor.at += 1;
                if !cursor.take(container.closing_bracket()) {
                    cursor.begin_entry(container)?;
                    open.push(container);
                    continue;
                }
            }
            _ => cursor.scalar().ok_or(InvalidJson::Syntax)?,
        }
        // A value has ended, and with it perhaps the containers that it is last in.
        loop {
            let Some(&container) = open.last() else {
                return if cursor.peek().is_none() { Ok(()) } else { Err(InvalidJson::Syntax) };
            };
            if let Some(key) = cursor.keys.last().filter(|_| container.is_object) {
                on_member(open.len(), key, json.get(start..cursor.at).unwrap_or_default());
            }
            if cursor.take(b',') {
                cursor.begin_entry(container)?;
                break;
            }
            cursor.close(container)?;
            start = container.start;
            open.pop();
        }
    }
}

/// An object or an array that has begun.
#[derive(Clone, Copy)]
struct Container {
    is_object: bool,
    start: usize,
    /// Where its keys begin among the cursor's.
    first_key: usize,
}

impl Container {
    fn closing_bracket(self) -> u8 {
        if self.is_object { b'}' } else { b']' }
    }
}

struct Cursor<'a> {
    json: &'a str,
    at: usize,
    /// The keys so far of all open objects.
    keys: Vec<Cow<'a, str>>,
}

impl Cursor<'_> {
    /// Skips white space, and gives the byte after it.
    fn peek(&mut self) -> Option<u8> {
        loop {
            match self.json.as_bytes().get(self.at)? {
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                byte => return Some(*byte),
            }
        }
    }

    fn take(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == Some(byte);
        self.at += usize::from(is_next);
        is_next
    }

    fn expect(&mut self, byte: u8) -> Result<(), InvalidJson> {
        if self.take(byte) { Ok(()) } else { Err(InvalidJson::Syntax) }
    }

    fn scalar(&mut self) -> Option<()> {
        let bytes = self.json.as_bytes();
        self.at = match bytes.get(self.at)? {
            b'"' => token::string(bytes, self.at)?.0,
            b't' | b'f' | b'n' => token::literal(bytes, self.at)?,
            _ => token::number(bytes, self.at)?,
        };
        Some(())
    }

    /// Reads what comes before a value in `container`: in an object, a key and its colon.
    fn begin_entry(&mut self, container: Container) -> Result<(), InvalidJson> {
        if !container.is_object {
            return Ok(());
        }
        self.peek();
        let (end, may_have_escape) =
            token::string(self.json.as_bytes(), self.at).ok_or(InvalidJson::Syntax)?;
        let key = match may_have_escape {
            true => self.json.get(self.at..end).and_then(unquote),
            false => self.json.get(self.at + 1..end - 1).map(Cow::Borrowed),
        };
        self.keys.push(key.ok_or(InvalidJson::BrokenKey)?);
        self.at = end;
        self.expect(b':')
    }

    fn close(&mut self, container: Container) -> Result<(), InvalidJson> {
        self.expect(container.closing_bracket())?;
        if let Some(key) =
            self.keys.get(container.first_key..).filter(|keys| keys.len() > 1).and_then(repeated)
        {
            return Err(InvalidJson::DuplicateKey(format!("{key:?}")));
        }
        self.keys.truncate(container.first_key);
        Ok(())
    }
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

#[cfg(any(test, feature = "__fuzzing"))]
pub(crate) fn agrees_with_serde_json(text: &str) -> bool {
    match check(text, usize::MAX) {
        Err(InvalidJson::DuplicateKey(_) | InvalidJson::BrokenKey) => true,
        verdict => verdict.is_ok() == serde_json::from_str::<&serde_json::value::RawValue>(text).is_ok(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_long_string_is_valid_if_serde_json_says_so(
            before in r#"([a-zé ]{1,9}|\\["nrt]){0,70}"#,
            odd in r#"["\\\x00\x1f\x7f]{0,3}|\\[/bfux]|\\u[0-9a-gA-F]{3,4}"#,
            after in r#"([a-zé ]{1,9}|\\["nrt]){0,40}"#,
        ) {
            let text = format!(r#"["{before}{odd}{after}"]"#);
            prop_assert!(agrees_with_serde_json(&text));
        }

        #[test]
        fn a_number_is_valid_if_serde_json_says_so(text in r"[-+]?[01]{0,3}(\.[01]{0,2})?([eE][-+]?[01]{0,2})?") {
            prop_assert!(agrees_with_serde_json(&text));
        }
    }

    #[test]
    fn a_text_one_edit_from_valid_is_valid_if_serde_json_says_so() {
        let valid = r#" {"a":[1,-2.5e3,{},[],true],"b" : {"c":null,"d":"\u00e9"},"e":false} "#;
        assert_eq!(check(valid, 3), Ok(()));
        for (at, removed) in (0..valid.len()).flat_map(|at| [(at, 0), (at, 1), (at, valid.len() - at)]) {
            for inserted in ["", ",", ":", "\"", "{", "}", "[", "]", "0", "x", " ", "\n", "\x0c"] {
                let text = [&valid[..at], inserted, &valid[at + removed..]].concat();
                assert!(agrees_with_serde_json(&text), "{text}");
            }
        }
    }

    #[test]
    fn nesting_and_keys_are_bounded() {
        let twice = Err(InvalidJson::DuplicateKey(r#""a""#.to_owned()));
        assert_eq!(check(r#"{"a":{"b":[]},"\u0061":1}"#, 3), twice);
        assert_eq!(check(r#"{"a":{"a":[]},"b":{"a":1}}"#, 3), Ok(()));
        assert_eq!(check(r#"{"a":{"a":[]}}"#, 2), Err(InvalidJson::TooDeep(2)));
        assert_eq!(check(r#"{"\ud800":1}"#, 1), Err(InvalidJson::BrokenKey));
    }
}
