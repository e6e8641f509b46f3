//! Valid JSON, read as text so that every digit stays.

use indexmap::IndexMap;
use serde_json::value::RawValue;

/// The members of an object. It is `None` for any other value.
pub(crate) fn members(json: &str) -> Option<IndexMap<String, &RawValue>> {
    json.starts_with('{').then(|| serde_json::from_str(json).ok())?
}

/// The items of a list. It is `None` for any other value.
pub(crate) fn items(json: &str) -> Option<Vec<&RawValue>> {
    json.starts_with('[').then(|| serde_json::from_str(json).ok())?
}

/// Each byte of `json`, and whether it is outside every string.
pub(crate) fn scan(json: &str) -> impl Iterator<Item = (u8, bool)> {
    let (mut in_string, mut is_escaped) = (false, false);
    json.bytes().map(move |byte| {
        let was_in_string = in_string;
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => in_string = !in_string,
            _ => {}
        }
        (byte, !was_in_string && !in_string)
    })
}

/// The bytes of `json` without the white space between its tokens.
pub(crate) fn compact(json: &str) -> impl Iterator<Item = u8> {
    scan(json).filter(|(byte, is_outside)| !(*is_outside && byte.is_ascii_whitespace())).map(|(byte, _)| byte)
}

/// The list of these values.
pub(crate) fn list<T: std::borrow::Borrow<str>>(values: impl IntoIterator<Item = T>) -> String {
    format!("[{}]", values.into_iter().collect::<Vec<_>>().join(","))
}
