//! JSON as a person can check it.

use mullion::wire::Object;
use mullion_wire::visible;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

/// Deeper levels stay on one line, which bounds the stack and the number of passes.
const INDENTED_LEVELS: usize = 16;

/// Indented, with its key order and every digit kept.
pub(crate) fn indented(json: &RawValue) -> String {
    visible(&serde_json::to_string_pretty(&Level(json, INDENTED_LEVELS)).unwrap_or_else(|_| json.to_string()))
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
