//! A child in a process group of its own.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use tokio::net::unix::pipe;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

use super::descendants::Descendants;
use crate::settings::Settings;

/// Runs in the child's group, reading a pipe that closes however the gateway dies. It then ends the group, and the
/// detached descendants that the last line named. While it lives the group's number cannot be reused, so a late
/// signal reaches no other process. It is not confined, but a confined child cannot trace it or write to its pipe.
const WATCHDOG: &str = "trap '' HUP INT TERM; while read -r line; do detached=$line; done; \
    kill -s TERM $detached 0; sleep 1; kill -s KILL $detached 0";
const SCAN_INTERVAL: Duration = Duration::from_secs(1);

pub(super) fn locate(program: &OsStr, _settings: &Settings) -> OsString {
    program.to_owned()
}

pub(super) struct ProcessTree {
    child: Child,
    watchdog: Option<Watchdog>,
    /// None once it has been killed.
    group: Option<(Pid, Descendants)>,
}

struct Watchdog {
    shell: Child,
    /// It does not block, so a watchdog that was stopped holds nothing up.
    input: std::fs::File,
    reported: Vec<i32>,
}

impl Watchdog {
    fn spawn(group: i32) -> io::Result<Self> {
        let (input, output) = pipe::pipe()?;
        let shell = Command::new("/bin/sh")
            .args(["-c", WATCHDOG, "mullion-watchdog"])
            .env_clear()
            .current_dir("/")
            .process_group(group)
            .stdin(output.into_blocking_fd()?)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self { shell, input: input.into_nonblocking_fd()?.into(), reported: Vec::new() })
    }

    fn report(&mut self, detached: &[i32]) {
        let line = || detached.iter().map(i32::to_string).collect::<Vec<_>>().join(" ") + "\n";
        if self.reported != detached && self.input.write_all(line().as_bytes()).is_ok() {
            self.reported = detached.to_vec();
        }
    }
}

impl ProcessTree {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        let child = command.process_group(0).kill_on_drop(true).spawn()?;
        let group = child.id().and_then(|id| i32::try_from(id).ok());
        let watchdog = group.and_then(|group| {
            let spawned = Watchdog::spawn(group);
            spawned.inspect_err(|error| tracing::debug!("a child runs without a watchdog: {error}")).ok()
        });
        Ok(Self { child, watchdog, group: group.map(|group| (Pid::from_raw(group), Descendants::of(group))) })
    }

    pub fn id(&self) -> Option<u32> {
        self.child.id()
    }

    pub fn take_pipes(&mut self) -> (Option<ChildStdin>, Option<ChildStdout>, Option<ChildStderr>) {
        (self.child.stdin.take(), self.child.stdout.take(), self.child.stderr.take())
    }

    /// Waits for the child, and meanwhile keeps track of its descendants.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        loop {
            self.scan_descendants();
            if let Ok(status) = timeout(SCAN_INTERVAL, self.child.wait()).await {
                return status;
            }
        }
    }

    /// Notes the descendants while they can still be traced to the child, and gives those outside its group.
    pub fn scan_descendants(&mut self) -> Vec<i32> {
        let detached =
            self.group.as_mut().map(|(_, descendants)| descendants.find_detached()).unwrap_or_default();
        if let Some(watchdog) = &mut self.watchdog {
            watchdog.report(&detached);
        }
        detached
    }

    pub fn terminate(&mut self) {
        self.signal(Signal::SIGTERM);
    }

    pub async fn kill(&mut self) {
        self.signal(Signal::SIGKILL);
        self.group = None;
        let _ = self.child.kill().await;
        if let Some(watchdog) = &mut self.watchdog {
            let _ = watchdog.shell.wait().await;
        }
    }

    fn signal(&mut self, signal: Signal) {
        for pid in self.scan_descendants() {
            let _ = kill(Pid::from_raw(pid), signal);
        }
        if let Some((group, _)) = self.group {
            let _ = killpg(group, signal);
        }
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        self.signal(Signal::SIGKILL);
    }
}
