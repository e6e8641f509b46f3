//! How one app's children are confined.

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::mechanism::Support;
use crate::platform::{self, Launch};
use crate::{Error, Mechanism, Program, Protected, Sandbox};

/// How one app's children are confined.
#[derive(Debug, Clone)]
pub struct Confinement {
    protected: Protected,
    sandbox: Option<Sandbox>,
    strongest: Mechanism,
}

/// What holds for an app on this system.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// What keeps it from the protected files.
    pub mechanism: Mechanism,
    /// Why no stronger mechanism is used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// What it is narrowed to.
    pub sandbox: Option<Sandbox>,
    /// The folders in which it cannot create, rename or remove an entry. Their subfolders are unaffected.
    pub fixed_folders: Vec<PathBuf>,
}

impl Confinement {
    /// Keeps children from `protected`, and from the environment and memory of every other process.
    pub fn new(protected: Protected) -> Self {
        Self { protected, sandbox: None, strongest: Mechanism::Namespaces }
    }

    /// Narrows children further. If that cannot be enforced, none is started.
    #[must_use]
    pub fn sandbox(mut self, sandbox: Sandbox) -> Self {
        self.sandbox = Some(sandbox);
        self
    }

    /// Its sandbox, if it has one.
    pub fn narrowed_to(&self) -> Option<&Sandbox> {
        self.sandbox.as_ref()
    }

    /// Uses no stronger mechanism than this, as on a system that has none.
    #[must_use]
    pub fn at_most(mut self, mechanism: Mechanism) -> Self {
        self.strongest = mechanism;
        self
    }

    /// Plans the start of `program`. Gives `None` where the system cannot confine it, and it may run as it is.
    pub async fn prepare(&self, program: &Program) -> Result<Option<Launch>, Error> {
        let support = self.support().await?;
        if let (Some(_), Err(reason)) = (&self.sandbox, &support.landlock) {
            return Err(Error::Unenforceable(reason.clone()));
        }
        let mechanism = support.strongest();
        if mechanism != Mechanism::None {
            let (protected, sandbox) = (self.protected.clone(), self.sandbox.clone());
            return platform::plan(mechanism, protected, sandbox, program.clone()).await.map(Some);
        }
        if let Some((given, protected)) = self.exposure(program) {
            return Err(Error::Exposed { given, protected, reason: support.shortfall().unwrap_or_default() });
        }
        platform::hide_own_memory();
        Ok(None)
    }

    /// A path in the program's arguments or variables that is or holds something protected, and that thing.
    pub fn exposure(&self, program: &Program) -> Option<(PathBuf, PathBuf)> {
        let (paths, given) = (self.protected.paths(), program.paths_given());
        paths.files.iter().chain(&paths.folders).flat_map(|path| locations(path)).find_map(|protected| {
            let given = given.iter().find(|given| protected.starts_with(given))?;
            Some((given.clone(), protected))
        })
    }

    /// What holds on this system.
    pub async fn report(&self) -> Result<Report, Error> {
        let support = self.support().await?;
        let mechanism = support.strongest();
        Ok(Report {
            mechanism,
            reason: support.shortfall(),
            sandbox: self.sandbox.clone(),
            fixed_folders: platform::fixed_folders(mechanism, &self.protected.paths()),
        })
    }

    /// What to add to the message of a child's failure, given the last of its standard error.
    pub fn hint(&self, stderr: &str) -> Option<String> {
        if let Some(sandbox) = &self.sandbox {
            return Some(format!(
                "it runs in a `sandbox` ({sandbox}), which may withhold something that it needs"
            ));
        }
        const SIGNS: [&str; 8] = [
            "EROFS",
            "ead-only file system",
            "ENXIO",
            "o such device or address",
            "EACCES",
            "ermission denied",
            "EBUSY",
            "unable to open database",
        ];
        SIGNS.iter().any(|sign| stderr.contains(sign)).then(|| {
            "it is confined: it cannot open Mullion's own files, nor create or replace a file directly beside them. \
             Keep its files in a subfolder, or set its `cwd` to one"
                .to_owned()
        })
    }

    async fn support(&self) -> Result<Support, Error> {
        Ok(platform::support().await?.up_to(self.strongest))
    }
}

/// Where `path` is and, if it is a link, where it leads.
fn locations(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let itself = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    itself().into_iter().chain(path.canonicalize().ok())
}

impl Report {
    /// For a child that is given no [`Confinement`].
    pub fn unconfined(reason: &str) -> Self {
        Self {
            mechanism: Mechanism::None,
            reason: Some(reason.to_owned()),
            sandbox: None,
            fixed_folders: Vec::new(),
        }
    }
}
