//! What an app is narrowed to.

use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

/// All that a child may reach, besides what its program needs to run. By default that is the network, and no path.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Sandbox {
    pub(crate) read: Vec<PathBuf>,
    pub(crate) write: Vec<PathBuf>,
    pub(crate) network: bool,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self { read: Vec::new(), write: Vec::new(), network: true }
    }
}

impl Sandbox {
    /// Adds files and folders that it may read.
    #[must_use]
    pub fn read(mut self, paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        self.read.extend(paths.into_iter().map(Into::into));
        self
    }

    /// Adds files and folders that it may read and change. A missing folder is made.
    #[must_use]
    pub fn write(mut self, paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        self.write.extend(paths.into_iter().map(Into::into));
        self
    }

    /// Whether it may use the network, loopback included.
    #[must_use]
    pub fn network(mut self, allowed: bool) -> Self {
        self.network = allowed;
        self
    }
}

/// Such as `read /srv/docs; write nothing; no network`.
impl fmt::Display for Sandbox {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let listed = |paths: &[PathBuf]| match paths {
            [] => "nothing".to_owned(),
            paths => paths.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(", "),
        };
        let network = if self.network { "network" } else { "no network" };
        write!(formatter, "read {}; write {}; {network}", listed(&self.read), listed(&self.write))
    }
}
