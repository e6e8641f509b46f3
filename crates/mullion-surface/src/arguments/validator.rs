//! A compiled input schema.

use indexmap::IndexMap;
use serde_json::value::RawValue;

use crate::{
    error::DefinitionError,
    json::{Json, MAX_DEPTH, Object, raw::minify},
    limits::Limits,
    schema::{
        Compiled, Complexity, Draft, MAX_PROBLEMS, OriginalPatterns, are_errors_affordable, check_expansion,
        draft_of, drop_pattern_properties, for_validation, relax, walk_mut,
    },
    text::clip,
};

pub(super) const MAX_PROBLEM_CHARS: usize = 1000;

#[derive(Debug)]
pub(crate) struct Validator {
    compiled: Compiled,
    complexity: Complexity,
    /// What was compiled.
    schema: Box<RawValue>,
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
        let mut unread_patterns = Vec::new();
        let compiled = Compiled::new(&schema, draft, limits).or_else(|_| {
            let is_readable = |pattern: &str| Compiled::reads_pattern(pattern, limits);
            walk_mut(&mut schema, &mut |object| {
                take_unreadable_patterns(object, is_readable, &mut unread_patterns)
            });
            Compiled::new(&schema, draft, limits)
        });
        let compiled = compiled.map_err(|cause| DefinitionError::Schema(clip(&cause, MAX_PROBLEM_CHARS)))?;
        Ok(Self {
            compiled,
            complexity,
            schema: schema.to_raw(),
            unread_patterns,
            original_patterns: OriginalPatterns::default(),
        })
    }

    /// The patterns that could not be compiled, and are not enforced.
    pub fn into_unread_patterns(self) -> Vec<String> {
        self.unread_patterns
    }

    pub fn accepts(&self, arguments: &RawValue) -> bool {
        let is_valid = |arguments: &RawValue| self.compiled.is_valid(arguments);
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
        Compiled::check_readable(arguments)?;
        let can_explain = |value: &RawValue, levels| {
            self.complexity.can_explain(value.get().len(), minify(value).1 + levels)
        };
        let is_cheap =
            can_explain(arguments, 0) || are_errors_affordable(&Json::parse(&self.schema)?, arguments);
        let fields: IndexMap<String, &RawValue> = serde_json::from_str(arguments.get())?;
        let (cheap, costly): (IndexMap<_, _>, IndexMap<_, _>) =
            fields.into_iter().partition(|(_, value)| is_cheap || can_explain(value, 1));
        let cheap = serde_json::value::to_raw_value(&cheap)?;
        let mut problems = if is_cheap || can_explain(&cheap, 0) {
            let problems =
                self.compiled.problems(&cheap, &self.original_patterns, &|name| costly.contains_key(name))?;
            problems.iter().map(|problem| clip(problem, MAX_PROBLEM_CHARS)).collect()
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
