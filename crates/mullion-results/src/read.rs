//! Answers a question about a kept document.

use std::borrow::Cow;

use mullion_wire::{Object, to_json};

use crate::document::Document;
use crate::reply::text_block;
use crate::{find, pieces, select};

/// The most that the note after a piece takes.
const NOTE_TOKENS: usize = 60;

/// What is wanted of a document. The selection is made first, then searched, and the outcome is paged.
#[derive(Debug, Clone, Default)]
pub struct Query {
    /// A JSONPath.
    pub path: Option<String>,
    /// The keys to keep in each selected object.
    pub fields: Vec<String>,
    /// Words to find.
    pub find: Option<String>,
    /// The byte at which the piece starts.
    pub offset: usize,
}

/// Why a [`Query`] has no answer, in words for a model.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message says it")]
pub enum QueryError {
    #[error("This result is not JSON or a table, so it has no `path` or `fields`. Use `find` or `offset`.")]
    NotJson,
    #[error("`path` is not valid JSONPath, such as $.items[?@.state=='open'].name: {0:.300}")]
    InvalidPath(String),
    #[error("There is nothing at {0:.200}.")]
    NothingAt(String),
    #[error(
        "`path` takes too long on a result of this size and depth. Use `..` once at most, and name more keys."
    )]
    TooCostly,
    #[error("Nothing that is selected has any of these `fields`. The keys there are: {keys:.300}")]
    NoSuchFields { keys: String },
    #[error("`fields` can have {0} keys at most.")]
    TooManyFields(usize),
    #[error("`{argument}` can have {limit} bytes at most.")]
    TooLong { argument: &'static str, limit: usize },
    #[error("`offset` is past the end, which is at {0}.")]
    PastTheEnd(usize),
}

/// The tool result that answers `query` within `limit` tokens. Its first block is the piece alone.
pub fn read(document: &Document, query: &Query, limit: usize) -> Result<Object, QueryError> {
    let (mut text, mut json_span) = (Cow::Borrowed(document.text()), document.json_span().cloned());
    if query.path.is_some() || !query.fields.is_empty() {
        let json = document.as_json().ok_or(QueryError::NotJson)?;
        text = select::select(&json, query.path.as_deref().unwrap_or("$"), &query.fields)?.into();
        json_span = Some(0..text.len());
    }
    let mut notes = Vec::new();
    if let Some(wanted) = &query.find {
        (text, json_span) = (find::lines(&text, wanted)?.into(), None);
        match text.lines().count() {
            0 => text = "Not found.".into(),
            lines => notes.push(format!("Lines found: {lines}, each after its offset.")),
        }
    }
    if query.offset >= text.len() && query.offset > 0 {
        return Err(QueryError::PastTheEnd(text.len()));
    }
    let start = text.floor_char_boundary(query.offset);
    let end = pieces::end(&text, json_span.as_ref(), start, limit.saturating_sub(NOTE_TOKENS).max(limit / 4));
    let next = (end < text.len()).then_some(end);
    if next.is_some() {
        notes.push(format!("This ends at byte {end} of {}. For more, repeat with offset {end}.", text.len()));
    }
    let note = (!notes.is_empty()).then(|| text_block(&format!("[{}]", notes.join(" "))));
    let blocks: Vec<_> = [text_block(&text[start..end])].into_iter().chain(note).collect();
    let mut result = Object::from_iter([("content".to_owned(), to_json(&blocks))]);
    document.mark(&mut result, next);
    Ok(result)
}
