//! A call's arguments, as the audit log keeps them.

use mullion_wire::{Json, Object, to_json};
use serde_json::value::RawValue;

const MAX_BYTES: usize = 4096;
/// Of a long argument, so that it leaves room for the short ones, which usually say what was touched.
const KEPT_OF_ONE: usize = 256;
/// Of very many arguments. Written as a string, their text can double.
const KEPT_OF_ALL: usize = 2000;

/// `arguments` within the limit. Mask them first, or the beginning of a secret may be kept.
pub(crate) fn bounded(arguments: Json) -> Json {
    if arguments.get().len() <= MAX_BYTES {
        return arguments;
    }
    let shorten = |(name, value): (&str, &RawValue)| {
        let text = serde_json::from_str::<String>(value.get());
        let text = text.as_deref().unwrap_or(value.get());
        (name.to_owned(), if text.len() > KEPT_OF_ONE { cut(text, KEPT_OF_ONE) } else { value.to_owned() })
    };
    let shortened =
        Object::parse(&arguments).map(|all| to_json(&all.iter().map(shorten).collect::<Object>()));
    shortened
        .ok()
        .filter(|json| json.get().len() <= MAX_BYTES)
        .unwrap_or_else(|| cut(arguments.get(), KEPT_OF_ALL))
}

fn cut(text: &str, kept: usize) -> Json {
    let start = text.get(..text.floor_char_boundary(kept)).unwrap_or_default();
    to_json(&format!("{start}… [truncated: {} bytes in all]", text.len()))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn stored(arguments: &Value) -> Value {
        let stored = bounded(to_json(arguments));
        assert!(stored.get().len() <= MAX_BYTES);
        serde_json::from_str(stored.get()).unwrap()
    }

    #[test]
    fn short_arguments_outlast_a_long_one() {
        let whole = json!({"body": "x".repeat(4000), "n": 1});
        assert_eq!(stored(&whole), whole);
        let kept = format!("{}… [truncated: 90000 bytes in all]", "日".repeat(85));
        assert_eq!(
            stored(&json!({"body": "日".repeat(30_000), "path": "/a"})),
            json!({"body": kept, "path": "/a"})
        );
    }

    #[test]
    fn very_many_arguments_become_one_text() {
        let many: Value = (0..5000).map(|n| (format!("\"{n}\""), "\\")).collect();
        assert!(stored(&many).as_str().unwrap().ends_with("bytes in all]"));
    }
}
