//! Validation errors in words. They name fields and never repeat a value.

use jsonschema::{ValidationError, error::ValidationErrorKind as Kind};

use crate::schema::OriginalPatterns;

/// How the problem with a field that the schema does not take begins.
pub(crate) const UNKNOWN_FIELD: &str = "unknown field";
pub(super) const MAX_PROBLEMS: usize = 5;
pub(super) const MAX_PROBLEM_CHARS: usize = 1000;

/// One problem in words, going `levels` deep into alternatives.
pub(super) fn explain(error: &ValidationError<'_>, patterns: &OriginalPatterns, levels: u8) -> String {
    let path: Vec<String> = error.instance_path().segments().map(|segment| segment.to_string()).collect();
    let member = |name: &str| format!("`{}`", [path.as_slice(), &[name.to_owned()]].concat().join("."));
    let field = if path.is_empty() { "the input".to_owned() } else { format!("`{}`", path.join(".")) };
    match error.kind() {
        Kind::Required { property } => {
            format!("{} is required", member(property.as_str().unwrap_or_default()))
        }
        Kind::AdditionalProperties { unexpected } | Kind::UnevaluatedProperties { unexpected } => {
            let names: Vec<_> = unexpected.iter().take(MAX_PROBLEMS).map(|name| member(name)).collect();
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
