//! The gateway's hold on a running child's mounts.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpgid};

use crate::Error;
use crate::platform::files::Handle;
use crate::platform::protocol::{Changes, CoverDescriptors, Reply, Request, Update, encode, launcher};

/// Processes may fork while they are being killed, so they are looked for again, up to this many times.
const MAX_SWEEPS: usize = 16;

/// Dropping it kills every process in them.
pub(in crate::platform) struct Namespaces {
    /// The child's, so that an updater ends with it.
    process_group: Option<i32>,
    user: File,
    mount: File,
    covers: BTreeMap<PathBuf, Cover>,
}

struct Cover {
    real: Handle,
    writable: Handle,
}

impl Namespaces {
    /// Takes hold of what the launcher `pid` has made, while it waits.
    pub fn of(pid: u32, covers: impl Iterator<Item = (PathBuf, CoverDescriptors)>) -> io::Result<Self> {
        let covers = covers.map(|(path, CoverDescriptors { real, writable })| {
            Ok((
                path,
                Cover {
                    real: Handle::from_process(pid, real)?,
                    writable: Handle::from_process(pid, writable)?,
                },
            ))
        });
        let group = i32::try_from(pid).ok().and_then(|pid| getpgid(Some(Pid::from_raw(pid))).ok());
        Ok(Self {
            process_group: group.map(Pid::as_raw),
            user: File::open(format!("/proc/{pid}/ns/user"))?,
            mount: File::open(format!("/proc/{pid}/ns/mnt"))?,
            covers: covers.collect::<io::Result<_>>()?,
        })
    }

    /// Has a launcher make the changes, since a process with threads cannot enter a user namespace.
    pub fn update(&self, changes: Vec<Changes>) -> Result<(), Error> {
        let covers = changes.into_iter().filter_map(|changes| {
            let Cover { real, writable } = self.covers.get(&changes.path)?;
            Some((CoverDescriptors { real: real.descriptor(), writable: writable.descriptor() }, changes))
        });
        let request = encode(&Request::Update(Update {
            gateway: std::process::id(),
            user_namespace: self.user.as_raw_fd(),
            mount_namespace: self.mount.as_raw_fd(),
            covers: covers.collect(),
        }))?;
        let mut command = launcher();
        if let Some(group) = self.process_group {
            command.process_group(group);
        }
        let mut updater = command.stderr(Stdio::null()).spawn()?;
        let sent = updater.stdin.take().map(|mut input| input.write_all(&request));
        let output = updater.wait_with_output()?.stdout;
        sent.transpose()?;
        match output.split(|byte| *byte == b'\n').find_map(|line| serde_json::from_slice(line).ok()) {
            Some(Reply::Updated) => Ok(()),
            Some(Reply::InUse(path)) => Err(Error::Outdated(path)),
            Some(other) => Err(other.into_error().into()),
            None => Err(io::Error::other("the launcher ended without an answer").into()),
        }
    }
}

/// A daemon that the child started may have left its group and lost its parent, but it cannot leave the mount
/// namespace. It must not live on with a view that is no longer kept up to date.
impl Drop for Namespaces {
    fn drop(&mut self) {
        let Ok(own) = self.mount.metadata().map(|namespace| namespace.ino()) else { return };
        let is_inside =
            |pid: &i32| fs::metadata(format!("/proc/{pid}/ns/mnt")).is_ok_and(|it| it.ino() == own);
        let mut killed = HashSet::new();
        for _ in 0..MAX_SWEEPS {
            let before = killed.len();
            let names = fs::read_dir("/proc").into_iter().flatten().flatten().map(|entry| entry.file_name());
            for pid in names.filter_map(|name| name.to_str()?.parse().ok()).filter(is_inside) {
                let _ = kill(Pid::from_raw(pid), Signal::SIGKILL);
                killed.insert(pid);
            }
            if killed.len() == before {
                break;
            }
        }
    }
}
