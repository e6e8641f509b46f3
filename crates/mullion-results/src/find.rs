//! Finding words in a text.

use std::fmt::Write;

use regex::RegexBuilder;

use crate::read::QueryError;

const MAX_WANTED_BYTES: usize = 1000;
/// A longer line is shown only around what was found in it.
const MAX_LINE_BYTES: usize = 500;
const CONTEXT_BYTES: usize = 120;

/// The lines that hold `wanted` in any letter case, each after its offset.
pub(crate) fn lines(text: &str, wanted: &str) -> Result<String, QueryError> {
    let too_long = QueryError::TooLong { argument: "find", limit: MAX_WANTED_BYTES };
    if wanted.len() > MAX_WANTED_BYTES {
        return Err(too_long);
    }
    let pattern =
        RegexBuilder::new(&regex::escape(wanted)).case_insensitive(true).build().or(Err(too_long))?;
    let (mut found, mut shown_to) = (String::new(), 0);
    while let Some(hit) = pattern.find_at(text, shown_to).filter(|hit| !hit.is_empty()) {
        let around = |bytes| {
            let start = text.floor_char_boundary(hit.start().saturating_sub(bytes));
            let end = text.ceil_char_boundary(hit.end() + bytes);
            let line_start = text[start..hit.start()].rfind('\n').map_or(start, |at| start + at + 1);
            line_start..text[hit.end()..end].find('\n').map_or(end, |at| hit.end() + at)
        };
        let line = around(MAX_LINE_BYTES);
        let shown = if line.len() <= MAX_LINE_BYTES { line } else { around(CONTEXT_BYTES) };
        let _ = writeln!(found, "{}: {}", shown.start, text[shown.clone()].trim_end_matches('\r'));
        // A hit that the end of this excerpt cuts through gets an excerpt of its own.
        let may_cut_a_hit = !text[shown.end..].starts_with('\n') && shown.end < text.len();
        let overlap = if may_cut_a_hit { hit.len() - 1 } else { 0 };
        shown_to = text.floor_char_boundary(shown.end - overlap).max(hit.end());
    }
    Ok(found)
}
