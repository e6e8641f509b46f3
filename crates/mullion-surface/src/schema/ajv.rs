//! Output schemas for version 1 of the TypeScript SDK. It compiles each with Ajv, as draft 7, and one that does not
//! compile fails the whole list.

use super::{
    engine::{ajv_reads_keywords, ajv_reads_pattern},
    keywords::{Draft, walk, walk_mut},
    normalize::{normalize, without_annotations},
    refs::Resolver,
};
use crate::json::{Json, Object};

/// A longer pattern is taken as unreadable, which bounds the parser's stack.
const MAX_PATTERN_BYTES: usize = 2048;

/// The schema as it is if it compiles, or else without the keywords that Ajv rejects. `None` if that does not help.
pub(crate) fn for_ajv(mut schema: Json) -> Option<Json> {
    if compiles(&schema) {
        return Some(schema);
    }
    walk_mut(&mut schema, &mut |object| {
        normalize(object, Draft::Draft7);
        while let Some(keyword) = rejected_keyword(object) {
            object.shift_remove(keyword);
            if keyword == "patternProperties" {
                // It would now apply to what the patterns took.
                object.shift_remove("additionalProperties");
            }
        }
    });
    compiles(&schema).then_some(schema)
}

fn compiles(schema: &Json) -> bool {
    let (resolver, mut is_valid_so_far) = (Resolver::new(schema), true);
    walk(schema, &mut |node| {
        let dangles = node.text("$ref").is_some() && resolver.targets(node).next().is_none();
        is_valid_so_far &= !dangles && node.as_object().and_then(rejected_keyword).is_none();
    });
    // What is left to check is that each keyword's value has the right type.
    let mut rest = schema.clone();
    walk_mut(&mut rest, &mut |object| {
        without_annotations(object);
        object
            .retain(|keyword, value| !(matches!(&**keyword, "$ref" | "pattern") && value.as_str().is_some()));
    });
    is_valid_so_far && ajv_reads_keywords(&rest)
}

/// A keyword of this subschema at which Ajv throws.
fn rejected_keyword(object: &Object) -> Option<&'static str> {
    let is_readable = |pattern: &str| pattern.len() <= MAX_PATTERN_BYTES && ajv_reads_pattern(pattern);
    ["pattern", "patternProperties", "nullable", "id"].into_iter().find(|keyword| {
        object.get(*keyword).is_some_and(|value| match *keyword {
            "pattern" => !value.as_str().is_some_and(is_readable),
            "patternProperties" => {
                !value.as_object().is_some_and(|all| all.keys().all(|one| is_readable(one)))
            }
            "nullable" => !object.contains_key("type"),
            _ => true,
        })
    })
}
