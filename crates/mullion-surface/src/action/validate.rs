//! Checking arguments against an action's own schema.

use std::fmt;

use jsonschema::{PatternOptions, ValidationError, error::ValidationErrorKind as Kind, json::JsonText};
use serde_json::value::RawValue;

use super::{Action, DefinitionError};
use crate::{
    json::{Json, MAX_DEPTH, minify},
    render::clip,
    schema::{check_expansion, draft_of, for_validation},
};

pub(super) type Validator = jsonschema::Validator<JsonText>;

const MAX_PROBLEMS: usize = 5;
/// Longer arguments get their first problem only: listing all would cost memory for each.
const MAX_BYTES_FOR_ALL_PROBLEMS: usize = 16 * 1024;
const MAX_PROBLEM_CHARS: usize = 1000;

/// Arguments that an action's schema refuses. Displays each field, what was expected of it, and the
/// action's signature. The values themselves are never repeated.
#[derive(Debug, Clone)]
pub struct Invalid {
    action: Action,
    problems: Vec<String>,
}

impl Invalid {
    /// The message followed by the input schema, for a caller whose tool list did not show it.
    pub fn detailed(&self) -> String {
        format!("{self}\nInput schema: {}", self.action.tidy_schema())
    }
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, problems) = (self.action.name(), self.problems.join("; "));
        write!(f, "Invalid arguments for {name}: {problems}.\nSignature: {}", self.action.signature())
    }
}

impl std::error::Error for Invalid {}

impl Action {
    /// Tells whether the input schema can validate anything. If not, every call is refused.
    ///
    /// This compiles the schema and keeps nothing, so actions that are never called stay small.
    pub fn check(&self) -> Result<(), DefinitionError> {
        self.compile().map(drop)
    }

    /// Checks arguments against the input schema, in the schema's own draft. Formats are not asserted.
    pub fn validate(&self, arguments: &RawValue) -> Result<(), Invalid> {
        let validator = self.definition.validator.get_or_init(|| self.compile().map(Box::new));
        let problems = match validator {
            _ if !arguments.get().starts_with('{') => vec!["the arguments must be an object".to_owned()],
            Ok(validator) => problems(validator, arguments.get())
                .or_else(|error| problems(validator, &within_range(arguments).ok_or(error)?))
                .unwrap_or_else(|error| vec![format!("the arguments cannot be read: {error}")]),
            Err(unusable) => vec![unusable.to_string()],
        };
        if problems.is_empty() { Ok(()) } else { Err(Invalid { action: self.clone(), problems }) }
    }

    fn compile(&self) -> Result<Validator, DefinitionError> {
        let limits = &self.definition.limits;
        let schema = self.schema();
        check_expansion(&schema, limits.subschemas)?;
        let draft = draft_of(&schema);
        jsonschema::options_for::<JsonText>()
            .offline()
            .with_draft(draft)
            .should_validate_formats(false)
            .with_pattern_options(PatternOptions::fancy_regex().backtrack_limit(limits.pattern_steps))
            .build(&for_validation(schema, draft).to_value())
            .map_err(|error| {
                let place = error.instance_path();
                let at = if place.is_empty() { String::new() } else { format!("at {place}: ") };
                DefinitionError::Schema(clip(&format!("{at}{error}"), MAX_PROBLEM_CHARS))
            })
    }
}

/// The arguments with numbers such as `1e999`, which the validator cannot read, brought into range.
fn within_range(arguments: &RawValue) -> Option<String> {
    let (_, depth) = minify(arguments);
    let tree = (depth <= MAX_DEPTH).then(|| Json::parse(arguments))?.ok()?;
    Some(tree.to_value().to_string())
}

fn problems(validator: &Validator, arguments: &str) -> serde_json::Result<Vec<String>> {
    let document = JsonText::parse(arguments.as_bytes())?;
    if validator.is_valid(document.root()) {
        return Ok(Vec::new());
    }
    let errors: Vec<_> = if arguments.len() <= MAX_BYTES_FOR_ALL_PROBLEMS {
        validator.iter_errors(document.root()).take(MAX_PROBLEMS).collect()
    } else {
        validator.validate(document.root()).err().into_iter().collect()
    };
    if errors.is_empty() {
        return Ok(vec!["the arguments do not match the schema".to_owned()]);
    }
    Ok(errors.iter().map(|error| clip(&explain(error, 2), MAX_PROBLEM_CHARS)).collect())
}

/// One problem in words, going `levels` deep into alternatives.
fn explain(error: &ValidationError<'_>, levels: u8) -> String {
    let path: Vec<String> = error.instance_path().segments().map(|segment| segment.to_string()).collect();
    let member = |name: &str| format!("`{}`", [path.as_slice(), &[name.to_owned()]].concat().join("."));
    let field = if path.is_empty() { "the input".to_owned() } else { format!("`{}`", path.join(".")) };
    match error.kind() {
        Kind::Required { property } => {
            format!("{} is required", member(property.as_str().unwrap_or_default()))
        }
        Kind::AdditionalProperties { unexpected } | Kind::UnevaluatedProperties { unexpected } => {
            let names: Vec<_> = unexpected.iter().take(MAX_PROBLEMS).map(|name| member(name)).collect();
            format!("unknown field {}", names.join(", "))
        }
        Kind::Enum { options } => format!("{field} must be one of {options}"),
        Kind::Constant { expected_value } => format!("{field} must be {expected_value}"),
        Kind::FalseSchema => format!("{field} is not allowed"),
        Kind::BacktrackLimitExceeded { .. } => format!("{field} takes too long to match against its pattern"),
        Kind::AnyOf { context } | Kind::OneOfNotValid { context } if levels > 0 => {
            let arms = context.iter().filter_map(|arm| arm.first()).take(MAX_PROBLEMS);
            let reasons: Vec<_> = arms.map(|error| explain(error, levels - 1)).collect();
            format!("{field} fits none of its alternatives ({})", reasons.join(", or "))
        }
        _ => error.masked_with(field).to_string(),
    }
}
