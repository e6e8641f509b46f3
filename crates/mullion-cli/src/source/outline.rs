//! Where each key and value of a file lies.

use std::collections::HashMap;
use std::ops::Range;

use jsonc_parser::ast::Value as JsonValue;
use jsonc_parser::common::Ranged;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{KeyPath, Source, Syntax};

pub(super) struct Outline {
    pub nodes: HashMap<KeyPath, Node>,
    line_starts: Vec<usize>,
}

pub(super) struct Node {
    /// For an item of an array, the same as `value`.
    pub key: Range<usize>,
    pub value: Range<usize>,
    pub is_member: bool,
    pub is_scalar: bool,
}

impl Outline {
    /// Outlines as much of `source` as can be parsed.
    pub fn new(source: &Source) -> Self {
        let text = &source.text;
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        let mut outline = Self { nodes: HashMap::new(), line_starts };
        match source.syntax {
            Syntax::Toml => outline.add_table(&KeyPath::ROOT, source.document().table.get_ref()),
            // Its parser gives no places, so an error names only the file.
            Syntax::Yaml => {}
            Syntax::Json => {
                let parsed = jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default());
                if let Some(root) = parsed.ok().and_then(|parsed| parsed.value) {
                    outline.add_json(KeyPath::ROOT, None, &root);
                }
            }
        }
        outline
    }

    /// The node at `path` or, if the file leaves it out, the nearest one around it.
    pub fn nearest(&self, path: &KeyPath) -> Option<&Node> {
        std::iter::successors(Some(path.clone()), KeyPath::parent).find_map(|path| self.nodes.get(&path))
    }

    /// The number of the line that holds `offset`, and where that line starts.
    pub fn line(&self, offset: usize) -> (usize, usize) {
        let number = self.line_starts.partition_point(|start| *start <= offset);
        (number, self.line_starts.get(number.saturating_sub(1)).copied().unwrap_or(0))
    }

    fn add(&mut self, path: KeyPath, key: Option<Range<usize>>, value: Range<usize>, is_scalar: bool) {
        let node = Node { is_member: key.is_some(), key: key.unwrap_or(value.clone()), value, is_scalar };
        self.nodes.insert(path, node);
    }

    // Both parsers bound nesting, and so this recursion.
    fn add_table(&mut self, path: &KeyPath, table: &DeTable<'_>) {
        for (key, value) in table {
            self.add_toml(path.join(key.get_ref()), Some(key.span()), value);
        }
    }

    fn add_toml(&mut self, path: KeyPath, key: Option<Range<usize>>, value: &Spanned<DeValue<'_>>) {
        match value.get_ref() {
            DeValue::Table(table) => self.add_table(&path, table),
            DeValue::Array(items) => {
                items
                    .iter()
                    .enumerate()
                    .for_each(|(index, item)| self.add_toml(path.join(index), None, item));
            }
            _ => return self.add(path, key, value.span(), true),
        }
        self.add(path, key, value.span(), false);
    }

    fn add_json(&mut self, path: KeyPath, key: Option<Range<usize>>, value: &JsonValue<'_>) {
        let span = value.start()..value.end();
        match value {
            JsonValue::Object(object) => {
                for member in &object.properties {
                    let key = member.name.start()..member.name.end();
                    self.add_json(path.join(member.name.as_str()), Some(key), &member.value);
                }
            }
            JsonValue::Array(array) => {
                for (index, item) in array.elements.iter().enumerate() {
                    self.add_json(path.join(index), None, item);
                }
            }
            _ => return self.add(path, key, span, true),
        }
        self.add(path, key, span, false);
    }
}
