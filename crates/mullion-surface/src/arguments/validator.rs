//! A compiled input schema.

use indexmap::IndexMap;
use jsonschema::{Draft, PatternOptions, error::ValidationErrorKind, json::JsonText};
use serde_json::{json, value::RawValue};

use super::explain::{MAX_PROBLEM_CHARS, MAX_PROBLEMS, explain};
use crate::{
    error::DefinitionError,
    json::{Json, MAX_DEPTH, Object, raw::minify},
    limits::Limits,
    schema::{
        Complexity, OriginalPatterns, check_expansion, draft_of, drop_pattern_properties, for_validation,
        relax, walk_mut,
    },
    text::clip,
};

/// Longer arguments get their first problem only: listing all would cost memory for each.
const MAX_BYTES_FOR_ALL_PROBLEMS: usize = 16 * 1024;

#[derive(Debug)]
pub(crate) struct Validator {
    compiled: jsonschema::Validator<JsonText>,
    complexity: Complexity,
    unread_patterns: Vec<String>,
    original_patterns: OriginalPatterns,
}

impl Validator {
    pub fn new(schema: Json, limits: &Limits) -> Result<Self, DefinitionError> {
        let (complexity, draft) = (check_expansion(&schema, limits.subschemas)?, draft_of(&schema));
        Self::compile(for_validation(schema, draft), draft, complexity, limits)
    }

    /// A validator that accepts what any common reading of the schema does. `None` if all readings agree.
    pub fn relaxed(schema: Json, limits: &Limits) -> Option<Self> {
        let draft = draft_of(&schema);
        let (schema, original_patterns) = relax(&for_validation(schema, draft))?;
        let complexity = check_expansion(&schema, limits.subschemas).ok()?;
        Some(Self { original_patterns, ..Self::compile(schema, draft, complexity, limits).ok()? })
    }

    fn compile(
        mut schema: Json,
        draft: Draft,
        complexity: Complexity,
        limits: &Limits,
    ) -> Result<Self, DefinitionError> {
        let options = jsonschema::options_for::<JsonText>()
            .offline()
            .with_draft(draft)
            .should_validate_formats(false)
            .with_pattern_options(PatternOptions::fancy_regex().backtrack_limit(limits.pattern_steps));
        let mut unread_patterns = Vec::new();
        let compiled = options.build(&schema.to_value()).or_else(|_| {
            let is_readable = |pattern: &str| options.build(&json!({ "pattern": pattern })).is_ok();
            walk_mut(&mut schema, &mut |object| {
                take_unreadable_patterns(object, is_readable, &mut unread_patterns)
            });
            options.build(&schema.to_value())
        });
        let compiled = compiled.map_err(|error| {
            let place = error.instance_path();
            let at = if place.is_empty() { String::new() } else { format!("at {place}: ") };
            DefinitionError::Schema(clip(&format!("{at}{error}"), MAX_PROBLEM_CHARS))
        })?;
        Ok(Self { compiled, complexity, unread_patterns, original_patterns: OriginalPatterns::default() })
    }

    /// The patterns that could not be compiled, and are not enforced.
    pub fn into_unread_patterns(self) -> Vec<String> {
        self.unread_patterns
    }

    pub fn accepts(&self, arguments: &RawValue) -> bool {
        let is_valid = |arguments: &RawValue| {
            JsonText::parse(arguments.get().as_bytes())
                .map(|document| self.compiled.is_valid(document.root()))
        };
        self.exceeded_depth(arguments).is_none()
            && is_valid(arguments).unwrap_or_else(|_| {
                within_range(arguments).is_some_and(|clamped| is_valid(&clamped).unwrap_or(false))
            })
    }

    /// What is wrong with arguments that are not [accepted](Self::accepts).
    pub fn problems(&self, arguments: &RawValue) -> Vec<String> {
        if let Some(most) = self.exceeded_depth(arguments) {
            return vec![format!("with this schema the arguments may nest {most} levels deep at most")];
        }
        (self.explain_affordably(arguments))
            .or_else(|error| self.explain_affordably(&within_range(arguments).ok_or(error)?))
            .unwrap_or_else(|error| vec![format!("the arguments cannot be read: {error}")])
    }

    fn exceeded_depth(&self, arguments: &RawValue) -> Option<usize> {
        self.complexity.max_depth().filter(|most| minify(arguments).1 > *most)
    }

    /// Fields that would cost too much to explain are left out, and named only if the others are valid.
    fn explain_affordably(&self, arguments: &RawValue) -> serde_json::Result<Vec<String>> {
        JsonText::parse(arguments.get().as_bytes())?;
        let can_explain = |value: &RawValue, levels| {
            self.complexity.can_explain(value.get().len(), minify(value).1 + levels)
        };
        let fields: IndexMap<String, &RawValue> = serde_json::from_str(arguments.get())?;
        let (cheap, costly): (IndexMap<_, _>, IndexMap<_, _>) =
            fields.into_iter().partition(|(_, value)| can_explain(value, 1));
        let cheap = serde_json::value::to_raw_value(&cheap)?;
        let mut problems = if can_explain(&cheap, 0) {
            self.explain(&cheap, |name| costly.contains_key(name))?
        } else {
            Vec::new()
        };
        if problems.is_empty() {
            let names: Vec<_> = costly.keys().take(MAX_PROBLEMS).map(|name| format!("`{name}`")).collect();
            let suspects = if names.is_empty() { "the input".to_owned() } else { names.join(" or ") };
            problems.push(clip(
                &format!("{suspects} does not match the schema, and is too large or deep to say where"),
                MAX_PROBLEM_CHARS,
            ));
        }
        Ok(problems)
    }

    fn explain(
        &self,
        arguments: &RawValue,
        is_left_out: impl Fn(&str) -> bool,
    ) -> serde_json::Result<Vec<String>> {
        let document = JsonText::parse(arguments.get().as_bytes())?;
        let mut errors: Vec<_> = if arguments.get().len() <= MAX_BYTES_FOR_ALL_PROBLEMS {
            self.compiled.iter_errors(document.root()).collect()
        } else {
            self.compiled.validate(document.root()).err().into_iter().collect()
        };
        errors.retain(|error| match error.kind() {
            ValidationErrorKind::Required { property } if error.instance_path().is_empty() => {
                !property.as_str().is_some_and(&is_left_out)
            }
            _ => true,
        });
        let explained =
            errors.iter().take(MAX_PROBLEMS).map(|error| explain(error, &self.original_patterns, 2));
        Ok(explained.map(|problem| clip(&problem, MAX_PROBLEM_CHARS)).collect())
    }
}

/// Rewrites a subschema's patterns so that they compile, and moves those that still do not to `unread`.
fn take_unreadable_patterns(
    object: &mut Object,
    is_readable: impl Fn(&str) -> bool,
    unread: &mut Vec<String>,
) {
    if let Some(Json::String(pattern)) = object.get_mut("pattern") {
        match [pattern.clone(), respell(pattern)].into_iter().find(|it| is_readable(it)) {
            Some(readable) => *pattern = readable,
            None => {
                unread.push(std::mem::take(pattern));
                object.shift_remove("pattern");
            }
        }
    }
    let mut keys =
        object.get("patternProperties").and_then(Json::as_object).into_iter().flat_map(Object::keys);
    if let Some(pattern) = keys.find(|pattern| !is_readable(pattern)) {
        unread.push(pattern.clone());
        drop_pattern_properties(object);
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
