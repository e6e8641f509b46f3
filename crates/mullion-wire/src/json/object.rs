//! A JSON object whose members can be read and changed one at a time.

use std::fmt;

use bytes::Bytes;
use serde::de::{DeserializeOwned, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use super::scan::member_texts;
use super::value::{Json, to_json};

/// Values that leave this much of their text unused are not worth copying out of it.
const NEGLIGIBLE_BYTES: usize = 8 * 1024;

/// A JSON object opened one level deep: its members stay in order, and their values stay raw.
#[derive(Clone, Default)]
pub struct Object {
    members: Vec<(String, Value)>,
    /// The length of the text that its shared values are parts of, and so keep in memory.
    source_bytes: usize,
}

#[derive(Clone)]
enum Value {
    Raw(Json),
    /// A part of a text that is known to be valid. Making a [`RawValue`] of it takes a parse, so that waits until one is asked for.
    Shared(Bytes),
}

/// Serialises a struct or a map whose `Serialize` cannot fail. Anything else gives an object with no members.
pub fn to_object(value: &(impl Serialize + ?Sized)) -> Object {
    Object::of_valid(serde_json::to_vec(value).unwrap_or_default().into())
}

impl Object {
    /// Opens `json`, which must be an object.
    pub fn parse(json: &RawValue) -> serde_json::Result<Self> {
        serde_json::from_str(json.get())
    }

    fn of_valid(json: Bytes) -> Self {
        let mut object = Self::default();
        for (key, value) in member_texts(str::from_utf8(&json).unwrap_or_default()) {
            object.push_shared(key.into_owned(), &json, value);
        }
        object
    }

    /// Adds a member, whose `value` must be valid JSON and a part of `source`.
    pub(crate) fn push_shared(&mut self, key: String, source: &Bytes, value: &str) {
        self.source_bytes = source.len();
        self.members.push((key, Value::Shared(source.slice_ref(value.as_bytes()))));
    }

    /// The raw value of a member.
    pub fn get(&self, key: &str) -> Option<&RawValue> {
        self.value(key).map(Value::raw)
    }

    /// The JSON of a member, as text. For a large value this is much quicker than [`Self::get`].
    pub fn text(&self, key: &str) -> Option<&str> {
        self.value(key).map(Value::text)
    }

    /// A member's value, if it is there and is a `T`.
    pub fn read<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.text(key)?).ok()
    }

    /// Replaces a member in place, or adds it at the end.
    pub fn set(&mut self, key: &str, value: Json) {
        match self.members.iter_mut().find(|(name, _)| name == key) {
            Some((_, slot)) => *slot = Value::Raw(value),
            None => self.members.push((key.to_owned(), Value::Raw(value))),
        }
    }

    /// Takes a member out, keeping the order of the rest.
    pub fn remove(&mut self, key: &str) -> Option<Json> {
        Some(match self.take(key)? {
            Value::Raw(json) => json,
            shared => shared.raw().to_owned(),
        })
    }

    /// Takes a member out, and opens it if it is an object. Nothing is copied.
    pub(crate) fn take_object(&mut self, key: &str) -> Option<Self> {
        let json = self.take(key)?.into_bytes();
        let object = json.starts_with(b"{").then(|| Self::of_valid(json))?;
        Some(Self { source_bytes: object.source_bytes.max(self.source_bytes), ..object })
    }

    /// Keeps the members whose key passes.
    pub fn retain(&mut self, mut keep: impl FnMut(&str) -> bool) {
        self.members.retain(|(name, _)| keep(name));
    }

    /// The members, in order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &RawValue)> {
        self.members.iter().map(|(name, value)| (name.as_str(), value.raw()))
    }

    /// Whether there are no members.
    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// The length of its JSON in bytes, if no key needs an escape.
    pub fn size(&self) -> usize {
        const PUNCTUATION: usize = r#""":,"#.len();
        let members = self.members.iter().map(|(key, value)| key.len() + value.bytes().len() + PUNCTUATION);
        members.sum::<usize>().max(1) + 1
    }

    /// The members. A value is copied only if it would hold far more memory than its length says.
    pub(crate) fn into_members(self) -> impl Iterator<Item = (String, Bytes)> {
        let shared = self.members.iter().filter(|(_, value)| matches!(value, Value::Shared(_)));
        let used: usize = shared.map(|(_, value)| value.bytes().len()).sum();
        let is_wasteful = self.source_bytes > used + used / 4 + NEGLIGIBLE_BYTES;
        self.members.into_iter().map(move |(key, value)| match value {
            Value::Shared(bytes) if is_wasteful => (key, Bytes::copy_from_slice(&bytes)),
            value => (key, value.into_bytes()),
        })
    }

    fn take(&mut self, key: &str) -> Option<Value> {
        let position = self.members.iter().position(|(name, _)| name == key)?;
        Some(self.members.remove(position).1)
    }

    fn value(&self, key: &str) -> Option<&Value> {
        self.members.iter().find_map(|(name, value)| (name == key).then_some(value))
    }
}

impl Value {
    fn raw(&self) -> &RawValue {
        match self {
            Self::Raw(json) => json,
            Self::Shared(_) => serde_json::from_str(self.text()).unwrap_or(RawValue::NULL),
        }
    }

    fn text(&self) -> &str {
        match self {
            Self::Raw(json) => json.get(),
            Self::Shared(bytes) => str::from_utf8(bytes).unwrap_or_default(),
        }
    }

    fn bytes(&self) -> &[u8] {
        match self {
            Self::Raw(json) => json.get().as_bytes(),
            Self::Shared(bytes) => bytes,
        }
    }

    fn into_bytes(self) -> Bytes {
        match self {
            Self::Raw(json) => Box::<str>::from(json).into_boxed_bytes().into(),
            Self::Shared(bytes) => bytes,
        }
    }
}

/// Its JSON.
impl fmt::Display for Object {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("{")?;
        for (index, (key, value)) in self.members.iter().enumerate() {
            write!(formatter, "{}{}:{}", if index == 0 { "" } else { "," }, to_json(key), value.text())?;
        }
        formatter.write_str("}")
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl FromIterator<(String, Json)> for Object {
    fn from_iter<I: IntoIterator<Item = (String, Json)>>(members: I) -> Self {
        let mut object = Self::default();
        for (key, value) in members {
            object.members.push((key, Value::Raw(value)));
        }
        object
    }
}

impl Serialize for Object {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Members;

        impl<'de> Visitor<'de> for Members {
            type Value = Object;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Object, A::Error> {
                std::iter::from_fn(|| map.next_entry().transpose()).collect()
            }
        }

        deserializer.deserialize_map(Members)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_serialised_object_equals_a_parsed_one() {
        for value in [json!({}), json!({ "a": "é\"}", "b": { "c": [1, null] } })] {
            let (text, serialised) = (value.to_string(), to_object(&value));
            for object in [Object::parse(&to_json(&value)).unwrap(), serialised] {
                assert_eq!((object.to_string(), object.size()), (text.clone(), text.len()));
                assert_eq!(to_json(&object).get(), text);
                assert_eq!(object.read("b"), value.get("b").cloned());
            }
        }
        assert_eq!(to_object(&json!({ "\n": 1 })).to_string(), r#"{"\n":1}"#);
        assert!(to_object(&["a", "b"]).is_empty());
    }

    #[test]
    fn what_is_left_of_a_large_text_does_not_hold_it() {
        let source = Bytes::from(json!({ "large": "x".repeat(100_000), "small": { "a": 1 } }).to_string());
        let is_shared = |object: Object| {
            source.as_ptr_range().contains(&object.into_members().last().unwrap().1.as_ptr())
        };
        let mut object = Object::of_valid(source.clone());
        assert!(is_shared(object.clone()));
        assert!(!is_shared(object.clone().take_object("small").unwrap()));
        object.set("large", to_json("short"));
        assert!(!is_shared(object));
    }
}
