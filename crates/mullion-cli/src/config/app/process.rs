//! The keys of an app that runs as a child process.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::env_file;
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
    /// The folder to run it in. The default is this file's.
    pub cwd: Option<PathBuf>,
}

/// Whether a command names a file, rather than a program to look for on the `PATH`.
pub(crate) fn is_path(command: &str) -> bool {
    command.contains(std::path::is_separator)
}

impl ProcessConfig {
    /// Makes paths absolute, and adds the variables of `env_file`. Fails if that cannot be read.
    pub fn resolve_paths(&mut self, folder: &Path) -> Result<(), String> {
        let absolute = |path: &Path| folder.join(path).components().collect::<PathBuf>();
        if is_path(&self.command.to_string_lossy()) {
            self.command = absolute(&self.command);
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

    pub fn problems(&self, at: &KeyPath) -> Vec<Problem> {
        let mut problems = Vec::new();
        if self.command.as_os_str().is_empty() {
            problems.push(Problem::at_key(&at.join("command"), "`command` is empty"));
        }
        for name in self.env.keys().filter(|name| name.is_empty() || name.contains(['=', '\0'])) {
            problems.push(Problem::at_key(&at.join("env").join(name), "this is not a variable's name"));
        }
        problems
    }
}
