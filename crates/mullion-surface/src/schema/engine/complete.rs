//! Validation by the `jsonschema` crate, in every draft.

use jsonschema::{PatternOptions, ValidationError, error::ValidationErrorKind as Kind, json::JsonText};
use serde_json::{Value, json, value::RawValue};

use super::{ALTERNATIVE_LEVELS, MAX_PROBLEMS, UNKNOWN_FIELD, field, member};
use crate::{
    json::Json,
    limits::Limits,
    schema::{Draft, OriginalPatterns},
};

/// Longer arguments get their first problem only: listing all would cost memory for each.
const MAX_BYTES_FOR_ALL_PROBLEMS: usize = 16 * 1024;

#[derive(Debug)]
pub(crate) struct Compiled(jsonschema::Validator<JsonText>);

impl Compiled {
    pub fn new(schema: &Json, draft: Draft, limits: &Limits) -> Result<Self, String> {
        Self::build(&schema.to_value(), draft, limits)
    }

    pub fn reads_pattern(pattern: &str, limits: &Limits) -> bool {
        Self::build(&json!({ "pattern": pattern }), Draft::Draft202012, limits).is_ok()
    }

    fn build(schema: &Value, draft: Draft, limits: &Limits) -> Result<Self, String> {
        let options = jsonschema::options_for::<JsonText>()
            .offline()
            .with_draft(match draft {
                Draft::Draft4 => jsonschema::Draft::Draft4,
                Draft::Draft6 => jsonschema::Draft::Draft6,
                Draft::Draft7 => jsonschema::Draft::Draft7,
                Draft::Draft201909 => jsonschema::Draft::Draft201909,
                Draft::Draft202012 => jsonschema::Draft::Draft202012,
            })
            .should_validate_formats(false)
            .with_pattern_options(PatternOptions::fancy_regex().backtrack_limit(limits.pattern_steps));
        options.build(schema).map(Self).map_err(|error| {
            let place = error.instance_path();
            if place.is_empty() { error.to_string() } else { format!("at {place}: {error}") }
        })
    }

    pub fn check_readable(value: &RawValue) -> serde_json::Result<()> {
        JsonText::parse(value.get().as_bytes()).map(drop)
    }

    pub fn is_valid(&self, value: &RawValue) -> serde_json::Result<bool> {
        JsonText::parse(value.get().as_bytes()).map(|document| self.0.is_valid(document.root()))
    }

    /// The first problems in words, which name fields and never repeat a value. A top-level field that
    /// `is_left_out` is not missed.
    pub fn problems(
        &self,
        value: &RawValue,
        patterns: &OriginalPatterns,
        is_left_out: &dyn Fn(&str) -> bool,
    ) -> serde_json::Result<Vec<String>> {
        let document = JsonText::parse(value.get().as_bytes())?;
        let mut errors: Vec<_> = if value.get().len() <= MAX_BYTES_FOR_ALL_PROBLEMS {
            self.0.iter_errors(document.root()).collect()
        } else {
            self.0.validate(document.root()).err().into_iter().collect()
        };
        errors.retain(|error| match error.kind() {
            Kind::Required { property } if error.instance_path().is_empty() => {
                !property.as_str().is_some_and(is_left_out)
            }
            _ => true,
        });
        Ok(errors
            .iter()
            .take(MAX_PROBLEMS)
            .map(|error| explain(error, patterns, ALTERNATIVE_LEVELS))
            .collect())
    }
}

/// One problem in words, going `levels` deep into alternatives.
fn explain(error: &ValidationError<'_>, patterns: &OriginalPatterns, levels: u8) -> String {
    let path: Vec<String> = error.instance_path().segments().map(|segment| segment.to_string()).collect();
    let field = field(&path);
    match error.kind() {
        Kind::Required { property } => {
            format!("{} is required", member(&path, property.as_str().unwrap_or_default()))
        }
        Kind::AdditionalProperties { unexpected } | Kind::UnevaluatedProperties { unexpected } => {
            let names: Vec<_> =
                unexpected.iter().take(MAX_PROBLEMS).map(|name| member(&path, name)).collect();
            format!("{UNKNOWN_FIELD} {}", names.join(", "))
        }
        Kind::Enum { options } => format!("{field} must be one of {options}"),
        Kind::Constant { expected_value } => format!("{field} must be {expected_value}"),
        Kind::FalseSchema => format!("{field} is not allowed"),
        Kind::Pattern { pattern } => {
            format!("{field} does not match \"{}\"", patterns.get(pattern).unwrap_or(pattern))
        }
        Kind::BacktrackLimitExceeded { .. } => format!("{field} takes too long to match against its pattern"),
        Kind::AnyOf { context } | Kind::OneOfNotValid { context } if levels > 0 => {
            let arms = context.iter().filter_map(|arm| arm.first()).take(MAX_PROBLEMS);
            let reasons: Vec<_> = arms.map(|error| explain(error, patterns, levels - 1)).collect();
            format!("{field} fits none of its alternatives ({})", reasons.join(", or "))
        }
        _ => error.masked_with(field).to_string(),
    }
}

/// Whether each keyword's value has the type that draft 7 gives it.
pub(crate) fn ajv_reads_keywords(schema: &Json) -> bool {
    jsonschema::draft7::meta::is_valid(&schema.to_value())
}

pub(crate) fn ajv_reads_pattern(pattern: &str) -> bool {
    regress::Regex::with_flags(pattern, "u").is_ok()
}
