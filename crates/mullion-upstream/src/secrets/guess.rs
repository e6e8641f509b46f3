//! Finds what may be secret in a server's settings. In doubt it says yes.

use std::ops::Range;

const IN_SECRET_NAMES: &[&str] = &[
    "TOKEN",
    "SECRET",
    "PASSW",
    "PASSPHRASE",
    "CREDENTIAL",
    "BEARER",
    "COOKIE",
    "SIGNATURE",
    "AUTHORIZATION",
    "WEBHOOK",
];
const SECRET_WORDS: &[&str] =
    &["AUTH", "PASS", "PWD", "PW", "PAT", "SIG", "DSN", "JWT", "PIN", "SALT", "SESSION"];
/// A name that ends so says where a secret is, or how it is used.
const ABOUT_A_SECRET: &[&str] = &["FILE", "PATH", "DIR", "TYPE", "MODE", "METHOD", "TOKENS", "TIMEOUT"];
const TOKEN_PREFIXES: &[&str] = &[
    "sk-",
    "sk_",
    "pk_",
    "rk_",
    "ghp_",
    "gho_",
    "ghs_",
    "ghu_",
    "github_pat_",
    "glpat-",
    "xox",
    "hf_",
    "ntn_",
    "eyJ",
];
const PLAIN_HEADERS: &[&str] = &["accept", "accept-language", "content-type", "user-agent"];
/// What stands before a token in an `Authorization` header.
pub const SCHEMES: &[&str] = &["Bearer ", "Basic ", "Token ", "bearer ", "token "];

/// `api-key` and `apiKey` as `API_KEY`.
pub fn variable_name(text: &str) -> String {
    let mut name = String::from(if text.starts_with(|c: char| c.is_ascii_digit()) { "_" } else { "" });
    let mut after_lower_case = false;
    for c in text.trim_start_matches('-').chars() {
        if after_lower_case && c.is_ascii_uppercase() {
            name.push('_');
        }
        after_lower_case = c.is_ascii_lowercase();
        name.push(if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' });
    }
    name
}

/// Whether a variable, flag or parameter of this name holds a secret.
pub fn is_secret_name(name: &str) -> bool {
    let name = variable_name(name);
    let words = || name.split('_');
    let is_about =
        name.starts_with("NO_") || words().next_back().is_some_and(|last| ABOUT_A_SECRET.contains(&last));
    !is_about
        && (IN_SECRET_NAMES.iter().any(|part| name.contains(part))
            || words().any(|word| SECRET_WORDS.contains(&word) || word.ends_with("KEY")))
}

/// Whether the argument after this one is a secret.
pub fn is_secret_flag(argument: &str) -> bool {
    argument.starts_with('-') && !argument.contains(['=', ' ']) && is_secret_name(argument)
}

/// Whether these are `--user NAME:PASSWORD`, rather than a container's `--user 1000:1000`.
pub fn is_login(flag: &str, value: &str) -> bool {
    matches!(flag, "-u" | "--user" | "--login")
        && !is_location(value)
        && value.split_once(':').is_some_and(|(user, rest)| user != rest && rest.parse::<u16>().is_err())
}

/// Whether the argument after this one is a command line for a shell.
pub fn is_shell_flag(argument: &str) -> bool {
    matches!(argument.to_lowercase().as_str(), "-c" | "-lc" | "-ic" | "-ec" | "-lic" | "/c" | "-command")
}

/// Whether a header of this name never holds a secret.
pub fn is_plain_header(name: &str) -> bool {
    PLAIN_HEADERS.contains(&name.to_lowercase().as_str())
}

/// Whether `value` only turns something on or off.
pub fn is_switch(value: &str) -> bool {
    matches!(value.to_lowercase().as_str(), "" | "true" | "false" | "0" | "1")
}

/// Whether a variable's whole value is to be taken as secret.
pub fn is_secret_variable(name: &str, value: &str) -> bool {
    !is_switch(value) && (is_secret_name(name) || !(is_setting(value) || is_location(value)))
}

/// Whether `value` is a path or a URL.
pub fn is_location(value: &str) -> bool {
    let has_scheme = value.split_once("://").is_some_and(|(scheme, _)| !scheme.contains([' ', '"']));
    has_scheme
        || ["/", "./", "../", "~/"].iter().any(|start| value.starts_with(start))
        || value.get(1..3) == Some(":\\")
}

/// Whether `value` reads like a setting: a few short words and small numbers.
pub fn is_setting(value: &str) -> bool {
    let is_word = |word: &str| {
        let one_case = !word.chars().skip(1).any(char::is_uppercase) || !word.chars().any(char::is_lowercase);
        let is_number = word.len() <= 6 && word.chars().all(|c| c.is_ascii_digit());
        is_number || (word.chars().count() <= 14 && one_case && word.chars().all(char::is_alphabetic))
    };
    value.len() <= 48
        && value.split([' ', '-', '_', '.', ',', '/', ':']).all(is_word)
        && !is_secret_name(value)
        && !is_token(value)
}

/// Whether `word` begins as the tokens of well-known services do.
pub(super) fn has_token_prefix(word: &str) -> bool {
    word.len() >= 10 && TOKEN_PREFIXES.iter().any(|prefix| word.starts_with(prefix))
}

pub(super) fn is_token(word: &str) -> bool {
    let is_random = |run: &str| {
        let has = |class: fn(&u8) -> bool| run.as_bytes().iter().filter(|b| class(b)).count();
        let (digits, capitals) = (has(u8::is_ascii_digit), has(u8::is_ascii_uppercase));
        run.len() >= 16 && (digits >= 2 || (capitals * 3 >= run.len() && has(u8::is_ascii_lowercase) > 0))
    };
    let is_uuid = word.len() == 36 && word.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    is_uuid || has_token_prefix(word) || word.split(['-', '_', '.']).any(is_random)
}

/// A secret within a longer text.
#[derive(Debug)]
#[non_exhaustive]
pub struct Found<'a> {
    /// Where it is.
    pub range: Range<usize>,
    /// What the text calls it.
    pub name: &'a str,
    /// Whether it is known by that name, and not by its look alone.
    pub is_named: bool,
}

/// The secrets in a URL or an argument, in order. If it starts by assigning one, all the rest is the value.
pub fn find(text: &str) -> Vec<Found<'_>> {
    scan(text, false)
}

/// The secrets in a command line, in order.
pub fn find_in_command(text: &str) -> Vec<Found<'_>> {
    scan(text, true)
}

fn scan(text: &str, is_command: bool) -> Vec<Found<'_>> {
    let parts_words = |c: char| c.is_whitespace() || "&;,\"'?=:/\\@{}[]#".contains(c);
    let offset = |rest: &str| text.len() - rest.len();
    let (mut found, mut rest, mut previous) = (Vec::new(), text, "");
    let (mut is_first_word, mut in_query) = (true, false);
    while let Some(gap_length) = rest.find(|c| !parts_words(c)) {
        let (gap, from_word) = rest.split_at(gap_length);
        let word = from_word.split(parts_words).next().unwrap_or_default();
        let follows_first_word =
            std::mem::replace(&mut is_first_word, previous.is_empty() && offset(from_word) == 0);
        in_query = gap.contains('?') || (in_query && !gap.contains(char::is_whitespace));

        let secret = if let Some(at) = gap.find("://") {
            rest.get(at + 3..).and_then(password).map(|(start, length)| (start, length, "password"))
        } else if let Some(length) = mysql_password(from_word).filter(|_| gap == ":") {
            Some((from_word, length, "password"))
        } else if let Some(start) = assigned(previous, gap, rest, follows_first_word)
            && let (start, length) = value(start, gap, follows_first_word && !in_query && !is_command)
            && let text = start.get(..length).unwrap_or_default()
            && (is_secret_name(previous) || (in_query && !is_setting(text) && !is_location(text)))
            && !is_switch(text)
        {
            Some((start, length, if previous.eq_ignore_ascii_case("bearer") { "token" } else { previous }))
        } else {
            None
        };
        let is_named = secret.is_some();
        match secret
            .or_else(|| (is_token(word) && previous != "sha256").then_some((from_word, word.len(), "token")))
        {
            Some((start, length, name)) => {
                found.push(Found { range: offset(start)..offset(start) + length, name, is_named });
                (rest, previous) = (start.get(length..).unwrap_or_default(), "");
            }
            None => (rest, previous) = (from_word.get(word.len()..).unwrap_or_default(), word),
        }
    }
    found
}

/// Where the password starts in what follows a URL's `://`, and its length.
fn password(authority: &str) -> Option<(&str, usize)> {
    // People leave a `/` in a password unescaped, so only a port or a path ends the search early.
    let (user, rest) = authority.split([' ', '"']).next()?.split_once(':')?;
    let before_slash = rest.split('/').next()?;
    let is_port = before_slash.split(['?', '#']).next()?.parse::<u16>().is_ok();
    let password = before_slash.rsplit_once('@').or_else(|| rest.split_once('@').filter(|_| !is_port))?.0;
    let is_plausible = !password.is_empty() && !user.contains(['/', '[', '?']);
    Some((authority.get(user.len() + 1..)?, password.len())).filter(|_| is_plausible)
}

/// The length of the password in what follows the user of `user:password@tcp(host)/database`.
fn mysql_password(text: &str) -> Option<usize> {
    const LONGEST: usize = 256;
    let word = text.get(..text.floor_char_boundary(LONGEST))?.split([' ', '"']).next()?;
    word.find("@tcp(").or_else(|| word.find("@unix("))
}

/// If `gap`, with which `rest` starts, gives `name` a value: the text from that value on.
fn assigned<'a>(name: &str, gap: &str, rest: &'a str, name_is_first: bool) -> Option<&'a str> {
    let after_name = rest.trim_start_matches(['"', '\'', '\\']);
    let value = match after_name.strip_prefix(['=', ':']) {
        // A colon also stands before a port, and in an image's tag.
        Some(value) if after_name.starts_with('=') || name_is_first || gap.len() > 1 => value,
        None if gap.starts_with(' ') && (name.starts_with('-') || name.eq_ignore_ascii_case("bearer")) => {
            after_name
        }
        _ => return None,
    };
    Some(value.trim_start_matches([' ', '"', '\'', '\\'])).filter(|value| !value.starts_with("--"))
}

/// Where a value starts once any scheme is passed over, and its length.
fn value<'a>(start: &'a str, gap: &str, takes_the_rest: bool) -> (&'a str, usize) {
    let start = SCHEMES.iter().find_map(|scheme| start.strip_prefix(scheme)).unwrap_or(start);
    let quote = gap.chars().rev().take_while(|c| !"=:".contains(*c)).find(|c| "\"'".contains(*c));
    let end = match quote {
        Some(quote) => start.find(quote),
        None if takes_the_rest => None,
        None => start.find(|c: char| c.is_whitespace() || "&;\"'#".contains(c)),
    };
    (start, end.unwrap_or(start.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_found_within_longer_texts() {
        for (text, secrets) in [
            ("postgres://app:p@ss@db:5432/main", &["p@ss"][..]),
            ("redis://:plain@localhost:6379/0", &["plain"]),
            ("postgres://app:a/b#c@db/main", &["a/b#c"]),
            ("root:plain@tcp(localhost:3306)/main", &["plain"]),
            ("https://example.com:8443/@scope/name", &[]),
            ("https://example.com/a:b/@scope", &[]),
            ("image@sha256:9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08", &[]),
            ("https://example.com/mcp?profile=work&apiKey=plain&id=x9Yz", &["plain", "x9Yz"]),
            ("https://example.com/s/NjQ3ZmM5ZTAtYWJjZA11/mcp", &["NjQ3ZmM5ZTAtYWJjZA11"]),
            (
                "https://example.com/0b5e1c1e-9d1f-4c57-8a3e-2f6f0c7d9b11/sse",
                &["0b5e1c1e-9d1f-4c57-8a3e-2f6f0c7d9b11"],
            ),
            ("--password=two words&more", &["two words&more"]),
            ("API_KEY=/starts/with+slash=", &["/starts/with+slash="]),
            ("Authorization: Bearer abc.def", &["abc.def"]),
            ("X-Api-Key:abc", &["abc"]),
            (r#"{"region":"eu","accessToken": "a b"}"#, &["a b"]),
            ("server --token abc --port 80 && DB_PASS='x y' run", &["abc", "x y"]),
            ("Server=db;User=sa;Password=abc;Encrypt=true", &["abc"]),
            ("ghp_abcdefghij", &["ghp_abcdefghij"]),
            ("@modelcontextprotocol/server-filesystem@2025.8.21", &[]),
            ("https://auth.example.com:8443/mcp?transport=sse", &[]),
            ("--token-file=/run/token", &[]),
            ("--auth=false", &[]),
            ("GITHUB_PERSONAL_ACCESS_TOKEN", &[]),
            ("/home/analyst/Projects/quarterly-reports", &[]),
        ] {
            let found: Vec<_> = find(text).into_iter().map(|found| &text[found.range]).collect();
            assert_eq!(found, secrets, "in {text}");
        }
    }

    #[test]
    fn only_what_reads_like_a_setting_is_one() {
        for value in ["debug", "us-east-1", "8080", "repos,issues", "Europe/Paris", "INFO"] {
            assert!(is_setting(value), "{value}");
        }
        for value in ["hunter2", "top-secret", "aBcDeF", "123456789", "p@ss", "correcthorsebatterystaple"] {
            assert!(!is_setting(value), "{value}");
        }
    }
}
