//! Telling files apart, and holding on to them.

use std::fs::{File, Metadata, OpenOptions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use nix::libc::{O_NOFOLLOW, O_PATH};
use serde::{Deserialize, Serialize};

/// A file under any of its names. The time tells it from a later one with the same inode number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "[u64; 3]", into = "[u64; 3]")]
pub(super) struct FileId {
    pub device: u64,
    pub inode: u64,
    /// In nanoseconds, or 0 where the file system does not keep it.
    created: u64,
}

impl FileId {
    pub fn of(file: &Metadata) -> Self {
        let created = file.created().ok().and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
        let created = created.and_then(|time| time.as_nanos().try_into().ok()).unwrap_or(0);
        Self { device: file.dev(), inode: file.ino(), created }
    }

    /// Of a link, this is the link's own.
    pub fn at(path: &Path) -> Option<Self> {
        path.symlink_metadata().ok().as_ref().map(Self::of)
    }
}

impl From<[u64; 3]> for FileId {
    fn from([device, inode, created]: [u64; 3]) -> Self {
        Self { device, inode, created }
    }
}

impl From<FileId> for [u64; 3] {
    fn from(id: FileId) -> Self {
        [id.device, id.inode, id.created]
    }
}

/// A file that is held but not opened, so that it needs no permission and drops no lock.
pub(super) struct Handle(File);

impl Handle {
    pub fn to(path: &Path) -> io::Result<Self> {
        Self::open(path, O_PATH)
    }

    /// Holds a link itself, and not what it leads to.
    pub fn to_entry(path: &Path) -> io::Result<Self> {
        Self::open(path, O_PATH | O_NOFOLLOW)
    }

    /// `None` if the path has come to name another file, or none.
    pub fn to_expected(path: &Path, expected: FileId) -> Option<Self> {
        Self::to_entry(path)
            .ok()
            .filter(|held| held.metadata().is_ok_and(|file| FileId::of(&file) == expected))
    }

    /// Holds what another process has open.
    pub fn from_process(pid: u32, descriptor: i32) -> io::Result<Self> {
        Self::to(Path::new(&format!("/proc/{pid}/fd/{descriptor}")))
    }

    fn open(path: &Path, flags: i32) -> io::Result<Self> {
        OpenOptions::new().read(true).custom_flags(flags).open(path).map(Self).on("open", path)
    }

    pub fn descriptor(&self) -> i32 {
        self.0.as_raw_fd()
    }

    /// A path to it that holds whatever has been mounted or renamed since.
    pub fn path(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.descriptor()).into()
    }

    pub fn file(&self) -> &File {
        &self.0
    }

    pub fn metadata(&self) -> io::Result<Metadata> {
        self.0.metadata()
    }
}

/// Says in an error what was being done.
pub(super) trait Context<T> {
    fn on(self, verb: &str, path: &Path) -> io::Result<T>;
}

impl<T, E: Into<io::Error>> Context<T> for Result<T, E> {
    fn on(self, verb: &str, path: &Path) -> io::Result<T> {
        self.map_err(|error| {
            let error = error.into();
            io::Error::new(error.kind(), format!("cannot {verb} {}: {error}", path.display()))
        })
    }
}
