//! A child in a job object, which the system ends when the gateway's handle to it closes.

use std::ffi::{OsStr, OsString};
use std::io;
use std::process::ExitStatus;

use process_wrap::tokio::{ChildWrapper, CommandWrap, JobObject, KillOnDrop};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};

use crate::settings::Settings;

/// Finds `npx.cmd` for `npx`, as a shell would.
pub(super) fn locate(program: &OsStr, settings: &Settings) -> OsString {
    let configured = settings.env.iter().rfind(|(name, _)| name.eq_ignore_ascii_case("PATH"));
    let path = configured.map(|(_, path)| path.clone()).or_else(|| std::env::var_os("PATH"));
    let folder = settings.cwd.clone().or_else(|| std::env::current_dir().ok()).unwrap_or_default();
    which::which_in(program, path, folder).map_or_else(|_| program.to_owned(), Into::into)
}

pub(super) struct ProcessTree(Box<dyn ChildWrapper>);

impl ProcessTree {
    pub fn spawn(command: Command) -> io::Result<Self> {
        CommandWrap::from(command).wrap(KillOnDrop).wrap(JobObject).spawn().map(Self)
    }

    pub fn id(&self) -> Option<u32> {
        self.0.id()
    }

    pub fn take_pipes(&mut self) -> (Option<ChildStdin>, Option<ChildStdout>, Option<ChildStderr>) {
        (self.0.stdin().take(), self.0.stdout().take(), self.0.stderr().take())
    }

    /// Waits for the child alone, where the job would wait for its descendants too.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.0.inner_mut().wait().await
    }

    /// There is no gentler way.
    pub fn terminate(&mut self) {
        let _ = self.0.start_kill();
    }

    pub async fn kill(&mut self) {
        self.terminate();
        let _ = self.wait().await;
    }
}
