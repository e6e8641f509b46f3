//! Walking arguments beside the outline of their schema, and rewriting only what a visitor changes.

use std::borrow::Cow;

use serde_json::value::RawValue;

use crate::{
    json::raw::{self, Field},
    schema::{Kind, Position},
};

/// Deeper values are left as they are. Each level reads its text again, so this bounds the work.
pub(super) const MAX_LEVELS: usize = 32;
/// A walk stops descending after this many values, each counted once for every alternative of its schema.
const MAX_STEPS: usize = 1 << 20;

pub(super) trait Visitor {
    /// Whether [`string`](Self::string) is called. If not, the walk skips every value that holds no others.
    const VISITS_STRINGS: bool = false;

    /// Looks at an object, before its values are walked. It may remove fields.
    fn object(&mut self, expected: &Position<'_>, fields: &mut Vec<Field<'_>>, path: &[String]);

    /// A replacement for a string, which is then walked in its turn.
    fn string(&mut self, _expected: &Position<'_>, _value: &RawValue) -> Option<Box<RawValue>> {
        None
    }
}

/// The arguments with the visitor's changes, if it made any.
pub(super) fn walk(
    expected: &Position<'_>,
    arguments: &RawValue,
    visitor: &mut impl Visitor,
) -> Option<Box<RawValue>> {
    Walk { visitor, path: Vec::new(), steps: 0 }.object(expected, arguments)
}

struct Walk<'v, V> {
    visitor: &'v mut V,
    /// The keys and indexes that lead to the current value.
    path: Vec<String>,
    steps: usize,
}

impl<V: Visitor> Walk<'_, V> {
    fn object(&mut self, expected: &Position<'_>, object: &RawValue) -> Option<Box<RawValue>> {
        let mut fields = raw::fields(object)?;
        let (expected, given) = (expected.for_object(&fields), fields.len());
        self.visitor.object(&expected, &mut fields, &self.path);
        let mut changed = fields.len() != given;
        for field in fields.iter_mut().filter(|field| Self::is_visited(&field.value)) {
            if !self.step(&expected) {
                break;
            }
            if let Some(new) = self.value(&expected.field(&field.name), &field.name, &field.value) {
                (field.value, changed) = (Cow::Owned(new), true);
            }
        }
        changed.then(|| raw::object(&fields))?
    }

    fn array(&mut self, expected: &Position<'_>, array: &RawValue) -> Option<Box<RawValue>> {
        let mut elements: Vec<_> = raw::elements(array)?.into_iter().map(Cow::Borrowed).collect();
        let (expected, mut changed) = (expected.for_array(), false);
        for (index, element) in elements.iter_mut().enumerate().filter(|(_, it)| Self::is_visited(it)) {
            if !self.step(&expected) {
                break;
            }
            if let Some(new) = self.value(&expected.item(index), &index, element) {
                (*element, changed) = (Cow::Owned(new), true);
            }
        }
        changed.then(|| serde_json::value::to_raw_value(&elements).ok())?
    }

    fn value(
        &mut self,
        expected: &Position<'_>,
        key: &impl ToString,
        value: &RawValue,
    ) -> Option<Box<RawValue>> {
        self.step(expected);
        let replaced =
            if Kind::of(value) == Kind::String { self.visitor.string(expected, value) } else { None };
        let value = replaced.as_deref().unwrap_or(value);
        let kind = Kind::of(value);
        let is_container = matches!(kind, Kind::Object | Kind::Array);
        if !is_container || self.path.len() >= MAX_LEVELS || !expected.describes_contents() {
            return replaced;
        }
        self.path.push(key.to_string());
        let changed =
            if kind == Kind::Object { self.object(expected, value) } else { self.array(expected, value) };
        self.path.pop();
        changed.or(replaced)
    }

    fn is_visited(value: &RawValue) -> bool {
        match Kind::of(value) {
            Kind::Object | Kind::Array => true,
            kind => kind == Kind::String && V::VISITS_STRINGS,
        }
    }

    /// Counts one look at `expected`, and tells whether the walk may go on.
    fn step(&mut self, expected: &Position<'_>) -> bool {
        self.steps += expected.width();
        self.steps <= MAX_STEPS
    }
}
