//! What an upstream is, and how it is to be run.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use mullion::Caller;
use mullion::provider::{Separation, ToolSelection};
use mullion_sandbox::Confinement;
use mullion_wire::client::{ClientOptions, Credentials, SharedDuration};

use crate::caller_identity::IdentitySource;
use crate::data_folder::DataFolder;
use crate::isolation::Isolation;
use crate::owner_credentials::{CredentialResolver, OwnerCredentials};
use crate::secrets::{LearningMasker, Secrets};
use crate::template::{Field, Placeholder, Template};
use crate::timeouts::Timeouts;

/// A shorter part of a template says too little to be a secret.
const MIN_SECRET_PART_BYTES: usize = 12;

/// When an upstream's server is started.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Start {
    /// Along with the endpoint.
    #[default]
    Eager,
    /// At its first call, if a list that it gave with the same settings is kept in its
    /// [data root](crate::Upstream::data_root). Otherwise at once.
    OnDemand,
}

/// The parts of a request that an upstream's settings fill, and that no caller may.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ConfiguredNames {
    /// The names of headers.
    pub headers: Vec<String>,
    /// The names of query parameters.
    pub query: Vec<String>,
    /// The names of cookies.
    pub cookies: Vec<String>,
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
    /// If set, a child inherits every variable but these, and not just a few.
    pub inherit_env_except: Option<Vec<OsString>>,
    pub cwd: Option<PathBuf>,
    pub confinement: Option<Confinement>,
    /// Holds the data folder of every instance of every app.
    pub data_root: Option<PathBuf>,
    /// This instance's own folder in `data_root`.
    pub data_dir: Option<PathBuf>,
    pub headers: Vec<(String, String)>,
    pub headers_command: Option<String>,
    pub query: Vec<(String, String)>,
    /// What stored secrets fill.
    pub secret_names: ConfiguredNames,
    /// What each instance fills in. Until then, their fields hold samples.
    pub templates: Vec<(Field, Template)>,
    /// Whose instance may list the tools, in order of preference.
    pub list_as: Vec<Caller>,
    pub start: Start,
    pub credentials: Option<Arc<dyn Credentials>>,
    pub keyring: Option<Arc<dyn CredentialResolver>>,
    pub identity: Option<Arc<dyn IdentitySource>>,
    pub sse_only: bool,
    pub isolation: Isolation,
    pub relay_roots: bool,
    pub selection: ToolSelection,
    pub idle_timeout: SharedDuration,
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
            query: Vec::new(),
            secret_names: ConfiguredNames::default(),
            templates: Vec::new(),
            list_as: Vec::new(),
            start: Start::default(),
            credentials: None,
            keyring: None,
            identity: None,
            sse_only: false,
            isolation: Isolation::default(),
            relay_roots: false,
            selection: ToolSelection::default(),
            idle_timeout: Timeouts::default().idle,
            secrets: Vec::new(),
            client: ClientOptions::default(),
        }
    }

    /// Masks the secrets that were named, and those that the settings seem to hold.
    pub fn masker(&self) -> LearningMasker {
        let mut secrets = Secrets::default();
        self.secrets.iter().for_each(|secret| secrets.add(secret));
        secrets.add_arguments(self.args.iter().map(|argument| argument.to_string_lossy()));
        for (name, value) in &self.env {
            secrets.add_variable(&name.to_string_lossy(), &value.to_string_lossy());
        }
        for (name, value) in &self.headers {
            secrets.add_header(name, value);
        }
        for (name, value) in &self.query {
            secrets.add_variable(name, value);
        }
        if let Source::Url(url) = &self.source {
            secrets.add_url(url);
        }
        // The values above hold a made-up name where the server gets a real one.
        for (field, template) in &self.templates {
            if let Field::Variable(name) | Field::Header(name) = field {
                let parts = template.texts().filter(|part| part.len() >= MIN_SECRET_PART_BYTES);
                parts.for_each(|part| secrets.add_variable(name, part));
            }
        }
        LearningMasker::new(secrets)
    }

    /// The isolation that was asked for, raised as far as placeholders and stored credentials need.
    pub fn effective_isolation(&self) -> Isolation {
        let needed = self.templates.iter().map(|(_, template)| template.isolation());
        let needed = needed.chain(self.identity.as_ref().map(|_| Isolation::Caller));
        needed.chain(self.keyring.as_ref().map(|it| it.isolation())).fold(self.isolation, Ord::max)
    }

    pub fn uses(&self, placeholder: Placeholder) -> bool {
        self.templates.iter().any(|(_, template)| template.has(placeholder))
    }

    pub fn separation(&self) -> Separation {
        let sandbox = self.confinement.as_ref().and_then(Confinement::narrowed_to).map(ToString::to_string);
        Separation { isolation: self.effective_isolation() as u8, sandbox }
    }

    pub fn data_folder(&self) -> Option<DataFolder> {
        Some(DataFolder::new(self.data_root.as_ref()?, &self.name))
    }

    /// Replaces a field's value, or adds it.
    pub fn set(&mut self, field: &Field, value: OsString) {
        let text = || value.to_string_lossy().into_owned();
        match field {
            Field::Argument(index) => match self.args.get_mut(*index) {
                Some(argument) => *argument = value,
                None => self.args.push(value),
            },
            Field::Variable(name) => {
                self.env.retain(|(own, _)| own != name.as_str());
                self.env.push((name.into(), value));
            }
            Field::Folder => self.cwd = Some(value.into()),
            Field::Url => {
                if let Source::Url(url) = &mut self.source {
                    *url = text();
                }
            }
            Field::Header(name) => {
                self.headers.retain(|(own, _)| !own.trim().eq_ignore_ascii_case(name.trim()));
                self.headers.push((name.clone(), text()));
            }
        }
    }

    /// Adds one owner's credentials, which replace variables and headers of the same names.
    pub fn add_credentials(&mut self, owned: &OwnerCredentials) {
        for (name, value) in &owned.env {
            self.set(&Field::Variable(name.clone()), value.into());
        }
        for (name, value) in &owned.headers {
            self.set(&Field::Header(name.clone()), value.into());
        }
        self.query.retain(|(name, _)| owned.query.iter().all(|(own, _)| own != name));
        self.query.extend_from_slice(&owned.query);
        self.secrets.extend_from_slice(&owned.secrets);
        if let Some((_, credentials)) = &owned.login {
            self.credentials = Some(credentials.clone());
        }
    }
}
