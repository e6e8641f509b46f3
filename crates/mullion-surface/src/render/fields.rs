//! Merging the fields of a group's actions, with each variant kept once.

use indexmap::IndexMap;

use super::{flat::as_object_schema, member::Member, prose};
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
    descriptions: IndexMap<String, Description<'a>>,
}

/// A description, which may be empty, and the actions that give it.
#[derive(Default)]
struct Description<'a> {
    text: String,
    actions: Vec<&'a str>,
}

/// The group's input schema. With `has_table`, a table elsewhere says which action takes which field.
pub(super) fn merge(discriminator: &str, members: &mut [Member<'_>], has_table: bool) -> Json {
    let mut defs = Defs::default();
    let mut fields = IndexMap::<String, Field<'_>>::new();
    for member in members.iter_mut() {
        defs.adopt(&mut member.shape);
        for (name, schema) in &mut member.shape.fields {
            let field = fields.entry(name.clone()).or_default();
            field.add(member.selector, std::mem::take(schema), member.shape.required.contains(name));
        }
    }
    let mut merged = discriminator_only(discriminator, members.iter().map(|member| member.selector));
    for (name, field) in fields {
        let always = field.required_by.len() == members.len();
        if always {
            merged.required.insert(name.clone());
        }
        merged.fields.insert(name, field.render(always, has_table));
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

/// Puts the description first and nested schemas last, where their closing brackets share tokens.
fn order_keywords(schema: &mut Object) {
    const LAST: &[&str] = &["default", "minimum", "maximum", "enum", "items", "properties", "anyOf"];
    schema.sort_by_cached_key(|keyword, _| {
        (keyword != "description", LAST.iter().position(|last| last == keyword))
    });
}

/// A schema with nothing but the discriminator.
pub(super) fn discriminator_only<'a>(discriminator: &str, selectors: impl Iterator<Item = &'a str>) -> Shape {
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
        let entry = variant
            .descriptions
            .entry(description.strip_suffix('.').unwrap_or(&description).to_owned())
            .or_default();
        entry.actions.push(action);
        if description.len() > entry.text.len() {
            entry.text = description;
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

    fn render(self, always: bool, has_table: bool) -> Json {
        let usage = if has_table { String::new() } else { self.usage(always) };
        let mut variants: Vec<_> = self.variants.into_values().collect();
        let labels = Labels::new(&variants);
        let (schema, lines) = match variants.pop() {
            Some(only) if variants.is_empty() => (only.schema, labels.lines(only.descriptions, false)),
            last => {
                variants.extend(last);
                let mut schema = take_common_keywords(&mut variants);
                let description = take_common_description(&mut variants);
                let arm =
                    |one: Variant<'_>| described(one.schema, labels.lines(one.descriptions, true).join("\n"));
                schema.insert("anyOf".to_owned(), variants.into_iter().map(arm).collect());
                (schema, Vec::from_iter(description))
            }
        };
        let mut description = lines.join("\n");
        if !usage.is_empty() && description.contains('\n') {
            description.push('\n');
        }
        prose::append(&mut description, &usage);
        described(schema, description)
    }
}

/// Says which actions each of a field's descriptions is for.
struct Labels<'a> {
    /// All actions that have the field describe it alike.
    is_unanimous: bool,
    /// The first action of the commonest description, which is labelled "Others" if it has several.
    commonest: Option<&'a str>,
}

impl<'a> Labels<'a> {
    fn new(variants: &[Variant<'a>]) -> Self {
        let users =
            || variants.iter().flat_map(|variant| variant.descriptions.values()).map(|one| &one.actions);
        let commonest = users().rev().max_by_key(|actions| actions.len()).filter(|all| all.len() > 1);
        Self { is_unanimous: users().count() == 1, commonest: commonest.and_then(|all| all.first().copied()) }
    }

    /// A line for each description. An alternative of the schema also names the actions that do not describe it.
    fn lines(&self, descriptions: IndexMap<String, Description<'_>>, is_alternative: bool) -> Vec<String> {
        let (commonest, named): (Vec<_>, Vec<_>) =
            descriptions.into_values().partition(|one| one.actions.first().copied() == self.commonest);
        let named = named.into_iter().map(|one| (format!("For {}", one.actions.join(", ")), one.text));
        let others = commonest.into_iter().map(|one| ("Others".to_owned(), one.text));
        let line = |(label, text): (String, String)| match text.as_str() {
            "" => is_alternative.then_some(label),
            _ if self.is_unanimous => Some(text),
            _ => Some(format!("{label}: {text}")),
        };
        named.chain(others).filter_map(line).collect()
    }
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

/// Takes the description out of the variants if they all have the same one.
fn take_common_description(variants: &mut [Variant<'_>]) -> Option<String> {
    let first = variants.first()?.descriptions.keys().next()?;
    if !variants.iter().flat_map(|variant| variant.descriptions.keys()).all(|text| text == first) {
        return None;
    }
    let descriptions = variants.iter_mut().flat_map(|variant| variant.descriptions.values_mut());
    descriptions.map(|one| std::mem::take(&mut one.text)).max_by_key(String::len)
}

fn described(mut schema: Object, description: String) -> Json {
    if !description.is_empty() {
        schema.insert("description".to_owned(), Json::String(description));
    }
    Json::Object(schema)
}
