//! Arranging a child's own mount namespace.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use nix::mount::MsFlags;
use nix::sched::{CloneFlags, setns};
use nix::unistd::geteuid;

use super::covers::Mounted;
use super::mount_calls::{bind, bind_read_only, make_stub, mount_empty, overlay, set_flags};
use crate::platform::files::{Context, Handle};
use crate::platform::protocol::{Mounts, SandboxRules};

/// The system's later mounts still arrive, and ours stay here.
pub(super) fn stop_propagation() -> io::Result<()> {
    set_flags(Path::new("/"), MsFlags::MS_SLAVE | MsFlags::MS_REC)
}

pub(super) fn try_mounting() -> io::Result<()> {
    let target = Path::new("/dev");
    bind_read_only(&mount_empty(target, 0o700)?.path(), target).map(drop)
}

pub(super) fn apply(plan: &Mounts) -> io::Result<Vec<Mounted>> {
    let real = plan.covers.iter().map(|cover| {
        let replaced = || io::Error::other(format!("{} has just been replaced", cover.path.display()));
        Handle::to_expected(&cover.path, cover.id).ok_or_else(replaced)
    });
    let real = real.collect::<io::Result<Vec<_>>>()?;
    if geteuid().is_root() {
        // Root could have the kernel run a program outside, such as the one in `core_pattern`.
        let settings = Path::new("/proc/sys");
        bind_read_only(settings, settings)?;
    }
    if let Some(first) = plan.covers.first() {
        mask_and_pin(plan, &first.path)?;
    }
    let mut mounted = Vec::new();
    for (cover, real) in plan.covers.iter().zip(real) {
        mounted.push(Mounted::over(real, cover)?);
        if cover.path.parent().is_none() {
            // Entering a namespace, even one's own, moves the root to what is mounted there.
            setns(File::open("/proc/self/ns/mnt")?, CloneFlags::CLONE_NEWNS)?;
        }
    }
    Ok(mounted)
}

/// Works in a scratch folder at `scratch_at`, which a cover then buries.
///
/// A mount point cannot be renamed or removed, whichever copy of the tree it is mounted in. So the pins are mounted
/// in a copy, and in the tree that the child uses a file can still be moved across them.
fn mask_and_pin(plan: &Mounts, scratch_at: &Path) -> io::Result<()> {
    let masked: Vec<_> = plan.masks.iter().filter_map(|path| Handle::to_entry(path).ok()).collect();
    let scratch = mount_empty(scratch_at, 0o700)?;
    let [stub, empty, copy] = ["stub", "empty", "copy"].map(|name| scratch.path().join(name));
    make_stub(&stub)?;
    masked.iter().try_for_each(|file| bind(&stub, &file.path()))?;

    fs::create_dir(&empty)?;
    fs::create_dir(&copy)?;
    // So the copy has the real folder where the scratch folder is.
    set_flags(&scratch.path(), MsFlags::MS_UNBINDABLE)?;
    bind(Path::new("/"), &copy)?;
    set_flags(&scratch.path(), MsFlags::MS_PRIVATE)?;
    for pin in plan.pins.iter().rev() {
        let point = Handle::to_entry(&copy.join(pin.strip_prefix("/").unwrap_or(pin)))?;
        bind(if point.metadata()?.is_dir() { &empty } else { &stub }, &point.path()).on("pin", pin)?;
    }
    Ok(())
}

/// Gives a sandboxed child its own version of the folders that it needs to write, and that others use too.
///
/// The caches that could not be overlaid stay in `sandbox.caches`.
pub(super) fn isolate_shared_folders(sandbox: &mut SandboxRules) {
    let shared_memory = Path::new("/dev/shm");
    let is_named = sandbox.read.iter().chain(&sandbox.write).any(|path| path.starts_with(shared_memory));
    if !is_named && mount_empty(shared_memory, 0o1777).is_ok() {
        sandbox.write.push(shared_memory.to_owned());
    }
    sandbox.caches.retain(|cache| {
        let scratch = sandbox.temp.join(format!(".{}", cache.variable));
        let is_overlaid = fs::create_dir(&scratch).and_then(|()| overlay(&cache.path, &scratch)).is_ok();
        sandbox.write.extend(is_overlaid.then(|| cache.path.clone()));
        !is_overlaid
    });
}
