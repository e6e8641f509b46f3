//! Rewriting one subschema into the 2020-12 draft, and dropping what says nothing.

use jsonschema::Draft;

use super::asserts;
use crate::json::{Json, Object};

fn rename(object: &mut Object, from: &str, to: &str) {
    if let Some(value) = object.shift_remove(from) {
        object.insert(to.to_owned(), value);
    }
}

/// Puts right what `draft` forbids but whose meaning is plain, mostly the spellings of other drafts.
pub(super) fn mend(object: &mut Object, draft: Draft) {
    object.retain(|keyword, value| match (keyword.as_str(), &*value) {
        ("const" | "default", _) => true,
        (keyword, Json::Null) => !asserts(keyword) && keyword != "description",
        ("required", Json::Bool(_)) => false,
        ("type", Json::String(kind)) => !kind.eq_ignore_ascii_case("any"),
        // Some generators repeat each subschema's own pointer here.
        ("$id", Json::String(id)) => !id.starts_with("#/"),
        ("required" | "properties", Json::Array(elements)) => !elements.is_empty(),
        _ => true,
    });
    // Google's APIs write types in capitals, and counts as strings.
    if let Some(Json::String(kind)) = object.get_mut("type") {
        kind.make_ascii_lowercase();
    }
    for keyword in ["minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"] {
        if let Some(value) = object.get_mut(keyword)
            && let Some(count) = value.as_str().and_then(|text| text.parse::<u64>().ok())
        {
            *value = count.into();
        }
    }
    if let Some(Json::Array(names)) = object.get_mut("required") {
        let mut seen = foldhash::HashSet::default();
        names.retain(|name| seen.insert(name.to_string()));
    }
    if draft != Draft::Draft4 {
        for (exclusive, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
            if let Some(is_exclusive) = object.get(exclusive).and_then(Json::as_bool) {
                object.shift_remove(exclusive);
                if is_exclusive {
                    rename(object, bound, exclusive);
                }
            }
        }
    }
    if draft == Draft::Draft202012 && matches!(object.get("items"), Some(Json::Array(_))) {
        rename(object, "items", "prefixItems");
        rename(object, "additionalItems", "items");
    }
}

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
    ];
    // A keyword from after the schema's draft is ignored there, and would bite here.
    let unknown: &[&[&str]] = match draft {
        Draft::Draft4 => &[DYNAMIC, &["prefixItems", "if", "const", "contains", "propertyNames"], SINCE_2019],
        Draft::Draft6 => &[DYNAMIC, &["prefixItems", "if"], SINCE_2019],
        Draft::Draft7 => &[DYNAMIC, &["prefixItems"], SINCE_2019],
        Draft::Draft201909 => &[DYNAMIC, &["prefixItems"]],
        _ => &[DYNAMIC],
    };
    if unknown.iter().copied().flatten().any(|keyword| object.contains_key(*keyword)) {
        return false;
    }
    if ignores_ref_siblings(draft) && object.contains_key("$ref") {
        object.retain(|keyword, _| keyword == "$ref" || !asserts(keyword));
    }
    mend(object, Draft::Draft202012);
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

pub(super) fn ignores_ref_siblings(draft: Draft) -> bool {
    matches!(draft, Draft::Draft4 | Draft::Draft6 | Draft::Draft7)
}

pub(super) fn accepts_anything(schema: &Json) -> bool {
    *schema == Json::Bool(true) || schema.as_object().is_some_and(Object::is_empty)
}

/// Drops keywords that change nothing. With `unevaluatedProperties` about, an open object is not one.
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

/// `Repo Path` and `repo_path` have the same letters.
fn letters(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|c| !matches!(c, ' ' | '_' | '-')).flat_map(char::to_lowercase)
}
