//! Whether a value meets a subschema.

use std::cell::RefCell;
use std::cmp::Ordering;

use foldhash::{HashMap, HashSet};

use super::keyword::{Keyword, Measure, SchemaId};
use super::number::{Number, comparable};
use crate::json::Json;

/// Tests the parts of one document.
pub(super) struct Checker<'s> {
    schemas: &'s [Vec<Keyword>],
    /// Without these, the alternatives of a recursive type could take time exponential in a value's depth.
    verdicts: RefCell<HashMap<(SchemaId, *const Json), bool>>,
}

impl<'s> Checker<'s> {
    pub fn new(schemas: &'s [Vec<Keyword>]) -> Self {
        Self { schemas, verdicts: RefCell::default() }
    }

    pub fn keywords(&self, schema: SchemaId) -> &'s [Keyword] {
        self.schemas.get(schema).map_or(&[Keyword::False], Vec::as_slice)
    }

    pub fn is_valid(&self, schema: SchemaId, value: &Json) -> bool {
        self.keywords(schema).iter().all(|keyword| self.holds(schema, keyword, value))
    }

    /// Whether `value` meets one keyword of `schema`.
    pub fn holds(&self, schema: SchemaId, keyword: &Keyword, value: &Json) -> bool {
        let meets = |id: &SchemaId| self.is_valid(*id, value);
        match (keyword, value) {
            (Keyword::Ref(target), _) => self.is_valid_once(*target, value),
            (Keyword::AllOf(all), _) => all.iter().all(meets),
            (Keyword::AnyOf(all), _) => all.iter().any(meets),
            (Keyword::OneOf(all), _) => all.iter().filter(|id| meets(id)).take(2).count() == 1,
            (Keyword::Not(other), _) => !meets(other),
            (Keyword::If { condition, then, otherwise }, _) => {
                if meets(condition) { then } else { otherwise }.iter().all(meets)
            }
            (Keyword::DependentSchema(name, then), _) => value.get(name).is_none() || meets(then),
            (Keyword::Items { first, rest }, Json::Array(items)) => {
                let schemas = first.iter().chain(rest.iter().cycle());
                items.iter().zip(schemas).all(|(item, id)| self.is_valid(*id, item))
            }
            (Keyword::Contains { schema, least, most }, Json::Array(items)) => {
                (*least..=*most).contains(&items.iter().filter(|item| self.is_valid(*schema, item)).count())
            }
            (Keyword::Properties(properties), Json::Object(members)) => members
                .iter()
                .all(|(name, member)| properties.schemas_for(name).all(|id| self.is_valid(id, member))),
            (Keyword::PropertyNames(names), Json::Object(members)) => {
                members.keys().all(|name| self.is_valid(*names, &name.as_str().into()))
            }
            (Keyword::UnevaluatedProperties(rest), Json::Object(_)) => {
                self.unevaluated(schema, value).all(|(_, member)| self.is_valid(*rest, member))
            }
            _ => holds_without_subschemas(keyword, value),
        }
    }

    /// Only lists and objects are remembered: they alone nest, and they live as long as the document.
    fn is_valid_once(&self, schema: SchemaId, value: &Json) -> bool {
        if !matches!(value, Json::Array(_) | Json::Object(_)) {
            return self.is_valid(schema, value);
        }
        let key = (schema, std::ptr::from_ref(value));
        let known = self.verdicts.borrow().get(&key).copied();
        known.unwrap_or_else(|| {
            let verdict = self.is_valid(schema, value);
            self.verdicts.borrow_mut().insert(key, verdict);
            verdict
        })
    }

    /// The members of `object` that are left to the `unevaluatedProperties` of `schema`.
    pub fn unevaluated<'v>(
        &self,
        schema: SchemaId,
        object: &'v Json,
    ) -> impl Iterator<Item = (&'v String, &'v Json)> + use<'v> {
        let mut rest: Vec<_> = object.as_object().into_iter().flatten().collect();
        let mut applied = vec![schema];
        let meets = |id: &SchemaId| self.is_valid_once(*id, object);
        while let Some(next) = applied.pop() {
            for keyword in self.keywords(next) {
                match keyword {
                    Keyword::Properties(all) => {
                        rest.retain(|(name, _)| all.schemas_for(name).next().is_none())
                    }
                    Keyword::UnevaluatedProperties(_) if next != schema => rest.clear(),
                    Keyword::Ref(target) => applied.push(*target),
                    Keyword::DependentSchema(name, then) if object.get(name).is_some() => applied.push(*then),
                    Keyword::AllOf(all) => applied.extend(all),
                    Keyword::AnyOf(all) | Keyword::OneOf(all) => {
                        applied.extend(all.iter().copied().filter(meets))
                    }
                    Keyword::If { condition, then, .. } if meets(condition) => {
                        applied.extend(then.iter().chain([condition]));
                    }
                    Keyword::If { otherwise, .. } => applied.extend(otherwise),
                    _ => {}
                }
            }
        }
        rest.into_iter()
    }
}

fn holds_without_subschemas(keyword: &Keyword, value: &Json) -> bool {
    match (keyword, value) {
        (Keyword::False, _) => false,
        (Keyword::Type(types), _) => types.iter().any(|name| has_type(value, name)),
        (Keyword::OneOfValues(values, _), _) => values.contains(&comparable(value)),
        (Keyword::Bound { bound, beyond, is_exclusive, .. }, _) => Number::of(value).is_none_or(|number| {
            let side = number.compare(*bound);
            side != *beyond && !(*is_exclusive && side == Ordering::Equal)
        }),
        (Keyword::MultipleOf(divisor), _) => Number::of(value).is_none_or(|it| it.is_multiple_of(*divisor)),
        (Keyword::Size { of, bound, beyond }, _) => {
            size(value, *of).is_none_or(|it| it.cmp(bound) != *beyond)
        }
        (Keyword::Pattern(pattern), Json::String(text)) => pattern.matches(text),
        (Keyword::UniqueItems, Json::Array(items)) => {
            items.iter().map(comparable).collect::<HashSet<_>>().len() == items.len()
        }
        (Keyword::Required(names, cause), Json::Object(members)) => {
            cause.as_ref().is_some_and(|cause| !members.contains_key(cause))
                || names.iter().all(|name| members.contains_key(name))
        }
        _ => true,
    }
}

fn has_type(value: &Json, name: &str) -> bool {
    match (name, value) {
        ("integer", _) => Number::of(value).is_some_and(|number| number.is_multiple_of(1)),
        ("null", Json::Null)
        | ("boolean", Json::Bool(_))
        | ("string", Json::String(_))
        | ("array", Json::Array(_))
        | ("object", Json::Object(_))
        | ("number", Json::Raw(_)) => true,
        _ => false,
    }
}

fn size(value: &Json, measure: Measure) -> Option<usize> {
    match (measure, value) {
        (Measure::Characters, Json::String(text)) => Some(text.chars().count()),
        (Measure::Items, Json::Array(items)) => Some(items.len()),
        (Measure::Properties, Json::Object(members)) => Some(members.len()),
        _ => None,
    }
}
