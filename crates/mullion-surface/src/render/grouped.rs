//! A group with every action's full definition.

use indexmap::IndexMap;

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
    let toon = (view.toon || group.toon).then(|| toon_table(&members)).flatten();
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
    let all_closed_world = members.iter().all(|member| member.hints.open_world == Some(false));
    members.iter().map(move |member| {
        // The tool's own annotation says it then.
        let open_world = member.hints.open_world.filter(|_| !all_closed_world);
        let mut words = Hints { open_world, ..member.hints }.words();
        words.extend((member.shape.closed && !all_closed).then_some("no-other-fields"));
        (member, words)
    })
}

fn plain_table(members: &[Member<'_>]) -> String {
    let mut table = "Actions:".to_owned();
    for (member, words) in marks(members) {
        table.extend(["\n", &text::entry(member.selector, &words, &member.description)]);
    }
    table
}

/// A cell's line breaks and quotes are escaped for TOON and again for JSON. A description with more
/// than this many is shorter, and easier to read, under the table.
const MAX_ESCAPES_IN_CELL: usize = 10;

fn toon_table(members: &[Member<'_>]) -> Option<String> {
    let has_hints = marks(members).any(|(_, words)| !words.is_empty());
    let mut rows = Vec::new();
    let mut below = String::new();
    for (member, words) in marks(members) {
        let Member { selector, shape, description, .. } = member;
        let params: Vec<_> =
            shape.fields.keys().map(|name| text::parameter(name, shape.required.contains(name))).collect();
        let mut row = IndexMap::from([("action", (*selector).to_owned()), ("params", params.join(" "))]);
        row.extend(has_hints.then(|| ("hints", words.join(" "))));
        if description.matches(['\n', '"', '\\']).count() > MAX_ESCAPES_IN_CELL {
            below.extend(["\n\n", selector, ": ", description]);
            row.insert("description", "below".to_owned());
        } else {
            row.insert("description", description.clone());
        }
        rows.push(row);
    }
    Some(toon_format::encode_default(&IndexMap::from([("actions", rows)])).ok()? + &below)
}
