//! Repairing the mistakes whose meaning is plain: a number, boolean, list or object sent as a string, and `null`
//! for an optional field. Only values that the schema cannot take as they are get changed.

use foldhash::HashSet;
use serde_json::value::RawValue;

use super::walk::{MAX_LEVELS, Visitor, walk};
use crate::{
    json::raw::{self, Field, minify},
    schema::{Kind, Outline, Position},
};

/// The repaired arguments, if there was anything to repair. They may still be invalid.
pub(crate) fn repair(outline: &Outline, arguments: &RawValue) -> Option<Box<RawValue>> {
    walk(&outline.root(), arguments, &mut Repair)
}

struct Repair;

impl Visitor for Repair {
    const VISITS_STRINGS: bool = true;

    fn object(&mut self, expected: &Position<'_>, fields: &mut Vec<Field<'_>>, _: &[String]) {
        fields.retain(|Field { name, value, .. }| {
            let is_optional = || expected.declares(name) && !expected.requires(name);
            !(Kind::of(value) == Kind::Null && is_optional() && !expected.field(name).allows(Kind::Null))
        });
    }

    fn string(&mut self, expected: &Position<'_>, value: &RawValue) -> Option<Box<RawValue>> {
        let text = raw::text(value).filter(|text| !expected.allows_text(text))?;
        // Python writes `True`.
        let boolean = ["true", "false"].into_iter().find(|word| word.eq_ignore_ascii_case(text.trim()));
        let parsed: &RawValue = serde_json::from_str(boolean.unwrap_or(&text)).ok()?;
        let kind = Kind::of(parsed);
        if matches!(kind, Kind::Null | Kind::String) || !expected.allows(kind) {
            return None;
        }
        let (minified, depth) = minify(parsed);
        (depth <= MAX_LEVELS && has_distinct_keys(parsed)).then(|| RawValue::from_string(minified).ok())?
    }
}

/// With a key given twice, the validator and the upstream could read different values. The wire layer refuses
/// such a message, but does not look inside strings.
fn has_distinct_keys(value: &RawValue) -> bool {
    match Kind::of(value) {
        Kind::Object => raw::fields(value).is_some_and(|fields| {
            let mut seen = HashSet::default();
            fields.iter().all(|field| seen.insert(&field.name) && has_distinct_keys(&field.value))
        }),
        Kind::Array => raw::elements(value).is_some_and(|all| all.into_iter().all(has_distinct_keys)),
        _ => true,
    }
}
