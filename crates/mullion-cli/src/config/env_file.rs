//! Files of `NAME=value` lines, in Docker Compose's syntax. Nothing is interpolated: a `$` in a password stays.

use std::path::Path;
use std::str::Chars;

use crate::source::read_text;

/// The file's variables in order, or why it cannot be used. The reason quotes none of it.
pub(crate) fn read(path: &Path) -> Result<Vec<(String, String)>, String> {
    let text = read_text(path).map_err(|error| format!("cannot read this file of variables: {error}"))?;
    parse(&text).map_err(|line| {
        format!("line {line} of this file of variables is not `NAME=value`, with any quote closed at its end")
    })
}

/// The text of a file that [`read`] gives these variables back from.
pub(crate) fn format<'a>(variables: impl IntoIterator<Item = (&'a String, &'a String)>) -> String {
    let line = |(name, value): (&String, &String)| {
        if value.chars().all(|c| c.is_ascii_alphanumeric() || "_-./:@+,=".contains(c)) {
            format!("{name}={value}\n")
        } else if value.contains(['\'', '\n', '\r']) || value.ends_with('\\') {
            let escaped = value.replace('\\', r"\\").replace('"', "\\\"");
            format!("{name}=\"{}\"\n", escaped.replace('\n', r"\n").replace('\r', r"\r"))
        } else {
            format!("{name}='{value}'\n")
        }
    };
    variables.into_iter().map(line).collect()
}

/// Fails with the number of the first bad line.
fn parse(text: &str) -> Result<Vec<(String, String)>, usize> {
    let mut variables = Vec::new();
    let mut lines = text.lines().zip(1..);
    while let Some((line, number)) = lines.next() {
        let line = line.trim_start();
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let exported = line.strip_prefix("export").filter(|rest| rest.starts_with([' ', '\t']));
        let (name, value) = exported.unwrap_or(line).split_once(['=', ':']).ok_or(number)?;
        let name = name.trim();
        if name.is_empty() || name.contains(char::is_whitespace) {
            return Err(number);
        }
        let mut chars = value.trim_start().chars();
        let value = match chars.next() {
            Some(quote @ ('"' | '\'')) => {
                let following = lines.by_ref().map(|(line, _)| line);
                quoted(quote, chars, following).ok_or(number)?
            }
            _ => {
                let comment = [" #", "\t#"].into_iter().filter_map(|start| value.find(start)).min();
                comment.and_then(|at| value.get(..at)).unwrap_or(value).trim().to_owned()
            }
        };
        variables.push((name.to_owned(), value));
    }
    Ok(variables)
}

/// Reads up to the closing quote, which may be on a later line. `None` if there is none, or more text follows it.
fn quoted<'t>(quote: char, mut chars: Chars<'t>, mut lines: impl Iterator<Item = &'t str>) -> Option<String> {
    let ends_line = |rest: &str| matches!(rest.trim_start().chars().next(), None | Some('#'));
    let mut value = String::new();
    loop {
        match chars.next() {
            Some(c) if c == quote => return ends_line(chars.as_str()).then_some(value),
            Some('\\') => {
                let mut rest = chars.clone();
                let escaped = match (quote, rest.next()) {
                    ('"', Some('n')) => Some('\n'),
                    ('"', Some('r')) => Some('\r'),
                    ('"', Some('t')) => Some('\t'),
                    ('"', Some(c @ ('"' | '\\'))) => Some(c),
                    // At the end of the line it closes a Windows path, such as 'C:\data\'.
                    ('\'', Some('\'')) if !ends_line(rest.as_str()) => Some('\''),
                    _ => None,
                };
                value.push(escaped.unwrap_or('\\'));
                chars = if escaped.is_some() { rest } else { chars };
            }
            Some(c) => value.push(c),
            None => {
                value.push('\n');
                chars = lines.next()?.chars();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{format, parse};

    #[test]
    fn values_are_read_as_people_write_them() {
        let text = "# note\r\nexport A = pa$$ w#rd # note\r\n\r\nB=\"x\\ny \\\"z\\\" C:\\dir\"\nC='two\nlines\\n'\nD=";
        let variables = parse(text).unwrap();
        let pairs: Vec<_> = variables.iter().map(|(name, value)| (&**name, &**value)).collect();
        assert_eq!(
            pairs,
            [("A", "pa$$ w#rd"), ("B", "x\ny \"z\" C:\\dir"), ("C", "two\nlines\\n"), ("D", "")]
        );
    }

    #[test]
    fn quotes_comments_and_escapes_are_composes() {
        for (line, value) in [
            ("A=abc #def", "abc"),
            ("A=abc\t# note", "abc"),
            ("A=abc#def", "abc#def"),
            ("A='abc #def' # note", "abc #def"),
            (r"A=C:\new", r"C:\new"),
            (r"A='C:\new\'", r"C:\new\"),
            (r#"A="a\n\r\t\\n""#, "a\n\r\t\\n"),
            (r"A='it\'s'", "it's"),
            ("A: b=c", "b=c"),
            ("export\tA=${B}", "${B}"),
        ] {
            assert_eq!(parse(line), Ok(vec![("A".to_owned(), value.to_owned())]), "{line}");
        }
    }

    #[test]
    fn what_is_written_is_read_back() {
        let values =
            ["", "plain/1", " a #b ", "pa$$ ${X}", r"C:\new\", "it's \"x\" \\n\\", "two\r\nlines\n", "é\r"];
        let variables: Vec<_> = values.iter().map(|value| ("A".to_owned(), (*value).to_owned())).collect();
        assert_eq!(parse(&format(variables.iter().map(|(name, value)| (name, value)))).unwrap(), variables);
    }

    #[test]
    fn a_bad_line_is_named_by_its_number() {
        assert_eq!(parse("A=1\njust words"), Err(2));
        assert_eq!(parse("A=\"pass\"word"), Err(1));
        assert_eq!(parse("A=\"never closed\nB=2"), Err(1));
    }
}
