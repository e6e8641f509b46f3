//! Other names of a file. No index leads to them, so the nearest folders are searched.

use std::collections::{HashSet, VecDeque};
use std::os::unix::fs::DirEntryExt;
use std::path::{Path, PathBuf};

use crate::platform::files::FileId;

/// The search gives up after this many entries.
const MAX_ENTRIES: usize = 200_000;

/// All `count` names of a file, looking outwards from the folders `near`. `None` if some were not found.
pub(super) fn find(id: FileId, count: u64, near: impl Iterator<Item = PathBuf>) -> Option<Vec<PathBuf>> {
    let mut queue: VecDeque<_> = near.collect();
    let (mut visited, mut names, mut entries) = (HashSet::new(), Vec::new(), 0);
    while let Some(folder) = queue.pop_front() {
        let Some(own) = FileId::at(&folder).filter(|own| own.device == id.device) else { continue };
        if !visited.insert(own) {
            continue;
        }
        queue.extend(folder.parent().map(Path::to_owned));
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            entries += 1;
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                queue.push_back(entry.path());
            } else if entry.ino() == id.inode && FileId::at(&entry.path()) == Some(id) {
                names.push(entry.path());
            }
        }
        if names.len() as u64 >= count {
            return Some(names);
        }
        if entries > MAX_ENTRIES {
            break;
        }
    }
    None
}
