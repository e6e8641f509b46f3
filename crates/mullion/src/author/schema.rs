//! JSON Schemas from Rust types.

use mullion_wire::{Json, Object, to_json};
use schemars::generate::SchemaSettings;
use schemars::transform::RestrictFormats;
use schemars::{JsonSchema, Schema, json_schema};
use serde_json::Value;

/// What a value must look like to be read as a `T`.
pub(crate) fn input<T: JsonSchema>() -> Schema {
    generate::<T>(SchemaSettings::draft2020_12())
}

/// The schema of an action's arguments, given the input type of its handler if that has one.
pub(crate) fn arguments(input: Option<Schema>, takes_raw_arguments: bool) -> Schema {
    // A type such as `Value` asserts nothing.
    let takes_anything =
        |schema: &Schema| schema.as_object().is_none_or(|all| all.keys().all(|it| it == "description"));
    let is_open = input.as_ref().map_or(takes_raw_arguments, takes_anything);
    let mut schema = input.unwrap_or_else(|| json_schema!({ "type": "object", "properties": {} }));
    if is_open {
        schema.insert("additionalProperties".to_owned(), true.into());
    }
    schema
}

/// What a `T` looks like when it is written.
pub(crate) fn output<T: JsonSchema>() -> Schema {
    generate::<T>(SchemaSettings::draft2020_12().for_serialize())
}

/// The schema of a form for a `T`. Forms have no nulls: an optional field is just not required.
pub(crate) fn form<T: JsonSchema>() -> Schema {
    let mut schema = input::<T>();
    let fields = schema.get_mut("properties").and_then(Value::as_object_mut);
    for field in fields.into_iter().flat_map(|fields| fields.values_mut()).filter_map(Value::as_object_mut) {
        if let Some(Value::Array(values)) = field.get_mut("enum") {
            values.retain(|value| !value.is_null());
        }
        let kinds = field.get("type").and_then(Value::as_array);
        if let Some(kind) = kinds.and_then(|kinds| kinds.iter().find(|kind| *kind != "null")).cloned() {
            field.insert("type".into(), kind);
        }
        field.retain(|_, value| !value.is_null());
    }
    schema
}

/// A prompt's arguments and a URI's variables are all strings. Those that `inputs` take as numbers or booleans are
/// read as such.
pub(crate) fn from_strings(arguments: Json, inputs: &[Schema]) -> Json {
    let (Some(input), Ok(given)) = (inputs.first(), Object::parse(&arguments)) else { return arguments };
    let typed = |name: &str| {
        let kinds = input.get("properties")?.get(name)?.get("type")?;
        let takes =
            |kind: &str| kinds == kind || kinds.as_array().is_some_and(|all| all.iter().any(|it| it == kind));
        let is_scalar = !takes("string") && ["integer", "number", "boolean"].into_iter().any(takes);
        serde_json::from_str::<Json>(&given.read::<String>(name).filter(|_| is_scalar)?).ok()
    };
    let members =
        given.iter().map(|(name, value)| (name.to_owned(), typed(name).unwrap_or_else(|| value.to_owned())));
    to_json(&members.collect::<Object>())
}

fn generate<T: JsonSchema>(settings: SchemaSettings) -> Schema {
    let settings = settings.with(|settings| settings.inline_subschemas = true);
    let mut schema =
        settings.with_transform(RestrictFormats::default()).into_generator().into_root_schema_for::<T>();
    // The dialect is the protocol's default, and the title is only the Rust type's name.
    schema.ensure_object().retain(|keyword, _| keyword != "$schema" && keyword != "title");
    schema
}
