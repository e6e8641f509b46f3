//! Reading a tool definition: within limits, and forgiving where the meaning is plain.

use std::sync::OnceLock;

use serde_json::value::RawValue;

use super::{deprecation, hints::Hints, origin::Origin, ui::Ui};
use crate::{
    arguments::Validator,
    error::DefinitionError,
    json::{Json, MAX_DEPTH, Object, raw::minify},
    limits::Limits,
    schema::{HeaderBinding, Outline, Parameter, check_expansion, parameters},
};

/// A definition as text, with the fields that every request needs. The rest is computed on first use.
#[derive(Debug)]
pub(super) struct Definition {
    pub raw: Box<RawValue>,
    pub name: Box<str>,
    pub description: Box<str>,
    pub hints: Hints,
    /// Whether a title or a `deprecated` member says so.
    pub is_deprecated: bool,
    pub ui: Option<Box<Ui>>,
    pub origin: Option<Box<Origin>>,
    pub limits: Limits,
    /// At most the length of the descriptions that its input schema reaches.
    pub description_bytes: usize,
    pub parameters: OnceLock<Box<[Parameter]>>,
    pub headers: OnceLock<Box<[HeaderBinding]>>,
    pub validator: OnceLock<Result<Box<Validator>, DefinitionError>>,
    /// `None` if there is nothing to relax.
    pub relaxed_validator: OnceLock<Option<Box<Validator>>>,
    pub outline: OnceLock<Outline>,
}

/// Deep enough to see the names in `required` and the members of an icon.
const REPAIRED_LEVELS: usize = 4;

impl Definition {
    pub fn parse(raw: &RawValue, limits: &Limits) -> Result<Self, DefinitionError> {
        let text = within_limits(raw, limits)?;
        let mut raw = RawValue::from_string(text)?;
        let mut tree = Json::parse_levels(&raw, REPAIRED_LEVELS)?;
        let Json::Object(fields) = &mut tree else {
            return Err(DefinitionError::Malformed("expected an object".to_owned()));
        };
        if repair_input(fields)? | repair_extras(fields) {
            raw = tree.to_raw();
        }
        let mut definition = Self {
            name: tree.text("name").filter(|name| !name.is_empty()).ok_or(DefinitionError::NoName)?.into(),
            description: tree.text("description").unwrap_or_default().into(),
            hints: tree.get("annotations").map(Hints::from_annotations).unwrap_or_default(),
            is_deprecated: deprecation::is_marked(&tree),
            ui: tree.get("_meta").and_then(Ui::from_meta).map(Box::new),
            origin: tree.get("_meta").and_then(Origin::from_meta).map(Box::new),
            limits: *limits,
            raw,
            description_bytes: 0,
            parameters: OnceLock::new(),
            headers: OnceLock::new(),
            validator: OnceLock::new(),
            relaxed_validator: OnceLock::new(),
            outline: OnceLock::new(),
        };
        // Only an escape can make the rest unreadable or hide a reference, so most need no full parse.
        if ["$ref\"", "Ref\"", "\\u"].iter().any(|mark| definition.raw.get().contains(mark)) {
            let tree = Json::parse(&definition.raw)?;
            if let Some(schema) = tree.get("inputSchema") {
                definition.description_bytes = check_expansion(schema, limits.subschemas)?.description_bytes;
                // A schema with references can be large, and this saves parsing it again.
                definition.parameters = OnceLock::from(Box::from(parameters(schema)));
            }
        }
        Ok(definition)
    }
}

/// The JSON without white space, if it is neither too large nor too deep.
pub(super) fn within_limits(raw: &RawValue, limits: &Limits) -> Result<String, DefinitionError> {
    let size = raw.get().len();
    if size > limits.definition_bytes {
        return Err(DefinitionError::TooLarge { size, limit: limits.definition_bytes });
    }
    let (text, depth) = minify(raw);
    let limit = limits.depth.min(MAX_DEPTH);
    if depth > limit { Err(DefinitionError::TooDeep { limit }) } else { Ok(text) }
}

/// Keeps the entries that `is_valid` accepts, and tells whether any was dropped.
fn prune(object: &mut Object, is_valid: impl Fn(&str, &Json) -> bool) -> bool {
    let before = object.len();
    object.retain(|key, value| is_valid(key, value));
    object.len() != before
}

/// Makes `inputSchema` an object schema, and tells whether that took a change.
fn repair_input(fields: &mut Object) -> Result<bool, DefinitionError> {
    let schema = fields.entry("inputSchema".to_owned()).or_default();
    let unconstrained = matches!(schema, Json::Null | Json::Bool(true)) || *schema == Json::Array(Vec::new());
    if unconstrained {
        *schema = Json::object([("type", "object".into()), ("properties", Json::object([]))]);
    }
    let schema = schema.as_object_mut().ok_or(DefinitionError::NotAnObject)?;
    let object = Json::from("object");
    let retyped = match schema.get("type") {
        Some(kind) if *kind == object => false,
        Some(Json::String(kind)) if kind.eq_ignore_ascii_case("object") => true,
        Some(Json::Array(kinds)) if kinds.contains(&object) => true,
        None | Some(Json::Null) => true,
        Some(_) => return Err(DefinitionError::NotAnObject),
    };
    schema.insert("type".to_owned(), object);
    Ok(unconstrained | retyped | repair_root(schema))
}

/// Drops the root keywords that the protocol gives a type, where they are empty in another one.
fn repair_root(schema: &mut Object) -> bool {
    prune(schema, |keyword, value| match (keyword, value) {
        ("properties" | "required", Json::Null) | ("required", Json::Bool(_)) => false,
        ("properties", Json::Array(none)) => !none.is_empty(),
        ("required", Json::Object(none)) => !none.is_empty(),
        ("$schema", uri) => uri.as_str().is_some(),
        _ => true,
    })
}

/// Drops the optional fields that a client would reject, and tells whether any was dropped.
fn repair_extras(fields: &mut Object) -> bool {
    let mut changed = prune(fields, |key, value| match key {
        "title" | "description" => value.as_str().is_some(),
        "annotations" | "_meta" | "outputSchema" => value.as_object().is_some(),
        "icons" => matches!(value, Json::Array(icons) if icons.iter().all(is_icon)),
        "execution" => value.as_object().is_some_and(|execution| {
            let support = execution.get("taskSupport");
            support.is_none_or(|word| matches!(word.as_str(), Some("forbidden" | "optional" | "required")))
        }),
        _ => true,
    });
    if let Some(Json::Object(annotations)) = fields.get_mut("annotations") {
        changed |= prune(annotations, |key, value| match key {
            "title" => value.as_str().is_some(),
            _ => !Hints::KEYS.contains(&key) || value.as_bool().is_some(),
        });
    }
    if let Some(Json::Object(output)) = fields.get_mut("outputSchema") {
        changed |= repair_root(output);
    }
    changed
}

fn is_icon(icon: &Json) -> bool {
    let sizes = |sizes: &Json| match sizes {
        Json::Array(sizes) => sizes.iter().all(|size| size.to_string().starts_with('"')),
        _ => false,
    };
    icon.text("src").is_some()
        && icon.get("mimeType").is_none_or(|kind| kind.as_str().is_some())
        && icon.get("theme").is_none_or(|theme| matches!(theme.as_str(), Some("dark" | "light")))
        && icon.get("sizes").is_none_or(sizes)
}
