//! The prose that is generated about an action.

use super::summary::summarize;
use crate::{
    action::{Action, Hints},
    json::Json,
};

/// The description in full or compact, with the action's note.
pub(super) fn description(action: &Action, compact: bool) -> String {
    let mut text =
        action.compact_description().filter(|_| compact).unwrap_or(action.description()).to_owned();
    append(&mut text, action.note().unwrap_or_default());
    text
}

/// Adds a sentence, ending the one before if needed.
pub(super) fn append(text: &mut String, sentence: &str) {
    if !sentence.is_empty() {
        text.push_str(match text.chars().next_back() {
            None => "",
            Some(last) if last.is_whitespace() => "",
            Some(last) if last.is_alphanumeric() => ". ",
            Some(')') if !text.ends_with(".)") => ". ",
            Some(_) => " ",
        });
        text.push_str(sentence);
    }
}

/// `name(required…) hints: Summary`, for a brief list.
pub(super) fn line(name: &str, action: &Action) -> String {
    let (required, optional): (Vec<_>, Vec<_>) = action.parameters().iter().partition(|one| one.required);
    let parameters: Vec<_> = required.iter().map(|one| parameter(&one.name, true)).collect();
    let more = if optional.is_empty() { "" } else { "…" };
    with_summary(&format!("{name}({}{more})", parameters.join(" ")), hints_in_line(action), action)
}

/// `name(required: type, optional?: type, …) hints: Summary`. It has no legend, so only plain hints are in it.
pub(crate) fn hit(name: &str, action: &Action, optional_shown: usize) -> String {
    let (required, optional): (Vec<_>, Vec<_>) = action.parameters().iter().partition(|one| one.required);
    let typed = required.iter().chain(optional.iter().take(optional_shown)).map(|one| {
        let kind = one.kind.strip_suffix("|null").filter(|_| !one.required).unwrap_or(&one.kind);
        format!("{}: {kind}", parameter(&one.name, one.required))
    });
    let parameters: Vec<_> = typed.chain((optional.len() > optional_shown).then(|| "…".to_owned())).collect();
    let mut hints = hints_in_line(action);
    hints.retain(|hint| matches!(*hint, "readonly" | "destructive"));
    with_summary(&format!("{name}({})", parameters.join(", ")), hints, action)
}

/// One line, whatever the action's texts hold.
fn with_summary(head: &str, mut hints: Vec<&str>, action: &Action) -> String {
    let mut summary = match action.compact_description() {
        Some(compact) => compact.to_owned(),
        None => summarize(action.description()),
    };
    append(&mut summary, action.note().unwrap_or_default());
    hints.extend(action.is_deprecated().then_some("deprecated"));
    one_line(&action_line(head, &hints, &summary))
}

/// A parameter's name, quoted if it could be misread, with `?` if it is optional.
pub(super) fn parameter(name: &str, required: bool) -> String {
    let plain = !name.is_empty() && !name.contains(|c: char| c.is_whitespace() || "?,\"()".contains(c));
    let mark = if required { "" } else { "?" };
    if plain { format!("{name}{mark}") } else { format!("{}{mark}", Json::from(name)) }
}

/// `head hint hint: text`, without the parts that are empty.
pub(super) fn action_line(head: &str, hints: &[&str], text: &str) -> String {
    let colon = if text.is_empty() { "" } else { ": " };
    format!("{}{colon}{text}", [&[head], hints].concat().join(" "))
}

/// Explains those of `marks` that are not common words. It is empty if there are none.
pub(super) fn legend<'a>(marks: impl IntoIterator<Item = &'a str>) -> String {
    const MEANINGS: [(&str, &str); 4] = [
        ("?", "optional"),
        ("…", "more optional parameters"),
        ("additive", "destroys nothing"),
        ("closed-world", "no outside access"),
    ];
    let used: foldhash::HashSet<_> = marks.into_iter().collect();
    let meanings = MEANINGS.iter().filter(|(mark, _)| used.contains(mark));
    meanings.map(|(mark, meaning)| format!("{mark} = {meaning}")).collect::<Vec<_>>().join("; ")
}

/// The marks that an action's [`line`] has.
pub(super) fn marks_in_line(action: &Action) -> impl Iterator<Item = &'static str> {
    let has_optional = action.parameters().iter().any(|one| !one.required);
    hints_in_line(action).into_iter().chain(has_optional.then_some("…"))
}

fn hints_in_line(action: &Action) -> Vec<&'static str> {
    Hints { open_world: None, ..action.hints() }.words()
}

fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ")
}
