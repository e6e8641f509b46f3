//! JSON or YAML as a tree. It takes a quarter of the memory that `serde_json::Value` would.

use std::fmt;

use jsonc_parser::tokens::Token;
use jsonc_parser::{Scanner, ScannerOptions};
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Number, Value};

/// As deep as `serde_json` reads. It bounds every recursion over a tree.
const MAX_DEPTH: usize = 128;
/// Of a YAML file with its aliases written out.
const MAX_YAML_NODES: usize = 8_000_000;

#[derive(Debug, Default)]
pub(crate) enum Node {
    #[default]
    Null,
    Bool(bool),
    Number(Number),
    Text(Box<str>),
    List(Box<[Node]>),
    Map(Box<[(Box<str>, Node)]>),
    /// The value of a `$ref` that leads out of the first file, or stands outside it.
    Link(Box<Link>),
}

#[derive(Debug)]
pub(crate) struct Link {
    pub text: Box<str>,
    /// The index of the file that it points into, or why that is not read.
    pub file: Result<usize, String>,
}

impl Node {
    /// An error has the line and column, and quotes nothing of the file.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        match text.trim_start().chars().next() {
            Some('{' | '/') => serde_json::from_str(&text).or_else(|_| hand_written_json(&text)),
            Some('<') if !text.trim_start().starts_with("<<") => {
                Err("it is a web page, and not JSON or YAML".to_owned())
            }
            _ => yaml(&text),
        }
    }

    /// `Null` if there is no such member. Of two with one key, the last counts.
    pub fn get(&self, key: &str) -> &Self {
        self.members().rfind(|(own, _)| *own == key).map_or(&Self::Null, |(_, value)| value)
    }

    pub fn has(&self, key: &str) -> bool {
        !self.get(key).is_null()
    }

    pub fn members(&self) -> impl DoubleEndedIterator<Item = (&str, &Self)> {
        let members: &[_] = if let Self::Map(members) = self { members } else { &[] };
        members.iter().map(|(key, value)| (&**key, value))
    }

    /// A list's items. A lone text counts as a list of one.
    pub fn items(&self) -> &[Self] {
        match self {
            Self::List(items) => items,
            Self::Text(_) => std::slice::from_ref(self),
            _ => &[],
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn is_map(&self) -> bool {
        matches!(self, Self::Map(_))
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Link(link) => Some(&link.text),
            _ => None,
        }
    }

    /// Also takes the word in quotes.
    pub fn as_bool(&self) -> Option<bool> {
        match self {
            Self::Bool(value) => Some(*value),
            _ => self.as_str()?.parse().ok(),
        }
    }

    /// Also takes the number in quotes.
    pub fn to_number(&self) -> Option<Number> {
        match self {
            Self::Number(number) => Some(number.clone()),
            _ => self.as_str()?.trim().parse().ok(),
        }
    }

    pub fn is_true(&self) -> bool {
        self.as_bool() == Some(true)
    }

    /// Text that is not blank, also where YAML has taken it for a number or a boolean.
    pub fn to_text(&self) -> Option<String> {
        match self {
            Self::Bool(value) => Some(value.to_string()),
            Self::Number(number) => Some(number.to_string()),
            _ => Some(self.as_str()?.trim()).filter(|text| !text.is_empty()).map(str::to_owned),
        }
    }

    pub fn to_value(&self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Bool(value) => (*value).into(),
            Self::Number(number) => number.clone().into(),
            Self::Text(_) | Self::Link(_) => self.as_str().into(),
            Self::List(items) => items.iter().map(Self::to_value).collect(),
            Self::Map(_) => self.members().map(|(key, value)| (key, value.to_value())).collect(),
        }
    }
}

/// JSON with comments, or with what YAML takes, such as a trailing comma.
fn hand_written_json(text: &str) -> Result<Node, String> {
    let (mut scanner, mut bytes) = (Scanner::new(text, &ScannerOptions::default()), text.as_bytes().to_vec());
    while let Ok(Some(token)) = scanner.scan() {
        if matches!(token, Token::CommentLine(_) | Token::CommentBlock(_)) {
            // With spaces in its place, an error's line and column stay true.
            let comment = bytes.get_mut(scanner.token_start()..scanner.token_end()).unwrap_or_default();
            comment.iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
        }
    }
    serde_json::from_slice(&bytes)
        .or_else(|error| yaml(&String::from_utf8_lossy(&bytes)).map_err(|_| error.to_string()))
}

fn yaml(text: &str) -> Result<Node, String> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: MAX_YAML_NODES,
            max_events: 2 * MAX_YAML_NODES,
            max_aliases: MAX_YAML_NODES,
            max_merge_keys: MAX_YAML_NODES,
            max_total_scalar_bytes: super::MAX_BYTES,
            // One anchor for a reply that every operation has is usual.
            enforce_alias_anchor_ratio: false,
        },
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::PassThrough,
        non_finite_float_policy: serde_saphyr::NonFiniteFloatPolicy::PassThrough,
        leading_zero_numbers_as_strings: true,
        allow_numeric_underscores: false,
        null_as_string: true,
        strict_booleans: true,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| error.to_string())
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a value that JSON can hold")
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Node, E> {
        Ok(Node::Bool(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Node, E> {
        Ok(Node::Number(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Node, E> {
        Ok(Node::Number(value.into()))
    }

    fn visit_i128<E: serde::de::Error>(self, value: i128) -> Result<Node, E> {
        self.visit_f64(value as f64)
    }

    fn visit_u128<E: serde::de::Error>(self, value: u128) -> Result<Node, E> {
        self.visit_f64(value as f64)
    }

    fn visit_f64<E>(self, value: f64) -> Result<Node, E> {
        Ok(Number::from_f64(value).map_or(Node::Null, Node::Number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Node, E> {
        Ok(Node::Text(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Node::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node, A::Error> {
        let mut members = Vec::new();
        while let Some(Key(key)) = map.next_key()? {
            members.push((key, map.next_value()?));
        }
        Ok(Node::Map(members.into()))
    }
}

/// A member's name, which YAML may have as a number: `200:`.
struct Key(Box<str>);

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(|key| Self(key.into()))
    }
}
