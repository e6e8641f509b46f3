//! JSON as a person can check it.

use mullion::wire::Object;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

/// Deeper levels stay on one line, which bounds the stack and the number of passes.
const INDENTED_LEVELS: usize = 16;

/// Indented, with its key order and every digit kept.
pub(crate) fn indented(json: &RawValue) -> String {
    visible(&serde_json::to_string_pretty(&Level(json, INDENTED_LEVELS)).unwrap_or_else(|_| json.to_string()))
}

/// Escapes the characters that a browser would not show: they can hold instructions that only a model reads.
pub(crate) fn visible(json: &str) -> String {
    let mut shown = String::with_capacity(json.len());
    for character in json.chars() {
        // After a letter, a combining mark counts as printable.
        let is_printable = || format!("a{character}").escape_debug().count() == 2;
        let is_selector = matches!(character, '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}');
        if character.is_ascii() || is_printable() && !is_selector {
            shown.push(character);
        } else {
            shown.extend(character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        }
    }
    shown
}

struct Level<'a>(&'a RawValue, usize);

impl Serialize for Level<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Some(below) = self.1.checked_sub(1) else { return self.0.serialize(serializer) };
        if let Ok(object) = Object::parse(self.0) {
            serializer.collect_map(object.iter().map(|(key, value)| (key, Level(value, below))))
        } else if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(self.0.get()) {
            serializer.collect_seq(items.into_iter().map(|item| Level(item, below)))
        } else {
            self.0.serialize(serializer)
        }
    }
}
