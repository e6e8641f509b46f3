//! Checking arguments against an action's own schema.

use std::fmt;

use indexmap::IndexMap;
use jsonschema::{PatternOptions, ValidationError, error::ValidationErrorKind as Kind, json::JsonText};
use serde_json::{json, value::RawValue};

use super::{Action, DefinitionError};
use crate::{
    json::{Json, MAX_DEPTH, minify},
    render::clip,
    schema::{Effort, check_expansion, draft_of, for_validation, walk_mut},
};

#[derive(Debug)]
pub(super) struct Validator {
    compiled: jsonschema::Validator<JsonText>,
    effort: Effort,
    unread_patterns: Vec<String>,
}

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
    /// It gives the `pattern`s that are in a dialect which cannot be read here. Those are not checked.
    /// This compiles the schema and keeps nothing, so actions that are never called stay small.
    pub fn check(&self) -> Result<Vec<String>, DefinitionError> {
        self.compile().map(|validator| validator.unread_patterns)
    }

    /// Checks arguments against the input schema, in the schema's own draft. Formats are not asserted.
    pub fn validate(&self, arguments: &RawValue) -> Result<(), Invalid> {
        let validator = self.definition.validator.get_or_init(|| self.compile().map(Box::new));
        let problems = match validator {
            _ if !arguments.get().starts_with('{') => vec!["the arguments must be an object".to_owned()],
            Ok(validator) => (validator.problems(arguments))
                .or_else(|error| validator.problems(&within_range(arguments).ok_or(error)?))
                .unwrap_or_else(|error| vec![format!("the arguments cannot be read: {error}")]),
            Err(unusable) => vec![unusable.to_string()],
        };
        if problems.is_empty() { Ok(()) } else { Err(Invalid { action: self.clone(), problems }) }
    }

    fn compile(&self) -> Result<Validator, DefinitionError> {
        let limits = &self.definition.limits;
        let schema = self.schema();
        let (effort, draft) = (check_expansion(&schema, limits.subschemas)?, draft_of(&schema));
        let options = jsonschema::options_for::<JsonText>()
            .offline()
            .with_draft(draft)
            .should_validate_formats(false)
            .with_pattern_options(PatternOptions::fancy_regex().backtrack_limit(limits.pattern_steps));
        let (mut schema, mut unread_patterns) = (for_validation(schema, draft), Vec::new());
        let compiled = options.build(&schema.to_value()).or_else(|_| {
            let is_readable = |pattern: &str| options.build(&json!({ "pattern": pattern })).is_ok();
            walk_mut(&mut schema, &mut |object| {
                let Some(Json::String(pattern)) = object.get_mut("pattern") else { return };
                match [pattern.clone(), respell(pattern)].into_iter().find(|it| is_readable(it)) {
                    Some(readable) => *pattern = readable,
                    None => {
                        unread_patterns.push(std::mem::take(pattern));
                        object.shift_remove("pattern");
                    }
                }
            });
            options.build(&schema.to_value())
        });
        let compiled = compiled.map_err(|error| {
            let place = error.instance_path();
            let at = if place.is_empty() { String::new() } else { format!("at {place}: ") };
            DefinitionError::Schema(clip(&format!("{at}{error}"), MAX_PROBLEM_CHARS))
        })?;
        Ok(Validator { compiled, effort, unread_patterns })
    }
}

/// A pattern without the commonest spellings that only Python, or JavaScript's lax mode, accepts.
fn respell(pattern: &str) -> String {
    let spellings =
        [(r"\Z", "$"), (r"\w-", r"\w\-"), (r"\d-", r"\d\-"), (r"\s-", r"\s\-"), ("[^]", r"[\s\S]")];
    spellings.iter().fold(pattern.to_owned(), |pattern, (lax, strict)| pattern.replace(lax, strict))
}

/// The arguments with numbers such as `1e999`, which the validator cannot read, brought into range.
fn within_range(arguments: &RawValue) -> Option<Box<RawValue>> {
    let (_, depth) = minify(arguments);
    let tree = (depth <= MAX_DEPTH).then(|| Json::parse(arguments))?.ok()?;
    serde_json::value::to_raw_value(&tree.to_value()).ok()
}

impl Validator {
    fn problems(&self, arguments: &RawValue) -> serde_json::Result<Vec<String>> {
        if let Some(most) = self.effort.max_depth().filter(|most| minify(arguments).1 > *most) {
            return Ok(vec![format!("with this schema the arguments may nest {most} levels deep at most")]);
        }
        if self.compiled.is_valid(JsonText::parse(arguments.get().as_bytes())?.root()) {
            return Ok(Vec::new());
        }
        // Fields that are too costly to explain are set aside, and blamed only if the rest is sound.
        let can_explain =
            |value: &RawValue, levels| self.effort.can_explain(value.get().len(), minify(value).1 + levels);
        let fields: IndexMap<String, &RawValue> = serde_json::from_str(arguments.get())?;
        let (light, heavy): (IndexMap<_, _>, IndexMap<_, _>) =
            fields.into_iter().partition(|(_, it)| can_explain(it, 1));
        let light = serde_json::value::to_raw_value(&light)?;
        let mut problems = if can_explain(&light, 0) {
            self.explain(&light, |name| heavy.contains_key(name))?
        } else {
            Vec::new()
        };
        if problems.is_empty() {
            let names: Vec<_> = heavy.keys().take(MAX_PROBLEMS).map(|name| format!("`{name}`")).collect();
            let blamed = if names.is_empty() { "the input".to_owned() } else { names.join(" or ") };
            problems.push(clip(
                &format!("{blamed} does not match the schema, and is too large or deep to say where"),
                MAX_PROBLEM_CHARS,
            ));
        }
        Ok(problems)
    }

    fn explain(
        &self,
        arguments: &RawValue,
        is_set_aside: impl Fn(&str) -> bool,
    ) -> serde_json::Result<Vec<String>> {
        let document = JsonText::parse(arguments.get().as_bytes())?;
        let mut errors: Vec<_> = if arguments.get().len() <= MAX_BYTES_FOR_ALL_PROBLEMS {
            self.compiled.iter_errors(document.root()).collect()
        } else {
            self.compiled.validate(document.root()).err().into_iter().collect()
        };
        errors.retain(|error| match error.kind() {
            Kind::Required { property } if error.instance_path().is_empty() => {
                !property.as_str().is_some_and(&is_set_aside)
            }
            _ => true,
        });
        Ok(errors
            .iter()
            .take(MAX_PROBLEMS)
            .map(|error| clip(&explain(error, 2), MAX_PROBLEM_CHARS))
            .collect())
    }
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
