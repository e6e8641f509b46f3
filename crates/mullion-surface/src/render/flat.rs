//! An action as a tool of its own: the definition as it came, under its wire name.

use super::prose;
use crate::{
    action::Action,
    json::{Json, Object},
    schema::{HEADER_KEYWORD, for_ajv, take_invalid_headers},
    view::Dialect,
};

/// An action with the names that its catalog gave it.
#[derive(Debug)]
pub(crate) struct NamedAction {
    pub action: Action,
    pub flat_name: String,
    /// The discriminator's value that selects the action in its group.
    pub selector: String,
}

pub(crate) fn flat(named: &NamedAction, compact: bool, dialect: Dialect) -> Object {
    let action = &named.action;
    let mut fields = action.fields();
    fields.insert("name".to_owned(), named.flat_name.as_str().into());
    let description = prose::description(action, compact);
    if !description.is_empty() || fields.contains_key("description") {
        fields.insert("description".to_owned(), Json::String(description));
    }
    if let Some(schema) = fields.get_mut("inputSchema") {
        match dialect {
            Dialect::Handshake => spell_out_booleans(schema),
            Dialect::Stateless if action.may_mention(HEADER_KEYWORD) => {
                let mut corrected = action.schema();
                take_invalid_headers(&mut corrected);
                if corrected != action.schema() {
                    *schema = corrected;
                }
            }
            Dialect::Stateless => {}
        }
    }
    if let Some(output) = fields.get_mut("outputSchema") {
        match output_schema(std::mem::take(output), dialect) {
            Some(accepted) => *output = accepted,
            None => drop(fields.shift_remove("outputSchema")),
        }
    }
    fields
}

/// An output schema as the dialect accepts it, if it does.
pub(super) fn output_schema(schema: Json, dialect: Dialect) -> Option<Json> {
    if dialect == Dialect::Stateless {
        return Some(schema);
    }
    let mut schema = schema.expand();
    let object = schema.as_object_mut()?;
    if object.contains_key("properties") {
        object.entry("type".to_owned()).or_insert_with(|| "object".into());
    }
    spell_out_booleans(&mut schema);
    let properties =
        |all: &Json| all.as_object().is_some_and(|all| all.values().all(|one| one.as_object().is_some()));
    let names = |all: &Json| matches!(all, Json::Array(all) if all.iter().all(|one| one.as_str().is_some()));
    let accepted = schema.text("type") == Some("object")
        && schema.get("properties").is_none_or(properties)
        && schema.get("required").is_none_or(names);
    accepted.then_some(schema).and_then(for_ajv)
}

/// Writes the top-level properties that are `true` or `false` as objects.
fn spell_out_booleans(schema: &mut Json) {
    let mut parsed = match &*schema {
        Json::Raw(raw) => Json::parse_levels(&raw.0, 3).unwrap_or_default(),
        parsed => parsed.clone(),
    };
    let properties = parsed.as_object_mut().and_then(|root| root.get_mut("properties")?.as_object_mut());
    let mut changed = false;
    for (_, property) in properties.into_iter().flatten().filter(|(_, one)| one.as_bool().is_some()) {
        *property = Json::Object(as_object_schema(std::mem::take(property)));
        changed = true;
    }
    if changed {
        *schema = parsed;
    }
}

pub(super) fn as_object_schema(schema: Json) -> Object {
    match schema {
        Json::Bool(false) => Json::object([("not", Json::object([]))]).into_object(),
        other => other.into_object(),
    }
}
