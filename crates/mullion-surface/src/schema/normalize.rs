//! Correcting schemas that are malformed but plain in meaning.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::keywords::{Draft, asserts, walk_mut};
use crate::json::{Json, Object};

/// The schema as the validator should see it: without what is malformed but plain in meaning, and
/// without the annotations that some drafts would check.
pub(crate) fn for_validation(mut schema: Json, draft: Draft) -> Json {
    walk_mut(&mut schema, &mut |object| {
        normalize(object, draft);
        without_annotations(object);
        if let Some(Json::String(reference)) = object.get_mut("$ref") {
            *reference = utf8_percent_encode(reference, NOT_IN_A_URI).to_string();
        }
        // OpenAPI 3.0 says this for a type that also allows null.
        if object.get("nullable") == Some(&Json::Bool(true))
            && let Some(Json::String(kind)) = object.get("type").filter(|kind| kind.as_str() != Some("null"))
        {
            object.insert("type".to_owned(), [kind, "null"].into_iter().collect());
        }
    });
    schema
}

/// Generators put a type's name into a `$ref` as it is, such as `Shipping Address` or `Page[User]`.
const NOT_IN_A_URI: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'<')
    .add(b'>')
    .add(b'[')
    .add(b'\\')
    .add(b']')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');

pub(super) fn without_annotations(object: &mut Object) {
    const ANNOTATIONS: &[&str] = &[
        "$schema",
        "$comment",
        "title",
        "description",
        "default",
        "examples",
        "deprecated",
        "readOnly",
        "writeOnly",
        "format",
        "contentEncoding",
        "contentMediaType",
    ];
    object.retain(|keyword, _| !ANNOTATIONS.contains(&keyword.as_str()));
}

fn rename(object: &mut Object, from: &str, to: &str) {
    if let Some(value) = object.shift_remove(from) {
        object.insert(to.to_owned(), value);
    }
}

/// Corrects what `draft` forbids but whose meaning is plain, mostly the spellings of other drafts.
pub(super) fn normalize(object: &mut Object, draft: Draft) {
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
