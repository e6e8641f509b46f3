//! JSON as the JSONPath engine sees it: opened only as far as a path goes, and within a budget.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell};

use jsonpath_rust::query::queryable::Queryable;
use mullion_wire::to_json;

use crate::json;

/// The engine goes down by recursion.
const MAX_DEPTH: u8 = 128;
/// About what the engine allocates to visit a value, besides its path.
const VISIT_COST: usize = 64;

/// The bytes that a selection may still read or allocate. Once they are spent every value looks empty, which ends it.
#[derive(Debug)]
pub(super) struct Budget(Cell<Option<usize>>);

impl Budget {
    pub fn for_bytes(size: usize) -> Self {
        Self(Cell::new(Some(size.saturating_mul(100).clamp(64 << 20, 1 << 30))))
    }

    /// Whether there was enough for this and for all before it.
    pub fn spend(&self, cost: usize) -> bool {
        self.0.set(self.0.get().and_then(|left| left.checked_sub(cost)));
        self.0.get().is_some()
    }
}

/// A value of the document, or a literal of the path.
#[derive(Debug, Clone)]
pub(super) struct Node<'a> {
    json: Cow<'a, str>,
    opened: OnceCell<Opened<'a>>,
    /// Literals have none.
    budget: Option<&'a Budget>,
    depth: u8,
    path_length: u32,
}

#[derive(Debug, Clone)]
enum Opened<'a> {
    List(Vec<Node<'a>>),
    Object(Vec<(String, Node<'a>)>),
    Text(String),
    Other,
}

impl<'a> Node<'a> {
    pub fn root(json: &'a str, budget: &'a Budget) -> Self {
        Self { budget: Some(budget), ..Self::literal(json) }
    }

    pub fn json(&self) -> &str {
        &self.json
    }

    fn literal(json: impl Into<Cow<'a, str>>) -> Self {
        Self { json: json.into(), opened: OnceCell::new(), budget: None, depth: 0, path_length: 0 }
    }

    fn spend(&self, cost: usize) -> bool {
        self.budget.is_none_or(|budget| budget.spend(cost))
    }

    /// Whether the budget allows a visit to this many of its children.
    fn may_visit(&self, children: usize) -> bool {
        self.spend(children.saturating_mul(VISIT_COST + self.path_length as usize))
    }

    fn open(&self) -> &Opened<'a> {
        self.opened.get_or_init(|| {
            let cost = if self.depth < MAX_DEPTH { self.json.len() } else { usize::MAX };
            let (Cow::Borrowed(json), true) = (&self.json, self.spend(cost)) else { return Opened::Other };
            let child = |key_length: usize, json: &'a str| Self {
                budget: self.budget,
                depth: self.depth + 1,
                path_length: self.path_length.saturating_add(key_length.try_into().unwrap_or(u32::MAX)),
                ..Self::literal(json)
            };
            if let Some(items) = json::items(json).filter(|items| self.may_visit(items.len())) {
                Opened::List(items.into_iter().map(|item| child(8, item.get())).collect())
            } else if let Some(members) = json::members(json).filter(|members| self.may_visit(members.len()))
            {
                let members = members.into_iter().map(|(key, value)| (child(key.len(), value.get()), key));
                Opened::Object(members.map(|(node, key)| (key, node)).collect())
            } else {
                serde_json::from_str(json).map_or(Opened::Other, Opened::Text)
            }
        })
    }

    /// A path cannot hold an integer above 2^53, so such a number equals the string of its digits.
    fn is_spelled_by(&self, other: &Self) -> bool {
        self.as_f64().is_some_and(|number| number.abs() >= 2_f64.powi(53))
            && other.as_str() == Some(self.json())
    }
}

impl<'a> Queryable for Node<'a> {
    fn get(&self, key: &str) -> Option<&Self> {
        let Opened::Object(members) = self.open() else { return None };
        (self.may_visit(1) && self.spend(members.len())).then_some(())?;
        members.iter().find_map(|(name, value)| (name == key).then_some(value))
    }

    fn as_array(&self) -> Option<&Vec<Self>> {
        match self.open() {
            Opened::List(items) if self.may_visit(items.len()) => Some(items),
            _ => None,
        }
    }

    fn as_object(&self) -> Option<Vec<(&str, &Self)>> {
        match self.open() {
            Opened::Object(members) if self.may_visit(members.len()) => {
                Some(members.iter().map(|(key, value)| (key.as_str(), value)).collect())
            }
            _ => None,
        }
    }

    fn as_str(&self) -> Option<&str> {
        match self.open() {
            Opened::Text(text) if self.spend(text.len()) => Some(text),
            _ => None,
        }
    }

    fn as_i64(&self) -> Option<i64> {
        self.json.parse().ok()
    }

    fn as_f64(&self) -> Option<f64> {
        self.json.parse().ok()
    }

    fn as_bool(&self) -> Option<bool> {
        self.json.parse().ok()
    }

    fn null() -> Self {
        Self::literal("null")
    }
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        match (self.open(), other.open()) {
            (Opened::Text(left), Opened::Text(right)) => left == right,
            (Opened::List(left), Opened::List(right)) => self.may_visit(left.len()) && left == right,
            (Opened::Object(left), Opened::Object(right)) => {
                left.len() == right.len() && left.iter().all(|(key, value)| other.get(key) == Some(value))
            }
            _ => self.json == other.json || self.is_spelled_by(other) || other.is_spelled_by(self),
        }
    }
}

impl Default for Node<'_> {
    fn default() -> Self {
        Self::null()
    }
}

impl From<String> for Node<'_> {
    fn from(text: String) -> Self {
        let json = to_json(&text).get().to_owned();
        Self { opened: Opened::Text(text).into(), ..Self::literal(json) }
    }
}

impl From<&str> for Node<'_> {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<Vec<Self>> for Node<'_> {
    fn from(items: Vec<Self>) -> Self {
        let json = json::list(items.iter().map(Self::json));
        Self { opened: Opened::List(items).into(), ..Self::literal(json) }
    }
}

impl From<bool> for Node<'_> {
    fn from(value: bool) -> Self {
        Self::literal(if value { "true" } else { "false" })
    }
}

impl From<i64> for Node<'_> {
    fn from(number: i64) -> Self {
        Self::literal(number.to_string())
    }
}

impl From<f64> for Node<'_> {
    fn from(number: f64) -> Self {
        Self::literal(number.to_string())
    }
}
