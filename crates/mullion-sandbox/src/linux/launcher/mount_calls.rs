//! The few kinds of mount that a launcher makes.

use std::io;
use std::path::{Path, PathBuf};

use nix::mount::{MsFlags, mount};
use nix::sys::stat::{Mode, SFlag, mknod};

use crate::platform::files::{Context, Handle};

const NONE: Option<&str> = None;

/// Mounts an empty folder in memory, and gives it.
pub(super) fn mount_empty(target: &Path, mode: u32) -> io::Result<Handle> {
    let options = format!("mode={:o}", mode & 0o7777);
    let flags = MsFlags::MS_NOSUID | MsFlags::MS_NODEV;
    mount(Some("mullion"), target, Some("tmpfs"), flags, Some(options.as_str())).on("mount on", target)?;
    Handle::to(&topmost(target))
}

/// Shows `source`, with all that is mounted in it, at `target` too.
pub(super) fn bind(source: &Path, target: &Path) -> io::Result<()> {
    mount(Some(source), target, NONE, MsFlags::MS_BIND | MsFlags::MS_REC, NONE).on("mount on", target)
}

/// Gives the new mount. What is mounted in it later can still be written.
pub(super) fn bind_read_only(source: &Path, target: &Path) -> io::Result<Handle> {
    bind(source, target)?;
    let bound = Handle::to(&topmost(target))?;
    let kept = MsFlags::MS_NOSUID | MsFlags::MS_NODEV | MsFlags::MS_NOEXEC;
    set_flags(&bound.path(), MsFlags::MS_REMOUNT | MsFlags::MS_BIND | MsFlags::MS_RDONLY | kept)?;
    Ok(bound)
}

pub(super) fn set_flags(target: &Path, flags: MsFlags) -> io::Result<()> {
    mount(NONE, target, NONE, flags, NONE).on("change the mount at", target)
}

/// Shows `target` with its changes kept in `scratch`, which is empty.
pub(super) fn overlay(target: &Path, scratch: &Path) -> io::Result<()> {
    let (lower, scratch) = (Handle::to(target)?, mount_empty(scratch, 0o700)?);
    let [upper, work] = ["upper", "work"].map(|name| scratch.path().join(name));
    std::fs::create_dir(&upper)?;
    std::fs::create_dir(&work)?;
    let options = format!(
        "lowerdir={},upperdir={},workdir={},userxattr",
        lower.path().display(),
        upper.display(),
        work.display()
    );
    mount(Some("mullion"), target, Some("overlay"), MsFlags::empty(), Some(options.as_str()))
        .on("overlay", target)
}

/// Makes a socket, which not even root can open. An empty file would be read as if it were the real one.
pub(super) fn make_stub(path: &Path) -> io::Result<()> {
    mknod(path, SFlag::S_IFSOCK, Mode::empty(), 0).on("make", path)
}

/// A walk starts under whatever is mounted on `/`, and only `..` leads up into it.
fn topmost(path: &Path) -> PathBuf {
    if path.parent().is_some() { path.to_owned() } else { path.join("..") }
}
