//! JSON that passes through untouched.

use serde::Serialize;
use serde_json::value::RawValue;

/// A JSON value as it was written: key order, unknown fields and every digit are kept.
pub type Json = Box<RawValue>;

/// Serialises a value whose `Serialize` cannot fail (a derived one with string keys); else `null`.
pub fn to_json(value: &(impl Serialize + ?Sized)) -> Json {
    serde_json::value::to_raw_value(value).unwrap_or_default()
}

/// The same JSON, with the characters escaped that a terminal or a browser would not show as they are.
/// They can hold instructions that only a model reads.
pub fn visible(json: &str) -> String {
    let mut shown = String::with_capacity(json.len());
    for character in json.chars() {
        // After a letter, a combining mark counts as printable.
        let is_printable = || format!("a{character}").escape_debug().count() == 2;
        let is_selector = matches!(character, '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}');
        let is_blank = matches!(
            character,
            '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' | '\u{180b}'
                ..='\u{180f}' | '\u{2800}' | '\u{3164}' | '\u{ffa0}'
        );
        if character <= '~' || is_printable() && !is_selector && !is_blank {
            shown.push(character);
        } else {
            shown.extend(character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        }
    }
    shown
}
