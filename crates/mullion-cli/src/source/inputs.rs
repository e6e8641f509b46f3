//! The files that a config is read from. A server follows their edits, and keeps its children from them.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use mullion::store::Digest;

/// Each path as it was just before it was read, so that no edit falls between reading and watching.
///
/// A path need not exist, and may be a [pattern](matching_files).
#[derive(Debug, Clone, Default)]
pub(crate) struct Inputs {
    stamps: BTreeMap<PathBuf, Option<FileStamp>>,
    /// Of the config, what it includes and its lock file. The others hold secrets, which a digest would help to guess.
    digests: Vec<(PathBuf, Digest)>,
}

/// What changes when a file is edited, or when a pattern matches other files.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct FileStamp {
    pub length: u64,
    modified: Option<SystemTime>,
    /// The inode, and when it last changed.
    pub identity: (u64, i64, i64),
}

impl Inputs {
    /// Call it before the file is read.
    pub fn add(&mut self, path: &Path) {
        self.stamps.entry(path.to_owned()).or_insert_with(|| FileStamp::of(path));
    }

    /// Notes the text of a file that is policy, before it is judged.
    pub fn note_policy(&mut self, path: &Path, text: &str) {
        self.digests.push((path.to_owned(), Digest::of(text)));
    }

    pub fn digests(&self) -> &[(PathBuf, Digest)] {
        &self.digests
    }

    pub fn stamps(&self) -> impl Iterator<Item = (PathBuf, Option<FileStamp>)> {
        self.stamps.clone().into_iter()
    }

    /// The paths, and the files that the patterns among them match now.
    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        let matching = self.stamps.keys().filter_map(|path| matching_files(path)?.ok()).flatten();
        self.stamps.keys().cloned().chain(matching)
    }
}

impl FileStamp {
    pub fn of(path: &Path) -> Option<Self> {
        if let Some(files) = matching_files(path) {
            let files = files.ok()?;
            let names = BuildHasherDefault::<DefaultHasher>::default().hash_one(&files).cast_signed();
            return Some(Self { length: files.len() as u64, modified: None, identity: (0, names, 0) });
        }
        let file = std::fs::metadata(path).ok().filter(std::fs::Metadata::is_file)?;
        #[cfg(unix)]
        let identity = {
            use std::os::unix::fs::MetadataExt;
            (file.ino(), file.ctime(), file.ctime_nsec())
        };
        #[cfg(not(unix))]
        let identity = (0, 0, 0);
        Some(Self { length: file.len(), modified: file.modified().ok(), identity })
    }
}

/// The files that a path with a `*` in its last part matches, in order. `None` for any other path.
///
/// Hidden files are left out, as a shell leaves them out: editors and mounts keep their own there. Letter case does
/// not count, so that every system reads the same files.
pub(crate) fn matching_files(pattern: &Path) -> Option<io::Result<Vec<PathBuf>>> {
    let name = pattern.file_name()?.to_string_lossy().to_lowercase();
    let (start, end) = name.split_once('*')?;
    let matches = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        !name.starts_with('.')
            && name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end))
            && !path.is_dir()
    };
    Some(pattern.parent()?.read_dir().and_then(|entries| {
        let mut files = entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        files.retain(matches);
        files.sort();
        Ok(files)
    }))
}
