//! The parameters that a schema names, whatever its layout.

use foldhash::HashSet;
use indexmap::{IndexMap, IndexSet};

use super::{
    keywords::children,
    refs::{Address, Resolver},
};
use crate::json::Json;

/// A top-level field of an action's input.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Parameter {
    /// Its name.
    pub name: Box<str>,
    /// Its description, which may be empty.
    pub description: Box<str>,
    /// Its type in brief, such as `string[]` or `"asc"|"desc"`.
    pub kind: Box<str>,
    /// Whether every call needs it.
    pub required: bool,
}

/// The root's properties, and those that its references, branches and conditions add.
pub(crate) fn parameters(root: &Json) -> Vec<Parameter> {
    parameters_of(root, &Resolver::new(root))
}

/// The same for any subschema of the resolver's document.
pub(super) fn parameters_of<'a>(schema: &'a Json, resolver: &Resolver<'a>) -> Vec<Parameter> {
    let mut found = IndexMap::<&str, Parameter>::new();
    let mut seen = HashSet::<Address>::default();
    // The flag tells whether the subschema applies to every call.
    let mut pending = std::collections::VecDeque::from([(schema, true)]);
    while let Some((schema, always)) = pending.pop_front() {
        if !seen.insert(schema) {
            continue;
        }
        for (name, property) in schema.members("properties") {
            found.entry(name).or_insert_with(|| parameter(name, property, resolver));
        }
        for name in schema.elements("required").iter().filter_map(Json::as_str) {
            found.entry(name).or_insert_with(|| parameter(name, &Json::Null, resolver)).required |= always;
        }
        pending.extend(resolver.targets(schema).map(|target| (target, always)));
        pending.extend(children(schema).into_iter().filter_map(|(keyword, child)| match keyword {
            "allOf" => Some((child, always)),
            "anyOf" | "oneOf" | "if" | "then" | "else" | "dependentSchemas" | "dependencies" => {
                Some((child, false))
            }
            _ => None,
        }));
    }
    found.into_values().collect()
}

fn parameter<'a>(name: &str, schema: &'a Json, resolver: &Resolver<'a>) -> Parameter {
    let description =
        schema.text("description").or_else(|| resolver.targets(schema).next()?.text("description"));
    let mut kinds = IndexSet::new();
    collect_kinds(schema, resolver, &mut 32, &mut kinds);
    Parameter {
        name: name.into(),
        description: description.unwrap_or_default().into(),
        kind: if kinds.is_empty() { "any".into() } else { Vec::from_iter(kinds).join("|").into() },
        required: false,
    }
}

/// Gathers the types that a value may have, looking at no more than `budget` subschemas.
fn collect_kinds<'a>(
    schema: &'a Json,
    resolver: &Resolver<'a>,
    budget: &mut u8,
    kinds: &mut IndexSet<String>,
) {
    const MAX_SHOWN_VALUES: usize = 6;
    let Some(left) = budget.checked_sub(1) else { return };
    *budget = left;
    let values = schema.get("const").map_or(schema.elements("enum"), std::slice::from_ref);
    if (1..=MAX_SHOWN_VALUES).contains(&values.len()) {
        kinds.extend(values.iter().map(Json::to_string));
    } else if let Some(kind) = schema.text("type") {
        let item = schema.get("items").and_then(|items| items.text("type")).filter(|_| kind == "array");
        kinds.insert(item.map_or_else(|| kind.to_owned(), |item| format!("{item}[]")));
    } else if schema.get("type").is_some() {
        kinds.extend(schema.elements("type").iter().filter_map(Json::as_str).map(str::to_owned));
    } else {
        let arms = ["anyOf", "oneOf", "allOf"].into_iter().flat_map(|keyword| schema.elements(keyword));
        for arm in resolver.targets(schema).chain(arms).take(left.into()) {
            collect_kinds(arm, resolver, budget, kinds);
        }
    }
}
