//! The config's own `env_file`, which supplies the variables that the environment does not.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use toml::Spanned;
use toml::de::DeTable;

use super::template::{Environment, Template};
use super::values::Secret;
use super::{env_file, secret_detection};
use crate::source::{KeyPath, Problem};

const KEY: &str = "env_file";

#[derive(Default)]
pub(super) struct Variables {
    pub path: Option<PathBuf>,
    values: HashMap<String, String>,
}

impl Variables {
    /// The file need not exist: where the config is checked out, the environment may hold its variables.
    pub fn read(
        document: &Spanned<DeTable<'_>>,
        folder: &Path,
        environment: Environment<'_>,
    ) -> Result<Self, Problem> {
        let written = document.get_ref().get(KEY).and_then(|value| value.get_ref().as_str());
        // A value that cannot be expanded is reported with all the others.
        let Some(name) = written.and_then(|text| Template::parse(text).ok()?.expand(environment).ok()) else {
            return Ok(Self::default());
        };
        let path: PathBuf = folder.join(name).components().collect();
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

    /// What to say beside a variable that is not set.
    pub fn missing_file(&self) -> Option<Problem> {
        self.path.as_deref().filter(|path| is_absent(path))?;
        Some(Problem::at_value(&KeyPath::of(KEY), "this file of variables does not exist"))
    }

    /// The values whose names say that they are secret. An app's slug before `__` says nothing.
    pub fn secrets(&self) -> impl Iterator<Item = Secret> {
        let is_secret =
            |name: &str| secret_detection::is_secret_name(name.split_once("__").map_or(name, |(_, own)| own));
        self.values.iter().filter(move |(name, _)| is_secret(name)).map(|(_, value)| value.clone().into())
    }
}

fn is_absent(path: &Path) -> bool {
    matches!(path.try_exists(), Ok(false))
}
