//! Reads a successful response in one pass, and leaves its result in the message's own memory.
//!
//! `serde_json` would pass over the result twice, stopping at each escape, and then copy it.

use bytes::Bytes;

use crate::Object;
use crate::json::check::check_each;

/// A response that has `jsonrpc`, one of our ids, an object as its `result`, and nothing else.
pub(super) struct PlainResponse {
    pub id: u64,
    pub result: Object,
}

impl PlainResponse {
    /// `None` for anything else, which is left to the parser of all messages.
    pub fn parse(message: &Bytes, max_depth: usize) -> Option<Self> {
        let (mut id, mut result) = (None, Object::default());
        let (mut has_version, mut has_result, mut has_other) = (false, false, false);
        let checked = check_each(str::from_utf8(message).ok()?, max_depth, |depth, key, value| {
            match (depth, key) {
                (1, "jsonrpc") => has_version = value == r#""2.0""#,
                (1, "id") => id = own_id(value),
                (1, "result") => has_result = value.starts_with('{'),
                (1, _) => has_other = true,
                // Of the members that are let through, only the result has members.
                (2, _) => result.push_shared(key.to_owned(), message, value),
                _ => {}
            }
        });
        (checked.is_ok() && has_version && has_result && !has_other).then_some(Self { id: id?, result })
    }
}

/// One of our ids or tokens. Some servers send a number back as a string, or with a fraction.
pub(super) fn own_id(json: &str) -> Option<u64> {
    let digits = json.trim_matches('"');
    digits.strip_suffix(".0").unwrap_or(digits).parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(message: &str) -> Option<(u64, String)> {
        let PlainResponse { id, result } = PlainResponse::parse(&message.to_owned().into(), 3)?;
        Some((id, result.to_string()))
    }

    #[test]
    fn the_values_of_a_result_keep_their_text() {
        let message = r#"{"result" : {"b": [ 1.0 ] , "a":{"id":"\u00e9"}} ,"jsonrpc":"2.0","id":7}"#;
        assert_eq!(read(message), Some((7, r#"{"b":[ 1.0 ],"a":{"id":"\u00e9"}}"#.to_owned())));
    }

    #[test]
    fn anything_else_is_left_to_the_parser() {
        for rest in [
            r#""result":{"a":1,"a":1}}"#,
            r#""result":{"a":[[]]}}"#,
            r#""result":{"a":1,}}"#,
            r#""result":{"a":1 junk "b":2}}"#,
            r#""result":{},"result":{}}"#,
            r#""result":{},"level":"debug"}"#,
            r#""result":{}} and more"#,
            r#""result":{"a":1}"#,
            r#""result":null}"#,
            r#""error":{"code":1,"message":""}}"#,
        ] {
            assert_eq!(read(&format!(r#"{{"jsonrpc":"2.0","id":7,{rest}"#)), None, "{rest}");
        }
    }
}
