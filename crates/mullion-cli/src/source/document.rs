//! One TOML document from the files of a source.

use std::ops::Range;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

/// The files' tables, joined. Its places count from the start of the first file.
pub(crate) struct Document<'t> {
    pub table: Spanned<DeTable<'t>>,
    /// Each key that an earlier file has too, and where that has it. The earlier one is kept.
    pub repeated: Vec<(Spanned<String>, Range<usize>)>,
}

impl<'t> Document<'t> {
    /// Parses as much as it can of each file, which is given with its offset.
    pub(super) fn parse(files: impl IntoIterator<Item = (usize, &'t str)>) -> Self {
        let mut document = Self { table: Spanned::new(0..0, DeTable::new()), repeated: Vec::new() };
        for (offset, text) in files {
            let table = DeTable::parse_recoverable(text).0;
            match offset {
                0 => document.table = table,
                _ => document.add(shifted_table(table.into_inner(), offset)),
            }
        }
        document
    }

    /// A top-level table gains the file's entries, and a top-level list its items.
    fn add(&mut self, file: DeTable<'t>) {
        for (key, value) in file {
            let Some(known) = self.table.get_mut().get_mut(&key) else {
                self.table.get_mut().insert(key, value);
                continue;
            };
            let known_at = known.span();
            match (known.get_mut(), value.into_inner()) {
                (DeValue::Array(known), DeValue::Array(items)) => {
                    items.into_iter().for_each(|item| known.push(item));
                }
                (DeValue::Table(known), DeValue::Table(entries)) => {
                    for (name, entry) in entries {
                        if let Some((first, _)) = known.get_key_value(&name) {
                            let full_name = format!("{}.{}", key.get_ref(), name.get_ref());
                            self.repeated.push((Spanned::new(name.span(), full_name), first.span()));
                        } else {
                            known.insert(name, entry);
                        }
                    }
                }
                _ => self.repeated.push((Spanned::new(key.span(), key.get_ref().to_string()), known_at)),
            }
        }
    }
}

fn shifted<T>(spanned: Spanned<T>, offset: usize, inside: impl FnOnce(T) -> T) -> Spanned<T> {
    let Range { start, end } = spanned.span();
    Spanned::new(start + offset..end + offset, inside(spanned.into_inner()))
}

// The parser bounds nesting, and so this recursion.
fn shifted_table(table: DeTable<'_>, offset: usize) -> DeTable<'_> {
    let entries = table.into_iter();
    entries.map(|(key, value)| (shifted(key, offset, |key| key), shifted_value(value, offset))).collect()
}

fn shifted_value(value: Spanned<DeValue<'_>>, offset: usize) -> Spanned<DeValue<'_>> {
    shifted(value, offset, |value| match value {
        DeValue::Table(table) => DeValue::Table(shifted_table(table, offset)),
        DeValue::Array(items) => {
            DeValue::Array(items.into_iter().map(|item| shifted_value(item, offset)).collect())
        }
        scalar => scalar,
    })
}
