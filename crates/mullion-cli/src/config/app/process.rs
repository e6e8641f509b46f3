//! The keys of an app that runs as a child process.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::sandbox::SandboxConfig;
use crate::config::env_file;
use crate::config::template::Environment;
use crate::config::values::Scalar;
use crate::source::{KeyPath, Problem};

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(!default)]
pub(crate) struct ProcessConfig {
    /// The program to run. With a slash in it, a path from this file's folder.
    pub command: PathBuf,
    /// Its arguments.
    pub args: Vec<Scalar>,
    /// Its variables, besides the few that it inherits.
    #[schemars(with = "BTreeMap<String, Scalar>")]
    pub env: IndexMap<String, Scalar>,
    /// A file of `NAME=value` lines. `env` beats it.
    pub env_file: Option<PathBuf>,
    /// Names of Mullion's own variables that it gets too, if they are set.
    pub pass_env: Vec<String>,
    /// For a server of a client's list: it inherits every variable but these.
    #[serde(skip)]
    pub inherit_env_except: Option<Vec<String>>,
    /// The folder to run it in. The default is this file's.
    pub cwd: Option<PathBuf>,
    /// Narrows it to these paths and, if you like, to no network.
    pub sandbox: Option<SandboxConfig>,
}

/// Whether a command names a file, rather than a program to look for on the `PATH`.
pub(crate) fn is_path(command: &str) -> bool {
    command.contains(std::path::is_separator)
}

/// Why a child cannot be given a variable of this name.
pub(crate) fn env_name_error(name: &str) -> Option<&'static str> {
    (name.is_empty() || name.contains(['=', '\0'])).then_some("this is not a variable's name")
}

impl ProcessConfig {
    /// Makes paths absolute, and adds the variables of `pass_env` and `env_file`. Fails if that cannot be read.
    pub fn resolve(&mut self, folder: &Path, environment: Environment<'_>) -> Result<(), String> {
        let absolute = |path: &Path| folder.join(path).components().collect::<PathBuf>();
        if is_path(&self.command.to_string_lossy()) {
            self.command = absolute(&self.command);
        }
        self.cwd = Some(absolute(self.cwd.as_deref().unwrap_or(folder)));
        if let Some(sandbox) = &mut self.sandbox {
            sandbox.resolve_paths(folder);
        }
        let mut added: Vec<_> =
            self.pass_env.iter().filter_map(|name| Some((name.clone(), environment(name)?))).collect();
        if let Some(path) = &mut self.env_file {
            *path = absolute(path);
            added.extend(env_file::read(path)?);
        }
        let added = added.into_iter().map(|(name, value)| (name, Scalar(value.into())));
        self.env = added.chain(self.env.drain(..)).collect();
        Ok(())
    }

    pub fn problems(&self, at: &KeyPath) -> Vec<Problem> {
        let mut problems = Vec::new();
        if self.command.as_os_str().is_empty() {
            problems.push(Problem::at_key(&at.join("command"), "`command` is empty"));
        }
        if self.sandbox.as_ref().is_some_and(SandboxConfig::has_empty_path) {
            problems.push(Problem::at_key(&at.join("sandbox"), "`sandbox` has an empty path"));
        }
        for name in self.env.keys() {
            problems.extend(env_name_error(name).map(|why| Problem::at_key(&at.join("env").join(name), why)));
        }
        problems
    }
}
