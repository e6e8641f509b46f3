//! Telling a secret from an ordinary value. Masking an ordinary value spoils results, so there is a middle grade.

use super::guess::{self, variable_name};

/// Anything shorter occurs in ordinary text by chance.
pub(super) const MIN_SECRET_BYTES: usize = 6;
/// The same for a value that has only letters or only digits, or whose name does not call it a secret.
const MIN_PLAIN_SECRET_BYTES: usize = 8;

/// A name that ends so says what the value is, and that is not a secret.
#[rustfmt::skip]
const DESCRIPTIVE_WORDS: &[&str] = &[
    "ACCOUNT", "AGENT", "AUDIENCE", "BRANCH", "BUCKET", "CHANNEL", "CLUSTER", "COLLECTION", "DATABASE", "DATASET",
    "DB", "DOMAIN", "EMAIL", "ENV", "FORMAT", "HOST", "HOSTNAME", "IMAGE", "INDEX", "LOCATION", "MODEL", "NAME",
    "NAMESPACE", "OPTIONS", "ORG", "OWNER", "PROFILE", "PROJECT", "PROVIDER", "REGION", "REPO", "SCHEMA", "SCOPE",
    "SCOPES", "TABLE", "TENANT", "TOOLS", "TOOLSETS", "USER", "USERNAME", "VERSION", "WORKSPACE", "ZONE",
];
/// A name that ends so holds an identifier, which looks random and which results must be able to show.
const IDENTIFIER_WORDS: &[&str] = &["COMMIT", "ID", "IDS", "REF", "REV", "SHA", "UUID"];
/// Before `KEY`, these make it a key of another kind.
const OTHER_KEYS: &[&str] = &["CACHE", "ISSUE", "PARTITION", "PRIMARY", "PROJECT", "PUBLIC", "SORT", "SPACE"];
const SECRET_ENDINGS: &[&str] =
    &["KEY", "PASS", "PASSPHRASE", "PASSWD", "PASSWORD", "PWD", "SECRET", "TOKEN"];
/// Default passwords and stand-ins, which are also words that results use.
#[rustfmt::skip]
const COMMON_WORDS: &[&str] = &[
    "123456", "administrator", "anonymous", "changeme", "clickhouse", "database", "default", "development",
    "disabled", "elastic", "example", "localhost", "mariadb", "mongodb", "optional", "password", "placeholder",
    "postgres", "postgresql", "rabbitmq", "required", "secret", "undefined",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Grade {
    /// Never masked in a result.
    Ordinary,
    /// It may be a secret, and may also be data. It is masked only beside its name, as in a dump of the environment.
    Ambiguous,
    /// Masked wherever it occurs.
    Secret,
}

/// Whether the value of a variable, header or flag of this name is masked wherever it occurs.
pub fn is_secret(name: &str, value: &str) -> bool {
    grade(name, value) == Grade::Secret
}

pub(super) fn grade(name: &str, value: &str) -> Grade {
    let name = variable_name(name);
    let mut words = name.rsplit('_');
    let (last, before_last) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    let is_other_key = last == "KEY" && OTHER_KEYS.contains(&before_last);
    let is_descriptive = DESCRIPTIVE_WORDS.contains(&last) || is_other_key;
    let is_named_secret = guess::is_secret_name(&name) && !is_descriptive;

    if guess::is_switch(value) || (guess::is_location(value) && !is_base64(value, is_named_secret)) {
        Grade::Ordinary
    } else if is_named_secret {
        grade_named(value, SECRET_ENDINGS.iter().any(|ending| last.ends_with(ending)))
    } else if value.len() < MIN_PLAIN_SECRET_BYTES || is_host_or_file(value) {
        Grade::Ordinary
    } else if value.contains(char::is_whitespace) && !is_plain(value) {
        // A sentence or a command line. The tokens in it are found one by one.
        if guess::is_token(value) { Grade::Ambiguous } else { Grade::Ordinary }
    } else if IDENTIFIER_WORDS.contains(&last) && is_identifier(value) {
        if guess::is_token(value) { Grade::Ambiguous } else { Grade::Ordinary }
    } else if is_descriptive {
        if guess::is_token(value) && !is_plain(value) { Grade::Secret } else { Grade::Ordinary }
    } else {
        grade_unnamed(value)
    }
}

/// Grades a value that is known to be a secret.
pub(super) fn grade_declared(value: &str) -> Grade {
    let is_common = COMMON_WORDS.iter().any(|word| word.eq_ignore_ascii_case(value));
    if value.len() < MIN_SECRET_BYTES || is_common { Grade::Ambiguous } else { Grade::Secret }
}

/// `DB_PASSWORD` surely names a secret. `AUTH` and `TOKEN_CACHE` may name a choice.
fn grade_named(value: &str, is_sure: bool) -> Grade {
    let is_word = value.chars().all(char::is_alphabetic);
    let is_number = value.chars().all(|c| c.is_ascii_digit());
    let is_short = value.len() < MIN_PLAIN_SECRET_BYTES;
    if (is_word || is_number) && is_short {
        if is_sure { Grade::Ambiguous } else { Grade::Ordinary }
    } else if is_word && !is_sure && guess::is_setting(value) {
        Grade::Ambiguous
    } else {
        grade_declared(value)
    }
}

fn grade_unnamed(value: &str) -> Grade {
    let lower_case = value.to_lowercase();
    let calls_itself_secret = ["secret", "token", "passw"].iter().any(|word| lower_case.contains(word));
    let is_phrase = !value.contains([',', '/', '=', ':']);
    if !is_plain(value) || (calls_itself_secret && is_phrase && value.len() >= 12 && !value.contains(' ')) {
        Grade::Secret
    } else if is_phrase
        && value.len() >= 16
        && !(value.contains(' ') && value != lower_case)
        && !is_region(value)
    {
        // A passphrase, or the name of something.
        Grade::Ambiguous
    } else {
        Grade::Ordinary
    }
}

/// Whether all of it is words, small numbers and the punctuation of settings.
fn is_plain(value: &str) -> bool {
    let words = || value.split(|c: char| c.is_whitespace() || "-_.,/:;=*@+()[]'\"".contains(c));
    let is_mixed = |word: &&str| word.contains(char::is_numeric) && word.contains(char::is_alphabetic);
    let is_sentence = value.contains(' ');
    words().all(|word| is_plain_word(if is_sentence { word.trim_end_matches(['!', '?', '%']) } else { word }))
        && words().filter(is_mixed).count() <= 2
        && !(guess::has_token_prefix(value) && value.contains(char::is_numeric))
}

/// A number such as a date, a word that can be said, or one of each, such as `northeast1`, `4o` or `k8s`.
fn is_plain_word(word: &str) -> bool {
    let characters: Vec<char> = word.chars().collect();
    let continues = |before: &char, after: &char| {
        before.is_numeric() == after.is_numeric() && !(before.is_lowercase() && after.is_uppercase())
    };
    let parts: Vec<&[char]> = characters.chunk_by(continues).collect();
    let is_number = |part: &&[char]| part.iter().all(char::is_ascii_digit);
    let can_be_said = |part: &&[char]| {
        let is_consonant = |c: &char| c.is_ascii_alphabetic() && !"aeiouyAEIOUY".contains(*c);
        part.iter().all(|c| c.is_alphabetic()) && !part.windows(7).any(|run| run.iter().all(is_consonant))
    };
    match parts.iter().filter(|part| is_number(part)).count() {
        0 => parts.iter().all(|part| can_be_said(part) && (parts.len() <= 2 || part.len() >= 3)),
        1 if parts.len() == 1 => word.len() <= 13,
        _ if word.len() <= 4 => word.chars().all(char::is_alphanumeric),
        _ => {
            parts.len() == 2
                && parts.iter().all(|part| if is_number(part) { part.len() <= 4 } else { can_be_said(part) })
        }
    }
}

fn is_identifier(value: &str) -> bool {
    value.chars().all(|c| c.is_ascii_hexdigit() || "-,".contains(c))
        || (!value.contains(char::is_lowercase) && value.split(',').all(|id| id.len() <= 20))
        || !guess::is_token(value)
}

fn is_region(value: &str) -> bool {
    ["north", "south", "east", "west", "central"].iter().any(|direction| value.contains(direction))
}

/// A host name, a mail address or a file's name: all end in a dot and a short word.
fn is_host_or_file(value: &str) -> bool {
    let without_port = value.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
    let value = without_port.map_or(value, |(host, _)| host);
    let Some((_, ending)) = value.rsplit_once('.') else { return false };
    let ending = ending.trim_end_matches(|c: char| c.is_ascii_digit());
    (2..=11).contains(&ending.len())
        && ending.chars().all(|c| c.is_ascii_lowercase())
        && value.chars().all(|c| c.is_alphanumeric() || "-_./@".contains(c))
        && (value.contains(['/', '@']) || !value.contains(char::is_uppercase) || is_plain(value))
}

/// One key in 64 begins with a slash, and is no path.
fn is_base64(value: &str, is_named_secret: bool) -> bool {
    value.len() >= 20
        && value.chars().all(|c| c.is_ascii_alphanumeric() || "+/=".contains(c))
        && (is_named_secret || value.contains(['+', '=']))
        && !is_plain(value)
}
