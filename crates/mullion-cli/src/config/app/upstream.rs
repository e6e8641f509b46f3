//! The keys of any app that is another MCP server, whether a child process or a remote one.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use mullion::access::Pattern;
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
    pub fn problems(&self, at: &KeyPath) -> Vec<Problem> {
        let mut problems = Vec::new();
        if self.relay_roots && self.isolation != Isolation::Caller {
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
