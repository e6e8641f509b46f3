//! What is to be run.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// A command, and all that it is given.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Program {
    /// A path, or a name to look for in the `PATH` of `env`.
    pub command: OsString,
    /// Its arguments.
    pub args: Vec<OsString>,
    /// Its whole environment. Of two variables with one name, the later counts.
    pub env: Vec<(OsString, OsString)>,
    /// The folder that it runs in. The default is this process's.
    pub cwd: Option<PathBuf>,
    /// A folder of its own, which it may use even inside a protected folder and under a sandbox. It must exist.
    pub data_dir: Option<PathBuf>,
}

/// These name folders for every program, and so do not point an app anywhere.
const AMBIENT_VARIABLES: &[&str] = &[
    "HOME",
    "OLDPWD",
    "PATH",
    "PWD",
    "TEMP",
    "TMP",
    "TMPDIR",
    "APPDATA",
    "HOMEDRIVE",
    "HOMEPATH",
    "LOCALAPPDATA",
    "PROGRAMFILES",
    "SYSTEMDRIVE",
    "SYSTEMROOT",
    "USERPROFILE",
];

impl Program {
    pub(crate) fn variable(&self, name: &str) -> Option<&OsStr> {
        let (_, value) = self.env.iter().rfind(|(known, _)| known == name)?;
        Some(value.as_os_str()).filter(|value| !value.is_empty())
    }

    pub(crate) fn folder(&self) -> PathBuf {
        let folder = self.cwd.as_deref().unwrap_or(Path::new("."));
        std::path::absolute(folder).unwrap_or_else(|_| folder.to_owned())
    }

    /// The existing paths that its arguments and variables name, whole or as one field of a list or option.
    pub(crate) fn paths_given(&self) -> Vec<PathBuf> {
        let variables = self.env.iter().filter(|(name, _)| !AMBIENT_VARIABLES.iter().any(|it| name == it));
        let texts =
            self.args.iter().chain(variables.map(|(_, value)| value)).filter_map(|text| text.to_str());
        let words = texts.flat_map(|text| [text].into_iter().chain(fields(text)));
        let (folder, home) = (self.folder(), self.variable("HOME").map(Path::new));
        let resolve = |word: &str| match word.strip_prefix('~') {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => {
                Some(home?.join(rest.trim_start_matches('/')))
            }
            _ => Some(folder.join(word.strip_prefix("file://").unwrap_or(word))),
        };
        words.filter(|word| !word.is_empty()).filter_map(|word| resolve(word)?.canonicalize().ok()).collect()
    }
}

/// The fields of `--root=A,B`, and of a volume such as `A:/data`. A URL stays whole.
fn fields(text: &str) -> impl Iterator<Item = &str> {
    text.split(['=', ',']).flat_map(|field| {
        let is_list = cfg!(unix) && !field.contains("://");
        field.split(move |letter| is_list && letter == ':')
    })
}
