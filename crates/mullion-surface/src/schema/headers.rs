//! Parameters that a client mirrors into HTTP headers.

use foldhash::HashSet;

use super::keywords::walk_mut;
use crate::json::Json;

pub(crate) const HEADER_KEYWORD: &str = "x-mcp-header";

/// A parameter marked with `x-mcp-header`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct HeaderBinding {
    /// The property names that lead from the arguments to the value.
    pub path: Vec<String>,
    /// The header's name, without `Mcp-Param-`.
    pub name: String,
}

/// Removes the marks for which a client would reject the whole tool, and returns the valid ones.
pub(crate) fn take_invalid_headers(schema: &mut Json) -> Vec<HeaderBinding> {
    let mut bindings = Vec::new();
    collect(schema, &mut Vec::new(), &mut bindings);
    let mut seen = HashSet::default();
    bindings.retain(|binding| seen.insert(binding.name.to_ascii_lowercase()));
    walk_mut(schema, &mut |object| drop(object.shift_remove(HEADER_KEYWORD)));
    for binding in &bindings {
        let property = binding.path.iter().try_fold(&mut *schema, |parent, name| {
            parent.as_object_mut()?.get_mut("properties")?.as_object_mut()?.get_mut(name)
        });
        if let Some(Json::Object(property)) = property {
            property.insert(HEADER_KEYWORD.to_owned(), binding.name.as_str().into());
        }
    }
    bindings
}

fn collect(schema: &Json, path: &mut Vec<String>, found: &mut Vec<HeaderBinding>) {
    for (key, property) in schema.members("properties") {
        path.push(key.clone());
        if let Some(name) = property.text(HEADER_KEYWORD)
            && is_token(name)
            && is_primitive(property)
        {
            found.push(HeaderBinding { path: path.clone(), name: name.to_owned() });
        }
        collect(property, path, found);
        path.pop();
    }
}

fn is_token(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c))
}

fn is_primitive(property: &Json) -> bool {
    let primitive = |kind: &Json| matches!(kind.as_str(), Some("string" | "integer" | "boolean"));
    match property.get("type") {
        Some(Json::Array(kinds)) => kinds.iter().all(|kind| primitive(kind) || kind.as_str() == Some("null")),
        kind => kind.is_some_and(primitive),
    }
}
