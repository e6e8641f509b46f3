//! A JSON tree that keeps key order and every digit, which `serde_json::Value` does not.

use std::fmt;

use indexmap::IndexMap;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

pub(crate) type Object = IndexMap<String, Json, foldhash::fast::RandomState>;

/// Objects compare equal whatever the order of their keys.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[serde(untagged)]
pub(crate) enum Json {
    #[default]
    Null,
    Bool(bool),
    String(String),
    Array(Vec<Json>),
    Object(Object),
    /// A number, or a value below the depth that was asked for.
    Raw(Raw),
}

#[derive(Debug, Clone)]
pub(crate) struct Raw(pub Box<RawValue>);

impl PartialEq for Raw {
    fn eq(&self, other: &Self) -> bool {
        self.0.get() == other.0.get()
    }
}

impl Serialize for Raw {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

/// The deepest nesting that `serde_json` reads, and so the bound on every recursion over a tree.
pub(crate) const MAX_DEPTH: usize = 127;

impl Json {
    pub fn parse(raw: &RawValue) -> serde_json::Result<Self> {
        Self::parse_levels(raw, MAX_DEPTH + 1)
    }

    /// Parses the outer `levels` of a value and leaves the rest as text.
    pub fn parse_levels(raw: &RawValue, levels: usize) -> serde_json::Result<Self> {
        let text = raw.get();
        let Some(below) = levels.checked_sub(1) else { return Ok(Self::Raw(Raw(raw.to_owned()))) };
        Ok(match text.as_bytes().first() {
            Some(b'{') => Self::Object(
                serde_json::from_str::<IndexMap<String, &RawValue, foldhash::fast::RandomState>>(text)?
                    .into_iter()
                    .map(|(key, value)| Ok((key, Self::parse_levels(value, below)?)))
                    .collect::<serde_json::Result<_>>()?,
            ),
            Some(b'[') => Self::Array(
                serde_json::from_str::<Vec<&RawValue>>(text)?
                    .into_iter()
                    .map(|value| Self::parse_levels(value, below))
                    .collect::<serde_json::Result<_>>()?,
            ),
            Some(b'"') => Self::String(serde_json::from_str(text)?),
            Some(b't') => Self::Bool(true),
            Some(b'f') => Self::Bool(false),
            Some(b'n') => Self::Null,
            _ => Self::Raw(Raw(raw.to_owned())),
        })
    }

    /// Parses a value that was left as text.
    pub fn expand(self) -> Self {
        match &self {
            Self::Raw(Raw(raw)) => Self::parse(raw).unwrap_or(self),
            _ => self,
        }
    }

    pub fn object<const N: usize>(entries: [(&str, Json); N]) -> Self {
        Self::Object(entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
    }

    pub fn get(&self, key: &str) -> Option<&Json> {
        self.as_object()?.get(key)
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str()
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(value) = self { Some(*value) } else { None }
    }

    pub fn as_object(&self) -> Option<&Object> {
        if let Self::Object(object) = self { Some(object) } else { None }
    }

    pub fn as_object_mut(&mut self) -> Option<&mut Object> {
        if let Self::Object(object) = self { Some(object) } else { None }
    }

    /// The members of the object under `key`, if there is one.
    pub fn members(&self, key: &str) -> impl Iterator<Item = (&String, &Json)> + use<'_> {
        self.get(key).and_then(Self::as_object).into_iter().flatten()
    }

    /// The elements of the array under `key`, if there is one.
    pub fn elements(&self, key: &str) -> &[Json] {
        if let Some(Self::Array(elements)) = self.get(key) { elements } else { &[] }
    }

    pub fn into_object(self) -> Object {
        if let Self::Object(object) = self { object } else { Object::default() }
    }

    pub fn to_raw(&self) -> Box<RawValue> {
        // Keys are strings and the sink is memory, so this cannot fail.
        serde_json::value::to_raw_value(self).unwrap_or_default()
    }

    /// Text that two values share exactly when they are equal.
    pub fn canonical(&self) -> String {
        let mut sorted = self.clone();
        sorted.sort_keys();
        sorted.to_string()
    }

    fn sort_keys(&mut self) {
        match self {
            Self::Object(object) => {
                object.sort_unstable_keys();
                object.values_mut().for_each(Self::sort_keys);
            }
            Self::Array(elements) => elements.iter_mut().for_each(Self::sort_keys),
            _ => {}
        }
    }

    /// The nearest `Value`: a number beyond the range of `f64` becomes the largest one of its sign.
    pub fn to_value(&self) -> serde_json::Value {
        match self {
            Self::Null => serde_json::Value::Null,
            Self::Bool(value) => (*value).into(),
            Self::String(text) => text.as_str().into(),
            Self::Array(elements) => elements.iter().map(Self::to_value).collect(),
            Self::Object(object) => object.iter().map(|(key, value)| (key, value.to_value())).collect(),
            Self::Raw(Raw(raw)) => serde_json::from_str(raw.get()).unwrap_or_else(|_| {
                raw.get().parse::<f64>().ok().map(|number| number.clamp(f64::MIN, f64::MAX)).into()
            }),
        }
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_raw().get())
    }
}

impl From<&str> for Json {
    fn from(text: &str) -> Self {
        Self::String(text.to_owned())
    }
}

impl From<u64> for Json {
    fn from(number: u64) -> Self {
        Self::Raw(Raw(serde_json::value::to_raw_value(&number).unwrap_or_default()))
    }
}

impl<T: Into<Json>> FromIterator<T> for Json {
    fn from_iter<I: IntoIterator<Item = T>>(elements: I) -> Self {
        Self::Array(elements.into_iter().map(Into::into).collect())
    }
}
