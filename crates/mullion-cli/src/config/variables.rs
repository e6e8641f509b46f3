//! The config's own `env_file`, which supplies the variables that the environment does not.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use mullion_upstream::secrets::is_secret;
use toml::de::DeTable;

use super::env_file;
use super::template::{Environment, Template};
use super::values::Secret;
use crate::source::{Inputs, KeyPath, Problem};

const KEY: &str = "env_file";

#[derive(Default)]
pub(super) struct Variables {
    pub path: Option<PathBuf>,
    values: HashMap<String, String>,
}

impl Variables {
    /// The file need not exist: where the config is checked out, the environment may hold its variables.
    pub fn read(
        document: &DeTable<'_>,
        folder: &Path,
        environment: Environment<'_>,
        inputs: &mut Inputs,
    ) -> Result<Self, Problem> {
        let written = document.get(KEY).and_then(|value| value.get_ref().as_str());
        // A value that cannot be expanded is reported with all the others.
        let Some(name) = written.and_then(|text| Template::parse(text).ok()?.expand(environment).ok()) else {
            return Ok(Self::default());
        };
        let path: PathBuf = folder.join(name).components().collect();
        inputs.add(&path);
        let values = if is_absent(&path) { Ok(Vec::new()) } else { env_file::read(&path) };
        let values = values.map_err(|why| Problem::at_value(&KeyPath::of(KEY), why))?;
        Ok(Self { path: Some(path), values: values.into_iter().collect() })
    }

    /// The environment's value, unless that is missing or empty and the file has one.
    pub fn get(&self, name: &str, environment: Environment<'_>) -> Option<String> {
        match environment(name) {
            Some(value) if !value.is_empty() => Some(value),
            unset_or_empty => self.values.get(name).cloned().or(unset_or_empty),
        }
    }

    /// The values that their names or their look show to be secret. An app's slug before `__` says nothing.
    pub fn secrets(&self) -> impl Iterator<Item = Secret> {
        let secrets = self.values.iter().filter(|(name, value)| is_secret(own_name(name), value));
        secrets.map(|(_, value)| value.clone().into())
    }
}

/// What to say beside a variable that is not set, if the config's file of variables does not exist.
pub(super) fn missing_file(path: Option<&Path>) -> Option<Problem> {
    path.filter(|path| is_absent(path))?;
    Some(Problem::at_value(&KeyPath::of(KEY), "this file of variables does not exist"))
}

/// `init` puts an app's slug and `__` before each of its variables.
fn own_name(name: &str) -> &str {
    name.split_once("__").map_or(name, |(_, own)| own)
}

fn is_absent(path: &Path) -> bool {
    matches!(path.try_exists(), Ok(false))
}
