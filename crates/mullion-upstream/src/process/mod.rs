//! A child process and its descendants.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;
#[cfg(unix)]
mod strays;

use std::ffi::{OsStr, OsString};
use std::io;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use self::platform::Family;
use crate::journal::{Journal, MAX_READ_BYTES};
use crate::settings::Settings;

/// What a child needs to find its programs, its files and the network. The rest may hold the gateway's secrets.
#[rustfmt::skip]
const INHERITED: &[&str] = &[
    "HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER",
    "NODE_EXTRA_CA_CERTS", "SSL_CERT_DIR", "SSL_CERT_FILE",
    "APPDATA", "COMSPEC", "HOMEDRIVE", "HOMEPATH", "LOCALAPPDATA", "PATHEXT", "PROCESSOR_ARCHITECTURE",
    "PROGRAMFILES", "SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "TMP", "USERNAME", "USERPROFILE",
];

const AFTER_CLOSING: Duration = Duration::from_millis(700);
const AFTER_TERMINATING: Duration = Duration::from_millis(800);
const AFTER_KILLING: Duration = Duration::from_millis(500);
/// How long the last words of a process that has ended are waited for.
const LAST_WORDS: Duration = Duration::from_millis(200);

/// Dropping it kills the child and its descendants.
pub(crate) struct Process {
    family: Family,
    /// The latest line of standard error. It closes when the last descendant lets go of that.
    stderr: watch::Receiver<String>,
    _reader: AbortOnDropHandle<()>,
}

impl Process {
    pub fn spawn(
        program: &OsStr,
        settings: &Settings,
        journal: &Arc<Journal>,
    ) -> Result<(Self, ChildStdout, ChildStdin), String> {
        if let Some(folder) = settings.cwd.as_ref().filter(|folder| !folder.is_dir()) {
            return Err(format!("its folder `{}` does not exist", folder.display()));
        }
        let inherited: Vec<_> = match &settings.inherit_env_except {
            Some(except) => std::env::vars_os().filter(|(name, _)| !except.contains(name)).collect(),
            None => INHERITED
                .iter()
                .filter_map(|name| Some((OsString::from(name), std::env::var_os(name)?)))
                .collect(),
        };
        let mut command = Command::new(platform::locate(program, settings));
        command
            .args(&settings.args)
            .env_clear()
            .envs(inherited.into_iter().chain(settings.env.iter().cloned()));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        if let Some(folder) = &settings.cwd {
            command.current_dir(folder);
        }
        let mut family = Family::spawn(command).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => {
                let help =
                    if program.to_string_lossy().contains(' ') { "; its arguments go in `args`" } else { "" };
                format!("the command `{}` was not found{help}", program.display())
            }
            _ => format!("the command `{}` cannot be run: {error}", program.display()),
        })?;
        let (Some(input), Some(output), Some(errors)) = family.take_pipes() else {
            return Err("its standard streams could not be opened".to_owned());
        };
        let (latest, stderr) = watch::channel(String::new());
        let reader = tokio::spawn(read_stderr(errors, journal.clone(), latest));
        Ok((Self { family, stderr, _reader: AbortOnDropHandle::new(reader) }, output, input))
    }

    /// Resolves a little after the child itself has ended, when what it wrote has been read.
    ///
    /// Its descendants are told to go at once: one that held the pipes open would hide the end from the reader.
    pub async fn ended(&mut self) {
        self.exited().await;
        self.family.terminate();
        tokio::time::sleep(LAST_WORDS).await;
    }

    /// To be called before its input is closed, since the descendants of a child that has ended cannot be found.
    pub fn note_descendants(&mut self) {
        #[cfg(unix)]
        self.family.survey();
    }

    async fn exited(&mut self) {
        let _ = self.family.wait().await;
    }

    /// How the child ended and what it said last, if it has ended or is just about to.
    pub async fn obituary(&mut self) -> Option<String> {
        let status = timeout(LAST_WORDS, self.family.wait()).await.ok()?.ok()?;
        let _ = timeout(LAST_WORDS, self.all_gone()).await;
        Some(match self.stderr.borrow().as_str() {
            "" => format!("it ended ({status})"),
            last => format!("it ended ({status}) after writing: {last}"),
        })
    }

    /// Ends the child and its descendants, as gently as they allow. Its input has been closed.
    pub async fn stop(mut self) {
        let _ = timeout(AFTER_CLOSING, self.exited()).await;
        self.family.terminate();
        let _ = timeout(AFTER_TERMINATING, self.all_gone()).await;
        let _ = timeout(AFTER_KILLING, self.family.kill()).await;
    }

    async fn all_gone(&mut self) {
        self.exited().await;
        while self.stderr.changed().await.is_ok() {}
    }
}

async fn read_stderr(stderr: ChildStderr, journal: Arc<Journal>, latest: watch::Sender<String>) {
    let mut reader = BufReader::new(stderr);
    let mut line = Vec::new();
    let mut begins_line = true;
    while let Ok(1..) = (&mut reader).take(MAX_READ_BYTES as u64).read_until(b'\n', &mut line).await {
        if begins_line && !line.trim_ascii().is_empty() {
            latest.send_replace(journal.stderr(&String::from_utf8_lossy(&line)));
        }
        begins_line = line.ends_with(b"\n");
        line.clear();
        tokio::task::consume_budget().await;
    }
}
