//! System calls that a child may not make.

use std::collections::BTreeMap;
use std::io;

use nix::libc;
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

/// These are too new for `libc`. The numbers are the same on every architecture.
const SYS_OPEN_TREE_ATTR: libc::c_long = 467;
const UNSHARE_EMPTY_MNTNS: u64 = 0x0010_0000;
/// Set in the number of a call through x86-64's second interface, x32.
const X32_BIT: i64 = 0x4000_0000;

/// Keeps the child in its mount namespace. From another one it could rename the folders that this one pins.
///
/// It can still make the user, pid and network namespaces that a browser's sandbox is built from.
pub(super) fn keep_mounts() -> io::Result<()> {
    let with_flag = |flag: u64| rule([(0, SeccompCmpOp::MaskedEq(flag), flag)]);
    let new_namespace = libc::CLONE_NEWNS as u64;
    refuse(
        libc::EPERM,
        [
            (libc::SYS_clone, vec![with_flag(new_namespace)?]),
            (libc::SYS_unshare, vec![with_flag(new_namespace)?, with_flag(UNSHARE_EMPTY_MNTNS)?]),
            (libc::SYS_setns, Vec::new()),
        ],
    )?;
    // A filter cannot see `clone3`'s flags. Told that these are missing, programs use the older calls.
    refuse(
        libc::ENOSYS,
        [libc::SYS_clone3, libc::SYS_open_tree, SYS_OPEN_TREE_ATTR].map(|call| (call, Vec::new())),
    )
}

/// Leaves Unix sockets, which programs use among their own processes, and netlink, which lists interfaces.
pub(super) fn deny_network() -> io::Result<()> {
    let is_networked =
        rule([libc::AF_UNIX, libc::AF_NETLINK].map(|family| (0, SeccompCmpOp::Ne, family as u64)))?;
    // A ring can make a socket with no system call of its own.
    refuse(libc::EACCES, [(libc::SYS_socket, vec![is_networked]), (libc::SYS_io_uring_setup, Vec::new())])
}

/// Matches when each of these arguments compares so.
fn rule<const N: usize>(conditions: [(u8, SeccompCmpOp, u64); N]) -> io::Result<SeccompRule> {
    let conditions = conditions
        .map(|(index, how, value)| SeccompCondition::new(index, SeccompCmpArgLen::Dword, how, value));
    conditions.into_iter().collect::<Result<_, _>>().and_then(SeccompRule::new).map_err(io::Error::other)
}

/// Fails each call that matches one of its rules, or has none.
fn refuse(errno: i32, calls: impl IntoIterator<Item = (libc::c_long, Vec<SeccompRule>)>) -> io::Result<()> {
    let mut rules = BTreeMap::new();
    for (call, conditions) in calls {
        #[allow(clippy::useless_conversion, reason = "a `long` has 32 bits on some systems")]
        let call = i64::from(call);
        rules.extend(cfg!(target_arch = "x86_64").then(|| (call | X32_BIT, conditions.clone())));
        rules.insert(call, conditions);
    }
    let compile = || -> Result<BpfProgram, BackendError> {
        let refusal = SeccompAction::Errno(errno.unsigned_abs());
        SeccompFilter::new(rules, SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into()?)?
            .try_into()
    };
    seccompiler::apply_filter(&compile().map_err(io::Error::other)?).map_err(io::Error::other)
}
