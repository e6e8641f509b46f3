//! Files of `NAME=value` lines. Values are literal: a `$` in a password stays.

use std::path::Path;

use crate::source::read_text;

/// The file's variables in order, or why it cannot be used. The reason quotes none of it.
pub(crate) fn read(path: &Path) -> Result<Vec<(String, String)>, String> {
    let text = read_text(path).map_err(|error| format!("cannot read this file of variables: {error}"))?;
    parse(&text).map_err(|line| format!("line {line} of this file of variables is not `NAME=value`"))
}

/// The text of a file that [`read`] gives these variables back from.
pub(crate) fn format<'a>(variables: impl IntoIterator<Item = (&'a String, &'a String)>) -> String {
    let line = |(name, value): (&String, &String)| {
        if value.chars().all(|c| c.is_ascii_alphanumeric() || "_-./:@+,=".contains(c)) {
            format!("{name}={value}\n")
        } else if value.contains(['\'', '\n']) {
            format!("{name}=\"{}\"\n", value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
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
        let (name, value) = line.strip_prefix("export ").unwrap_or(line).split_once('=').ok_or(number)?;
        let name = name.trim();
        if name.is_empty() || name.contains(char::is_whitespace) {
            return Err(number);
        }
        let mut chars = value.trim_start().chars();
        let value = match chars.next() {
            Some(quote @ ('"' | '\'')) => {
                let mut quoted = String::new();
                loop {
                    match chars.next() {
                        Some(c) if c == quote => break quoted,
                        Some('\\') if quote == '"' => match chars.next() {
                            Some('n') => quoted.push('\n'),
                            Some(c @ ('"' | '\\')) => quoted.push(c),
                            other => quoted.extend(['\\'].into_iter().chain(other)),
                        },
                        Some(c) => quoted.push(c),
                        None => {
                            quoted.push('\n');
                            chars = lines.next().ok_or(number)?.0.chars();
                        }
                    }
                }
            }
            _ => value.split_once(" #").map_or(value, |(value, _comment)| value).trim().to_owned(),
        };
        variables.push((name.to_owned(), value));
    }
    Ok(variables)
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
    fn what_is_written_is_read_back() {
        let values =
            ["", "plain/1", " a #b ", "pa$$ ${X}", r"C:\new\", "it's \"x\" \\n\\", "two\r\nlines\n", "é\r"];
        let variables: Vec<_> = values.iter().map(|value| ("A".to_owned(), (*value).to_owned())).collect();
        assert_eq!(parse(&format(variables.iter().map(|(name, value)| (name, value)))).unwrap(), variables);
    }

    #[test]
    fn a_bad_line_is_named_by_its_number() {
        assert_eq!(parse("A=1\njust words"), Err(2));
        assert_eq!(parse("A=\"never closed\nB=2"), Err(1));
    }
}
