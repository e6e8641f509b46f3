//! A group with every action's full definition.

use serde::Serialize;
use toon_format::{Delimiter, EncodeOptions};

use super::{View, fields, flat::output_schema, member::Member, text};
use crate::{
    Hints,
    catalog::Group,
    json::{Json, Object},
};

/// The `_meta` key under which a group keeps what its actions' definitions hold for clients alone.
const EXTRAS_KEY: &str = "mullion/actions";

pub(super) fn render(
    group: &Group,
    discriminator: &str,
    mut members: Vec<Member<'_>>,
    view: &View,
) -> Object {
    let toon = (view.toon || group.toon).then(|| toon_table(discriminator, &members)).flatten();
    let schema = fields::merge(discriminator, &mut members, toon.is_some());
    let table = toon.unwrap_or_else(|| plain_table(&members));
    let mut tool = assemble(group, &table, schema, members.iter().map(|member| member.hints));

    let output =
        members.first().and_then(|first| first.extras.get("outputSchema")).cloned().map(Json::expand);
    let is_shared =
        |member: &Member<'_>| member.extras.get("outputSchema").cloned().map(Json::expand) == output;
    if members.iter().all(is_shared)
        && let Some(output) = output.and_then(|schema| output_schema(schema, view.dialect))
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
    group: &Group,
    table: &str,
    schema: Json,
    hints: impl Iterator<Item = Hints>,
) -> Object {
    let description =
        group.description.as_ref().map_or_else(|| table.to_owned(), |own| format!("{own}\n\n{table}"));
    let mut tool = Json::object([
        ("name", group.name.as_str().into()),
        ("description", Json::String(description)),
        ("inputSchema", schema),
    ])
    .into_object();
    let annotations = hints.reduce(Hints::or).and_then(Hints::to_annotations);
    tool.extend(annotations.map(|annotations| ("annotations".to_owned(), annotations)));
    tool
}

/// Each member's hints, and whether it refuses other fields where the group's schema cannot say so.
fn marks<'a>(members: &'a [Member<'_>]) -> impl Iterator<Item = (&'a Member<'a>, Vec<&'static str>)> {
    let all_closed = members.iter().all(|member| member.shape.closed);
    members.iter().map(move |member| {
        let mut words = member.hints.words();
        words.extend((member.shape.closed && !all_closed).then_some("no other fields"));
        (member, words)
    })
}

fn plain_table(members: &[Member<'_>]) -> String {
    let mut table = "Actions:".to_owned();
    for (member, words) in marks(members) {
        let colon = if member.description.is_empty() { "" } else { ": " };
        table.extend(["\n- ", member.selector, &text::bracketed(&words), colon, &member.description]);
    }
    table
}

#[derive(Serialize)]
struct Table<'a> {
    actions: Vec<indexmap::IndexMap<&'a str, String>>,
}

fn toon_table(discriminator: &str, members: &[Member<'_>]) -> Option<String> {
    const COLUMNS: [&str; 3] = ["params", "hints", "description"];
    let first_column = if COLUMNS.contains(&discriminator) { "action" } else { discriminator };
    let row = |(member, words): (&Member<'_>, Vec<&str>)| {
        let shape = &member.shape;
        let params: Vec<_> =
            shape.fields.keys().map(|name| text::parameter(name, shape.required.contains(name))).collect();
        let cells = COLUMNS.into_iter().zip([params.join(" "), words.join(" "), member.description.clone()]);
        [(first_column, member.selector.to_owned())].into_iter().chain(cells).collect()
    };
    let table = Table { actions: marks(members).map(row).collect() };
    toon_format::encode(&table, &EncodeOptions::new().with_delimiter(Delimiter::Pipe)).ok()
}
