//! The list of actions in a full group's description.

use indexmap::IndexMap;

use super::{member::Member, prose};
use crate::action::Hints;

/// Each member's hints, and whether it refuses other fields where the group's schema cannot say so.
fn marks(members: &[Member<'_>]) -> Vec<Vec<&'static str>> {
    let all_closed = members.iter().all(|member| member.shape.closed);
    let all_closed_world = members.iter().all(|member| member.hints.open_world == Some(false));
    let marks_of = |member: &Member<'_>| {
        // If all are closed-world, the tool's own annotation says so.
        let open_world = member.hints.open_world.filter(|_| !all_closed_world);
        let mut words = Hints { open_world, ..member.hints }.words();
        words.extend((member.shape.closed && !all_closed).then_some("no-other-fields"));
        words
    };
    members.iter().map(marks_of).collect()
}

pub(super) fn plain(members: &[Member<'_>]) -> String {
    let marks = marks(members);
    let mut table = "Actions:".to_owned();
    for (member, words) in members.iter().zip(&marks) {
        table.extend(["\n", &prose::action_line(member.selector, words, &member.description)]);
    }
    add_paragraph(&mut table, &prose::legend(marks.concat()));
    table
}

pub(super) fn toon(discriminator: &str, members: &[Member<'_>]) -> Option<String> {
    // A column must not have the discriminator's name.
    let column = |usual, other| if discriminator == usual { other } else { usual };
    let marks = marks(members);
    let has_hints = marks.iter().any(|words| !words.is_empty());
    // A column that mostly says "see below" costs more than it saves.
    let all_below =
        members.iter().filter(|it| needs_escapes(&it.description)).count() * 3 >= members.len() * 2;
    let (mut rows, mut below, mut has_optional) = (Vec::new(), Vec::new(), false);
    for (Member { selector, shape, description, .. }, words) in members.iter().zip(&marks) {
        let params = shape.fields.keys().map(|name| prose::parameter(name, shape.required.contains(name)));
        has_optional |= shape.fields.len() > shape.required.len();
        let mut row = IndexMap::from([
            (discriminator, (*selector).to_owned()),
            (column("params", "parameters"), params.collect::<Vec<_>>().join(" ")),
        ]);
        row.extend(has_hints.then(|| (column("hints", "effects"), words.join(" "))));
        let is_below = all_below || needs_escapes(description);
        below.extend((is_below && !description.is_empty()).then(|| format!("{selector}: {description}")));
        if !all_below {
            let cell = if is_below { "see below" } else { description };
            row.insert(column("description", "about"), cell.to_owned());
        }
        rows.push(row);
    }
    let mut table = toon_format::encode_default(&IndexMap::from([("actions", rows)])).ok()?;
    add_paragraph(&mut table, &prose::legend(marks.concat().into_iter().chain(has_optional.then_some("?"))));
    add_paragraph(&mut table, &below.join("\n"));
    Some(table)
}

/// Whether a TOON cell would show the text with escape sequences.
fn needs_escapes(text: &str) -> bool {
    text.contains(|c: char| c.is_control() || matches!(c, '"' | '\\'))
}

fn add_paragraph(text: &mut String, paragraph: &str) {
    if !paragraph.is_empty() {
        text.extend(["\n\n", paragraph]);
    }
}
