//! A child process and its descendants.

#[cfg(unix)]
mod descendants;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;
mod probe_noise;

use std::ffi::{OsStr, OsString};
use std::future::pending;
use std::io;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use mullion_sandbox::{Confinement, Error as SpawnError, Launch, Program, View};
use mullion_wire::background;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use self::platform::ProcessTree;
use self::probe_noise::ProbeNoise;
use crate::diagnostics::{Diagnostics, MAX_READ_BYTES};
use crate::failure::Failure;
use crate::settings::Settings;

/// What a child needs to find its programs, its files and the network. The rest may hold the gateway's secrets.
#[rustfmt::skip]
const INHERITED: &[&str] = &[
    "HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER",
    "NODE_EXTRA_CA_CERTS", "SSL_CERT_DIR", "SSL_CERT_FILE",
    "APPDATA", "COMSPEC", "HOMEDRIVE", "HOMEPATH", "LOCALAPPDATA", "PATHEXT", "PROCESSOR_ARCHITECTURE",
    "PROGRAMFILES", "SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "TMP", "USERNAME", "USERPROFILE",
];

/// How long each step of a stop is given: closing the input, SIGTERM and SIGKILL.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(700);
const TERMINATE_TIMEOUT: Duration = Duration::from_millis(800);
const KILL_TIMEOUT: Duration = Duration::from_millis(500);
/// How long the last output of a process that has ended is waited for.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(200);

/// Dropping it kills the child and its descendants.
pub(crate) struct Process {
    tree: ProcessTree,
    /// `None` if it is not confined.
    confined: Option<(Confinement, Arc<View>)>,
    /// Why it was killed, if its confinement no longer held. That is no fault of its own.
    pub killed_because: Option<String>,
    diagnostics: Arc<Diagnostics>,
    /// The latest line of standard error. It closes when the last descendant lets go of that.
    stderr: watch::Receiver<String>,
    _reader: AbortOnDropHandle<()>,
}

impl Process {
    pub async fn spawn(
        command: &OsStr,
        settings: &Settings,
        diagnostics: &Arc<Diagnostics>,
    ) -> Result<(Self, ChildStdout, ChildStdin), String> {
        if let Some(folder) = settings.cwd.as_ref().filter(|folder| !folder.is_dir()) {
            return Err(format!("its folder `{}` does not exist", folder.display()));
        }
        let program = program(command, settings);
        if let Some(interpreter) = program.missing_interpreter() {
            return Err(no_interpreter(command, &interpreter));
        }
        let spawning = Self::spawn_program(program, settings, diagnostics);
        let spawned = timeout(settings.client.start_timeout, spawning).await;
        spawned.map_err(|_| "it was not confined within its `start_timeout`")?.map_err(|error| match error {
            SpawnError::CannotRun(error) => cannot_run(command, &error),
            other => other.to_string(),
        })
    }

    async fn spawn_program(
        program: Program,
        settings: &Settings,
        diagnostics: &Arc<Diagnostics>,
    ) -> Result<(Self, ChildStdout, ChildStdin), SpawnError> {
        let launch = match &settings.confinement {
            Some(confinement) => confinement.prepare(&program).await?,
            None => None,
        };
        let mut command = launch.as_ref().map_or_else(|| unconfined(program, settings), Launch::command);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut tree = ProcessTree::spawn(command).map_err(SpawnError::CannotRun)?;
        let (Some(pid), (Some(mut input), Some(mut output), Some(errors))) = (tree.id(), tree.take_pipes())
        else {
            return Err(SpawnError::CannotRun(io::ErrorKind::BrokenPipe.into()));
        };
        let (latest, stderr) = watch::channel(String::new());
        let noise = ProbeNoise::new(settings.client.era.get());
        let _reader = AbortOnDropHandle::new(background::spawn(read_stderr(
            errors,
            noise,
            diagnostics.clone(),
            latest,
        )));
        let view = match launch {
            Some(launch) => Some(launch.finish(pid, &mut input, &mut output).await?),
            None => None,
        };
        let confined = settings.confinement.clone().zip(view.map(Arc::new));
        let diagnostics = diagnostics.clone();
        Ok((Self { tree, confined, killed_because: None, diagnostics, stderr, _reader }, output, input))
    }

    /// What it is shown of the file system, if it is confined.
    pub fn view(&self) -> Option<&Arc<View>> {
        self.confined.as_ref().map(|(_, view)| view)
    }

    /// Resolves a little after the child itself has ended, when what it wrote has been read.
    ///
    /// Its descendants are told to go at once: one that held the pipes open would hide the end from the reader.
    /// A child that could reach a protected file is killed.
    pub async fn ended(&mut self) {
        let view = self.view().cloned();
        let outdated = async {
            match &view {
                Some(view) => view.follow().await,
                None => pending().await,
            }
        };
        tokio::select! {
            () = self.exited() => self.tree.terminate(),
            reason = outdated => {
                self.killed_because = Some(reason);
                self.tree.kill().await;
            }
        }
        tokio::time::sleep(DRAIN_TIMEOUT).await;
    }

    /// To be called before its input is closed, since the descendants of a child that has ended cannot be found.
    pub fn note_descendants(&mut self) {
        #[cfg(unix)]
        self.tree.scan_descendants();
    }

    async fn exited(&mut self) {
        let _ = self.tree.wait().await;
    }

    /// Explains a failure. A child that has ended says more than `reason`, which may only be that its pipe closed.
    pub async fn explain(&mut self, reason: String) -> Failure {
        let mut failure = self.describe_exit().await.unwrap_or(reason.into());
        let stderr = self.diagnostics.health().stderr.join("\n");
        if let Some(hint) = self.confined.as_ref().and_then(|(confinement, _)| confinement.hint(&stderr)) {
            failure.stderr.as_mut().unwrap_or(&mut failure.cause).push_str(&format!("; {hint}"));
        }
        failure
    }

    /// How the child ended and what it wrote last, if it has ended or is just about to.
    async fn describe_exit(&mut self) -> Option<Failure> {
        let status = timeout(DRAIN_TIMEOUT, self.tree.wait()).await.ok()?.ok()?;
        let _ = timeout(DRAIN_TIMEOUT, self.all_gone()).await;
        // A tail that was cleared held only the answer to a probe.
        let is_cleared = self.diagnostics.health().stderr.is_empty();
        let stderr = Some(self.stderr.borrow().clone()).filter(|last| !last.is_empty() && !is_cleared);
        Some(Failure { cause: format!("it ended ({status})"), stderr })
    }

    /// Ends the child and its descendants, as gently as they allow. Its input has been closed.
    pub async fn stop(mut self) {
        let _ = timeout(CLOSE_TIMEOUT, self.exited()).await;
        self.tree.terminate();
        let _ = timeout(TERMINATE_TIMEOUT, self.all_gone()).await;
        let _ = timeout(KILL_TIMEOUT, self.tree.kill()).await;
    }

    async fn all_gone(&mut self) {
        self.exited().await;
        while self.stderr.changed().await.is_ok() {}
    }
}

/// The command with all that a child gets.
fn program(command: &OsStr, settings: &Settings) -> Program {
    let mut env: Vec<_> = match &settings.inherit_env_except {
        Some(except) => std::env::vars_os().filter(|(name, _)| !except.contains(name)).collect(),
        None => INHERITED
            .iter()
            .filter_map(|name| Some((OsString::from(name), std::env::var_os(name)?)))
            .collect(),
    };
    env.extend(settings.env.iter().cloned());
    Program {
        command: command.to_owned(),
        args: settings.args.clone(),
        env,
        cwd: settings.cwd.clone(),
        data_dir: settings.data_dir.clone(),
    }
}

fn unconfined(program: Program, settings: &Settings) -> Command {
    let mut command = Command::new(platform::locate(&program.command, settings));
    command.args(program.args).env_clear().envs(program.env);
    if let Some(folder) = program.cwd {
        command.current_dir(folder);
    }
    command
}

fn cannot_run(command: &OsStr, error: &io::Error) -> String {
    if error.kind() != io::ErrorKind::NotFound {
        return format!("the command `{}` cannot be run: {error}", command.display());
    }
    let help = if command.to_string_lossy().contains(' ') { "; its arguments go in `args`" } else { "" };
    format!("the command `{}` was not found{help}", command.display())
}

fn no_interpreter(command: &OsStr, interpreter: &str) -> String {
    let why = match interpreter.ends_with('\r') {
        true => "it has Windows line ends (CRLF); save it with LF".to_owned(),
        false => format!("its interpreter {interpreter:?} was not found"),
    };
    format!("the script `{}` cannot be run: {why}", command.display())
}

async fn read_stderr(
    stderr: ChildStderr,
    mut noise: ProbeNoise,
    diagnostics: Arc<Diagnostics>,
    latest: watch::Sender<String>,
) {
    let mut reader = BufReader::new(stderr);
    let mut line = Vec::new();
    let mut begins_line = true;
    while let Ok(1..) = (&mut reader).take(MAX_READ_BYTES as u64).read_until(b'\n', &mut line).await {
        if begins_line && !line.trim_ascii().is_empty() {
            let text = String::from_utf8_lossy(&line);
            if noise.includes(&text) {
                tracing::debug!(app = %diagnostics.name, "stderr: {}", diagnostics.tidy(&text));
            } else {
                latest.send_replace(diagnostics.stderr(&text));
            }
        }
        begins_line = line.ends_with(b"\n");
        line.clear();
        tokio::task::consume_budget().await;
    }
}
