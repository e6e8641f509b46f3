//! Hides what may be secret in a file that an error quotes.
//!
//! All is hidden but what is known to be harmless, since a secret can also sit under a misspelt key,
//! in a comment, or in a line that does not parse.

use std::ops::Range;

use jsonc_parser::tokens::Token;
use jsonc_parser::{Scanner, ScannerOptions};

use super::outline::Outline;
use super::{KeyPath, Syntax};

/// Top-level tables of the config that hold no secret.
const PLAIN_SECTIONS: &[&str] = &[
    "surface",
    "search",
    "filter",
    "limits",
    "groups",
    "deny",
    "allow",
    "authorizer",
    "audit",
    "env_file",
    "include",
];

/// Keys of the server, an issuer, a user or an app whose values are no secret.
#[rustfmt::skip]
const PLAIN_KEYS: &[&str] = &[
    "listen", "region", "admins", "auditors", "threads", "allowed_hosts", "allowed_origins", "log_format", "lease", "quota", "caller_quota",
    "first_list_wait", "tenant", "tenants", "sandbox",
    "cwd", "pass_env", "env_file", "envFile", "type", "transport", "isolation", "relay_roots", "start_timeout", "call_timeout",
    "idle_timeout", "description", "form", "toon", "split", "separator", "discriminator", "names", "budget",
    "max_name_length", "parts", "strip_prefix", "namespaces", "tags", "roles", "bind", "tools", "enabled_tools",
    "disabled_tools", "content_role", "enabled", "disabled", "install", "consent", "validate",
    "audience", "groups_claim", "groups_prefix", "tenant_claim", "scopes", "client_scopes", "per",
    "authorization_server", "email_domains", "require",
];

/// `text` with asterisks for what may be secret. Every offset stays valid.
pub(super) fn secrets(text: &str, syntax: Syntax, outline: &Outline) -> String {
    let mut shown = vec![false; text.len()];
    let mut show = |span: Range<usize>| shown.get_mut(span).unwrap_or_default().fill(true);
    for (path, node) in &outline.nodes {
        if node.is_member && syntax == Syntax::Toml {
            show(node.key.clone());
        }
        if node.is_scalar && is_plain(path, text.get(node.value.clone()).unwrap_or_default()) {
            show(node.value.clone());
        }
    }
    match syntax {
        Syntax::Toml => toml_line_keys(text).for_each(&mut show),
        Syntax::Yaml => {}
        Syntax::Json => json_keys(text).into_iter().for_each(&mut show),
    }
    variable_names(text).for_each(&mut show);

    let mut masked = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        if shown.get(at) == Some(&true) || c.is_ascii_whitespace() || "\"'[]{}=,:#".contains(c) {
            masked.push(c);
        } else {
            masked.extend(std::iter::repeat_n('*', c.len_utf8()));
        }
    }
    masked
}

fn is_plain(path: &KeyPath, value: &str) -> bool {
    let steps: Vec<&str> = path.steps().collect();
    match steps.as_slice() {
        [section, ..] if PLAIN_SECTIONS.contains(section) => true,
        ["guard", _, "arguments", _, "fixed", ..] | ["expect", _, "arguments", ..] => false,
        ["guard" | "expect", ..] | ["approvals", "expires"] => true,
        ["server", key, ..] => PLAIN_KEYS.contains(key),
        ["apps", _, "oauth", key, ..] | ["apps", _, "secrets", _, key] => PLAIN_KEYS.contains(key),
        [_, _, "command"] => !value.contains([' ', '=']),
        [_, _, key, ..] => PLAIN_KEYS.contains(key),
        _ => false,
    }
}

/// Table headers, and keys that start a line: the outline lacks those that are repeated or ill-formed.
fn toml_line_keys(text: &str) -> impl Iterator<Item = Range<usize>> {
    let in_key = |c: char| c.is_alphanumeric() || "_-. \t".contains(c);
    let mut next = 0;
    text.split_inclusive('\n').filter_map(move |line| {
        let start = next;
        next += line.len();
        let rest = line.trim_start_matches('[').trim_start_matches(in_key);
        let is_key = line.starts_with('[') || rest.starts_with("= ");
        is_key.then(|| start..next - rest.len())
    })
}

/// Found by scanning, so that a file that does not parse has them too.
fn json_keys(text: &str) -> Vec<Range<usize>> {
    let mut scanner = Scanner::new(text, &ScannerOptions::default());
    let (mut keys, mut last_string) = (Vec::new(), None);
    while let Ok(Some(token)) = scanner.scan() {
        match (token, last_string.take()) {
            (Token::String(_), _) => last_string = Some(scanner.token_start()..scanner.token_end()),
            (Token::Colon, Some(key)) => keys.push(key),
            _ => {}
        }
    }
    keys
}

/// Each `${NAME}`, and the start of each `${NAME:-default}`.
fn variable_names(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices("${").filter_map(|(start, _)| {
        let after = text.get(start + 2..)?;
        let name = ["env:", "input:"].iter().find_map(|kind| after.strip_prefix(kind)).unwrap_or(after);
        let rest = name.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-');
        let end = text.len() - rest.len();
        Some(match rest.as_bytes() {
            [b'}', ..] => start..end,
            [b':', b'-', ..] => start..end + 2,
            _ => start..start + 2,
        })
    })
}
