//! Reading raw JSON one level at a time, so that every digit and key stays as it was sent.

use std::borrow::Cow;
use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;
use unicode_normalization::UnicodeNormalization;

use super::decimal::Decimal;

/// An object's members, in order. A key that is given twice is here twice.
pub(crate) type Members<'a> = Vec<(Cow<'a, str>, &'a RawValue)>;

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

pub(crate) fn text(json: &RawValue) -> Option<Cow<'_, str>> {
    json.get().starts_with('"').then(|| serde_json::from_str::<Text<'_>>(json.get()).ok())?.map(|text| text.0)
}

pub(crate) fn items(json: &RawValue) -> Option<Vec<&RawValue>> {
    json.get().starts_with('[').then(|| serde_json::from_str(json.get()).ok())?
}

pub(crate) fn members(json: &RawValue) -> Option<Members<'_>> {
    struct MembersVisitor;

    impl<'de> Visitor<'de> for MembersVisitor {
        type Value = Members<'de>;

        fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
            formatter.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            let mut members = Vec::new();
            while let Some((Text(key), value)) = map.next_entry()? {
                members.push((key, value));
            }
            Ok(members)
        }
    }

    json.get()
        .starts_with('{')
        .then(|| serde_json::Deserializer::from_str(json.get()).deserialize_map(MembersVisitor).ok())?
}

/// Whether `json` is the value `expected`. Numbers are compared exactly, and the order of keys does not count.
pub(crate) fn equals(json: &RawValue, expected: &Value) -> bool {
    match expected {
        Value::Null => json.get() == "null",
        Value::Bool(flag) => json.get() == if *flag { "true" } else { "false" },
        Value::Number(number) => {
            Decimal::parse(json.get()).is_some_and(|given| Some(given) == Decimal::of(number))
        }
        Value::String(expected) => text(json).is_some_and(|given| given == *expected),
        Value::Array(expected) => items(json).is_some_and(|given| {
            given.len() == expected.len()
                && given.iter().zip(expected).all(|(item, expected)| equals(item, expected))
        }),
        Value::Object(expected) => members(json).is_some_and(|given| {
            let has =
                |(key, expected)| given.iter().any(|(name, value)| name == key && equals(value, expected));
            given.len() == expected.len() && expected.iter().all(has)
        }),
    }
}

/// The text without what a server may ignore when it compares: letter case, surrounding space, and Unicode's variants.
pub(crate) fn folded(text: &str) -> String {
    let is_blank = |it: char| it.is_whitespace() || it.is_control() || it == '\u{feff}';
    // Through upper case, so that letters such as `ı` and `ß` meet their look-alikes.
    text.trim_matches(is_blank).nfkc().flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect()
}

/// The same JSON with sorted keys, no white space and one spelling of each string. Numbers keep every digit.
pub fn canonical(json: &RawValue) -> String {
    let quoted = |text: &str| Value::from(text).to_string();
    if let Some(mut members) = members(json) {
        members.sort_by(|(one, _), (other, _)| one.cmp(other));
        let members = members.iter().map(|(key, value)| format!("{}:{}", quoted(key), canonical(value)));
        format!("{{{}}}", members.collect::<Vec<_>>().join(","))
    } else if let Some(items) = items(json) {
        format!("[{}]", items.into_iter().map(canonical).collect::<Vec<_>>().join(","))
    } else {
        text(json).map_or_else(|| json.get().to_owned(), |text| quoted(&text))
    }
}
