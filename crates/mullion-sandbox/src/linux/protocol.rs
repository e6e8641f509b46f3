//! What the gateway and a launcher say to each other: lines of JSON, on the streams that the child then inherits.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde::{Deserialize, Serialize};

use super::files::FileId;
use crate::Program;

/// A process with this as its first argument, the program's name, is a launcher.
pub(super) const LAUNCHER_NAME: &str = "mullion-launcher";
/// Lets a launcher go on after a reply. It is one byte, so that nothing meant for the child is read with it.
pub(super) const GO_ON: &[u8] = b"\n";

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    /// Find what the system supports.
    Probe,
    Start(Box<Start>),
    Update(Update),
}

#[derive(Serialize, Deserialize)]
pub(super) enum Reply {
    /// The launcher has new namespaces, and waits for its ids to be mapped.
    Unshared,
    Probed {
        namespaces: Result<(), String>,
        landlock: Result<(), String>,
    },
    /// The launcher is confined, and waits to become the program. It has one of these for each cover.
    Ready(Vec<CoverDescriptors>),
    Updated,
    /// The child has a file open that it is no longer shown.
    InUse(PathBuf),
    /// With the system's number for the reason.
    CannotRun(i32),
    Failed(String),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Start {
    pub program: Program,
    pub protection: Protection,
    pub sandbox: Option<SandboxRules>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Protection {
    Mounts(Mounts),
    /// All that Landlock grants.
    Grants(Vec<NamedFile>),
}

/// A name or path, and the file that it must still lead to when the launcher uses it.
#[derive(Serialize, Deserialize)]
pub(super) struct NamedFile(#[serde(with = "os_text")] pub OsString, pub FileId);

/// One character for each byte. A name need not be UTF-8, and serde's own list of numbers is slow to read.
mod os_text {
    use std::ffi::OsString;
    use std::os::unix::ffi::{OsStrExt, OsStringExt};

    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(name: &OsString, serializer: S) -> Result<S::Ok, S::Error> {
        match name.to_str().filter(|name| name.is_ascii()) {
            Some(plain) => serializer.serialize_str(plain),
            None => {
                serializer.serialize_str(&name.as_bytes().iter().copied().map(char::from).collect::<String>())
            }
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<OsString, D::Error> {
        let text = String::deserialize(deserializer)?;
        if text.is_ascii() {
            return Ok(text.into());
        }
        Ok(OsString::from_vec(text.chars().filter_map(|letter| letter.try_into().ok()).collect()))
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Mounts {
    /// Each comes before those inside it.
    pub covers: Vec<Cover>,
    /// Folders and links that must keep their names.
    pub pins: Vec<PathBuf>,
    /// Single files to make unusable.
    pub masks: Vec<PathBuf>,
}

/// A read-only folder that is mounted over a real one, and shows some of its entries.
#[derive(Serialize, Deserialize)]
pub(super) struct Cover {
    pub path: PathBuf,
    pub id: FileId,
    pub shown: Vec<NamedFile>,
    /// Names that are listed but cannot be opened.
    pub stubs: Vec<OsString>,
    /// A folder somewhere below that is shown too, as a relative path.
    pub data_dir: Option<PathBuf>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct CoverDescriptors {
    /// The real folder, under the cover.
    pub real: i32,
    /// The cover through a mount that can be written, which the child cannot reach.
    pub writable: i32,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SandboxRules {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// Folders that it may list, with all below them.
    pub list: Vec<PathBuf>,
    pub network: bool,
    pub caches: Vec<Cache>,
    /// The child's own temporary folder.
    pub temp: PathBuf,
}

/// A package runner's folder that other programs use too, so that a sandboxed one must not change it.
#[derive(Serialize, Deserialize)]
pub(super) struct Cache {
    pub path: PathBuf,
    /// The variable that moves it.
    pub variable: String,
}

/// Changes a running child's covers. Descriptors are the gateway's.
#[derive(Serialize, Deserialize)]
pub(super) struct Update {
    pub gateway: u32,
    pub user_namespace: i32,
    pub mount_namespace: i32,
    pub covers: Vec<(CoverDescriptors, Changes)>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Changes {
    pub path: PathBuf,
    pub removed: Vec<OsString>,
    /// Removed because they have become protected, so the child must not have them open.
    pub revoked: Vec<OsString>,
    pub added: Vec<NamedFile>,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.removed.is_empty() && self.revoked.is_empty() && self.added.is_empty()
    }
}

impl Reply {
    /// For a reply that is not the one that was hoped for.
    pub fn into_error(self) -> io::Error {
        match self {
            Self::Failed(reason) => io::Error::other(reason),
            _ => io::Error::other("the launcher answered out of turn"),
        }
    }
}

/// The running program again, even if its file has been replaced since.
///
/// It has the gateway's environment and not the child's, whose `LD_PRELOAD` would run before the confinement.
pub(super) fn launcher() -> Command {
    let mut command = Command::new("/proc/self/exe");
    command.arg0(LAUNCHER_NAME).stdin(Stdio::piped()).stdout(Stdio::piped());
    command
}

pub(super) fn encode(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}
