//! The config file. Each type here is one of its tables, and its comments become the JSON Schema's.

mod access;
mod app;
mod built_in;
mod credentials;
pub(crate) mod env_file;
mod guard;
mod include;
mod issuer;
mod limits;
mod load;
mod lock_file;
mod placeholders;
mod quota;
mod results;
pub(crate) mod slugs;
mod surface;
mod table;
pub(crate) mod template;
#[cfg(test)]
mod tests;
mod unresolved;
mod validate;
mod values;
mod variables;

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroUsize;
use std::path::PathBuf;

use indexmap::IndexMap;
use mullion::access::{Principal, Slug};
use mullion::store::Location;
use mullion_oidc::{IssuerSettings, issuer_of};
pub(crate) use mullion_upstream::secrets::guess as secret_detection;
use schemars::JsonSchema;
use serde::Deserialize;

pub(crate) use self::access::{Allow, AuthorizerConfig, Deny, UserConfig};
pub(crate) use self::app::{
    AppConfig, AppKind, Isolation, ProcessConfig, RemoteConfig, StartMode, Transport, UpstreamConfig,
    document_source, env_name_error, header_error, is_path,
};
pub(crate) use self::built_in::BuiltInApps;
pub(crate) use self::credentials::{GrantType, NEEDS_SERVER_SECRET, OAuthConfig, Per};
pub(crate) use self::guard::{ApprovalsConfig, Expectation, GuardConfig};
pub(crate) use self::issuer::IssuerConfig;
pub(crate) use self::limits::{LimitsConfig, UpstreamLimits};
pub(crate) use self::lock_file::LockFile;
pub(crate) use self::results::{ResultLimit, ResultsConfig};
pub(crate) use self::surface::{Keyword, SurfaceConfig, SurfaceKeys};
pub(crate) use self::unresolved::{Unresolved, UsedBy};
pub(crate) use self::values::{HttpUrl, Listen, Scalar, Secret, Sha256, StoreAddress, TimeSpan};

/// Mullion's config file.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "mullion.toml")]
pub(crate) struct Config {
    /// A file of `NAME=value` lines, for the `${NAME}` in this file that the environment does not set.
    pub env_file: Option<PathBuf>,
    /// Files with more users, groups, apps, rules, guards and expectations. A name may have a `*`: "teams/*.toml".
    pub include: Vec<String>,
    pub server: ServerConfig,
    #[serde(skip)]
    #[schemars(!skip)]
    pub surface: SurfaceConfig,
    pub search: SearchConfig,
    pub results: ResultsConfig,
    pub filter: FilterConfig,
    pub limits: LimitsConfig,
    pub audit: AuditConfig,
    pub telemetry: TelemetryConfig,
    pub authorizer: AuthorizerConfig,
    pub issuers: Vec<IssuerConfig>,
    /// Users, by id.
    #[schemars(with = "BTreeMap<String, UserConfig>")]
    pub users: IndexMap<String, UserConfig>,
    /// Each group's members: user ids, or "group:NAME".
    #[schemars(with = "BTreeMap<String, Vec<String>>")]
    pub groups: IndexMap<String, Vec<Principal>>,
    /// Apps, by slug.
    #[serde(skip)]
    #[schemars(!skip, with = "BTreeMap<String, AppConfig>")]
    pub apps: IndexMap<String, AppConfig>,
    pub deny: Vec<Deny>,
    pub allow: Vec<Allow>,
    pub guard: Vec<GuardConfig>,
    pub approvals: ApprovalsConfig,
    pub expect: Vec<Expectation>,
    #[serde(skip)]
    pub lock: LockFile,
    /// The values of the variables that were filled in, if they may be secret.
    #[serde(skip)]
    pub filled_in: Vec<Secret>,
    /// The values that could not be filled in, and that only some commands use.
    #[serde(skip)]
    pub unresolved: Vec<Unresolved>,
}

/// The process as a whole.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ServerConfig {
    /// The address to serve HTTP on. The default is 127.0.0.1:7420.
    pub listen: Option<Listen>,
    /// A PEM file with the certificate to serve HTTPS with, and then its chain. A renewal is followed.
    pub tls_cert: Option<PathBuf>,
    /// A PEM file with that certificate's private key.
    pub tls_key: Option<PathBuf>,
    /// "sqlite:PATH" or "postgres://…". The default is "sqlite:mullion.db".
    pub store: StoreAddress,
    /// Where each instance's `${data}` and the kept lists go. The default is "mullion-data", beside the store.
    pub data_dir: Option<PathBuf>,
    /// A call whose `region` argument names another region is refused.
    pub region: Option<String>,
    /// The address that clients use, if it is not the one that is listened on. Its host is accepted too.
    #[schemars(with = "Option<String>")]
    pub public_url: Option<values::HttpUrl>,
    /// Other names that clients reach the endpoint by, such as "mcp.internal" or "10.0.0.5:7420".
    pub allowed_hosts: Vec<String>,
    /// Origins of web pages that may call the endpoint, such as "https://app.example.com".
    #[schemars(with = "Vec<String>")]
    pub allowed_origins: Vec<values::HttpUrl>,
    /// Who has the admin right over the whole cluster: user ids, or "group:NAME".
    #[schemars(with = "Vec<String>")]
    pub admins: Vec<Principal>,
    /// Who may read all that those admins can, and change nothing.
    #[schemars(with = "Vec<String>")]
    pub auditors: Vec<Principal>,
    /// Whether Mullion signs clients in itself, for people who show a key or sign in at an issuer.
    pub authorization_server: bool,
    /// Whether such a client may name itself by the URL of a document, which Mullion fetches. The default is true.
    pub client_documents: Option<bool>,
    /// Threads that serve requests. The default is one for each core, and one in all for `stdio`.
    pub threads: Option<NonZeroUsize>,
    /// Seals session ids, request state, links and stored credentials. Replicas share it. It has at least 32 characters.
    pub secret: Option<Secret>,
    /// Earlier values of `secret`. They still open the credentials that they sealed, which are then sealed anew.
    pub old_secrets: Vec<Secret>,
    /// On PostgreSQL, how long a replica serves without confirming that its state is current. The default is "5s".
    pub lease: Option<TimeSpan>,
    /// Where the other replicas reach this one, such as "http://10.0.0.5:7420".
    pub replica_url: Option<values::HttpUrl>,
    /// How long after the start a list waits for apps that are still starting.
    pub first_list_wait: Option<TimeSpan>,
    /// How the log on standard error is written. The default is "text".
    pub log_format: LogFormat,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum LogFormat {
    #[default]
    Text,
    Json,
}

impl ServerConfig {
    /// Of the address that it listens on.
    pub fn scheme(&self) -> &'static str {
        if self.tls_cert.is_some() { "https" } else { "http" }
    }

    pub fn address(&self) -> SocketAddr {
        self.listen.map_or((Ipv4Addr::LOCALHOST, 7420).into(), |listen| listen.0)
    }
}

/// How `mullion_search` ranks.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SearchConfig {
    /// Adds ranking by meaning: a Hugging Face name, or a folder.
    pub model: Option<PathBuf>,
}

/// Hides actions by their tags, from every caller.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct FilterConfig {
    /// An action must carry all of these.
    pub tags: Vec<String>,
    /// An action must carry at least one of these.
    pub any_tag: Vec<String>,
    /// An action must carry none of these.
    pub exclude: Vec<String>,
}

/// What the audit log records besides changes, and where it is sent.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct AuditConfig {
    /// Whether calls are recorded. The default is true.
    pub calls: Option<bool>,
    /// Whether a call's record holds its arguments. The default is false.
    pub arguments: Option<bool>,
    /// How long records are kept. The default is "90d"; 0 keeps them for ever.
    pub retention: Option<TimeSpan>,
    /// A file that each record is appended to, as a line of JSON.
    pub file: Option<PathBuf>,
    /// The collector that each record is sent to as an OTLP log, such as "http://127.0.0.1:4318".
    pub otlp_endpoint: Option<HttpUrl>,
    /// Headers for that collector.
    pub otlp_headers: BTreeMap<String, Secret>,
}

impl AuditConfig {
    /// The keys that are read only at the start.
    pub fn sinks(&self) -> impl PartialEq {
        (&self.file, &self.otlp_endpoint, &self.otlp_headers)
    }
}

/// Metrics and traces.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct TelemetryConfig {
    /// The bearer token that /metrics asks for. With none, it answers this machine alone.
    pub metrics_key: Option<Secret>,
    /// The collector that traces are sent to over OTLP/HTTP, such as "http://127.0.0.1:4318".
    pub otlp_endpoint: Option<HttpUrl>,
}

impl Config {
    pub fn issuer_settings(&self) -> Vec<IssuerSettings> {
        self.issuers.iter().cloned().map(Into::into).collect()
    }

    /// The issuer that `user` is from, if it is one of these.
    pub fn issuer_of(&self, user: &Principal) -> Option<&IssuerConfig> {
        let url = issuer_of(user.as_str())?;
        self.issuers.iter().find(|issuer| issuer.url == url)
    }

    /// Whom a name in a `bind` table means: the group of that name or, failing that, the user.
    pub fn bound(&self, name: &Principal) -> Principal {
        let group = Principal::group(name.as_str()).ok().filter(|_| self.groups.contains_key(name.as_str()));
        group.unwrap_or_else(|| name.clone())
    }

    /// The folder for apps' own files. `None` only in a config that was not loaded from a file or a list.
    pub fn data_root(&self) -> Option<PathBuf> {
        self.server.data_dir.clone().or_else(|| match &self.server.store.0 {
            Location::Sqlite(file) => {
                Some(file.with_file_name(format!("{}-data", file.file_stem()?.display())))
            }
            _ => None,
        })
    }

    /// The apps under their slugs, which validation has found to be valid.
    pub fn apps(&self) -> impl Iterator<Item = (Slug, &AppConfig)> {
        self.apps.iter().filter_map(|(slug, app)| Some((slug.parse().ok()?, app)))
    }
}
