//! Commands that are written as one string.

use std::path::Path;

/// Splits `line` into words, or gives `None` if a quote is not closed.
///
/// Unlike in a shell, a backslash escapes only a space or a quote, so that Windows paths stay whole.
pub(super) fn split(line: &str) -> Option<Vec<String>> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut chars = line.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\\' => {
                let is_escaped =
                    |next: &char| quote.map_or(" '\"".contains(*next), |open| open == '"' && *next == '"');
                word.get_or_insert_default().push(chars.next_if(is_escaped).unwrap_or(c));
            }
            _ if quote == Some(c) => quote = None,
            '"' | '\'' if quote.is_none() => {
                quote = Some(c);
                word.get_or_insert_default();
            }
            _ if c.is_whitespace() && quote.is_none() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(c),
        }
    }
    words.extend(word);
    quote.is_none().then_some(words)
}

/// Whether `command` holds arguments too, as Cursor allows, rather than a path with a space in it.
pub(super) fn has_arguments(command: &str, is_file: impl Fn(&str) -> bool) -> bool {
    command.trim().split_once(' ').is_some_and(|(first, _)| {
        let is_program = [".exe", ".cmd", ".bat"].iter().any(|ending| first.to_lowercase().ends_with(ending));
        is_program || first.starts_with(['"', '\'']) || !first.contains(['/', '\\', '$']) || is_file(first)
    })
}

/// Whether these strings, a command and its arguments, start Mullion, directly or through a shell or launcher.
pub(super) fn runs_mullion(strings: &[&str]) -> bool {
    let is_mullion = |word: &str| {
        let name = word.trim_matches(['"', '\'', ' ']).rsplit(['/', '\\']).next().unwrap_or_default();
        Path::new(name).with_extension("").as_os_str().eq_ignore_ascii_case("mullion")
    };
    let words: Vec<&str> = strings.iter().flat_map(|string| string.split_whitespace()).collect();
    strings.first().is_some_and(|command| is_mullion(command) && !has_arguments(command, |_| false))
        || words.first().is_some_and(|command| is_mullion(command))
        || words.windows(2).any(|pair| matches!(pair, [program, "stdio"] if is_mullion(program)))
        || (words.contains(&"stdio") && words.iter().any(|word| word.split('=').next() == Some("--servers")))
}

#[cfg(test)]
mod tests {
    use super::split;

    #[test]
    fn quotes_group_and_backslashes_of_paths_stay() {
        for (line, words) in [
            (
                r"node C:\Users\me\server.js \\nas\share",
                &["node", r"C:\Users\me\server.js", r"\\nas\share"][..],
            ),
            (
                r#""C:\Program Files\node.exe"  --name='a b' """#,
                &[r"C:\Program Files\node.exe", "--name=a b", ""],
            ),
            (r#"run my\ notes "say \"hi\"" 'C:\dir\'"#, &["run", "my notes", r#"say "hi""#, r"C:\dir\"]),
        ] {
            assert_eq!(split(line).unwrap(), words);
        }
        assert_eq!(split("run 'open"), None);
    }
}
