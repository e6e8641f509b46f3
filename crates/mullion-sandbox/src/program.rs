//! What is to be run.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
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

    /// The interpreter that its `#!` line names, if there is no such file. The system would call the script itself missing.
    pub fn missing_interpreter(&self) -> Option<String> {
        let mut line = String::new();
        let script = File::open(self.locate(&self.command).filter(|_| cfg!(unix))?).ok()?;
        BufReader::new(script.take(256)).read_line(&mut line).ok()?;
        let interpreter = line.strip_prefix("#!")?.split([' ', '\t', '\n']).find(|word| !word.is_empty())?;
        matches!(self.folder().join(interpreter).try_exists(), Ok(false)).then(|| interpreter.to_owned())
    }

    /// The file that it would run for `command`.
    pub(crate) fn locate(&self, command: &OsStr) -> Option<PathBuf> {
        let path = self.variable("PATH").unwrap_or("/bin:/usr/bin".as_ref());
        which::which_in(command, Some(path), self.folder()).ok()
    }

    /// The existing paths that its arguments and variables name.
    pub(crate) fn paths_given(&self) -> Vec<PathBuf> {
        self.words().filter_map(|word| self.resolve(word)?.canonicalize().ok()).collect()
    }

    /// What its arguments and variables plainly give as a path, and does not exist. It may mean to make these.
    pub fn missing_paths(&self) -> Vec<PathBuf> {
        let paths =
            self.words().filter(|word| ["/", "./", "../", "~/"].iter().any(|start| word.starts_with(start)));
        let missing = paths.filter_map(|word| self.resolve(word)).filter(|path| !path.exists());
        missing.map(|path| path.components().collect()).collect()
    }

    /// Each argument and variable, whole and as the fields of a list or option.
    fn words(&self) -> impl Iterator<Item = &str> {
        let variables = self.env.iter().filter(|(name, _)| !AMBIENT_VARIABLES.iter().any(|it| name == it));
        let texts =
            self.args.iter().chain(variables.map(|(_, value)| value)).filter_map(|text| text.to_str());
        texts.flat_map(|text| [text].into_iter().chain(fields(text))).filter(|word| !word.is_empty())
    }

    fn resolve(&self, word: &str) -> Option<PathBuf> {
        match Path::new(word).strip_prefix("~") {
            Ok(rest) => Some(Path::new(self.variable("HOME")?).join(rest)),
            Err(_) => Some(self.folder().join(word.strip_prefix("file://").unwrap_or(word))),
        }
    }
}

/// The fields of `--root=A,B`, and of a volume such as `A:/data`. A URL stays whole.
fn fields(text: &str) -> impl Iterator<Item = &str> {
    text.split(['=', ',']).flat_map(|field| {
        let is_list = cfg!(unix) && !field.contains("://");
        field.split(move |letter| is_list && letter == ':')
    })
}
