//! Taking from a child of root the powers that would undo its confinement.

use std::io;

use caps::Capability::*;
use caps::{CapSet, Capability, CapsHashSet};

/// These mount, read another process or the kernel, or reach a file without its path.
const DROPPED: [Capability; 10] = [
    CAP_BPF,
    CAP_CHECKPOINT_RESTORE,
    CAP_DAC_READ_SEARCH,
    CAP_MKNOD,
    CAP_PERFMON,
    CAP_SYS_ADMIN,
    CAP_SYS_BOOT,
    CAP_SYS_MODULE,
    CAP_SYS_PTRACE,
    CAP_SYS_RAWIO,
];

/// To be asked before a user namespace is made, which gives every capability.
pub(super) fn to_keep() -> io::Result<CapsHashSet> {
    let mut kept = caps::read(None, CapSet::Permitted).map_err(io::Error::other)?;
    kept.retain(|capability| !DROPPED.contains(capability));
    Ok(kept)
}

pub(super) fn restrict_to(kept: &CapsHashSet) -> io::Result<()> {
    // Without this, root would get them all back with the next program.
    nix::sys::prctl::set_no_new_privs()?;
    for set in [CapSet::Inheritable, CapSet::Effective, CapSet::Permitted] {
        let held = caps::read(None, set).map_err(io::Error::other)?;
        caps::set(None, set, &(&held & kept)).map_err(io::Error::other)?;
    }
    Ok(())
}
