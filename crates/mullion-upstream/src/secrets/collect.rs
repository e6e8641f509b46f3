//! Finding the secrets in what an app is given.

use std::collections::BTreeSet;
use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;

use super::classify::{Grade, MIN_SECRET_BYTES, grade, grade_declared};
use super::guess::{self, Found};
use super::masker::{Masker, Needle};

/// How much of the text before an ambiguous value must come with it.
const CONTEXT_BYTES: usize = 12;
/// From this length, a value made of plain words is as likely a passphrase as a setting.
const MIN_PASSPHRASE_BYTES: usize = 16;
/// What stands between a name and its value in a dump of variables or headers.
const SEPARATORS: &[&str] =
    &["=", "=\"", "='", " ", ": ", "\":\"", "\": \"", "\",\"", "\", \"", ": '", "': '"];

/// The credentials among an app's variables, headers, URL and arguments.
#[derive(Clone, Default)]
pub struct Secrets {
    needles: BTreeSet<Needle>,
    /// What is masked in a log besides, where masking too much spoils nothing.
    log_needles: BTreeSet<Needle>,
}

impl Secrets {
    /// Adds a value that is known to be a secret. Under 6 bytes it is masked in logs, and where a variable or
    /// header that is added later has it.
    pub fn add(&mut self, secret: &str) {
        let secret = secret.trim();
        if grade_declared(secret) == Grade::Secret {
            self.add_everywhere(secret);
        } else if !secret.is_empty() {
            self.log_needles.insert(Needle::new(secret));
        }
    }

    /// Adds the value of an environment variable, or the parts of it, that its name or its look show to be secret.
    pub fn add_variable(&mut self, name: &str, value: &str) {
        let value = value.trim();
        if let Ok(document @ (Value::Object(_) | Value::Array(_))) = serde_json::from_str(value) {
            return self.add_members(name, &document);
        }
        if let Some((scheme, token)) = split_scheme(name, value) {
            return self.add_token(scheme, token);
        }
        let grade = match grade(name, value) {
            Grade::Ordinary if self.log_needles.contains(&Needle::new(value)) => Grade::Ambiguous,
            grade => grade,
        };
        match grade {
            Grade::Secret => self.add_everywhere(value),
            Grade::Ambiguous => self.add_beside(name, value),
            Grade::Ordinary => {}
        }
        let may_be_passphrase = value.len() >= MIN_PASSPHRASE_BYTES;
        if !guess::is_location(value) && (may_be_passphrase || guess::is_secret_variable(name, value)) {
            self.add_to_log(value);
        }
        self.add_found(name, value, guess::find(value));
    }

    /// Adds what is secret in a header.
    pub fn add_header(&mut self, name: &str, value: &str) {
        let name = name.trim();
        if name.eq_ignore_ascii_case("cookie") {
            for (name, value) in value.split(';').filter_map(|cookie| cookie.split_once('=')) {
                self.add_variable(name.trim(), value);
            }
        }
        if !guess::is_plain_header(name) {
            self.add_variable(name, value);
        }
    }

    /// Adds a URL's password, and the tokens in its path and query.
    pub fn add_url(&mut self, url: &str) {
        self.add_found("", url, guess::find(url));
        let Ok(url) = Url::parse(url) else { return };
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let (user, password) = (decoded(url.username()), decoded(url.password().unwrap_or_default()));
        if !user.is_empty() || !password.is_empty() {
            self.add_token("Basic", &STANDARD.encode(format!("{user}:{password}")));
        }
    }

    /// Adds the secrets in a command's arguments.
    pub fn add_arguments(&mut self, arguments: impl IntoIterator<Item = impl AsRef<str>>) {
        let mut flag = String::new();
        for argument in arguments {
            let argument = argument.as_ref();
            if guess::is_login(&flag, argument) {
                self.add_login(argument);
            } else if guess::is_shell_flag(&flag) {
                self.add_found("", argument, guess::find_in_command(argument));
            } else if guess::is_secret_flag(&flag) && !argument.starts_with("--") {
                self.add_variable(&flag, argument);
            } else if let Some((name, value)) = split_assignment(&flag, argument) {
                self.add_variable(name, value);
            } else {
                self.add_found(&flag, argument, guess::find(argument));
            }
            argument.clone_into(&mut flag);
        }
    }

    /// Masks them in what callers get.
    pub fn masker(&self) -> Masker {
        Masker::new(&self.needles)
    }

    /// Masks them in logs, along with the values that might be secret.
    pub fn log_masker(&self) -> Masker {
        Masker::new(self.needles.iter().chain(&self.log_needles))
    }

    fn add_everywhere(&mut self, secret: &str) {
        self.needles.insert(Needle::new(secret));
        // Output is read line by line, and a key may be printed with other line ends.
        for line in secret.lines().map(str::trim).filter(|line| *line != secret && !line.starts_with("-----"))
        {
            if grade("", line) == Grade::Secret {
                self.needles.insert(Needle::new(line));
            }
            self.add_to_log(line);
        }
    }

    fn add_beside(&mut self, name: &str, value: &str) {
        // Servers commonly give a header's name in lower case.
        for name in [name.to_owned(), name.to_lowercase()] {
            let needles = SEPARATORS.iter().map(|it| Needle::between(&format!("{name}{it}"), value, ""));
            self.needles.extend(needles);
        }
        self.add_to_log(value);
    }

    fn add_to_log(&mut self, value: &str) {
        if value.len() >= MIN_SECRET_BYTES {
            self.log_needles.insert(Needle::new(value));
        }
    }

    fn add_members(&mut self, name: &str, document: &Value) {
        match document {
            Value::String(text) => self.add_variable(name, text),
            Value::Array(items) => items.iter().for_each(|item| self.add_members(name, item)),
            Value::Object(members) => members.iter().for_each(|(name, value)| self.add_members(name, value)),
            _ => {}
        }
    }

    fn add_token(&mut self, scheme: &str, token: &str) {
        self.add_in_context(grade_declared(token), &format!("{scheme} "), token, "");
        if scheme.eq_ignore_ascii_case("basic")
            && let Some(login) = STANDARD.decode(token).ok().and_then(|login| String::from_utf8(login).ok())
        {
            self.add_login(&login);
        }
    }

    /// `USER:PASSWORD`. Some services take their key as the user.
    fn add_login(&mut self, login: &str) {
        let Some((user, password)) = login.split_once(':') else { return };
        self.add_in_context(grade("password", password), &format!("{user}:"), password, "");
        if guess::is_token(user) || (password.is_empty() && grade("", user) == Grade::Secret) {
            self.add_everywhere(user);
        }
    }

    /// Adds what was `found` in `text`, which is the value of `name`.
    fn add_found(&mut self, name: &str, text: &str, found: Vec<Found<'_>>) {
        for Found { range, name: own_name, is_named } in found {
            let (Some(before), Some(value), Some(after)) =
                (text.get(..range.start), text.get(range.clone()), text.get(range.end..))
            else {
                continue;
            };
            let grade = if is_named {
                grade(own_name, value)
            } else if is_in_path_or_host(before, after) {
                Grade::Ordinary
            } else {
                grade(assigned_name(before).unwrap_or(name), value)
            };
            let context =
                before.get(before.floor_char_boundary(before.len().saturating_sub(CONTEXT_BYTES))..);
            let end = if after.starts_with('@') { "@" } else { "" };
            self.add_in_context(grade, context.unwrap_or_default(), value, end);
            if before.ends_with("Basic ") {
                self.add_token("Basic", value);
            }
        }
    }

    fn add_in_context(&mut self, grade: Grade, before: &str, value: &str, after: &str) {
        match grade {
            Grade::Secret => self.add_everywhere(value),
            Grade::Ambiguous if !before.is_empty() => {
                self.needles.insert(Needle::between(before, value, after));
                self.add_to_log(value);
            }
            Grade::Ambiguous | Grade::Ordinary => {}
        }
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Secrets").finish_non_exhaustive()
    }
}

/// `Bearer TOKEN`. An `Authorization` header can have any word for its scheme.
fn split_scheme<'a>(name: &str, value: &'a str) -> Option<(&'a str, &'a str)> {
    let (scheme, token) = value.split_once(' ')?;
    let is_scheme = guess::SCHEMES.iter().any(|known| value.starts_with(known))
        || (name.to_lowercase().ends_with("authorization") && scheme.chars().all(char::is_alphanumeric));
    let token = token.trim();
    let is_token = guess::is_secret_name(name) || scheme == "Bearer" || grade("", token) == Grade::Secret;
    (is_scheme && is_token && !token.contains(' ')).then_some((scheme, token))
}

/// A variable or a header that is given as an argument, as to `docker run -e` or `mcp-remote --header`.
fn split_assignment<'a>(flag: &str, argument: &'a str) -> Option<(&'a str, &'a str)> {
    match flag {
        "-H" | "--header" | "--headers" => {
            argument.split_once(':').filter(|(it, _)| !guess::is_plain_header(it))
        }
        _ => argument
            .split_once('=')
            .filter(|(name, _)| !name.is_empty() && guess::variable_name(name) == *name),
    }
}

/// The name that `before` gives to the value that follows it.
fn assigned_name(before: &str) -> Option<&str> {
    before.strip_suffix('=')?.rsplit(['?', '&', ';', ' ']).next()
}

/// Temporary folders and cloud hosts have random names, and are no secrets.
fn is_in_path_or_host(before: &str, after: &str) -> bool {
    let word = before.rsplit([' ', '=', '"', '\'']).next().unwrap_or_default();
    match word.split_once("://") {
        Some(("file" | "sqlite", _)) => true,
        Some((_, rest)) => {
            !rest.contains(['/', '?']) && !after.split('/').next().unwrap_or_default().contains('@')
        }
        None => word.contains(['/', '\\']) || word.ends_with('@'),
    }
}
