//! What an upstream is, and how it is to be run.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use mullion::access::Pattern;
use mullion_sandbox::Confinement;
use mullion_wire::client::{ClientOptions, Credentials};
use url::Url;

use crate::isolation::Isolation;
use crate::masker::{MIN_SECRET_BYTES, Masker};
use crate::owner_credentials::CredentialResolver;

/// A variable is suspected if its name has one of these.
const SECRET_NAME_PARTS: &[&str] = &["AUTH", "COOKIE", "CREDENTIAL", "KEY", "PASS", "SECRET", "TOKEN"];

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
    /// If set, a child inherits every variable but these, and not just a few.
    pub inherit_env_except: Option<Vec<OsString>>,
    pub cwd: Option<PathBuf>,
    pub confinement: Option<Confinement>,
    /// Holds the data folder of every instance of every app.
    #[allow(dead_code)]
    pub data_root: Option<PathBuf>,
    /// This instance's own folder in `data_root`.
    #[allow(dead_code)]
    pub data_dir: Option<PathBuf>,
    pub headers: Vec<(String, String)>,
    pub headers_command: Option<String>,
    pub credentials: Option<Arc<dyn Credentials>>,
    pub keyring: Option<Arc<dyn CredentialResolver>>,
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
            inherit_env_except: None,
            cwd: None,
            confinement: None,
            data_root: None,
            data_dir: None,
            headers: Vec::new(),
            headers_command: None,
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

    /// Masks the secrets that were named, and what the headers, the URL and the variables seem to carry.
    pub fn masker(&self) -> Masker {
        let mut candidates: Vec<String> = Vec::new();
        for (_, value) in &self.headers {
            candidates.extend(value.split_whitespace().last().map(str::to_owned));
        }
        if let Source::Url(url) = &self.source
            && let Ok(url) = Url::parse(url)
        {
            candidates.extend([url.username(), url.password().unwrap_or_default()].map(str::to_owned));
            candidates.extend(url.query_pairs().map(|(_, value)| value.into_owned()));
            let pairs = url.query().unwrap_or_default().split('&');
            candidates.extend(pairs.filter_map(|pair| pair.rsplit('=').next().map(str::to_owned)));
        }
        for (name, value) in &self.env {
            let name = name.to_string_lossy().to_ascii_uppercase();
            if SECRET_NAME_PARTS.iter().any(|part| name.contains(part)) {
                candidates.extend(value.to_string_lossy().lines().map(|line| line.trim().to_owned()));
            }
        }
        // Such as a database's address.
        let given = self.args.iter().chain(self.env.iter().map(|(_, value)| value));
        candidates.extend(
            given.filter_map(|value| Url::parse(value.to_str()?).ok()?.password().map(str::to_owned)),
        );
        // Output is read line by line, so each line of a key must be known alone.
        candidates
            .extend(self.secrets.iter().flat_map(|secret| secret.lines()).map(|line| line.trim().to_owned()));
        candidates.retain(|candidate| candidate.len() >= MIN_SECRET_BYTES);
        Masker::new(candidates.iter().chain(&self.secrets))
    }

    pub fn offers_tool(&self, name: &str) -> bool {
        let matches = |pattern: &Pattern| pattern.matches(name);
        self.allowed_tools.as_ref().is_none_or(|allowed| allowed.iter().any(matches))
            && !self.denied_tools.iter().any(matches)
    }
}
