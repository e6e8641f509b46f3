//! The keywords of JSON Schema, and walking the subschemas that they hold.

use crate::json::{Json, Object};

/// How a keyword holds subschemas.
enum Subschemas {
    /// One, or an array of them.
    OneOrList,
    /// An object whose keys are names, never keywords.
    ByName,
    None,
}

fn subschemas_of(keyword: &str) -> Subschemas {
    match keyword {
        "properties" | "patternProperties" | "dependentSchemas" | "dependencies" | "$defs"
        | "definitions" => Subschemas::ByName,
        "allOf"
        | "anyOf"
        | "oneOf"
        | "not"
        | "if"
        | "then"
        | "else"
        | "items"
        | "prefixItems"
        | "additionalItems"
        | "unevaluatedItems"
        | "contains"
        | "additionalProperties"
        | "unevaluatedProperties"
        | "propertyNames"
        | "contentSchema" => Subschemas::OneOrList,
        _ => Subschemas::None,
    }
}

/// Whether a keyword can make a value invalid.
pub(super) fn asserts(keyword: &str) -> bool {
    const ASSERTIONS: &[&str] = &[
        "$ref",
        "$dynamicRef",
        "$recursiveRef",
        "type",
        "enum",
        "const",
        "multipleOf",
        "maximum",
        "minimum",
        "exclusiveMaximum",
        "exclusiveMinimum",
        "maxLength",
        "minLength",
        "pattern",
        "maxItems",
        "minItems",
        "uniqueItems",
        "maxContains",
        "minContains",
        "maxProperties",
        "minProperties",
        "required",
        "dependentRequired",
    ];
    ASSERTIONS.contains(&keyword)
        || (!matches!(subschemas_of(keyword), Subschemas::None) && !is_definitions(keyword))
}

/// Whether a keyword only keeps subschemas for references to point at.
pub(super) fn is_definitions(keyword: &str) -> bool {
    matches!(keyword, "$defs" | "definitions")
}

/// The direct subschemas of a schema, each with the keyword that holds it.
pub(super) fn children(schema: &Json) -> Vec<(&str, &Json)> {
    let mut found = Vec::new();
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        let held = |child| (keyword.as_str(), child);
        match (subschemas_of(keyword), value) {
            (Subschemas::ByName, Json::Object(named)) => found.extend(named.values().map(held)),
            (Subschemas::OneOrList, Json::Array(several)) => found.extend(several.iter().map(held)),
            (Subschemas::OneOrList, one) => found.push(held(one)),
            _ => {}
        }
    }
    found
}

/// Visits a schema and all below it, parents first. Values such as `default` and `enum` are not schemas.
pub(crate) fn walk<'a>(schema: &'a Json, visit: &mut impl FnMut(&'a Json)) {
    if schema.as_object().is_some() {
        visit(schema);
        children(schema).into_iter().for_each(|(_, child)| walk(child, visit));
    }
}

/// Like [`walk`], and what `visit` removes is not descended into.
pub(crate) fn walk_mut(schema: &mut Json, visit: &mut impl FnMut(&mut Object)) {
    let Json::Object(object) = schema else { return };
    visit(object);
    for (keyword, value) in object {
        match (subschemas_of(keyword), value) {
            (Subschemas::ByName, Json::Object(named)) => {
                named.values_mut().for_each(|child| walk_mut(child, visit))
            }
            (Subschemas::OneOrList, Json::Array(several)) => {
                several.iter_mut().for_each(|child| walk_mut(child, visit));
            }
            (Subschemas::OneOrList, one) => walk_mut(one, visit),
            _ => {}
        }
    }
}

/// A version of JSON Schema.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Draft {
    Draft4,
    Draft6,
    Draft7,
    Draft201909,
    Draft202012,
}

/// The draft that a schema names. The protocol's default is 2020-12.
pub(crate) fn draft_of(schema: &Json) -> Draft {
    let named = [
        ("draft-04", Draft::Draft4),
        ("draft-06", Draft::Draft6),
        ("draft-07", Draft::Draft7),
        ("2019-09", Draft::Draft201909),
        ("2020-12", Draft::Draft202012),
    ];
    let uri = schema.text("$schema").unwrap_or_default();
    named.into_iter().find(|(name, _)| uri.contains(name)).map_or(Draft::Draft202012, |(_, draft)| draft)
}
