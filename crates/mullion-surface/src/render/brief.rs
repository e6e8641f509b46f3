//! A line for each action, with the schemas left to `mullion_describe`.

use super::{
    fields::discriminator_only,
    flat::{NamedAction, flat},
    group::{GroupHeader, assemble},
    prose,
};
use crate::{
    json::{Json, Object},
    schema::Shape,
    view::Dialect,
};

const DESCRIBE_TOOL: &str = "mullion_describe";

pub(crate) fn brief_group(header: &GroupHeader<'_>, members: &[&NamedAction]) -> Object {
    let discriminator = header.discriminator;
    let prefix = members.iter().find_map(|one| one.flat_name.strip_suffix(&one.selector)).unwrap_or_default();
    let mut table = format!(
        "Call with {discriminator} plus its parameters. Details: {DESCRIBE_TOOL} {prefix}<{discriminator}>"
    );
    for NamedAction { action, flat_name, selector } in members {
        table.extend(["\n", &prose::line(selector, action)]);
        if flat_name.strip_prefix(prefix) != Some(selector) {
            table.extend([" (details: ", flat_name, ")"]);
        }
    }
    add_legend(&mut table, members);
    let schema = open(discriminator_only(discriminator, members.iter().map(|one| one.selector.as_str())));
    assemble(header, &table, schema, members.iter().map(|one| one.action.hints()))
}

/// An action outside any group. It keeps what clients act on, and loses what models read.
pub(crate) fn brief_alone(named: &NamedAction, dialect: Dialect) -> Object {
    let mut tool = flat(named, false, dialect);
    tool.retain(|key, _| !matches!(key.as_str(), "outputSchema" | "icons"));
    let mut description =
        format!("{}\nDetails: {DESCRIBE_TOOL}", prose::line(&named.flat_name, &named.action));
    add_legend(&mut description, &[named]);
    tool.insert("description".to_owned(), Json::String(description));
    if named.action.header_bindings().is_empty() {
        tool.insert("inputSchema".to_owned(), open(Shape::default()));
    }
    tool
}

/// An action under its own name, marked so that a host keeps it from the model.
pub(crate) fn for_pages(named: &NamedAction, dialect: Dialect) -> Object {
    let mut tool = brief_alone(named, dialect);
    let visibility = Json::object([("visibility", ["app"].into_iter().collect())]);
    tool.insert("name".to_owned(), named.action.name().into());
    tool.insert("description".to_owned(), Json::String(format!("{}, for its app's pages.", named.flat_name)));
    tool.insert("_meta".to_owned(), Json::object([("ui", visibility)]));
    tool
}

fn add_legend(text: &mut String, members: &[&NamedAction]) {
    let legend = prose::legend(members.iter().flat_map(|one| prose::marks_in_line(&one.action)));
    if !legend.is_empty() {
        text.extend(["\n", &legend]);
    }
}

/// A schema that says that it takes more fields. Otherwise a client may drop those that it does not name.
fn open(shape: Shape) -> Json {
    let mut schema = shape.into_schema().into_object();
    schema.insert("additionalProperties".to_owned(), Json::Bool(true));
    Json::Object(schema)
}
