//! A line for each action, with the schemas left to `mullion_describe`.

use super::{View, fields::selecting, grouped::assemble, text};
use crate::{
    ActionId, Catalog,
    catalog::Group,
    json::{Json, Object},
    schema::Shape,
};

const DESCRIBE_TOOL: &str = "mullion_describe";

impl Catalog {
    pub(super) fn brief_group(&self, group: &Group, discriminator: &str, ids: &[ActionId]) -> Object {
        let entries = || ids.iter().map(|&id| self.entry(id));
        let prefix =
            entries().find_map(|entry| entry.flat_name.strip_suffix(&entry.selector)).unwrap_or_default();
        let mut table = format!(
            "Parameters go beside {discriminator}. Details: {DESCRIBE_TOOL} {prefix}<{discriminator}>"
        );
        for entry in entries() {
            table.extend(["\n", &text::line(&entry.selector, &entry.action, 0)]);
            if entry.flat_name.strip_prefix(prefix) != Some(&entry.selector) {
                table.extend([" (details: ", &entry.flat_name, ")"]);
            }
        }
        let schema = open(selecting(discriminator, entries().map(|entry| entry.selector.as_str())));
        assemble(group, &table, schema, entries().map(|entry| entry.action.hints()))
    }

    /// An action outside any group. It keeps what clients act on, and loses what models read.
    pub(super) fn brief_alone(&self, id: ActionId, view: &View) -> Object {
        let action = self.action(id);
        let mut tool = self.flat(id, view);
        tool.retain(|key, _| !matches!(key.as_str(), "outputSchema" | "icons"));
        let line = text::line(self.flat_name(id), action, 0);
        tool.insert("description".to_owned(), Json::String(format!("{line}\nDetails: {DESCRIBE_TOOL}")));
        if action.header_bindings().is_empty() {
            tool.insert("inputSchema".to_owned(), open(Shape::default()));
        }
        tool
    }
}

/// A schema that says outright that it takes more fields, lest a client drop those that it does not name.
fn open(shape: Shape) -> Json {
    let mut schema = shape.into_schema().into_object();
    schema.insert("additionalProperties".to_owned(), Json::Bool(true));
    Json::Object(schema)
}
