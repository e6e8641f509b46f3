//! Merging the fields of a group's actions, with each variant kept once.

use indexmap::IndexMap;

use super::{flat::as_object_schema, member::Member};
use crate::{
    json::{Json, Object},
    schema::{Defs, Shape, share_repeats, walk_mut},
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
    /// By the text without its final full stop.
    wordings: IndexMap<String, Wording<'a>>,
}

/// A description, which may be empty, and the actions that give it.
#[derive(Default)]
struct Wording<'a> {
    text: String,
    actions: Vec<&'a str>,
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
    share_repeats(&mut merged);
    merged
        .fields
        .values_mut()
        .chain(merged.defs.values_mut())
        .for_each(|one| walk_mut(one, &mut order_keywords));
    merged.into_schema()
}

/// One order for all: prose before structure, which also lets closing brackets share tokens.
fn order_keywords(schema: &mut Object) {
    const LAST: &[&str] = &["default", "minimum", "maximum", "enum", "items", "properties", "anyOf"];
    schema.sort_by_cached_key(|keyword, _| {
        (keyword != "description", LAST.iter().position(|last| last == keyword))
    });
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
            .or_insert_with(|| Variant { schema: schema.into_object(), wordings: IndexMap::new() });
        let wording = variant
            .wordings
            .entry(description.strip_suffix('.').unwrap_or(&description).to_owned())
            .or_default();
        wording.actions.push(action);
        if description.len() > wording.text.len() {
            wording.text = description;
        }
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
        let usual = usual_wording(&variants, tabled);
        let (schema, mut description) = match variants.pop() {
            Some(only) if variants.is_empty() => (only.schema, describe(only.wordings, usual, false)),
            last => {
                variants.extend(last);
                let mut schema = take_common_keywords(&mut variants);
                let arms = variants
                    .into_iter()
                    .map(|one| described(one.schema, describe(one.wordings, usual, true)));
                schema.insert("anyOf".to_owned(), arms.collect());
                (schema, String::new())
            }
        };
        if !description.is_empty() && !usage.is_empty() {
            description.push(' ');
        }
        described(schema, description + &usage)
    }
}

/// The first action of the wording that goes without a label, and so holds wherever no other does.
fn usual_wording<'a>(variants: &[Variant<'a>], tabled: bool) -> Option<&'a str> {
    let users = || variants.iter().flat_map(|variant| variant.wordings.values()).map(|one| &one.actions);
    let commonest = users().rev().max_by_key(|actions| actions.len())?;
    let stands_out = tabled || users().count() == 1 || commonest.len() > 1;
    commonest.first().copied().filter(|_| stands_out)
}

/// The usual wording, then each other one after the actions that it is for.
fn describe(wordings: IndexMap<String, Wording<'_>>, usual: Option<&str>, is_arm: bool) -> String {
    let is_shared_arm = is_arm && wordings.len() > 1;
    let mut pieces = Vec::new();
    for Wording { text, actions } in wordings.into_values() {
        if actions.first().copied() == usual {
            // With no text of its own, the variant would seem to be for the labelled actions alone.
            pieces.insert(0, if text.is_empty() && is_shared_arm { "[others]".to_owned() } else { text });
        } else {
            pieces.extend([format!("[{}]", actions.join(", ")), text]);
        }
    }
    pieces.retain(|piece| !piece.is_empty());
    pieces.join(" ")
}

/// Takes out of the variants what they all say, to be said once.
fn take_common_keywords(variants: &mut [Variant<'_>]) -> Object {
    // These mean the same whatever stands beside them.
    const INDEPENDENT: &[&str] = &[
        "type",
        "enum",
        "default",
        "format",
        "pattern",
        "minimum",
        "maximum",
        "exclusiveMinimum",
        "exclusiveMaximum",
        "minLength",
        "maxLength",
        "minItems",
        "maxItems",
    ];
    let mut common = variants.first().map(|first| first.schema.clone()).unwrap_or_default();
    common.retain(|keyword, value| {
        // Some clients want `items` or `properties` right beside such a type.
        let container = keyword == "type" && matches!(value.as_str(), Some("array" | "object"));
        INDEPENDENT.contains(&keyword.as_str())
            && !container
            && variants.iter().all(|variant| variant.schema.get(keyword) == Some(value))
    });
    variants.iter_mut().for_each(|variant| variant.schema.retain(|keyword, _| !common.contains_key(keyword)));
    common
}

fn described(mut schema: Object, description: String) -> Json {
    if !description.is_empty() {
        schema.insert("description".to_owned(), Json::String(description));
    }
    Json::Object(schema)
}
