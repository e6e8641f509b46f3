//! One `[apps.SLUG]` table.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use mullion::App;
use mullion::access::{Manifest, Pattern, Principal, READER, Role, Slug, Tool, WRITER};
use schemars::JsonSchema;
use serde::Deserialize;

use super::credentials::{OAuthConfig, Per, SecretConfig};
use super::limits::QuotaConfig;
use super::surface::with_surface_keys;
use super::values::{HttpUrl, Scalar, Span};
use super::{Host, env_file};
use crate::source::{KeyPath, Problem};

with_surface_keys! {
    /// An MCP server to run or to connect to or, with neither `command` nor `url`, an app built into the program.
    struct AppConfig {
        /// What the app is for.
        pub description: Option<String>,
        /// The program to run. With a slash in it, a path from this file's folder.
        pub command: Option<PathBuf>,
        /// Its arguments.
        pub args: Vec<Scalar>,
        /// Its variables, besides the few that it inherits.
        #[schemars(with = "BTreeMap<String, Scalar>")]
        pub env: IndexMap<String, Scalar>,
        /// A file of `NAME=value` lines. `env` beats it.
        pub env_file: Option<PathBuf>,
        /// The folder to run it in. The default is this file's.
        pub cwd: Option<PathBuf>,
        /// The server to connect to.
        pub url: Option<HttpUrl>,
        /// Sent with each request to it.
        #[schemars(with = "BTreeMap<String, Scalar>")]
        pub headers: IndexMap<String, Scalar>,
        /// Secrets that each user or tenant has its own of, by name.
        #[schemars(with = "BTreeMap<String, SecretConfig>")]
        pub secrets: IndexMap<String, SecretConfig>,
        /// Has each user or tenant log in to the server. `mullion login` needs no table.
        pub oauth: Option<OAuthConfig>,
        /// "sse" for a server that speaks only the old HTTP+SSE.
        pub transport: Option<Transport>,
        /// Who shares one process or session. The default is "tenant".
        pub isolation: Option<Isolation>,
        /// Whether the server may ask for the client's roots. It takes `isolation = "caller"`.
        pub relay_roots: bool,
        /// How long the server may take to start.
        pub start_timeout: Option<Span>,
        /// How long a call may go with no result and no progress.
        pub call_timeout: Option<Span>,
        /// How long a tenant's or caller's own process or session may stand idle.
        pub idle_timeout: Option<Span>,
        /// Limits the calls of all its callers together.
        pub quota: Option<QuotaConfig>,
        /// Limits each caller's calls to it.
        pub caller_quota: Option<QuotaConfig>,
        /// The groups that hold each role. "*" stands for every role.
        #[schemars(with = "BTreeMap<String, Vec<String>>")]
        pub bind: IndexMap<String, Vec<Principal>>,
        /// The tools of each role, whatever they say of themselves: names, whole or with a final `*`.
        #[schemars(with = "BTreeMap<String, Vec<String>>")]
        pub roles: IndexMap<String, Vec<Pattern>>,
        /// An explicit manifest. The server must then have exactly these tools.
        pub tools: Option<Vec<ToolConfig>>,
        /// The role that prompts, resources and instructions are for. The default is "reader".
        pub content_role: Option<String>,
        /// If set, only these tools are served.
        #[schemars(with = "Option<Vec<String>>")]
        pub enabled_tools: Option<Vec<Pattern>>,
        /// These tools are served to nobody.
        #[schemars(with = "Vec<String>")]
        pub disabled_tools: Vec<Pattern>,
        /// Tags that each of its actions carries.
        pub tags: Vec<String>,
        /// Removed from the front of its tools' and prompts' names.
        pub strip_prefix: Option<String>,
        /// The tools that are grouped under each namespace.
        #[schemars(with = "BTreeMap<String, Vec<String>>")]
        pub namespaces: IndexMap<String, Vec<Pattern>>,
        /// With false, the app waits for `mullion app install`.
        #[serde(alias = "enabled")]
        pub install: Option<bool>,
        /// Agrees to all that the app's manifest asks for outside its own trees.
        pub consent: bool,
    }
}

/// One tool of an explicit manifest.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ToolConfig {
    /// Its name at the server.
    pub name: String,
    /// "reader", "writer", or a key of `roles`.
    pub role: String,
    /// Replaces the server's description.
    pub description: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Transport {
    Http,
    Sse,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Isolation {
    Shared,
    Tenant,
    Caller,
}

/// Whether a command names a file, rather than a program to look for on the `PATH`.
pub(crate) fn is_path(command: &str) -> bool {
    command.contains(std::path::is_separator)
}

impl AppConfig {
    /// The app with its manifest and roles, and nothing else yet.
    pub fn declare(&self, slug: Slug, host: &Host) -> App {
        let app = match (host.app(slug.as_str()), &self.tools) {
            (Some(built_in), _) => built_in.clone(),
            (None, None) => App::derived(slug),
            (None, Some(tools)) => App::new(self.manifest(slug, tools)),
        };
        let by_name = self.roles.iter().flat_map(|(role, names)| names.iter().map(move |name| (role, name)));
        by_name.fold(app, |app, (role, name)| app.assign(role, name.clone()))
    }

    /// How to log in to the server. One with no other credential can be given a login for all callers.
    pub fn login(&self) -> Option<OAuthConfig> {
        let is_bare =
            self.url.as_ref().is_some_and(|url| url.0.username().is_empty() && url.0.password().is_none())
                && self.secrets.is_empty()
                && !self.headers.keys().any(|name| name.eq_ignore_ascii_case("authorization"));
        self.oauth
            .clone()
            .or_else(|| is_bare.then(|| OAuthConfig { per: Per::App, ..OAuthConfig::default() }))
    }

    /// The key that asks for stored credentials, if any does.
    pub fn credentials_key(&self) -> Option<&'static str> {
        (!self.secrets.is_empty()).then_some("secrets").or(self.oauth.as_ref().map(|_| "oauth"))
    }

    fn manifest(&self, slug: Slug, tools: &[ToolConfig]) -> Manifest {
        let mut manifest = Manifest::new(slug);
        let others = self.roles.keys().map(String::as_str).filter(|role| ![READER, WRITER].contains(role));
        manifest.roles.extend([READER, WRITER].into_iter().chain(others).map(Role::tools_only));
        manifest.tools.extend(tools.iter().map(|ToolConfig { name, role, description }| {
            let mut tool = Tool::new(name, role);
            tool.description.clone_from(description);
            tool
        }));
        manifest
    }

    /// Makes paths absolute, and adds the variables of `env_file`. Fails if that cannot be read.
    pub fn anchor(&mut self, folder: &Path) -> Result<(), String> {
        let Some(command) = &mut self.command else { return Ok(()) };
        let absolute = |path: &Path| folder.join(path).components().collect::<PathBuf>();
        if is_path(&command.to_string_lossy()) {
            *command = absolute(command);
        }
        self.cwd = Some(absolute(self.cwd.as_deref().unwrap_or(folder)));
        if let Some(path) = &mut self.env_file {
            *path = absolute(path);
            let from_file =
                env_file::read(path)?.into_iter().map(|(name, value)| (name, Scalar(value.into())));
            self.env = from_file.chain(self.env.drain(..)).collect();
        }
        Ok(())
    }

    /// Keys that do not go together, in the table at `at`.
    pub fn problems(&self, at: &KeyPath, built_in: Option<&App>) -> Vec<Problem> {
        let (runs, connects) = (self.command.is_some(), self.url.is_some());
        let mut problems = Vec::new();
        let mut refuse = |key: &str, is_wrong: bool, why: &str| {
            problems.extend(is_wrong.then(|| Problem::at_key(&at.join(key), format!("`{key}` {why}"))));
        };
        refuse("url", runs && connects, "and `command` cannot both be set");
        for (key, is_set) in [("command", runs), ("url", connects), ("tools", self.tools.is_some())] {
            refuse(
                key,
                is_set && built_in.is_some(),
                "cannot be set on an app that is built into this program",
            );
        }
        refuse("command", self.command.as_ref().is_some_and(|c| c.as_os_str().is_empty()), "is empty");
        if runs || connects || built_in.is_some() {
            for (key, is_set) in [
                ("args", !self.args.is_empty()),
                ("env", !self.env.is_empty()),
                ("env_file", self.env_file.is_some()),
                ("cwd", self.cwd.is_some()),
            ] {
                refuse(key, is_set && !runs, "is for an app with a `command`");
            }
            for (key, is_set) in [
                ("headers", !self.headers.is_empty()),
                ("transport", self.transport.is_some()),
                ("oauth", self.oauth.is_some()),
            ] {
                refuse(key, is_set && !connects, "is for an app with a `url`");
            }
        }
        for (key, is_set) in [
            ("enabled_tools", self.enabled_tools.is_some()),
            ("disabled_tools", !self.disabled_tools.is_empty()),
        ] {
            refuse(key, is_set && built_in.is_some(), "is for an upstream; use `[authorizer]` or a deny");
        }
        refuse("secrets", !self.secrets.is_empty() && built_in.is_some(), "is for an upstream");
        let is_per_caller = self.isolation == Some(Isolation::Caller);
        let why = "takes `isolation = \"caller\"`, since one client's roots would change what others reach";
        refuse("relay_roots", self.relay_roots && !is_per_caller, why);
        let has_manifest = self.tools.is_some() || built_in.is_some_and(|app| app.manifest().is_some());
        let why = "cannot name tools in an app with a manifest, which gives each tool its role";
        refuse("roles", has_manifest && self.roles.values().any(|names| !names.is_empty()), why);
        refuse("roles", self.roles.contains_key("*"), "cannot have a role named `*`");
        for (key, time) in [("start_timeout", self.start_timeout), ("call_timeout", self.call_timeout)] {
            refuse(key, time.is_some_and(|time| time.0.is_zero()), "must be above zero");
        }

        if !runs && !connects && built_in.is_none() {
            problems.push(Problem::at_key(at, "this app has neither `command` nor `url`"));
        }
        for (key, quota) in [("quota", self.quota), ("caller_quota", self.caller_quota)] {
            problems.extend(quota.and_then(|quota| quota.problem(&at.join(key))));
        }
        for (name, value) in &self.headers {
            let at = at.join("headers").join(name);
            problems.extend(header_fault(name, value.0.expose()).map(|why| Problem::at_key(&at, why)));
        }
        for name in self.env.keys().filter(|name| name.is_empty() || name.contains(['=', '\0'])) {
            problems.push(Problem::at_key(&at.join("env").join(name), "this is not a variable's name"));
        }
        for name in self
            .namespaces
            .keys()
            .filter(|name| name.split('.').count() > 2 || name.split('.').any(str::is_empty))
        {
            let why = "a namespace is one word, or two with a dot between them";
            problems.push(Problem::at_key(&at.join("namespaces").join(name), why));
        }
        problems
    }
}

/// Why this cannot be sent as a header.
pub(crate) fn header_fault(name: &str, value: &str) -> Option<&'static str> {
    if http::HeaderName::try_from(name).is_err() {
        Some("this is not a header's name")
    } else {
        http::HeaderValue::try_from(value)
            .err()
            .map(|_| "this header's value holds a line break or control character")
    }
}
