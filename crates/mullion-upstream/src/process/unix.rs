//! A child in a process group of its own.

use std::ffi::{OsStr, OsString};
use std::io;
use std::process::{ExitStatus, Stdio};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};

use crate::settings::Settings;

/// Runs in the child's group, reading a pipe that closes however the gateway dies, and then ends the group.
/// While it lives the group's number cannot pass to another, so a late signal reaches no stranger.
const WATCHDOG: &str = "trap '' HUP INT TERM; read -r _; kill -s TERM 0; sleep 1; kill -s KILL 0";

pub(super) fn locate(program: &OsStr, _settings: &Settings) -> OsString {
    program.to_owned()
}

pub(super) struct Family {
    child: Child,
    watchdog: Option<Child>,
    /// None once it has been killed.
    group: Option<Pid>,
}

impl Family {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        let child = command.process_group(0).kill_on_drop(true).spawn()?;
        let group = child.id().and_then(|id| i32::try_from(id).ok());
        let watchdog = group.and_then(|group| {
            let mut shell = Command::new("/bin/sh");
            shell
                .args(["-c", WATCHDOG, "mullion-watchdog"])
                .env_clear()
                .current_dir("/")
                .process_group(group);
            let spawned = shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
            spawned.inspect_err(|error| tracing::debug!("a child runs without a watchdog: {error}")).ok()
        });
        Ok(Self { child, watchdog, group: group.map(Pid::from_raw) })
    }

    pub fn take_pipes(&mut self) -> (Option<ChildStdin>, Option<ChildStdout>, Option<ChildStderr>) {
        (self.child.stdin.take(), self.child.stdout.take(), self.child.stderr.take())
    }

    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.child.wait().await
    }

    pub fn terminate(&mut self) {
        signal(self.group, Signal::SIGTERM);
    }

    pub async fn kill(&mut self) {
        signal(self.group.take(), Signal::SIGKILL);
        let _ = self.child.kill().await;
        if let Some(watchdog) = &mut self.watchdog {
            let _ = watchdog.wait().await;
        }
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        signal(self.group.take(), Signal::SIGKILL);
    }
}

fn signal(group: Option<Pid>, signal: Signal) {
    if let Some(group) = group {
        let _ = killpg(group, signal);
    }
}
