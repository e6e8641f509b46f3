//! What the types cannot say: that each name in the file refers to something.

use std::collections::HashMap;

use mullion::access::{Binding, Principal, Slug};
use mullion::store::Location;
use mullion_oidc::{IssuerSettings, SettingsError, issuer_of};

use super::access::BadRule;
use super::values::Sha256;
use super::{AppConfig, BuiltInApps, Config, NEEDS_SERVER_SECRET, slugs};
use crate::output::listed;
use crate::source::{KeyPath, Problem, Source};

/// All that is wrong with `config`, which was read from `source`.
pub(super) fn problems(config: &Config, source: &Source, built_in: &BuiltInApps) -> Vec<Problem> {
    let mut validator = Validator { config, source, built_in, problems: Vec::new() };
    validator.server();
    validator.problems.extend(config.surface.keys.problems(&KeyPath::of("surface")));
    for (name, value) in &config.audit.otlp_headers {
        let (key, why) =
            (KeyPath::of("audit").join("otlp_headers").join(name), super::header_error(name, value.expose()));
        validator.problems.extend(why.map(|why| Problem::at_value(&key, why)));
    }
    validator.issuers();
    validator.users();
    validator.groups();
    for (slug, app) in &config.apps {
        validator.app(slug, app);
    }
    for (index, deny) in config.deny.iter().enumerate() {
        let who = Some(&deny.who).filter(|who| !who.is_everyone());
        validator.rule(&KeyPath::of("deny").join(index), who, deny.app.as_ref(), deny.rules().err());
    }
    for (index, allow) in config.allow.iter().enumerate() {
        validator.rule(
            &KeyPath::of("allow").join(index),
            Some(&allow.who),
            allow.app.as_ref(),
            allow.rules().err(),
        );
    }
    validator.guards();
    validator.expectations();
    validator.problems
}

fn is_sendable(key: &str) -> bool {
    !key.is_empty() && key.trim() == key && key.chars().all(|c| matches!(c, ' '..='~'))
}

fn unsendable(key: &KeyPath) -> Problem {
    let help = "a key is printable ASCII, with no space or line break at either end";
    Problem::at_value(key, "no client could send this key in a header").help(help)
}

struct Validator<'a> {
    config: &'a Config,
    source: &'a Source,
    built_in: &'a BuiltInApps,
    problems: Vec<Problem>,
}

/// Past this many problems, looking for close names would only make the refusal slow.
const MAX_SUGGESTIONS: usize = 50;

impl Validator<'_> {
    fn report(&mut self, problem: Problem) {
        self.problems.push(problem);
    }

    fn unknown<'n>(
        &mut self,
        kind: &str,
        at: &KeyPath,
        known: impl IntoIterator<Item = &'n str>,
        otherwise: &str,
    ) {
        let written = self.source.written(at);
        let problem =
            Problem::at_value(at, format!("unknown {kind} `{}`", written.trim_start_matches("group:")));
        let known =
            known.into_iter().take(if self.problems.len() < MAX_SUGGESTIONS { usize::MAX } else { 0 });
        self.report(problem.suggest(written.trim_start_matches("group:"), known, otherwise));
    }

    fn server(&mut self) {
        let (server, at) = (&self.config.server, KeyPath::of("server"));
        self.principals(&at.join("admins"), &server.admins);
        self.principals(&at.join("auditors"), &server.auditors);
        if let Some(secret) = &server.secret
            && let Err(weak) = mullion_wire::Seal::check_secret(secret.expose().as_bytes())
        {
            let example = r#"secret = "${NEW_SECRET}" and old_secrets = ["${OLD_SECRET}"]"#;
            self.report(
                Problem::at_value(&at.join("secret"), weak).help(format!("in [server], write {example}")),
            );
        }
        for key in self.config.limits.zero_times() {
            self.report(Problem::at_value(&KeyPath::of("limits").join(key), "this time must be above zero"));
        }
        self.problems
            .extend(self.config.limits.caller_quota.problem(&KeyPath::of("limits").join("caller_quota")));
        if server.tls_cert.is_some() != server.tls_key.is_some() {
            let given = if server.tls_cert.is_some() { "tls_cert" } else { "tls_key" };
            self.report(Problem::at_key(&at.join(given), "`tls_cert` and `tls_key` go together"));
        }
        if server.tls_cert.is_some()
            && server.replica_url.as_ref().is_some_and(|url| url.0.scheme() == "http")
        {
            self.report(Problem::at_value(
                &at.join("replica_url"),
                "with `tls_cert`, this must be an https URL",
            ));
        }
        if server.lease.is_some_and(|lease| lease.0.is_zero()) {
            self.report(Problem::at_value(&at.join("lease"), "this time must be above zero"));
        }
        if self.config.telemetry.metrics_key.as_ref().is_some_and(|key| !is_sendable(key.expose())) {
            self.report(unsendable(&KeyPath::of("telemetry").join("metrics_key")));
        }
        if server.region.as_ref().is_some_and(|region| region.trim().is_empty()) {
            self.report(Problem::at_value(&at.join("region"), "the region is empty"));
        }
    }

    fn issuers(&mut self) {
        self.problems.extend(super::issuer::authorization_server_problems(self.config));
        if let Err(SettingsError { index, key, why, .. }) =
            IssuerSettings::check_all(&self.config.issuer_settings())
        {
            self.report(Problem::at_value(
                &KeyPath::of("issuers").join(index).join(key),
                format!("`{key}`: {why}"),
            ));
        }
    }

    fn users(&mut self) {
        let mut holders: HashMap<Sha256, &str> = HashMap::new();
        for (id, user) in &self.config.users {
            let at = KeyPath::of("users").join(id);
            if let Err(error) = Principal::user(id) {
                self.report(Problem::at_key(&at, error));
            } else if issuer_of(id).is_some() {
                let help = "an issuer's user needs no table: write the id in a group, binding or deny";
                self.report(Problem::at_key(&at, "an id of this shape is not a local user's").help(help));
            }
            let key_at = at.join(if user.key.is_some() { "key" } else { "key_sha256" });
            let Some(digest) = user.key_digest() else { continue };
            let key = user.key.as_ref().map(|key| key.expose());
            if user.key.is_some() && user.key_sha256.is_some() {
                self.report(Problem::at_key(&at.join("key_sha256"), "give `key` or `key_sha256`, not both"));
            } else if digest == Sha256::of("") {
                self.report(Problem::at_value(&key_at, format!("the key of `{id}` is empty")));
            } else if key.is_some_and(|key| !is_sendable(key)) {
                self.report(unsendable(&key_at));
            } else if let Some(other) = holders.insert(digest, id) {
                self.report(Problem::at_value(&key_at, format!("`{id}` has the same key as `{other}`")));
            }
        }
    }

    fn groups(&mut self) {
        for (name, members) in &self.config.groups {
            let at = KeyPath::of("groups").join(name);
            if let Some(bare) = name.strip_prefix("group:") {
                self.report(
                    Problem::at_key(&at, "a group is declared without `group:`")
                        .help(format!("write `{bare}`")),
                );
            } else if let Err(error) = Principal::group(name) {
                self.report(Problem::at_key(&at, error));
            }
            for (index, member) in members.iter().enumerate() {
                self.principal(&at.join(index), member);
            }
        }
    }

    fn principal(&mut self, at: &KeyPath, who: &Principal) {
        let Config { users, groups, .. } = self.config;
        match who.group_name() {
            Some(name) if !groups.contains_key(name) => self.unknown_group(at),
            None if who.is_everyone() => {
                self.report(Problem::at_value(at, "only a deny can be for everyone").help("name a group"));
            }
            None if issuer_of(who.as_str()).is_some() => self.issuers_user(at, who),
            None if !users.contains_key(who.as_str()) && groups.contains_key(who.as_str()) => {
                let written = self.source.written(at);
                let help = format!("for the group, write `group:{written}`");
                self.report(Problem::at_value(at, format!("unknown user `{written}`")).help(help));
            }
            None if !users.contains_key(who.as_str()) => {
                self.unknown(
                    "user",
                    at,
                    users.keys().map(String::as_str),
                    "declare the user with `[users.NAME]`",
                );
            }
            _ => {}
        }
    }

    fn issuers_user(&mut self, at: &KeyPath, who: &Principal) {
        if self.config.issuer_of(who).is_none() {
            let help = "the part before `#` must be the `url` of one of the [[issuers]], letter for letter";
            self.report(Problem::at_value(at, "this user's issuer is unknown").help(help));
        }
    }

    fn unknown_group(&mut self, at: &KeyPath) {
        let help = "declare it under `[groups]`, with `[]` if its members come from elsewhere";
        self.unknown("group", at, self.config.groups.keys().map(String::as_str), help);
    }

    fn rule(&mut self, at: &KeyPath, who: Option<&Principal>, app: Option<&Slug>, error: Option<BadRule>) {
        if let Some(who) = who {
            self.principal(&at.join("who"), who);
        }
        let (apps, built_in) = (&self.config.apps, self.built_in);
        if app.is_some_and(|app| !apps.contains_key(app.as_str()) && built_in.app(app.as_str()).is_none()) {
            let known =
                apps.keys().map(String::as_str).chain(built_in.apps.iter().map(|app| app.slug().as_str()));
            let is_guard = at.steps().next() == Some("guard");
            let help = if is_guard {
                "declare it with `[apps.SLUG]`"
            } else {
                "leave `app` out for a rule on every app"
            };
            self.unknown("app", &at.join("app"), known, help);
        }
        if let Some(BadRule { key, why }) = error {
            self.report(Problem::at_value(&at.join(key), why));
        }
    }

    fn guards(&mut self) {
        for (index, guard) in self.config.guard.iter().enumerate() {
            let at = KeyPath::of("guard").join(index);
            self.rule(&at, guard.who.as_ref().filter(|who| !who.is_everyone()), Some(&guard.app), None);
            self.principals(&at.join("except"), &guard.except);
            self.principals(&at.join("approvers"), guard.approvers.as_deref().unwrap_or_default());
            self.problems.extend(guard.problem(&at));
        }
        if self.config.approvals.expires.is_some_and(|expires| expires.0.is_zero()) {
            self.report(Problem::at_value(
                &KeyPath::of("approvals").join("expires"),
                "this time must be above zero",
            ));
        }
    }

    fn expectations(&mut self) {
        for (index, expectation) in self.config.expect.iter().enumerate() {
            let at = KeyPath::of("expect").join(index);
            if expectation.user.is_user() {
                self.principal(&at.join("as"), &expectation.user);
            } else {
                self.report(
                    Problem::at_value(&at.join("as"), "this must be a user")
                        .help("put the group in `groups`"),
                );
            }
            self.principals(&at.join("groups"), &expectation.groups);
        }
    }

    fn principals(&mut self, at: &KeyPath, all: &[Principal]) {
        all.iter().enumerate().for_each(|(index, who)| self.principal(&at.join(index), who));
    }

    fn app(&mut self, name: &str, app: &AppConfig) {
        let at = KeyPath::of("apps").join(name);
        let reserved = self.built_in.reserved();
        let slug = match name.parse::<Slug>() {
            Ok(slug) if reserved.contains(&slug) => Err(format!("the slug `{slug}` is reserved")),
            parsed => parsed.map_err(|error| error.to_string()),
        };
        let slug = match slug {
            Ok(slug) => slug,
            Err(why) => {
                let valid = slugs::nearest(name, &reserved)
                    .filter(|slug| !self.config.apps.contains_key(slug.as_str()));
                let mut problem = Problem::at_key(&at, why);
                if let Some(slug) = valid {
                    problem = problem.help(format!("write `[apps.{slug}]`"));
                }
                return self.report(problem);
            }
        };
        self.problems.extend(app.problems(&at, self.built_in.app(name)));
        let server = &self.config.server;
        let lacks_secret = matches!(server.store.0, Location::Postgres(_)) && server.secret.is_none();
        if let Some(key) = app.credentials_key().filter(|_| lacks_secret) {
            self.report(Problem::at_key(&at.join(key), NEEDS_SERVER_SECRET));
        }

        let roles = app.declare(slug, self.built_in).roles();
        let known = || roles.iter().map(String::as_str);
        let all = format!("the app's roles are: {}", listed(known()));
        for (role, holders) in &app.bind {
            let at = at.join("bind").join(role);
            if role != Binding::EVERY_ROLE && !roles.contains(role) {
                self.report(Problem::at_key(&at, format!("unknown role `{role}`")).suggest(
                    role,
                    known(),
                    &all,
                ));
            }
            for (index, holder) in holders.iter().enumerate() {
                match self.config.bound(holder) {
                    who if !who.is_user() || issuer_of(who.as_str()).is_some() => {
                        self.principal(&at.join(index), &who)
                    }
                    who if self.config.users.contains_key(who.as_str()) => {}
                    _ => self.unknown_group(&at.join(index)),
                }
            }
        }
        if app.content_role.as_ref().is_some_and(|role| !roles.contains(role)) {
            self.unknown("role", &at.join("content_role"), known(), &all);
        }
    }
}
