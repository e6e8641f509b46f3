//! The parameters that a schema names, whatever its layout.

use foldhash::HashSet;
use indexmap::{IndexMap, IndexSet};

use super::{
    keywords::children,
    refs::{Address, Resolver},
};
use crate::{json::Json, text::clip};

/// The most values of an enum, and the most characters, that a type in brief has.
const MAX_SHOWN_VALUES: usize = 12;
const MAX_KIND_CHARS: usize = 200;
/// The most subschemas that are looked at for one parameter's type.
const KIND_BUDGET: u8 = 48;

/// A top-level field of an action's input.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Parameter {
    /// Its name.
    pub name: Box<str>,
    /// Its description, which may be empty.
    pub description: Box<str>,
    /// Its type in brief, such as `string[]`, `"asc"|"desc"` or `{id: string, note?: string}`.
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
    let kinds = KindReader { resolver, budget: KIND_BUDGET }.kinds(schema, true);
    Parameter {
        name: name.into(),
        description: description.unwrap_or_default().into(),
        kind: clip(&kinds.join("|"), MAX_KIND_CHARS).into(),
        required: false,
    }
}

/// Writes types in brief, looking at no more than `budget` subschemas.
struct KindReader<'r, 'a> {
    resolver: &'r Resolver<'a>,
    budget: u8,
}

impl<'a> KindReader<'_, 'a> {
    /// The types that a value may have. An object's fields are named if `with_fields`, but never theirs in turn.
    fn kinds(&mut self, schema: &'a Json, with_fields: bool) -> Vec<String> {
        let mut kinds = IndexSet::new();
        self.collect(schema, with_fields, &mut kinds);
        if kinds.is_empty() { vec!["any".to_owned()] } else { Vec::from_iter(kinds) }
    }

    fn collect(&mut self, schema: &'a Json, with_fields: bool, kinds: &mut IndexSet<String>) {
        let Some(left) = self.budget.checked_sub(1) else { return };
        self.budget = left;
        let values = schema.get("const").map_or(schema.elements("enum"), std::slice::from_ref);
        if !values.is_empty() {
            kinds.extend(values.iter().take(MAX_SHOWN_VALUES).map(Json::to_string));
            kinds.extend((values.len() > MAX_SHOWN_VALUES).then(|| "…".to_owned()));
        } else if schema.get("type").is_some() {
            let types = schema.elements("type").iter().filter_map(Json::as_str).chain(schema.text("type"));
            kinds.extend(types.map(|kind| match kind {
                "array" => self.list(schema, with_fields),
                "object" if with_fields => self.object(schema),
                kind => kind.to_owned(),
            }));
        } else {
            let arms = ["anyOf", "oneOf", "allOf"].into_iter().flat_map(|keyword| schema.elements(keyword));
            for arm in self.resolver.targets(schema).chain(arms).take(left.into()) {
                self.collect(arm, with_fields, kinds);
            }
        }
    }

    fn list(&mut self, schema: &'a Json, with_fields: bool) -> String {
        match schema.get("items").map(|items| self.kinds(items, with_fields)).as_deref() {
            None => "array".to_owned(),
            Some([kind]) if kind == "any" => "array".to_owned(),
            Some([kind]) => format!("{kind}[]"),
            Some(kinds) => format!("({})[]", kinds.join("|")),
        }
    }

    fn object(&mut self, schema: &'a Json) -> String {
        let mut fields = Vec::new();
        for (name, property) in schema.members("properties") {
            if self.budget == 0 {
                fields.push("…".to_owned());
                break;
            }
            let is_required = schema.elements("required").iter().any(|it| it.as_str() == Some(name));
            let mark = if is_required { "" } else { "?" };
            fields.push(format!("{name}{mark}: {}", self.kinds(property, false).join("|")));
        }
        if fields.is_empty() { "object".to_owned() } else { format!("{{{}}}", fields.join(", ")) }
    }
}
