//! A text that is kept, and the format that it turns out to have.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;

use indexmap::IndexMap;
use mullion_wire::to_json;
use serde::de::IgnoredAny;
use serde_json::Deserializer;
use serde_json::value::RawValue;

use crate::json;

/// How many lines that open a list or an object are tried as the start of the text's JSON.
const JSON_STARTS: usize = 8;
/// A longer cell, in the first row, is no column's name.
const MAX_COLUMN_NAME_BYTES: usize = 100;
/// As JSON, each row repeats the columns' names. A table that this would swell by more stays text.
const MAX_REPEATED_NAME_BYTES: usize = 128 << 20;

/// The whole text of a result that was cut.
#[derive(Debug)]
pub struct Document {
    pub(crate) id: String,
    pub(crate) text: String,
    pub(crate) tokens: usize,
    pub(crate) format: Format,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Format {
    /// One value, here. Some servers put a few lines of prose around it.
    Json(Range<usize>),
    /// Several values in a row: JSON lines, or a block for each item.
    JsonSequence(Range<usize>),
    /// Rows under a header, with this delimiter.
    Table(u8),
    Text,
}

impl Document {
    /// The document that [`cut`](crate::cut) gave with this id, text and count of tokens.
    pub fn new(id: String, text: String, tokens: usize) -> Self {
        let format = json_format(&text).or_else(|| table_format(&text)).unwrap_or(Format::Text);
        Self { id, text, tokens, format }
    }

    /// What its reader knows it by.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// All of it.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Its size in tokens.
    pub fn tokens(&self) -> usize {
        self.tokens
    }

    /// The value that a path starts from. A sequence is a list, and a table a list of objects.
    pub(crate) fn as_json(&self) -> Option<Cow<'_, str>> {
        match &self.format {
            Format::Json(span) => Some(self.text[span.clone()].into()),
            Format::JsonSequence(span) => {
                let values = Deserializer::from_str(&self.text[span.clone()]).into_iter::<&RawValue>();
                Some(json::list(values.map_while(Result::ok).map(RawValue::get)).into())
            }
            Format::Table(delimiter) => table_as_json(&self.text, *delimiter).ok().map(Cow::Owned),
            Format::Text => None,
        }
    }
}

/// JSON that makes up most of the text.
fn json_format(text: &str) -> Option<Format> {
    let mut line_end = 0;
    let starts = text.split_inclusive('\n').filter_map(|line| {
        line_end += line.len();
        let content = line.trim_start_matches(['\u{feff}', ' ', '\t']);
        content.starts_with(['{', '[']).then_some(line_end - content.len())
    });
    starts.take(JSON_STARTS).find_map(|start| {
        let mut values = Deserializer::from_str(&text[start..]).into_iter::<IgnoredAny>();
        let (mut count, mut end) = (0, start);
        while text[end..].trim_start().starts_with(['{', '[']) && matches!(values.next(), Some(Ok(_))) {
            (count, end) = (count + 1, start + values.byte_offset());
        }
        match count {
            1 if end - start > text.len() / 2 => Some(Format::Json(start..end)),
            // If some of its lines were left out, a selection would silently miss them.
            2.. if !text[..start].contains('{')
                && !text[end..].contains('{')
                && end - start > text.len() / 2 =>
            {
                Some(Format::JsonSequence(start..end))
            }
            _ => None,
        }
    })
}

fn table_reader(text: &str, delimiter: u8) -> csv::Reader<&[u8]> {
    csv::ReaderBuilder::new().delimiter(delimiter).from_reader(text.as_bytes())
}

/// Rows of one length, under distinct names. A log whose every line has one comma starts with a time or a level instead.
fn table_format(text: &str) -> Option<Format> {
    let is_table = |delimiter: &u8| {
        let mut reader = table_reader(text, *delimiter);
        let Ok(header) = reader.headers() else { return false };
        let mut names = HashSet::new();
        let is_log = header.as_slice().starts_with(|first: char| first.is_ascii_digit() || first == '[');
        let max_rows = MAX_REPEATED_NAME_BYTES / (header.as_slice().len() + header.len()).max(1);
        header.len() > 1
            && !is_log
            && header.iter().all(|name| name.len() <= MAX_COLUMN_NAME_BYTES && names.insert(name))
            && reader
                .byte_records()
                .try_fold(0, |rows, row| row.map(|_| rows + 1))
                .is_ok_and(|rows| (2..=max_rows).contains(&rows))
    };
    b"\t,;".iter().copied().find(is_table).map(Format::Table)
}

/// A column holds numbers only if each of its cells is empty or written as JSON writes a number.
fn table_as_json(text: &str, delimiter: u8) -> csv::Result<String> {
    fn number(cell: &str) -> Option<&RawValue> {
        let may_be_number = cell.starts_with(|first: char| first == '-' || first.is_ascii_digit());
        may_be_number.then(|| serde_json::from_str(cell).ok())?
    }
    #[derive(serde::Serialize)]
    #[serde(untagged)]
    enum Cell<'a> {
        Number(Option<&'a RawValue>),
        Text(&'a str),
    }

    let mut reader = table_reader(text, delimiter);
    let header = reader.headers()?.clone();
    let rows = reader.records().collect::<csv::Result<Vec<_>>>()?;
    let is_numeric = |column| {
        let mut cells =
            rows.iter().filter_map(|row| row.get(column)).filter(|cell| !cell.is_empty()).peekable();
        cells.peek().is_some() && cells.all(|cell| number(cell).is_some())
    };
    let columns: Vec<_> =
        header.iter().enumerate().map(|(column, name)| (name, is_numeric(column))).collect();
    Ok(json::list(rows.iter().map(|row| {
        let cells = columns.iter().zip(row).map(|((name, is_numeric), cell)| {
            (*name, if *is_numeric { Cell::Number(number(cell)) } else { Cell::Text(cell) })
        });
        Box::<str>::from(to_json(&cells.collect::<IndexMap<_, _>>()))
    })))
}
