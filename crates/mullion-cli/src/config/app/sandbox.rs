//! An app's `sandbox` table.

use std::path::{Path, PathBuf};

use mullion_upstream::sandbox::Sandbox;
use schemars::JsonSchema;
use serde::Deserialize;

/// All that the app may reach, besides what its program needs to run.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(!default)]
pub(crate) struct SandboxConfig {
    /// Files and folders that it may read.
    read: Vec<PathBuf>,
    /// Files and folders that it may read and change. A missing folder is made.
    write: Vec<PathBuf>,
    /// With false, it cannot use the network, loopback included.
    network: Option<bool>,
}

impl SandboxConfig {
    pub fn resolve_paths(&mut self, folder: &Path) {
        for path in self.read.iter_mut().chain(&mut self.write) {
            let in_home = path.strip_prefix("~").ok().and_then(|rest| Some(std::env::home_dir()?.join(rest)));
            *path = in_home.unwrap_or_else(|| folder.join(&path)).components().collect();
        }
    }

    /// An empty path, as from an empty variable, would stand for the config's whole folder.
    pub fn has_empty_path(&self) -> bool {
        self.read.iter().chain(&self.write).any(|path| path.as_os_str().is_empty())
    }
}

impl From<&SandboxConfig> for Sandbox {
    fn from(SandboxConfig { read, write, network }: &SandboxConfig) -> Self {
        Self::default().read(read).write(write).network(network.unwrap_or(true))
    }
}
