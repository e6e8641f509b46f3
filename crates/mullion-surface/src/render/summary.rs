//! The one sentence that stands for a description in a brief list or a search hit.

use crate::text::clip;

const MAX_SUMMARY_CHARS: usize = 100;
/// A longer line that ends in a colon is a sentence, not a heading.
const MAX_HEADING_WORDS: usize = 4;

/// The first sentence after any headings, without its full stop.
pub(crate) fn summarize(description: &str) -> String {
    let lines = || description.lines().map(str::trim);
    let next_lines = lines().skip(1).chain([""]);
    let headings = lines().zip(next_lines).take_while(|&(line, next)| is_heading(line) || is_underline(next));
    let mut rest = lines().skip(headings.count());
    let paragraph = match rest.next() {
        Some(first) => {
            // A line that starts in lower case continues the one before.
            let wrapped = rest.take_while(|line| line.starts_with(char::is_lowercase));
            [without_bullet(first)].into_iter().chain(wrapped).collect::<Vec<_>>().join(" ")
        }
        None => description.trim().trim_matches(['#', '*', ' ']).to_owned(),
    };
    clip(first_sentence(&paragraph).trim_end_matches([' ', '.', ':']), MAX_SUMMARY_CHARS)
}

/// A Markdown heading, a short label such as `Purpose:` or `**Purpose**`, a lone tag, or a line with no words.
fn is_heading(line: &str) -> bool {
    let is_short = line.split_whitespace().count() <= MAX_HEADING_WORDS;
    let unemphasized = line.trim_end_matches(['*', '_']);
    let is_label = unemphasized.ends_with([':', '：']) || (line.contains("**") && line.ends_with("**"));
    let is_tag = line.starts_with('<') && line.find('>') == Some(line.len() - 1);
    let is_markdown = line.starts_with('#') && line.trim_start_matches('#').starts_with(' ');
    is_markdown || is_tag || (is_short && is_label) || !line.contains(char::is_alphanumeric)
}

fn is_underline(line: &str) -> bool {
    line.len() >= 3 && line.chars().all(|c| matches!(c, '-' | '='))
}

fn without_bullet(line: &str) -> &str {
    ["- ", "* ", "• ", "1. "].iter().find_map(|bullet| line.strip_prefix(bullet)).unwrap_or(line)
}

fn first_sentence(paragraph: &str) -> String {
    let mut sentence = String::new();
    for word in paragraph.split_inclusive([' ', '。', '！', '？']) {
        sentence.push_str(word);
        let is_abbreviation = ["e.g. ", "i.e. ", "vs. "].iter().any(|short| word.ends_with(short));
        if !is_abbreviation && [". ", "! ", "? ", "。", "！", "？"].iter().any(|end| word.ends_with(end)) {
            break;
        }
    }
    sentence
}
