//! A group with every action's full definition.

use super::{fields, flat::output_schema, member::Member, table};
use crate::{
    action::Hints,
    json::{Json, Object},
    view::Dialect,
};

/// The `_meta` key under which a group keeps what its actions' definitions hold for clients alone.
const EXTRAS_KEY: &str = "mullion/actions";

/// What a grouped tool has besides its actions.
pub(crate) struct GroupHeader<'a> {
    pub name: &'a str,
    pub description: Option<&'a str>,
    pub discriminator: &'a str,
}

pub(crate) fn full_group(
    header: &GroupHeader<'_>,
    mut members: Vec<Member<'_>>,
    toon: bool,
    dialect: Dialect,
) -> Object {
    let toon = toon.then(|| table::toon(header.discriminator, &members)).flatten();
    let schema = fields::merge(header.discriminator, &mut members, toon.is_some());
    let table = toon.unwrap_or_else(|| table::plain(&members));
    let mut tool = assemble(header, &table, schema, members.iter().map(|member| member.hints));

    let output =
        members.first().and_then(|first| first.extras.get("outputSchema")).cloned().map(Json::expand);
    let is_shared =
        |member: &Member<'_>| member.extras.get("outputSchema").cloned().map(Json::expand) == output;
    if members.iter().all(is_shared)
        && let Some(output) = output.and_then(|schema| output_schema(schema, dialect))
    {
        tool.insert("outputSchema".to_owned(), output);
        members.iter_mut().for_each(|member| drop(member.extras.shift_remove("outputSchema")));
    }
    members.retain(|member| !member.extras.is_empty());
    if !members.is_empty() {
        let extras =
            members.into_iter().map(|member| (member.selector.to_owned(), Json::Object(member.extras)));
        tool.insert("_meta".to_owned(), Json::object([(EXTRAS_KEY, Json::Object(extras.collect()))]));
    }
    tool
}

/// What full and brief groups have in common.
pub(super) fn assemble(
    header: &GroupHeader<'_>,
    table: &str,
    schema: Json,
    hints: impl Iterator<Item = Hints>,
) -> Object {
    let description = header.description.map_or_else(|| table.to_owned(), |own| format!("{own}\n\n{table}"));
    let mut tool = Json::object([
        ("name", header.name.into()),
        ("description", Json::String(description)),
        ("inputSchema", schema),
    ])
    .into_object();
    let annotations = hints.reduce(Hints::or).and_then(Hints::to_annotations);
    tool.extend(annotations.map(|annotations| ("annotations".to_owned(), annotations)));
    tool
}
