//! Reading and rewriting one level of JSON text. What is not changed keeps its spelling.

use std::{borrow::Cow, fmt};

use serde::{
    Deserializer,
    de::{Error, MapAccess, Visitor},
};
use serde_json::value::RawValue;

/// One member of an object.
pub(crate) struct Field<'a> {
    pub name: Cow<'a, str>,
    pub value: Cow<'a, RawValue>,
    /// The name as it was written, with its quotes and escapes.
    key: &'a RawValue,
}

/// The members of an object, in order.
pub(crate) fn fields(object: &RawValue) -> Option<Vec<Field<'_>>> {
    serde_json::Deserializer::from_str(object.get()).deserialize_map(FieldsVisitor).ok()
}

/// The elements of an array.
pub(crate) fn elements(array: &RawValue) -> Option<Vec<&RawValue>> {
    serde_json::from_str(array.get()).ok()
}

/// The text of a string, borrowed unless it has escapes.
pub(crate) fn text(string: &RawValue) -> Option<Cow<'_, str>> {
    let quoted = string.get();
    let inner = quoted.strip_prefix('"')?.strip_suffix('"')?;
    if inner.contains('\\') { serde_json::from_str(quoted).ok() } else { Some(Cow::Borrowed(inner)) }
}

pub(crate) fn object(fields: &[Field<'_>]) -> Option<Box<RawValue>> {
    let size: usize = fields.iter().map(|field| field.key.get().len() + field.value.get().len() + 2).sum();
    let mut text = String::with_capacity(size + 1);
    text.push('{');
    for (index, field) in fields.iter().enumerate() {
        text.extend([if index == 0 { "" } else { "," }, field.key.get(), ":", field.value.get()]);
    }
    text.push('}');
    RawValue::from_string(text).ok()
}

struct FieldsVisitor;

impl<'de> Visitor<'de> for FieldsVisitor {
    type Value = Vec<Field<'de>>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut fields = Vec::new();
        while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            let name = text(key).ok_or_else(|| A::Error::custom("a key is not Unicode"))?;
            fields.push(Field { name, value: Cow::Borrowed(value), key });
        }
        Ok(fields)
    }
}

/// Valid JSON without its white space, and how deeply it nests.
pub(crate) fn minify(raw: &RawValue) -> (String, usize) {
    let mut text = String::with_capacity(raw.get().len());
    let (mut depth, mut deepest) = (0usize, 0);
    let (mut quoted, mut escaped) = (false, false);
    for character in raw.get().chars() {
        match character {
            _ if escaped => escaped = false,
            '\\' => escaped = true,
            '"' => quoted = !quoted,
            _ if quoted => {}
            '{' | '[' => {
                depth += 1;
                deepest = deepest.max(depth);
            }
            '}' | ']' => depth = depth.saturating_sub(1),
            ' ' | '\t' | '\r' | '\n' => continue,
            _ => {}
        }
        text.push(character);
    }
    (text, deepest)
}
