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

use super::strays::Lineage;
use crate::settings::Settings;

/// Runs in the child's group, reading a pipe that closes however the gateway dies. It then ends the group, and the
/// strays that the last line named. While it lives the group's number cannot pass to another, so a late signal
/// reaches no stranger.
const WATCHDOG: &str = "trap '' HUP INT TERM; while read -r line; do strays=$line; done; \
    kill -s TERM $strays 0; sleep 1; kill -s KILL $strays 0";
const SURVEY_EVERY: Duration = Duration::from_secs(1);

pub(super) fn locate(program: &OsStr, _settings: &Settings) -> OsString {
    program.to_owned()
}

pub(super) struct Family {
    child: Child,
    watchdog: Option<Watchdog>,
    /// None once it has been killed.
    group: Option<(Pid, Lineage)>,
}

struct Watchdog {
    shell: Child,
    /// It does not block, so a watchdog that was stopped holds nothing up.
    input: std::fs::File,
    told: Vec<i32>,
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
        Ok(Self { shell, input: input.into_nonblocking_fd()?.into(), told: Vec::new() })
    }

    fn tell(&mut self, strays: &[i32]) {
        let line = || strays.iter().map(i32::to_string).collect::<Vec<_>>().join(" ") + "\n";
        if self.told != strays && self.input.write_all(line().as_bytes()).is_ok() {
            self.told = strays.to_vec();
        }
    }
}

impl Family {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        let child = command.process_group(0).kill_on_drop(true).spawn()?;
        let group = child.id().and_then(|id| i32::try_from(id).ok());
        let watchdog = group.and_then(|group| {
            let spawned = Watchdog::spawn(group);
            spawned.inspect_err(|error| tracing::debug!("a child runs without a watchdog: {error}")).ok()
        });
        Ok(Self { child, watchdog, group: group.map(|group| (Pid::from_raw(group), Lineage::of(group))) })
    }

    pub fn take_pipes(&mut self) -> (Option<ChildStdin>, Option<ChildStdout>, Option<ChildStderr>) {
        (self.child.stdin.take(), self.child.stdout.take(), self.child.stderr.take())
    }

    /// Waits for the child, and meanwhile keeps track of its descendants.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        loop {
            self.survey();
            if let Ok(status) = timeout(SURVEY_EVERY, self.child.wait()).await {
                return status;
            }
        }
    }

    /// Notes the descendants while they can still be traced to the child, and gives those outside its group.
    pub fn survey(&mut self) -> Vec<i32> {
        let strays = self.group.as_mut().map(|(_, lineage)| lineage.strays()).unwrap_or_default();
        if let Some(watchdog) = &mut self.watchdog {
            watchdog.tell(&strays);
        }
        strays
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
        for stray in self.survey() {
            let _ = kill(Pid::from_raw(stray), signal);
        }
        if let Some((group, _)) = self.group {
            let _ = killpg(group, signal);
        }
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        self.signal(Signal::SIGKILL);
    }
}
