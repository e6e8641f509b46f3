//! All that commands print passes through here, so that no upstream's text can drive the terminal.

use std::fmt::{Display, Write as _};
use std::io::{self, Write};

use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::failure::{Failure, Outcome};

/// Writes `text` and a line break to standard output.
pub(crate) fn say(text: impl Display) -> Outcome {
    write(&printable(&text.to_string()))
}

/// Writes `text` and a line break to standard error.
pub(crate) fn tell(text: impl Display) {
    // There is nowhere left to report a failure of standard error.
    let _ = writeln!(io::stderr().lock(), "{}", printable(&text.to_string()));
}

/// Writes one JSON document to standard output.
pub(crate) fn json(value: &(impl Serialize + ?Sized)) -> Outcome {
    write(&mullion_wire::visible(&serde_json::to_string_pretty(value)?))
}

/// Prints `value` as JSON or, for people, `text`.
pub(crate) fn report(as_json: bool, value: &impl Serialize, text: impl Display) -> Outcome {
    if as_json { json(value) } else { say(text) }
}

fn write(text: &str) -> Outcome {
    match writeln!(io::stdout().lock(), "{text}") {
        // A reader such as `head` has had all it wants.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::failed(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

fn drives_terminal(c: char) -> bool {
    let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    reorders || (c.is_control() && c != '\n' && c != '\t')
}

/// `text` without escape sequences and control characters, but for line breaks and tabs.
pub(crate) fn printable(text: &str) -> String {
    let lines = text.split('\n').map(|line| anstream::adapter::strip_str(line).to_string());
    lines.collect::<Vec<_>>().join("\n").replace(drives_terminal, "")
}

/// `text` on one line, cut to at most `length` characters.
pub(crate) fn one_line(text: &str, length: usize) -> String {
    let line = printable(text).split_whitespace().collect::<Vec<_>>().join(" ");
    if line.chars().count() <= length {
        return line;
    }
    line.chars().take(length.saturating_sub(1)).chain(['…']).collect()
}

/// What follows a count of tokens, if the list was fitted into a budget.
pub(crate) fn under_budget(budget: Option<usize>) -> String {
    budget.map(|budget| format!(", under a budget of {}", thousands(budget))).unwrap_or_default()
}

/// `12345` as `12,345`.
pub(crate) fn thousands(number: usize) -> String {
    match number / 1000 {
        0 => number.to_string(),
        above => format!("{},{:03}", thousands(above), number % 1000),
    }
}

/// `1 tool`, `2 tools`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", thousands(number), if number == 1 { "" } else { "s" })
}

/// To the second, in UTC.
pub(crate) fn time(moment: jiff::Timestamp) -> String {
    moment.strftime("%F %T").to_string()
}

/// The items with commas between them.
pub(crate) fn listed(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// Text in aligned columns.
pub(crate) struct Table {
    rows: Vec<Vec<String>>,
    right_aligned: Vec<bool>,
}

impl Table {
    /// A heading that starts with `>` marks a column of numbers.
    pub fn new<'a>(headings: impl IntoIterator<Item = &'a str>) -> Self {
        let column = |heading: &str| (heading.trim_start_matches('>').to_owned(), heading.starts_with('>'));
        let (headings, right_aligned) = headings.into_iter().map(column).unzip();
        Self { rows: vec![headings], right_aligned }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        self.rows.push(cells.into_iter().map(|cell| printable(&cell).replace(['\n', '\t'], " ")).collect());
    }

    /// Prints the table or, if it has no rows, `otherwise`.
    pub fn say_or(&self, otherwise: &str) -> Outcome {
        if self.rows.len() > 1 { say(self) } else { say(otherwise) }
    }
}

impl Display for Table {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let widest =
            |column| self.rows.iter().filter_map(|row| row.get(column)).map(|c: &String| c.width()).max();
        let widths: Vec<usize> = (0..self.right_aligned.len()).map(|c| widest(c).unwrap_or(0)).collect();
        for (number, row) in self.rows.iter().enumerate() {
            let mut line = String::new();
            for ((cell, width), right) in row.iter().zip(&widths).zip(&self.right_aligned) {
                let padding = " ".repeat(width.saturating_sub(cell.width()));
                let (before, after) = if *right { (&*padding, "") } else { ("", &*padding) };
                write!(line, "{before}{cell}{after}  ")?;
            }
            write!(f, "{}{}", if number > 0 { "\n" } else { "" }, line.trim_end())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_and_controls_are_removed() {
        let hostile = "a\x1b[31mb\x1b]0;title\x07c\rd\u{9b}e\u{202e}f\tg\x1b]unended\nnext";
        assert_eq!(printable(hostile), "abcdef\tg\nnext");
    }

    #[test]
    fn columns_align_by_display_width() {
        let mut table = Table::new(["APP", ">TOKENS"]);
        table.row(["日本語".to_owned(), thousands(1_002_003)]);
        table.row(["a\nb".to_owned(), thousands(7)]);
        assert_eq!(table.to_string(), "APP        TOKENS\n日本語  1,002,003\na b             7");
    }
}
