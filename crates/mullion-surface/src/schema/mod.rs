//! What the compiler knows of JSON Schema.

mod ajv;
mod defs;
mod expansion;
mod headers;
mod refs;
mod repeats;
mod shape;
mod signature;
mod upgrade;

pub(crate) use ajv::for_ajv;
pub(crate) use defs::Defs;
pub(crate) use expansion::{Effort, check_expansion};
pub use headers::HeaderBinding;
pub(crate) use headers::{HEADER_KEYWORD, take_invalid_headers};
use jsonschema::Draft;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
pub(crate) use repeats::share_repeats;
pub(crate) use shape::Shape;
pub(crate) use signature::parameters;

use crate::json::{Json, Object};

/// How a keyword holds subschemas.
enum Holds {
    /// One, or an array of them.
    Schemas,
    /// An object whose keys are names, never keywords.
    Named,
    Nothing,
}

fn holds(keyword: &str) -> Holds {
    match keyword {
        "properties" | "patternProperties" | "dependentSchemas" | "dependencies" | "$defs"
        | "definitions" => Holds::Named,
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
        | "contentSchema" => Holds::Schemas,
        _ => Holds::Nothing,
    }
}

/// Whether a keyword can make a value invalid.
fn asserts(keyword: &str) -> bool {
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
    ASSERTIONS.contains(&keyword) || (!matches!(holds(keyword), Holds::Nothing) && !stores(keyword))
}

/// Whether a keyword only keeps subschemas for references to point at.
fn stores(keyword: &str) -> bool {
    matches!(keyword, "$defs" | "definitions")
}

/// The direct subschemas of a schema, each with the keyword that holds it.
fn children(schema: &Json) -> Vec<(&str, &Json)> {
    let mut found = Vec::new();
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        let held = |child| (keyword.as_str(), child);
        match (holds(keyword), value) {
            (Holds::Named, Json::Object(named)) => found.extend(named.values().map(held)),
            (Holds::Schemas, Json::Array(several)) => found.extend(several.iter().map(held)),
            (Holds::Schemas, one) => found.push(held(one)),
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
        match (holds(keyword), value) {
            (Holds::Named, Json::Object(named)) => {
                named.values_mut().for_each(|child| walk_mut(child, visit))
            }
            (Holds::Schemas, Json::Array(several)) => {
                several.iter_mut().for_each(|child| walk_mut(child, visit));
            }
            (Holds::Schemas, one) => walk_mut(one, visit),
            _ => {}
        }
    }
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

/// The schema as the validator should see it: without what is malformed but plain in meaning, and
/// without the annotations that some drafts would check.
pub(crate) fn for_validation(mut schema: Json, draft: Draft) -> Json {
    walk_mut(&mut schema, &mut |object| {
        upgrade::mend(object, draft);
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

fn without_annotations(object: &mut Object) {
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
