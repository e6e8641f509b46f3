//! One server of a list, in no client's dialect.

use std::time::Duration;

use indexmap::IndexMap;
use mullion::access::{Pattern, Slug};

use crate::config::Transport;
use crate::config::template::Template;
use crate::source::{KeyPath, Problem};

pub(crate) struct Server {
    pub name: String,
    pub slug: Slug,
    pub enabled: bool,
    /// What its entry says, or what is wrong with it.
    pub(super) settings: Result<ServerSettings, Problem>,
}

pub(super) struct ServerSettings {
    pub description: Option<String>,
    pub launch: Launch,
    pub tools: ToolFilter,
    pub start_timeout: Option<Duration>,
    pub call_timeout: Option<Duration>,
}

#[derive(Default)]
pub(super) struct ToolFilter {
    pub enabled: Option<Vec<Pattern>>,
    pub disabled: Vec<Pattern>,
}

pub(super) enum Launch {
    Process(Process),
    Remote(Remote),
}

pub(super) struct Process {
    pub command: ListString,
    pub args: Vec<ListString>,
    pub env: IndexMap<String, ListString>,
    /// Variables that are passed on if they are set.
    pub pass_env: Vec<String>,
    /// Variables that it must not inherit.
    pub unset_env: Vec<String>,
    pub cwd: Option<ListString>,
    pub env_file: Option<ListString>,
}

pub(super) struct Remote {
    pub url: ListString,
    pub headers: IndexMap<String, ListString>,
    pub headers_command: Option<ListString>,
    pub transport: Option<Transport>,
    pub oauth: Option<OAuthClient>,
}

pub(super) struct OAuthClient {
    pub client_id: Option<ListString>,
    pub client_secret: Option<ListString>,
    pub scopes: Vec<String>,
    pub redirect_uri: Option<String>,
}

/// A string of the list, and where it stands.
pub(super) struct ListString {
    pub template: Template,
    pub at: KeyPath,
}

impl Launch {
    /// Every string that may hold a variable.
    pub fn strings(&self) -> Vec<&ListString> {
        match self {
            Self::Process(Process { command, args, env, cwd, env_file, .. }) => {
                [command].into_iter().chain(args).chain(env.values()).chain(cwd).chain(env_file).collect()
            }
            Self::Remote(Remote { url, headers, oauth, .. }) => {
                let client =
                    oauth.iter().flat_map(|oauth| oauth.client_id.iter().chain(&oauth.client_secret));
                [url].into_iter().chain(headers.values()).chain(client).collect()
            }
        }
    }
}
