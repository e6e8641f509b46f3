//! Variables and files that could not be filled in. Only a command that uses one fails for it.

use std::hash::{BuildHasher, RandomState};

use super::values::Sha256;
use super::{Config, variables};
use crate::failure::Outcome;
use crate::source::{Problem, Source};

/// The keys of an app that say how to run or reach it, and nothing about who may use it.
#[rustfmt::skip]
const LAUNCH_KEYS: &[&str] = &[
    "command", "args", "env", "env_file", "cwd", "sandbox", "url", "headers", "headers_command", "openapi", "query",
];

#[derive(Debug, Clone)]
pub(crate) struct Unresolved {
    pub used_by: UsedBy,
    pub problem: Problem,
}

/// What cannot do without a value.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum UsedBy {
    /// Opening the store.
    Store,
    /// Running any app, or handling stored credentials.
    Secret,
    /// Running any app, which may give a link and must be kept from the audit log's file.
    AnyApp,
    /// Making or answering a request for approval.
    Notices,
    /// Searching by meaning.
    Search,
    /// Serving, which sends traces and the audit log on.
    Telemetry,
    /// Serving HTTP.
    Http,
    /// Starting the app with this slug. Its settings hold stand-ins, so it must not be started.
    App(String),
}

impl UsedBy {
    /// Of the value under these keys. `None` for the policy itself, which every command needs.
    pub(super) fn of(keys: &[&str]) -> Option<Self> {
        match keys {
            ["server", "store" | "data_dir"] => Some(Self::Store),
            ["server", "secret" | "old_secrets"] => Some(Self::Secret),
            ["server", "public_url"] | ["audit", "file"] => Some(Self::AnyApp),
            ["approvals", "notify_url"] => Some(Self::Notices),
            ["search", "model"] => Some(Self::Search),
            ["telemetry", "otlp_endpoint"] | ["audit", "otlp_endpoint" | "otlp_headers", ..] => {
                Some(Self::Telemetry)
            }
            ["server", "listen" | "replica_url" | "allowed_hosts" | "allowed_origins"]
            | ["server", "tls_cert" | "tls_key"]
            | ["users", _, "key" | "key_sha256"]
            | ["issuers", "client_id" | "client_secret"]
            | ["telemetry", "metrics_key"] => Some(Self::Http),
            ["apps", slug, "oauth", "client_id" | "client_secret" | "token_url"] => {
                Some(Self::App((*slug).to_owned()))
            }
            ["apps", slug, key, ..] if LAUNCH_KEYS.contains(key) => Some(Self::App((*slug).to_owned())),
            _ => None,
        }
    }
}

/// What takes the place of the value under these keys, so that the rest can be checked. With `None` it is left out.
pub(super) fn stand_in(keys: &[&str]) -> Option<String> {
    match keys {
        // It passes for a program, a path, a header and a URL.
        ["apps", ..] => Some("https://unset.invalid/".to_owned()),
        ["server", "tls_cert" | "tls_key"] => Some("unset".to_owned()),
        // With none, the store's own secret would be used, or made. This one opens nothing.
        ["server", "secret"] => Some(hex::encode(Sha256::of(&RandomState::new().hash_one(()).to_string()).0)),
        _ => None,
    }
}

impl Config {
    /// Fails, with their lines in `source`, if values that `is_used` picks could not be filled in.
    pub fn require(&self, source: &Source, is_used: impl Fn(&UsedBy) -> bool) -> Outcome {
        let mut problems = self.unresolved_problems(is_used).cloned().peekable();
        match problems.peek() {
            Some(_) => Err(source.refuse(problems.chain(variables::missing_file(self.env_file.as_deref())))),
            None => Ok(()),
        }
    }

    pub fn unresolved_problems(&self, is_used: impl Fn(&UsedBy) -> bool) -> impl Iterator<Item = &Problem> {
        self.unresolved.iter().filter(move |it| is_used(&it.used_by)).map(|it| &it.problem)
    }
}
