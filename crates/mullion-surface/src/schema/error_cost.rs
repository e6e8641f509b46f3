//! What it would cost to list the errors of one value.
//!
//! [`Complexity`](super::Complexity) assumes a schema's widest choice at every level, which would leave a small value
//! unexplained wherever the schema also has a recursive union. This follows the value itself.

use indexmap::IndexMap;
use serde_json::value::RawValue;

use super::{
    expansion::{IN_PLACE, MAX_ERROR_BYTES},
    keywords::{children, is_definitions},
    refs::Resolver,
};
use crate::json::Json;

/// What an error holds besides its copy of the value.
const ERROR_BYTES: usize = 64;
/// Of subschemas within one another, which bounds the stack.
const MAX_LEVELS: usize = 200;

/// Whether the errors would be few enough even if every subschema that applies to a part of `value` failed.
pub(crate) fn are_errors_affordable(root: &Json, value: &RawValue) -> bool {
    Budget { resolver: Resolver::new(root), bytes: MAX_ERROR_BYTES }.spend(root, value, 0).is_some()
}

struct Budget<'a> {
    resolver: Resolver<'a>,
    bytes: usize,
}

impl<'a> Budget<'a> {
    /// `None` once it is used up.
    fn spend(&mut self, schema: &'a Json, value: &RawValue, level: usize) -> Option<()> {
        let text = value.get();
        self.bytes = self.bytes.checked_sub(ERROR_BYTES + text.len()).filter(|_| level < MAX_LEVELS)?;
        let members: IndexMap<String, &RawValue> = serde_json::from_str(text).unwrap_or_default();
        let items: Vec<&RawValue> = serde_json::from_str(text).unwrap_or_default();
        let mut applied: Vec<_> = self.resolver.targets(schema).map(|target| (target, value)).collect();
        applied.extend(schema.members("properties").filter_map(|(name, it)| Some((it, *members.get(name)?))));
        for (keyword, child) in children(schema) {
            if IN_PLACE.contains(&keyword) {
                applied.push((child, value));
            } else if keyword != "properties" && !is_definitions(keyword) {
                members.values().chain(&items).try_for_each(|inner| self.spend(child, inner, level + 1))?;
            }
        }
        applied.into_iter().try_for_each(|(child, value)| self.spend(child, value, level + 1))
    }
}
