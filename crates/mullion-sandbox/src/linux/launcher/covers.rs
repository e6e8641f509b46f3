//! A read-only folder that is mounted over a real one, with the real one's other entries mounted into it.
//!
//! A mount over a protected file itself would be dropped when an editor replaces the file, and would not hide the
//! files that are made later. A cover shows only what it has been given.

use std::ffi::{OsStr, OsString};
use std::fs::{self, OpenOptions};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, symlink};
use std::path::Path;

use nix::errno::Errno;
use nix::mount::{MntFlags, umount2};

use super::mount_calls::{bind, bind_read_only, make_stub, mount_empty};
use crate::platform::files::{Context, FileId, Handle};
use crate::platform::protocol::{Changes, Cover, CoverDescriptors, NamedFile};

pub(super) struct Mounted {
    pub real: Handle,
    /// The cover through a mount that lies under the visible one.
    pub writable: Handle,
    pub visible: Handle,
}

impl Mounted {
    pub fn over(real: Handle, cover: &Cover) -> io::Result<Self> {
        let writable = mount_empty(&cover.path, real.metadata()?.mode())?;
        let visible = bind_read_only(&writable.path(), &cover.path)?;
        let mounted = Self { real, writable, visible };
        for NamedFile(name, id) in &cover.shown {
            mounted.show(name, *id).on("show", &cover.path.join(name))?;
        }
        for name in &cover.stubs {
            make_stub(&mounted.writable.path().join(name))?;
        }
        if let Some(own) = &cover.data_dir {
            fs::create_dir_all(mounted.writable.path().join(own))?;
            bind(&mounted.real.path().join(own), &mounted.visible.path().join(own))?;
        }
        Ok(mounted)
    }

    pub fn descriptors(&self) -> CoverDescriptors {
        CoverDescriptors { real: self.real.descriptor(), writable: self.writable.descriptor() }
    }

    /// Stops at a revoked entry that the child has open, and gives its name.
    pub fn change<'a>(&self, changes: &'a Changes) -> io::Result<Option<&'a OsString>> {
        for name in &changes.revoked {
            if umount2(&self.visible.path().join(name), MntFlags::UMOUNT_NOFOLLOW) == Err(Errno::EBUSY) {
                return Ok(Some(name));
            }
        }
        let added = changes.added.iter().map(|NamedFile(name, _)| name);
        for name in changes.revoked.iter().chain(&changes.removed).chain(added) {
            self.hide(name).on("hide", &changes.path.join(name))?;
        }
        for NamedFile(name, id) in &changes.added {
            self.show(name, *id).on("show", &changes.path.join(name))?;
        }
        Ok(None)
    }

    /// An entry that has changed since it was listed is left for the next update.
    fn show(&self, name: &OsStr, id: FileId) -> io::Result<()> {
        let Some(source) = Handle::to_expected(&self.real.path().join(name), id) else { return Ok(()) };
        let (kind, point) = (source.metadata()?.file_type(), self.writable.path().join(name));
        if kind.is_symlink() {
            return symlink(nix::fcntl::readlinkat(source.file(), "")?, point);
        } else if kind.is_dir() {
            fs::create_dir(point)?;
        } else {
            OpenOptions::new().write(true).create_new(true).mode(0o000).open(point)?;
        }
        match bind(&source.path(), &self.visible.path().join(name)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => self.hide(name),
            bound => bound,
        }
    }

    fn hide(&self, name: &OsStr) -> io::Result<()> {
        while umount2(&self.visible.path().join(name), MntFlags::MNT_DETACH | MntFlags::UMOUNT_NOFOLLOW)
            .is_ok()
        {}
        remove(&self.writable.path().join(name))
    }
}

fn remove(point: &Path) -> io::Result<()> {
    match point.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir(point),
        Ok(_) => fs::remove_file(point),
        Err(_) => Ok(()),
    }
}
