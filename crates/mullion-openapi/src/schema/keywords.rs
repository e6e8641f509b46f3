//! The keywords that hold no subschema. One with a value of the wrong kind is dropped.

use indexmap::IndexSet;
use serde_json::{Map, Number, Value, json};

use crate::document::Node;

/// A longer example costs more than it tells.
const MAX_EXAMPLE_BYTES: usize = 60;

/// Adds what `keyword` of `schema` comes to.
pub(super) fn add(converted: &mut Map<String, Value>, schema: &Node, keyword: &str, value: &Node) {
    let number = || value.to_number();
    let mut name = keyword;
    let kept = match keyword {
        // Kubernetes says `string` for a value that may be either.
        "type" if schema.get("format").as_str() == Some("int-or-string") => {
            Some(json!(["string", "integer"]))
        }
        "type" => types(value),
        "pattern" => value.as_str().and_then(pattern).map(Value::from),
        "description" => value.to_text().map(Value::from),
        "title" => value.to_text().filter(|_| !schema.has("description")).map(Value::from),
        "format" | "contentEncoding" | "contentMediaType" => value.as_str().map(Value::from),
        "const" => Some(value.to_value()),
        "default" => (!value.is_null()).then(|| as_declared_type(schema, value)),
        "enum" if matches!(value, Node::List(all) if !all.is_empty()) => {
            Some(value.items().iter().map(|item| as_declared_type(schema, item)).collect())
        }
        "example" if !schema.has("enum") && !schema.has("default") => {
            name = "examples";
            value.as_str().filter(|text| text.len() <= MAX_EXAMPLE_BYTES).map(|text| json!([text]))
        }
        "minimum" | "maximum" => {
            // Before OpenAPI 3.1, that keyword is a switch for this one.
            let exclusive = if keyword == "minimum" { "exclusiveMinimum" } else { "exclusiveMaximum" };
            name = if schema.get(exclusive).is_true() { exclusive } else { keyword };
            number().map(Value::from)
        }
        "exclusiveMinimum" | "exclusiveMaximum" => number().map(Value::from),
        "multipleOf" => number().filter(|it| it.as_f64().is_some_and(|step| step > 0.0)).map(Value::from),
        "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties"
        | "minContains" | "maxContains" => number().and_then(count).map(Value::from),
        "uniqueItems" | "deprecated" => value.is_true().then_some(true.into()),
        "dependentRequired" => {
            Some(value.members().map(|(key, all)| (key, names(all).into_iter().collect::<Value>())).collect())
        }
        _ => None,
    };
    converted.extend(kept.map(|kept| (name.to_owned(), kept)));
}

/// Some programs write every number with a point.
fn count(number: Number) -> Option<u64> {
    number.as_u64().or_else(|| number.to_string().strip_suffix(".0")?.parse().ok())
}

/// The distinct names in a list.
pub(super) fn names(list: &Node) -> IndexSet<String> {
    let items = if let Node::List(items) = list { &**items } else { &[] };
    items.iter().filter_map(Node::to_text).collect()
}

/// `None` if a type is unknown, since the others alone would refuse its values.
fn types(value: &Node) -> Option<Value> {
    let known = |name: &Node| {
        let name = if name.is_null() { "null" } else { name.as_str()? };
        let all = ["string", "number", "integer", "boolean", "array", "object", "null"];
        let name = if name == "file" { "string" } else { name };
        all.into_iter().find(|known| known.eq_ignore_ascii_case(name))
    };
    let types = value.items().iter().map(known).collect::<Option<IndexSet<_>>>()?;
    if types.len() > 1 { Some(types.into_iter().collect()) } else { types.first().map(|only| (*only).into()) }
}

/// People write JavaScript's `/^a$/`, which nothing would match. With flags, it has no equivalent.
fn pattern(text: &str) -> Option<&str> {
    match text.strip_prefix('/').and_then(|rest| rest.rsplit_once('/')) {
        Some((inner, flags)) if flags.chars().all(|flag| "gimsuxy".contains(flag)) && !inner.is_empty() => {
            (inner.starts_with('^') || inner.ends_with('$')).then_some(inner).filter(|_| flags.is_empty())
        }
        _ => Some(text),
    }
}

/// People leave out the quotes of `"1"`, and put them around a number.
fn as_declared_type(schema: &Node, value: &Node) -> Value {
    match (types(schema.get("type")).as_ref().and_then(Value::as_str), value) {
        (Some("string"), Node::Number(_) | Node::Bool(_)) => value.to_text().into(),
        (Some("integer" | "number" | "boolean"), Node::Text(text)) => {
            serde_json::from_str(text).unwrap_or_else(|_| value.to_value())
        }
        _ => value.to_value(),
    }
}

/// Gives a list the `items` that some clients insist on, and moves there an `enum` that was meant for them.
pub(super) fn complete_list(converted: &mut Map<String, Value>) {
    if converted.get("type").is_none_or(|kind| kind != "array") {
        return;
    }
    let is_for_items = |all: &Value| all.as_array().is_some_and(|all| !all.iter().any(Value::is_array));
    let choices =
        if converted.get("enum").is_some_and(is_for_items) { converted.shift_remove("enum") } else { None };
    if let (Value::Object(items), Some(choices)) = (converted.entry("items").or_insert(json!({})), choices) {
        items.entry("enum").or_insert(choices);
    }
}

/// Lets `null` pass.
pub(super) fn allow_null(converted: &mut Map<String, Value>) {
    if ["$ref", "allOf", "anyOf", "oneOf", "not", "const"]
        .iter()
        .any(|keyword| converted.contains_key(*keyword))
    {
        let description = converted.shift_remove("description");
        let alternatives = json!([std::mem::take(converted), { "type": "null" }]);
        converted.insert("anyOf".to_owned(), alternatives);
        converted.extend(description.map(|text| ("description".to_owned(), text)));
        return;
    }
    for (keyword, added) in [("type", json!("null")), ("enum", Value::Null)] {
        match converted.get_mut(keyword) {
            Some(Value::Array(all)) if !all.contains(&added) => all.push(added),
            Some(one @ Value::String(_)) if *one != added => *one = json!([one, added]),
            _ => {}
        }
    }
}
