//! What an upstream is, and how it is to be run.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use mullion::access::Pattern;
use mullion_wire::client::{ClientOptions, Credentials};

use crate::keyring::Keyring;

/// Who shares one process or session of an upstream. The stricter compares greater.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Isolation {
    /// Everyone.
    Shared,
    /// The callers of one tenant.
    #[default]
    Tenant,
    /// Nobody: each caller has its own.
    Caller,
}

#[derive(Clone)]
pub(crate) enum Source {
    Command(OsString),
    Url(String),
    #[cfg(feature = "rmcp")]
    Embedded(crate::embedded::Embedded),
}

#[derive(Clone)]
pub(crate) struct Settings {
    pub source: Source,
    pub name: String,
    pub args: Vec<OsString>,
    pub env: Vec<(OsString, OsString)>,
    pub cwd: Option<PathBuf>,
    pub headers: Vec<(String, String)>,
    pub credentials: Option<Arc<dyn Credentials>>,
    pub keyring: Option<Arc<dyn Keyring>>,
    pub sse_only: bool,
    pub isolation: Isolation,
    pub relay_roots: bool,
    pub allowed_tools: Option<Vec<Pattern>>,
    pub denied_tools: Vec<Pattern>,
    pub idle_timeout: Duration,
    pub max_instances: usize,
    pub secrets: Vec<String>,
    pub client: ClientOptions,
}

impl Settings {
    pub fn new(source: Source, name: String) -> Self {
        Self {
            // A session costs far less than a process.
            max_instances: if matches!(source, Source::Command(_)) { 64 } else { 1024 },
            source,
            name,
            args: Vec::new(),
            env: Vec::new(),
            cwd: None,
            headers: Vec::new(),
            credentials: None,
            keyring: None,
            sse_only: false,
            isolation: Isolation::default(),
            relay_roots: false,
            allowed_tools: None,
            denied_tools: Vec::new(),
            idle_timeout: Duration::from_secs(15 * 60),
            secrets: Vec::new(),
            client: ClientOptions::default(),
        }
    }

    pub fn offers_tool(&self, name: &str) -> bool {
        let matches = |pattern: &Pattern| pattern.matches(name);
        self.allowed_tools.as_ref().is_none_or(|allowed| allowed.iter().any(matches))
            && !self.denied_tools.iter().any(matches)
    }
}
