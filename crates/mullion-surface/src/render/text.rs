//! The prose that is generated about an action.

use crate::{Action, Hints, json::Json};

const MAX_SUMMARY_CHARS: usize = 100;

/// The description in full or compact, with the action's note.
pub(super) fn description(action: &Action, compact: bool) -> String {
    let mut text =
        action.compact_description().filter(|_| compact).unwrap_or(action.description()).to_owned();
    append(&mut text, action.note().unwrap_or_default());
    text
}

/// Adds a sentence, ending the one before if need be.
pub(super) fn append(text: &mut String, sentence: &str) {
    if !sentence.is_empty() {
        text.push_str(match text.chars().next_back() {
            None => "",
            Some(last) if last.is_whitespace() => "",
            Some(last) if last.is_alphanumeric() => ". ",
            Some(_) => " ",
        });
        text.push_str(sentence);
    }
}

/// `name(required optional?…) hints: Summary`, on one line whatever the action's texts hold.
pub(super) fn line(name: &str, action: &Action, optional_shown: usize) -> String {
    let (required, optional): (Vec<_>, Vec<_>) = action.parameters().iter().partition(|one| one.required);
    let shown = required.iter().chain(optional.iter().take(optional_shown));
    let parameters: Vec<_> = shown.map(|one| parameter(&one.name, one.required)).collect();
    let more = if optional.len() > optional_shown { "…" } else { "" };

    let mut summary = match action.compact_description() {
        Some(compact) => compact.to_owned(),
        None => clip(&first_sentence(action.description()), MAX_SUMMARY_CHARS),
    };
    append(&mut summary, action.note().unwrap_or_default());
    let head = format!("{name}({}{more})", parameters.join(" "));
    one_line(&entry(&head, &Hints { open_world: None, ..action.hints() }.words(), &summary))
}

/// A parameter's name, quoted if it could be misread, with `?` if it is optional.
pub(super) fn parameter(name: &str, required: bool) -> String {
    let plain = !name.is_empty() && !name.contains(|c: char| c.is_whitespace() || "?,\"()".contains(c));
    let mark = if required { "" } else { "?" };
    if plain { format!("{name}{mark}") } else { format!("{}{mark}", Json::from(name)) }
}

/// `head hint hint: text`, without the parts that are empty.
pub(super) fn entry(head: &str, hints: &[&str], text: &str) -> String {
    let colon = if text.is_empty() { "" } else { ": " };
    format!("{}{colon}{text}", [&[head], hints].concat().join(" "))
}

fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ")
}

/// The first sentence without its full stop. A line that starts in lower case continues the one before.
fn first_sentence(text: &str) -> String {
    let mut lines = text.trim_start().lines().map(str::trim);
    let first = lines.next();
    let wrapped = lines.take_while(|line| line.starts_with(char::is_lowercase));
    let paragraph = first.into_iter().chain(wrapped).collect::<Vec<_>>().join(" ");
    let mut sentence = String::new();
    for word in paragraph.split_inclusive([' ', '。', '！', '？']) {
        sentence.push_str(word);
        let abbreviation = ["e.g. ", "i.e. ", "vs. "].iter().any(|short| word.ends_with(short));
        if !abbreviation && [". ", "! ", "? ", "。", "！", "？"].iter().any(|end| word.ends_with(end)) {
            break;
        }
    }
    sentence.trim_end_matches([' ', '.']).to_owned()
}

/// At most `limit` characters and an ellipsis, cut between words where there are any.
pub(crate) fn clip(text: &str, limit: usize) -> String {
    let Some((kept, _)) = text.char_indices().nth(limit).and_then(|(at, _)| text.split_at_checked(at)) else {
        return text.to_owned();
    };
    let whole_words =
        kept.rsplit_once(' ').map(|(words, _)| words).filter(|words| words.len() > kept.len() / 2);
    format!("{}…", whole_words.unwrap_or(kept))
}
