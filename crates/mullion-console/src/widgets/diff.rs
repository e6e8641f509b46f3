//! A tool's pinned definition beside its current one.

use std::time::{Duration, Instant};

use askama::Template;
use mullion::ToolDiff;
use similar::{DiffTag, TextDiff};

const CONTEXT_LINES: usize = 3;
/// Past this, a diff is still correct but may not be the shortest.
const TIMEOUT: Duration = Duration::from_millis(100);

#[derive(Template)]
#[template(path = "diff.html")]
pub(crate) struct SideBySide {
    name: String,
    change: &'static str,
    hunks: Vec<Vec<Row>>,
    is_open: bool,
}

impl askama::filters::HtmlSafe for SideBySide {}

impl SideBySide {
    /// Shows only the tool's name, until it is opened.
    pub fn closed(self) -> Self {
        Self { is_open: false, ..self }
    }
}

/// Changed tools first: their few lines would be lost below whole definitions.
pub(crate) fn in_reading_order(mut tools: Vec<ToolDiff>) -> Vec<ToolDiff> {
    tools.sort_by_key(|tool| (tool.current.is_none(), tool.pinned.is_none()));
    tools
}

struct Row {
    differs: bool,
    pinned: Option<Line>,
    current: Option<Line>,
}

struct Line {
    number: usize,
    text: String,
}

impl From<ToolDiff> for SideBySide {
    fn from(tool: ToolDiff) -> Self {
        let change = match (&tool.pinned, &tool.current) {
            (None, _) => "added",
            (_, None) => "removed",
            _ => "changed",
        };
        let (pinned, current) = (tool.pinned.unwrap_or_default(), tool.current.unwrap_or_default());
        let diff = TextDiff::configure().deadline(Instant::now() + TIMEOUT).diff_lines(&pinned, &current);
        let line = |lines: &[&str], index: Option<usize>| {
            Some(Line { number: index? + 1, text: lines.get(index?)?.trim_end_matches('\n').to_owned() })
        };
        let rows = |operation: similar::DiffOp| {
            let (tag, mut old, mut new) = operation.as_tag_tuple();
            let row = |_| Row {
                differs: tag != DiffTag::Equal,
                pinned: line(diff.old_slices(), old.next()),
                current: line(diff.new_slices(), new.next()),
            };
            (0..operation.old_range().len().max(operation.new_range().len())).map(row).collect::<Vec<_>>()
        };
        let hunks =
            diff.grouped_ops(CONTEXT_LINES).into_iter().map(|hunk| hunk.into_iter().flat_map(rows).collect());
        Self { name: tool.name, change, hunks: hunks.collect(), is_open: change != "removed" }
    }
}
