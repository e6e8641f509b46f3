//! One `[apps.SLUG]` table.
//!
//! Each key is a field of the struct for the kind of app that it fits. Reading, the errors for a key on
//! another kind of app, and the JSON Schema all follow from those fields.

mod openapi;
mod process;
mod remote;
mod sandbox;
mod upstream;

use std::collections::BTreeMap;

use indexmap::IndexMap;
use mullion::App;
use mullion::access::{Manifest, Pattern, Principal, READER, Role, Slug, Tenant, Tool, WRITER};
use schemars::JsonSchema;
use serde::Deserialize;

use self::openapi::OpenApiConfig;
pub(crate) use self::openapi::document_source;
pub(crate) use self::process::{ProcessConfig, env_name_error, is_path};
pub(crate) use self::remote::{RemoteConfig, Transport, header_error};
pub(crate) use self::upstream::{Isolation, StartMode, UpstreamConfig};
use super::built_in::BuiltInApps;
use super::credentials::{OAuthConfig, Per};
use super::quota::QuotaConfig;
use super::results::ResultLimit;
use super::surface::SurfaceKeys;
use super::table::TableReader;
use crate::source::{KeyPath, Problem};

const EVERY_TENANT: &str = "*";

/// An MCP server to run or to connect to, a REST API, or an app that is built into the program.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct AppConfig {
    #[serde(skip)]
    #[schemars(!skip, flatten, with = "KeysOfEveryKind")]
    pub kind: AppKind,
    /// What the app is for.
    pub description: Option<String>,
    /// Limits the calls of all its callers together.
    pub quota: Option<QuotaConfig>,
    /// Limits each caller's calls to it.
    pub caller_quota: Option<QuotaConfig>,
    /// The most tokens of one of its results, in place of `[results] limit`; 0 is no limit.
    pub result_limit: Option<ResultLimit>,
    /// The groups that hold each role. "*" stands for every role.
    #[schemars(with = "BTreeMap<String, Vec<String>>")]
    pub bind: IndexMap<String, Vec<Principal>>,
    /// The tenants that it serves, or ["*"] for all. Left out: all if it keeps their data apart, and else "default".
    pub tenants: Option<Vec<String>>,
    /// The tools of each role, whatever they say of themselves: names, whole or with a final `*`.
    #[schemars(with = "BTreeMap<String, Vec<String>>")]
    pub roles: IndexMap<String, Vec<Pattern>>,
    /// An explicit manifest. The server must then have exactly these tools.
    pub tools: Option<Vec<ToolConfig>>,
    /// The role that prompts, resources and instructions are for. The default is "reader".
    pub content_role: Option<String>,
    /// Tags that each of its actions carries.
    pub tags: Vec<String>,
    /// Removed from the front of its tools' and prompts' names.
    pub strip_prefix: Option<String>,
    /// The tools that are grouped under each namespace.
    #[schemars(with = "BTreeMap<String, Vec<String>>")]
    pub namespaces: IndexMap<String, Vec<Pattern>>,
    /// With false, arguments are left to the server to validate.
    pub validate: Option<bool>,
    /// With false, the app is off until a cluster admin enables it.
    pub enabled: Option<bool>,
    /// With false, the app waits for `mullion app install`, or for a tenant's admin to install it there.
    pub install: Option<bool>,
    /// Agrees to all that the app's manifest asks for outside its own trees.
    pub consent: bool,
    #[serde(skip)]
    #[schemars(!skip, flatten)]
    pub surface: SurfaceKeys,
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

/// Where an app's tools come from, with the keys that fit only that.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) enum AppKind {
    /// Compiled into the program.
    #[default]
    BuiltIn,
    Process(ProcessConfig, UpstreamConfig),
    Remote(RemoteConfig, UpstreamConfig),
    /// An entry of a client's list that cannot be used, with the reason. It fails alone.
    /// Its keys say which tools an upstream from before the edit may still serve.
    Invalid(String, UpstreamConfig),
}

/// [`AppKind`] in the JSON Schema. Editors complete one flat set of keys better than alternatives.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct KeysOfEveryKind {
    #[schemars(flatten)]
    process: Option<ProcessConfig>,
    #[schemars(flatten)]
    remote: Option<RemoteConfig>,
    #[schemars(flatten)]
    openapi: Option<OpenApiConfig>,
    #[schemars(flatten)]
    upstream: UpstreamConfig,
}

impl AppKind {
    /// Takes the keys of every kind from `table`. Those of another kind than the app's go to `problems`.
    fn read(
        table: &mut TableReader<'_>,
        is_built_in: bool,
        problems: &mut Vec<Problem>,
    ) -> Result<Self, Problem> {
        if !table.has("openapi") {
            problems.extend(table.refuse::<OpenApiConfig>("is for an app with `openapi`"));
        }
        if is_built_in {
            let why = "cannot be set on an app that is built into this program";
            problems.extend(table.refuse::<OpenApiConfig>(why));
            problems.extend(table.refuse::<ProcessConfig>(why));
            problems.extend(table.refuse::<RemoteConfig>(why));
            let help = "to withhold its tools, use `[authorizer]` or a deny";
            problems
                .extend(table.refuse::<UpstreamConfig>(why).into_iter().map(|problem| problem.help(help)));
            Ok(Self::BuiltIn)
        } else if table.has("openapi") {
            problems.extend(table.refuse::<ProcessConfig>("cannot be set along with `openapi`"));
            Ok(Self::Remote(RemoteConfig::read_rest(table)?, table.take()?))
        } else if table.has("command") {
            let why = if table.has("url") {
                "and `command` cannot both be set"
            } else {
                "is for an app with a `url`"
            };
            problems.extend(table.refuse::<RemoteConfig>(why));
            Ok(Self::Process(table.take()?, table.take()?))
        } else if table.has("url") {
            problems.extend(table.refuse::<ProcessConfig>("is for an app with a `command`"));
            Ok(Self::Remote(table.take()?, table.take()?))
        } else {
            problems
                .push(Problem::at_key(&table.at, "this app has neither `command` nor `url`, nor `openapi`"));
            // That one error says it all, whichever other keys there are.
            Self::read(table, true, &mut Vec::new())
        }
    }
}

impl AppConfig {
    pub fn named_tenants(&self) -> impl Iterator<Item = Tenant> {
        self.tenants
            .iter()
            .flatten()
            .filter(|name| *name != EVERY_TENANT)
            .filter_map(|name| name.parse().ok())
    }

    pub(super) fn read(
        mut table: TableReader<'_>,
        is_built_in: bool,
        problems: &mut Vec<Problem>,
    ) -> Result<Self, Problem> {
        let kind = AppKind::read(&mut table, is_built_in, problems)?;
        let common: Self = table.take()?;
        let app = Self { kind, surface: table.take()?, ..common };
        table.finish()?;
        Ok(app)
    }

    pub fn process(&self) -> Option<&ProcessConfig> {
        match &self.kind {
            AppKind::Process(process, _) => Some(process),
            _ => None,
        }
    }

    pub fn remote(&self) -> Option<&RemoteConfig> {
        match &self.kind {
            AppKind::Remote(remote, _) => Some(remote),
            _ => None,
        }
    }

    pub fn upstream(&self) -> Option<&UpstreamConfig> {
        match &self.kind {
            AppKind::Process(_, upstream) | AppKind::Remote(_, upstream) => Some(upstream),
            AppKind::BuiltIn | AppKind::Invalid(..) => None,
        }
    }

    /// The app with its manifest and roles, and nothing else yet.
    pub fn declare(&self, slug: Slug, built_in: &BuiltInApps) -> App {
        let mut app = match (built_in.app(slug.as_str()), &self.tools) {
            (Some(built_in), _) => built_in.clone(),
            (None, None) => App::derived(slug),
            (None, Some(tools)) => App::new(self.manifest(slug, tools)),
        };
        match &self.tenants {
            Some(names) if names.iter().any(|name| name == EVERY_TENANT) => app = app.every_tenant(),
            Some(_) => app = app.tenants(self.named_tenants()),
            None => {}
        }
        for (role, names) in &self.roles {
            for name in names {
                app = app.assign(role, name.clone());
            }
        }
        app
    }

    /// How to log in to the server. One with no other credential can be given a login for all callers.
    pub fn login(&self) -> Option<OAuthConfig> {
        let AppKind::Remote(remote, upstream) = &self.kind else { return None };
        // A login is for one server, and a URL with a placeholder names many.
        let has_no_credential = !remote.has_credential()
            && remote.openapi.is_none()
            && upstream.secrets.is_empty()
            && !upstream.has_url_template();
        let for_all =
            || has_no_credential.then(|| OAuthConfig { per: Some(Per::App), ..OAuthConfig::default() });
        remote.oauth.as_deref().cloned().or_else(for_all)
    }

    /// The key that asks for stored credentials, if any does.
    pub fn credentials_key(&self) -> Option<&'static str> {
        if self.upstream()?.secrets.is_empty() {
            let remote = self.remote()?;
            remote.oauth.as_ref().map(|_| "oauth").or(remote.forward_identity.then_some("forward_identity"))
        } else {
            Some("secrets")
        }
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

    /// What is wrong with the values of the table at `at`.
    pub fn problems(&self, at: &KeyPath, built_in: Option<&App>) -> Vec<Problem> {
        let mut problems = self.surface.problems(at);
        match &self.kind {
            AppKind::BuiltIn | AppKind::Invalid(..) => {}
            AppKind::Process(process, _) => problems.extend(process.problems(at)),
            AppKind::Remote(remote, upstream) => {
                problems.extend(remote.problems(at));
                problems.extend(remote.rest_problems(at, upstream));
                if remote.oauth.is_some() && upstream.has_url_template() {
                    let why = "`oauth` logs in to one server, so `url` cannot have a placeholder";
                    let help = "declare an app for each URL, or put the placeholder in a header";
                    problems.push(Problem::at_key(&at.join("oauth"), why).help(help));
                }
            }
        }
        if let Some(upstream) = self.upstream() {
            problems.extend(upstream.problems(at));
        }

        if built_in.is_some() && self.tools.is_some() {
            let why = "`tools` cannot be set on an app that is built into this program";
            problems.push(Problem::at_key(&at.join("tools"), why));
        }
        let has_manifest = self.tools.is_some() || built_in.is_some_and(|app| app.manifest().is_some());
        if has_manifest && self.roles.values().any(|names| !names.is_empty()) {
            let why = "`roles` cannot name tools in an app with a manifest, which gives each tool its role";
            problems.push(Problem::at_key(&at.join("roles"), why));
        }
        if self.tenants.as_ref().is_some_and(Vec::is_empty) {
            problems.push(Problem::at_value(
                &at.join("tenants"),
                r#"an empty list serves nobody; write ["*"] for every tenant"#,
            ));
        }
        for (index, name) in
            self.tenants.iter().flatten().enumerate().filter(|(_, name)| *name != EVERY_TENANT)
        {
            problems.extend(
                name.parse::<Tenant>()
                    .err()
                    .map(|error| Problem::at_value(&at.join("tenants").join(index), error)),
            );
        }
        if self.roles.contains_key("*") {
            problems.push(Problem::at_key(&at.join("roles"), "`roles` cannot have a role named `*`"));
        }
        for (key, quota) in [("quota", self.quota), ("caller_quota", self.caller_quota)] {
            problems.extend(quota.and_then(|quota| quota.problem(&at.join(key))));
        }
        for name in self.namespaces.keys() {
            if name.split('.').count() > 2 || name.split('.').any(str::is_empty) {
                let why = "a namespace is one word, or two with a dot between them";
                problems.push(Problem::at_key(&at.join("namespaces").join(name), why));
            }
        }
        problems
    }
}
