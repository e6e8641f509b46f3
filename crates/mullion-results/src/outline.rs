//! What a model must know of a document to ask for a part of it.

use std::collections::VecDeque;
use std::fmt::Write;

use indexmap::{IndexMap, IndexSet};
use mullion_wire::to_json;

use crate::document::{Document, Format};
use crate::json;

/// Below this depth only a value's kind is noted.
const MAX_DEPTH: usize = 8;
/// An object with more keys than this is a map: its keys are data, and its values share a shape.
const MAX_KEYS: usize = 150;
/// So is one with more than this, if all its values are objects or lists.
const MAX_KEYS_OF_CONTAINERS: usize = 24;
/// Strings are named one by one up to this many, and this length.
const MAX_CHOICES: usize = 6;
const MAX_CHOICE_BYTES: usize = 32;
/// More than a reply can show. Each path repeats its parents' keys, so a whole outline can dwarf its document.
const MAX_BYTES: usize = 128 << 10;
const MAX_HEADINGS: usize = 40;
const MAX_HEADING_BYTES: usize = 80;

/// A line on what the document is, and then its structure, the outermost first.
pub(crate) fn of(document: &Document) -> String {
    let Some(json) = document.as_json() else { return of_text(&document.text) };
    let mut outline = match document.format {
        Format::JsonSequence(_) => "JSON values, as one list:\n",
        Format::Table(_) => "A table, as a list of objects:\n",
        _ => "JSON:\n",
    }
    .to_owned();
    let mut root = Shape::default();
    root.add(&json, 0);
    let mut waiting = VecDeque::from([("$".to_owned(), &root)]);
    while let Some((path, shape)) = waiting.pop_front() {
        if path == "$" && shape.fields.is_empty() {
            let _ = writeln!(outline, "$: {}", shape.kinds());
        }
        if !shape.fields.is_empty() {
            let field = |(key, field): (&String, &Shape)| {
                let is_optional = field.count < shape.objects;
                format!("{key}: {}{}", field.kinds(), if is_optional { " (optional)" } else { "" })
            };
            let fields: Vec<_> = shape.fields.iter().map(field).collect();
            let _ = writeln!(outline, "{path}: {{{}}}", fields.join(", "));
        }
        if outline.len() > MAX_BYTES {
            break;
        }
        waiting.extend(shape.fields.iter().map(|(key, field)| (child_path(&path, key), field)));
        waiting.extend(shape.element.as_deref().map(|element| (format!("{path}[*]"), element)));
    }
    outline
}

fn child_path(parent: &str, key: &str) -> String {
    let is_plain = key.starts_with(|first: char| !first.is_ascii_digit())
        && key.chars().all(|character| character.is_alphanumeric() || character == '_');
    if is_plain { format!("{parent}.{key}") } else { format!("{parent}[{}]", to_json(key)) }
}

/// All the values at one path, taken together.
#[derive(Default)]
struct Shape<'a> {
    count: usize,
    scalars: IndexSet<&'static str>,
    strings: usize,
    /// The distinct strings, while they are few and short.
    choices: IndexSet<&'a str>,
    has_free_text: bool,
    objects: usize,
    fields: IndexMap<String, Shape<'a>>,
    /// The least and greatest length of the lists, and of the maps.
    lists: Option<(usize, usize)>,
    maps: Option<(usize, usize)>,
    first_map_key: Option<String>,
    /// The lists' items and the maps' values.
    element: Option<Box<Shape<'a>>>,
}

impl<'a> Shape<'a> {
    fn add(&mut self, value: &'a str, depth: usize) {
        self.count += 1;
        let elements = if let Some(items) = json::items(value) {
            widen(&mut self.lists, items.len());
            items
        } else if let Some(members) = json::members(value) {
            let holds_containers = || members.values().all(|value| value.get().starts_with(['{', '[']));
            if members.len() > MAX_KEYS || (members.len() > MAX_KEYS_OF_CONTAINERS && holds_containers()) {
                widen(&mut self.maps, members.len());
                self.first_map_key = self.first_map_key.take().or_else(|| members.keys().next().cloned());
                members.into_values().collect()
            } else {
                self.objects += 1;
                for (key, value) in members.into_iter().filter(|_| depth < MAX_DEPTH) {
                    if self.fields.len() < MAX_KEYS || self.fields.contains_key(&key) {
                        self.fields.entry(key).or_default().add(value.get(), depth + 1);
                    }
                }
                return;
            }
        } else {
            return self.add_scalar(value);
        };
        for element in elements.into_iter().filter(|_| depth < MAX_DEPTH) {
            self.element.get_or_insert_default().add(element.get(), depth + 1);
        }
    }

    fn add_scalar(&mut self, value: &'a str) {
        let kind = match value.bytes().next() {
            Some(b'"') => {
                self.strings += 1;
                if !self.has_free_text {
                    self.choices.insert(value);
                    self.has_free_text = value.len() > MAX_CHOICE_BYTES || self.choices.len() > MAX_CHOICES;
                }
                return;
            }
            Some(b't' | b'f') => "boolean",
            Some(b'n') => "null",
            Some(b'{') => "object",
            _ => "number",
        };
        self.scalars.insert(kind);
    }

    /// Such as `"open"|"closed"|null`, or `list of 0-3 (string)`.
    fn kinds(&self) -> String {
        let sized = |what: &str, (least, most): (usize, usize)| {
            let size = if least == most { least.to_string() } else { format!("{least}-{most}") };
            match self.element.as_deref().filter(|element| element.fields.is_empty()) {
                Some(element) => format!("{what} of {size} ({})", element.kinds()),
                None => format!("{what} of {size}"),
            }
        };
        let repeats = !self.has_free_text && self.strings > self.choices.len();
        let strings = match self.strings {
            0 => Vec::new(),
            _ if repeats => self.choices.iter().copied().collect(),
            _ => vec!["string"],
        };
        let plain = strings.into_iter().chain((self.objects > 0).then_some("object"));
        let by_key =
            self.first_map_key.iter().map(|key| format!(" by keys such as {:.50}", to_json(key).get()));
        let maps = self.maps.map(|sizes| sized("map", sizes) + &by_key.collect::<String>());
        let containers = [self.lists.map(|sizes| sized("list", sizes)), maps];
        let kinds = containers
            .into_iter()
            .flatten()
            .chain(plain.chain(self.scalars.iter().copied()).map(str::to_owned));
        kinds.collect::<Vec<_>>().join("|")
    }
}

fn widen(sizes: &mut Option<(usize, usize)>, size: usize) {
    let (least, most) = sizes.unwrap_or((size, size));
    *sizes = Some((least.min(size), most.max(size)));
}

/// Names as many levels of Markdown headings as are few enough to show.
fn of_text(text: &str) -> String {
    let (mut headings, mut offset, mut lines, mut in_code) = (Vec::new(), 0, 0, false);
    for line in text.split_inclusive('\n') {
        in_code ^= line.starts_with("```");
        let level = line.bytes().take_while(|byte| *byte == b'#').count();
        if !in_code && (1..=6).contains(&level) && line[level..].starts_with(' ') {
            headings.push((level, offset, line[..line.floor_char_boundary(MAX_HEADING_BYTES)].trim_end()));
        }
        (offset, lines) = (offset + line.len(), lines + 1);
    }
    let mut outline = format!("Text of {lines} {}.\n", if lines == 1 { "line" } else { "lines" });
    let down_to = |deepest| headings.iter().filter(move |(level, ..)| *level <= deepest);
    let deepest = (1..=6).rev().find(|level| down_to(*level).count() <= MAX_HEADINGS).unwrap_or(1);
    // One title is no outline, so then the first of the next level are shown too.
    let deepest = if down_to(deepest).count() > 1 { deepest } else { deepest + 1 };
    if !headings.is_empty() {
        outline += "Headings, each after its offset:\n";
    }
    for (_, offset, heading) in down_to(deepest) {
        let _ = writeln!(outline, "{offset}: {heading}");
    }
    outline
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_key_is_not_repeated_for_each_value_below_it() {
        let children: Vec<_> = (0..20).map(|number| format!(r#""k{number}":{{"a":1}}"#)).collect();
        let text = format!(r#"{{"{}":{{{}}}}}"#, "k".repeat(MAX_BYTES), children.join(","));
        assert!(of(&Document::new("r".into(), text, 0)).len() < 2 * MAX_BYTES);
    }
}
