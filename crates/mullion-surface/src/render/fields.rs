//! Merging the fields of a group's actions, with each variant kept once.

use indexmap::IndexMap;

use super::{flat::as_object_schema, member::Member, text};
use crate::{
    json::{Json, Object},
    schema::{Defs, Shape},
};

/// One field name across a group. Actions are named by their selectors.
#[derive(Default)]
struct Field<'a> {
    required_by: Vec<&'a str>,
    optional_in: Vec<&'a str>,
    /// By the canonical text of the schema, less its description.
    variants: IndexMap<String, Variant<'a>>,
}

struct Variant<'a> {
    schema: Object,
    /// Each wording, which may be empty, with the actions that use it.
    descriptions: IndexMap<String, Vec<&'a str>>,
}

/// The group's input schema. With `tabled`, a table elsewhere says which action takes which field.
pub(super) fn merge(discriminator: &str, members: &mut [Member<'_>], tabled: bool) -> Json {
    let mut defs = Defs::default();
    let mut fields = IndexMap::<String, Field<'_>>::new();
    for member in members.iter_mut() {
        defs.adopt(&mut member.shape);
        for (name, schema) in &mut member.shape.fields {
            let field = fields.entry(name.clone()).or_default();
            field.add(member.selector, std::mem::take(schema), member.shape.required.contains(name));
        }
    }
    let mut merged = selecting(discriminator, members.iter().map(|member| member.selector));
    for (name, field) in fields {
        let always = field.required_by.len() == members.len();
        if always {
            merged.required.insert(name.clone());
        }
        merged.fields.insert(name, field.render(always, tabled));
    }
    merged.closed = members.iter().all(|member| member.shape.closed);
    merged.defs = defs.table;
    merged.into_schema()
}

/// A schema with nothing but the discriminator.
pub(super) fn selecting<'a>(discriminator: &str, selectors: impl Iterator<Item = &'a str>) -> Shape {
    let mut shape = Shape::default();
    let choice = Json::object([("type", "string".into()), ("enum", selectors.collect())]);
    shape.fields.insert(discriminator.to_owned(), choice);
    shape.required.insert(discriminator.to_owned());
    shape
}

impl<'a> Field<'a> {
    fn add(&mut self, action: &'a str, schema: Json, required: bool) {
        if required { &mut self.required_by } else { &mut self.optional_in }.push(action);
        let mut schema = as_object_schema(schema);
        let description = match schema.shift_remove("description") {
            Some(Json::String(text)) => text,
            other => other.map(|value| value.to_string()).unwrap_or_default(),
        };
        let schema = Json::Object(schema);
        let variant = self
            .variants
            .entry(schema.canonical())
            .or_insert_with(|| Variant { schema: schema.into_object(), descriptions: IndexMap::new() });
        variant.descriptions.entry(description).or_default().push(action);
    }

    fn usage(&self, always: bool) -> String {
        let (required, optional) = (self.required_by.join(", "), self.optional_in.join(", "));
        match (self.required_by.is_empty(), self.optional_in.is_empty()) {
            _ if always => "(always required)".to_owned(),
            (false, true) => format!("Required for: {required}"),
            (false, false) => format!("Required for: {required}. For: {optional}"),
            (true, _) => format!("For: {optional}"),
        }
    }

    fn render(self, always: bool, tabled: bool) -> Json {
        let usage = if tabled { String::new() } else { self.usage(always) };
        let mut variants: Vec<_> = self.variants.into_values().collect();
        let wordings = || variants.iter().flat_map(|variant| variant.descriptions.values());
        // The commonest wording needs no list of actions: it is for those that no other one names.
        let commonest = wordings().rev().max_by_key(|actions| actions.len()).and_then(|a| a.first().copied());
        let labels = match wordings().count() {
            1 => Labels::None,
            _ => Labels::AllBut(commonest.filter(|_| tabled)),
        };
        let (schema, mut description) = match variants.pop() {
            Some(only) if variants.is_empty() => only.render(labels, false),
            last => {
                let arms = variants.into_iter().chain(last).map(|variant| {
                    let (schema, description) = variant.render(labels, true);
                    described(schema, description)
                });
                (Json::object([("anyOf", arms.collect())]).into_object(), String::new())
            }
        };
        if always && !description.is_empty() && !usage.is_empty() {
            description.push(' ');
            description.push_str(&usage);
        } else {
            text::append(&mut description, &usage);
        }
        described(schema, description)
    }
}

/// Which wordings of a field are led by the actions that they are for.
#[derive(Clone, Copy)]
enum Labels<'a> {
    None,
    /// All, except the one that this action uses.
    AllBut(Option<&'a str>),
}

impl Variant<'_> {
    fn render(self, labels: Labels<'_>, one_of_several: bool) -> (Object, String) {
        let mut lines = Vec::new();
        for (wording, actions) in self.descriptions {
            match labels {
                Labels::None => lines.push(wording),
                Labels::AllBut(action) if action == actions.first().copied() => {
                    lines.insert(0, format!("[others] {wording}"));
                }
                Labels::AllBut(Option::None) if wording.is_empty() && !one_of_several => {}
                Labels::AllBut(_) => lines.push(format!("[{}] {wording}", actions.join(", "))),
            }
        }
        (self.schema, lines.join(" ").trim_end_matches(' ').to_owned())
    }
}

fn described(mut schema: Object, description: String) -> Json {
    if !description.is_empty() {
        schema.insert("description".to_owned(), Json::String(description));
    }
    Json::Object(schema)
}
