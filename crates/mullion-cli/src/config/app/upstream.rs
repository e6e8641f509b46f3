//! The keys of any app that is another MCP server, whether a child process or a remote one.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use mullion::access::Pattern;
use mullion_upstream::{Field, Placeholder, Template};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::credentials::SecretConfig;
use crate::config::values::TimeSpan;
use crate::source::{KeyPath, Problem};

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct UpstreamConfig {
    /// Secrets that each user or tenant has its own of, by name.
    #[schemars(with = "BTreeMap<String, SecretConfig>")]
    pub secrets: IndexMap<String, SecretConfig>,
    /// Who shares one process or session. The default is "tenant".
    pub isolation: Isolation,
    /// Whether the server may ask for the client's roots. It takes `isolation = "caller"`.
    pub relay_roots: bool,
    /// With "on-demand", its last list is served until it is first called. The default is "eager".
    pub start: StartMode,
    /// How long the server may take to start.
    pub start_timeout: Option<TimeSpan>,
    /// How long a call may go with no result and no progress.
    pub call_timeout: Option<TimeSpan>,
    /// How long a tenant's or caller's own process or session may stand idle.
    pub idle_timeout: Option<TimeSpan>,
    /// If set, only these tools are served.
    #[schemars(with = "Option<Vec<String>>")]
    pub enabled_tools: Option<Vec<Pattern>>,
    /// These tools are served to nobody.
    #[schemars(with = "Vec<String>")]
    pub disabled_tools: Vec<Pattern>,
    /// The values that have `${tenant}`, `${user}` or `${data}` in them. Their own keys hold samples.
    #[serde(skip)]
    pub templates: Vec<(Field, Template)>,
    /// Whether the local user is its only caller, so that one process can both list and serve.
    #[serde(skip)]
    pub is_personal: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum StartMode {
    #[default]
    Eager,
    OnDemand,
}

impl From<StartMode> for mullion_upstream::Start {
    fn from(start: StartMode) -> Self {
        match start {
            StartMode::Eager => Self::Eager,
            StartMode::OnDemand => Self::OnDemand,
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Isolation {
    Shared,
    #[default]
    Tenant,
    Caller,
}

impl From<Isolation> for mullion_upstream::Isolation {
    fn from(isolation: Isolation) -> Self {
        match isolation {
            Isolation::Shared => Self::Shared,
            Isolation::Tenant => Self::Tenant,
            Isolation::Caller => Self::Caller,
        }
    }
}

impl UpstreamConfig {
    pub fn uses(&self, placeholder: Placeholder) -> bool {
        self.templates.iter().any(|(_, template)| template.has(placeholder))
    }

    pub fn has_url_template(&self) -> bool {
        self.templates.iter().any(|(field, _)| *field == Field::Url)
    }

    pub fn problems(&self, at: &KeyPath) -> Vec<Problem> {
        let mut problems = Vec::new();
        if self.relay_roots && self.isolation != Isolation::Caller && !self.uses(Placeholder::User) {
            let why = "`relay_roots` takes `isolation = \"caller\"`, since one client's roots would change what others reach";
            problems.push(Problem::at_key(&at.join("relay_roots"), why));
        }
        for (key, time) in [("start_timeout", self.start_timeout), ("call_timeout", self.call_timeout)] {
            if time.is_some_and(|time| time.0.is_zero()) {
                problems.push(Problem::at_key(&at.join(key), format!("`{key}` must be above zero")));
            }
        }
        problems
    }
}
