//! What tests a value against a schema: the `jsonschema` crate or, without the feature `json-schema`, a small
//! validator of our own, which refuses the schemas that it cannot enforce.

#[cfg(any(test, not(feature = "json-schema")))]
mod builtin;
#[cfg(test)]
#[cfg(feature = "json-schema")]
mod comparison;
#[cfg(feature = "json-schema")]
mod complete;

#[cfg(not(feature = "json-schema"))]
pub(crate) use builtin::{Compiled, ajv_reads_keywords, ajv_reads_pattern};
#[cfg(feature = "json-schema")]
pub(crate) use complete::{Compiled, ajv_reads_keywords, ajv_reads_pattern};

/// How the problem with a field that the schema does not take begins.
pub(crate) const UNKNOWN_FIELD: &str = "unknown field";
pub(crate) const MAX_PROBLEMS: usize = 5;
/// How deep an explanation goes into alternatives.
const ALTERNATIVE_LEVELS: u8 = 2;

/// What a problem calls the value at `path`.
fn field(path: &[String]) -> String {
    if path.is_empty() { "the input".to_owned() } else { format!("`{}`", path.join(".")) }
}

/// What it calls a member of that value.
fn member(path: &[String], name: &str) -> String {
    field(&[path, &[name.to_owned()]].concat())
}
