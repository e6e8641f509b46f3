//! Rewriting one subschema into the 2020-12 draft, and dropping keywords that have no effect.

use super::{
    keywords::{Draft, asserts},
    normalize::normalize,
};
use crate::{
    json::{Json, Object},
    text::letters,
};

/// Rewrites a subschema of `draft` so that it means the same in 2020-12. False if it cannot be done.
pub(super) fn upgrade(object: &mut Object, draft: Draft) -> bool {
    const DYNAMIC: &[&str] = &["$dynamicRef", "$recursiveRef"];
    const SINCE_2019: &[&str] = &[
        "unevaluatedProperties",
        "unevaluatedItems",
        "dependentRequired",
        "dependentSchemas",
        "minContains",
        "maxContains",
        "contentSchema",
        "$vocabulary",
    ];
    const CONDITIONAL: &[&str] = &["if", "then", "else"];
    // A keyword from after the schema's draft is ignored there, but would be enforced in 2020-12.
    let unknown: &[&[&str]] = match draft {
        Draft::Draft4 => {
            &[DYNAMIC, &["prefixItems", "const", "contains", "propertyNames"], CONDITIONAL, SINCE_2019]
        }
        Draft::Draft6 => &[DYNAMIC, &["prefixItems"], CONDITIONAL, SINCE_2019],
        Draft::Draft7 => &[DYNAMIC, &["prefixItems"], SINCE_2019],
        Draft::Draft201909 => &[DYNAMIC, &["prefixItems"]],
        _ => &[DYNAMIC],
    };
    if unknown.iter().copied().flatten().any(|keyword| object.contains_key(*keyword))
        || object.iter().any(|(keyword, value)| is_mistyped_annotation(keyword, value))
    {
        return false;
    }
    if ignores_ref_siblings(draft) && object.contains_key("$ref") {
        object.retain(|keyword, _| keyword == "$ref" || !asserts(keyword));
    }
    normalize(object, Draft::Draft202012);
    object.shift_remove("additionalItems");
    if let Some(dependencies) = object.shift_remove("dependencies") {
        let (names, schemas): (Object, Object) =
            dependencies.into_object().into_iter().partition(|(_, value)| matches!(value, Json::Array(_)));
        for (keyword, entries) in [("dependentRequired", names), ("dependentSchemas", schemas)] {
            if !entries.is_empty() && object.insert(keyword.to_owned(), Json::Object(entries)).is_some() {
                return false;
            }
        }
    }
    true
}

/// A draft from before an annotation allows any value for it, and 2020-12 does not.
fn is_mistyped_annotation(keyword: &str, value: &Json) -> bool {
    match keyword {
        "deprecated" | "readOnly" | "writeOnly" => !matches!(value, Json::Bool(_)),
        "contentEncoding" | "contentMediaType" => value.as_str().is_none(),
        "examples" => !matches!(value, Json::Array(_)),
        _ => false,
    }
}

pub(super) fn ignores_ref_siblings(draft: Draft) -> bool {
    matches!(draft, Draft::Draft4 | Draft::Draft6 | Draft::Draft7)
}

pub(super) fn accepts_anything(schema: &Json) -> bool {
    *schema == Json::Bool(true) || schema.as_object().is_some_and(Object::is_empty)
}

/// Drops keywords that change nothing. `additionalProperties: true` matters if the schema has `unevaluatedProperties`.
pub(super) fn drop_noise(object: &mut Object, tracks_evaluation: bool) {
    let never_null = object.get("type").and_then(Json::as_str).is_some_and(|kind| kind != "null");
    object.retain(|keyword, value| match keyword.as_str() {
        "$schema" | "$comment" | "$anchor" | "$dynamicAnchor" | "$recursiveAnchor" | "$defs"
        | "definitions" => false,
        "additionalProperties" => tracks_evaluation || !accepts_anything(value),
        // Generators write this for "has no default", on fields where null is not even valid.
        "default" => !(never_null && *value == Json::Null),
        "propertyNames" => *value != Json::object([("type", "string".into())]),
        "minLength" | "minItems" | "minProperties" => value.to_string() != "0",
        "uniqueItems" | "deprecated" | "readOnly" | "writeOnly" => *value != Json::Bool(false),
        "description" | "title" => value.as_str() != Some(""),
        _ => true,
    });
    for (name, property) in object.get_mut("properties").and_then(Json::as_object_mut).into_iter().flatten() {
        if property.text("title").is_some_and(|title| letters(title).eq(letters(name)))
            && let Json::Object(property) = property
        {
            property.shift_remove("title");
        }
    }
}
