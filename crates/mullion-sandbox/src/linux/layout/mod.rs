//! Where the protected files lie, and everything on the way to them.

mod aliases;
mod copies;
mod hard_links;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Component, Path, PathBuf};

use nix::errno::Errno;
use nix::unistd::{AccessFlags, access};

use self::aliases::MountTable;
use super::files::{Context, FileId};
use crate::protected::Paths;
use crate::{Error, Mechanism};

/// As many links as the kernel follows in one path.
const MAX_LINKS: usize = 40;
/// Each entry takes a mount or a rule, and the kernel allows 100,000 mounts.
const MAX_ENTRIES: usize = 20_000;

/// No path in it has a link before its last component.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Layout {
    /// The folders that hold protected files, with those files' names. A file need not exist.
    pub guarded: BTreeMap<PathBuf, BTreeSet<OsString>>,
    /// The protected folders that exist.
    pub hidden: BTreeSet<PathBuf>,
    /// Every folder and link that the protected paths lead through. Replacing one would redirect them.
    pub steps: BTreeMap<PathBuf, FileId>,
    /// The protected files that exist, and how many names each has.
    pub files: BTreeMap<PathBuf, (FileId, u64)>,
    /// Other files that give the same contents: hard links, and disks.
    pub masked: BTreeSet<PathBuf>,
}

/// A folder's entries.
#[derive(Default)]
pub(super) struct Listing {
    pub shown: BTreeMap<OsString, FileId>,
    pub withheld: HashSet<FileId>,
}

impl Layout {
    /// Follows the paths as they are written. It is cheap enough to repeat.
    pub fn resolve(paths: &Paths) -> io::Result<Self> {
        let mut layout = Self::default();
        paths.files.iter().try_for_each(|file| layout.add(file, false))?;
        paths.folders.iter().try_for_each(|folder| layout.add(folder, true))?;
        Ok(layout)
    }

    /// Adds the other ways to the same files. Hard links are looked for around them and around `near`.
    pub fn complete(mut self, near: &[PathBuf]) -> Result<Self, Error> {
        let mounts = MountTable::read()?;
        let written = self.clone();
        for (folder, names) in &written.guarded {
            for alias in mounts.aliases(folder) {
                names.iter().try_for_each(|name| self.add(&alias.join(name), false))?;
            }
        }
        for folder in &written.hidden {
            mounts.aliases(folder).iter().try_for_each(|alias| self.add(alias, true))?;
        }
        for (file, &(id, count)) in &written.files {
            mounts.aliases(file).iter().try_for_each(|alias| self.add(alias, false))?;
            if count > 1 {
                let starts = written.guarded.keys().chain(near).cloned();
                let links =
                    hard_links::find(id, count, starts).ok_or_else(|| Error::HardLinked(file.clone()))?;
                self.masked.extend(links.iter().flat_map(|link| mounts.aliases(link)));
                self.masked.extend(links);
            }
        }
        self.masked.extend(readable_disks());
        // A guarded folder's listing leaves these out anyway.
        self.masked.retain(|path| path.parent().is_none_or(|folder| !self.guarded.contains_key(folder)));
        Ok(self)
    }

    /// Walks `path` as the kernel would.
    fn add(&mut self, path: &Path, is_folder: bool) -> io::Result<()> {
        let reversed = |path: &Path| -> Vec<OsString> {
            let parts = path.components().filter(|part| *part != Component::CurDir);
            parts.rev().map(|part| part.as_os_str().to_owned()).collect()
        };
        let (mut folder, mut rest, mut links) = (PathBuf::from("/"), reversed(path), 0);
        while let Some(name) = rest.pop() {
            if name == ".." {
                folder.pop();
                continue;
            }
            let next = folder.join(&name);
            // A pipe that a shell passed as `/dev/fd/63` lies in no folder.
            if next.starts_with("/proc") || next.starts_with("/dev/fd") || next == Path::new("/dev/stdin") {
                return Ok(());
            }
            let found = match next.symlink_metadata() {
                Err(error) if error.kind() == io::ErrorKind::NotFound => None,
                found => Some(found.on("look at", &next)?),
            };
            if found.as_ref().is_some_and(|file| file.file_type().is_char_device()) {
                return Ok(());
            }
            let leads_on = found.as_ref().is_some_and(|file| file.is_dir() || file.is_symlink());
            // An editor may replace a link to a file with the file, so such a link is guarded too.
            if !leads_on || (rest.is_empty() && !is_folder) {
                self.guarded.entry(folder.clone()).or_default().insert(name);
            }
            let Some(file) = found else { return Ok(()) };
            if !leads_on {
                self.files.insert(next, (FileId::of(&file), file.nlink()));
                return Ok(());
            }
            self.steps.insert(next.clone(), FileId::of(&file));
            if file.is_dir() {
                folder = next;
            } else if links < MAX_LINKS {
                links += 1;
                rest.extend(reversed(&next.read_link().on("follow", &next)?));
            } else {
                return Err(Errno::ELOOP).on("follow", path);
            }
        }
        if is_folder {
            self.hidden.insert(folder);
        }
        Ok(())
    }

    /// The folders whose entries a child gets one by one.
    pub fn fixed_folders(&self, mechanism: Mechanism) -> BTreeSet<PathBuf> {
        match mechanism {
            Mechanism::None => BTreeSet::new(),
            Mechanism::Namespaces => self.guarded.keys().cloned().collect(),
            // A grant on a folder reaches all below it, so no folder above a protected path can have one.
            Mechanism::Landlock => {
                let parents = self.steps.keys().chain(&self.masked).filter_map(|path| path.parent());
                let lowest = parents.chain(self.guarded.keys().map(PathBuf::as_path));
                lowest.flat_map(Path::ancestors).map(Path::to_owned).collect()
            }
        }
    }

    /// Whether `path` lies in a protected folder, and outside the child's own.
    pub fn hides(&self, path: &Path, data_dir: Option<&Path>) -> bool {
        self.hidden.iter().any(|hidden| path.starts_with(hidden))
            && data_dir.is_none_or(|own| !path.starts_with(own))
    }

    /// Parts a folder's entries into those that a child may use and those that it may not.
    pub fn list(&self, folder: &Path) -> Result<Listing, Error> {
        let mut listing = Listing::default();
        let entries = match folder.read_dir() {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return Ok(listing),
            entries => entries.on("list", folder)?,
        };
        for entry in entries {
            let entry = entry.on("list", folder)?;
            let (name, Ok(file)) = (entry.file_name(), entry.metadata()) else { continue };
            let path = folder.join(&name);
            if self.guards(folder, &name, file.is_dir())
                || self.hidden.contains(&path)
                || self.masked.contains(&path)
            {
                listing.withheld.insert(FileId::of(&file));
            } else {
                listing.shown.insert(name, FileId::of(&file));
            }
            if listing.shown.len() > MAX_ENTRIES {
                return Err(Error::CrowdedFolder { folder: folder.to_owned(), limit: MAX_ENTRIES });
            }
        }
        listing.withheld.extend(self.files.values().map(|(id, _)| *id));
        listing.shown.retain(|_, id| !listing.withheld.contains(id));
        Ok(listing)
    }

    fn guards(&self, folder: &Path, name: &OsStr, is_folder: bool) -> bool {
        let is_copy = |of: &OsString| copies::is_named_after(&name.to_string_lossy(), &of.to_string_lossy());
        self.guarded
            .get(folder)
            .is_some_and(|names| names.contains(name) || (!is_folder && names.iter().any(is_copy)))
    }
}

/// Root, or a member of the group `disk`, could read any file from the raw device.
fn readable_disks() -> impl Iterator<Item = PathBuf> {
    let devices = ["/dev", "/dev/mapper"].into_iter().flat_map(std::fs::read_dir).flatten().flatten();
    devices
        .filter(|device| device.file_type().is_ok_and(|kind| kind.is_block_device()))
        .map(|disk| disk.path())
        .filter(|disk| access(disk, AccessFlags::R_OK).is_ok())
}
