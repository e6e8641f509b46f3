//! Loosening the keywords that validators read differently, so that no call is refused over them.

use foldhash::HashMap;

use super::keywords::{walk, walk_mut};
use crate::json::{Json, Object};

/// Each rewritten pattern as its author wrote it, for error messages.
pub(crate) type OriginalPatterns = HashMap<String, String>;

/// Rewrites a schema to accept what any common reading of it accepts. `None` if all readings agree.
pub(crate) fn relax(schema: &Json) -> Option<(Json, OriginalPatterns)> {
    if !contains(schema, is_ambiguous) {
        return None;
    }
    let (mut relaxed, mut originals) = (schema.clone(), OriginalPatterns::default());
    walk_mut(&mut relaxed, &mut |object| {
        drop_ambiguous_conditions(object);
        relax_patterns(object, &mut originals);
        relax_one_of(object);
        relax_nullable(object);
        if has_fractional_multiple(object) {
            object.shift_remove("multipleOf");
        }
    });
    Some((relaxed, originals))
}

fn contains(schema: &Json, test: impl Fn(&Object) -> bool) -> bool {
    let mut found = false;
    walk(schema, &mut |node| found = found || node.as_object().is_some_and(&test));
    found
}

fn is_ambiguous(object: &Object) -> bool {
    object.contains_key("oneOf")
        || is_nullable(object)
        || has_fractional_multiple(object)
        || has_ambiguous_pattern_properties(object)
        || object
            .get("pattern")
            .and_then(Json::as_str)
            .is_some_and(|it| relax_pattern(it).as_deref() != Some(it))
}

/// Loosening a subschema of these keywords would tighten the whole, so they go instead.
fn drop_ambiguous_conditions(object: &mut Object) {
    let may_be_loosened = |object: &Object| is_ambiguous(object) || object.contains_key("$ref");
    for (condition, dropped) in
        [("not", &["not"][..]), ("if", &["if", "then", "else"]), ("contains", &["maxContains"])]
    {
        if object.get(condition).is_some_and(|schema| contains(schema, may_be_loosened)) {
            object.retain(|keyword, _| !dropped.contains(&keyword.as_str()));
        }
    }
}

/// Generators write `oneOf` for any union, and their servers accept a value that fits several arms.
fn relax_one_of(object: &mut Object) {
    if let Some(Json::String(reference)) = object.get_mut("$ref") {
        *reference = reference.replace("/oneOf/", "/anyOf/");
    }
    let Some(arms) = object.shift_remove("oneOf") else { return };
    if !object.contains_key("anyOf") {
        object.insert("anyOf".to_owned(), arms);
    } else if let Json::Array(all) = object.entry("allOf".to_owned()).or_insert(Json::Array(Vec::new())) {
        all.push(Json::object([("anyOf", arms)]));
    }
}

fn is_nullable(object: &Object) -> bool {
    object.get("nullable") == Some(&Json::Bool(true))
}

/// Some read OpenAPI's `nullable` as part of `type` alone. Others let it override an enum or a reference too.
fn relax_nullable(object: &mut Object) {
    if !is_nullable(object) {
        return;
    }
    let excludes_null = |keyword: &str| matches!(keyword, "enum" | "const" | "$ref" | "allOf" | "anyOf");
    let (moved, kept): (Object, Object) =
        std::mem::take(object).into_iter().partition(|(keyword, _)| excludes_null(keyword));
    *object = kept;
    if !moved.is_empty() {
        let arms = vec![Json::Object(moved), Json::object([("type", "null".into())])];
        object.insert("anyOf".to_owned(), Json::Array(arms));
    }
}

/// Validators round differently when they divide by a fraction.
fn has_fractional_multiple(object: &Object) -> bool {
    object.get("multipleOf").and_then(|step| step.to_value().as_f64()).is_some_and(|step| step.fract() != 0.0)
}

fn relax_patterns(object: &mut Object, originals: &mut OriginalPatterns) {
    if let Some(Json::String(pattern)) = object.get_mut("pattern") {
        match relax_pattern(pattern) {
            Some(relaxed) => drop(originals.insert(relaxed.clone(), std::mem::replace(pattern, relaxed))),
            None => drop(object.shift_remove("pattern")),
        }
    }
    if has_ambiguous_pattern_properties(object) {
        drop_pattern_properties(object);
    }
}

fn has_ambiguous_pattern_properties(object: &Object) -> bool {
    let mut patterns = object.get("patternProperties").and_then(Json::as_object).into_iter().flatten();
    patterns.any(|(pattern, _)| has_foreign_syntax(pattern) || depends_on_unicode(pattern))
}

/// Drops `patternProperties`, and the keywords that would otherwise apply to the fields that it matched.
pub(crate) fn drop_pattern_properties(object: &mut Object) {
    object.retain(|keyword, _| {
        !matches!(keyword.as_str(), "patternProperties" | "additionalProperties" | "unevaluatedProperties")
    });
}

/// A pattern that matches whatever some dialect would match. `None` if the dialects have too little in common.
fn relax_pattern(pattern: &str) -> Option<String> {
    if has_foreign_syntax(pattern) {
        return None;
    }
    let mut relaxed = pattern.to_owned();
    // In Python, PCRE and Java, `$` also matches before a final line break.
    if let Some(body) = pattern.strip_suffix('$').filter(|body| !body.ends_with('\\')) {
        relaxed = format!(r"{body}\n?$");
    }
    if depends_on_unicode(pattern) {
        relaxed = format!(r"(?:{relaxed})|[^\x00-\x7F]");
    }
    Some(relaxed)
}

/// Syntax that JavaScript takes literally and other engines do not: POSIX classes, set operations, `{,n}`, a
/// `]` that opens a class, and escapes such as `\h`.
fn has_foreign_syntax(pattern: &str) -> bool {
    ["[:", "&&", "{,", "[]", "[^]"].iter().any(|syntax| has_unescaped(pattern, syntax))
        || escapes(pattern).any(|escaped| "hHRQX".contains(escaped))
}

/// Whether the pattern has classes that are ASCII in JavaScript and Go, and Unicode in Python, Rust and .NET.
fn depends_on_unicode(pattern: &str) -> bool {
    escapes(pattern).any(|escaped| "wWdDsSbB".contains(escaped))
}

fn has_unescaped(pattern: &str, syntax: &str) -> bool {
    // A class that merely starts with a colon, such as `[:/]`, is no POSIX class.
    let is_meant = |rest: &str| syntax != "[:" || rest.contains(":]");
    pattern.match_indices(syntax).any(|(at, _)| {
        pattern.split_at_checked(at).is_some_and(|(before, rest)| !before.ends_with('\\') && is_meant(rest))
    })
}

/// The character after each backslash.
fn escapes(pattern: &str) -> impl Iterator<Item = char> {
    let mut characters = pattern.chars();
    std::iter::from_fn(move || {
        characters.find(|&c| c == '\\')?;
        characters.next()
    })
}
