//! A folder to run the binary in, a mock upstream, and raw clients.

mod client;
mod mock;
mod running;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub use self::client::{Client, Era, http};
pub use self::mock::{Mock, tool};
pub use self::running::{Running, Server};

pub const BINARY: &str = env!("CARGO_BIN_EXE_mullion");
/// Far more than anything takes, even on a loaded machine.
const PATIENCE: Duration = Duration::from_secs(60);

pub static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| {
    tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap()
});

/// Users with their names as keys: `reader` may read the app `files`, and `editor` may do all.
pub fn two_users(files: &Mock) -> String {
    format!(
        r#"
        [users.reader]
        key = "reader"
        [users.editor]
        key = "editor"
        [groups]
        editors = ["editor"]
        staff = ["reader", "group:editors"]
        [apps.files]
        url = "{}"
        bind = {{ reader = ["staff"], writer = ["editors"] }}
        "#,
        files.url
    )
}

/// Waits until `condition` holds.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "it never came about that {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// The names in a `tools/list` result, but for `mullion_capabilities`, which everyone has.
pub fn tool_names(list: &Value) -> Vec<String> {
    let tools = list["tools"].as_array().unwrap_or_else(|| panic!("no tool list: {list}"));
    let names = tools.iter().map(|tool| tool["name"].as_str().unwrap().to_owned());
    let mut names: Vec<_> = names.filter(|name| name != "mullion_capabilities").collect();
    names.sort();
    names
}

/// A temporary folder, which is also the home of what runs in it.
pub struct Project(TempDir);

impl Project {
    pub fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With this `mullion.toml`.
    pub fn new(config: &str) -> Self {
        let project = Self::empty();
        project.write("mullion.toml", config);
        project
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    /// Saves as an editor does: by rename.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path("saving"), content).unwrap();
        std::fs::rename(self.path("saving"), self.path(name)).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// The binary with the arguments in `line`, which are split as a shell would.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(BINARY);
        command.args(shlex::split(line).unwrap()).current_dir(self.0.path());
        command
            .env("HOME", self.0.path())
            .env("MULLION_DATA_DIR", self.path("data"))
            .env_remove("MULLION_LOG")
            .env_remove("OTEL_EXPORTER_OTLP_ENDPOINT")
            .env_remove("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT");
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(line), "")
    }

    /// The names of the tools that `user` is offered.
    pub fn tools(&self, user: &str) -> Vec<String> {
        tool_names(&self.run(&format!("tools --json --as {user}")).exits(0).json())
    }

    /// Starts `serve` on a free port, and waits until it is ready.
    pub fn serve(&self, options: &str) -> Server {
        Server::start(self.command(&format!("serve --listen 127.0.0.1:0 {options}")))
    }

    /// Starts `stdio`, and connects to it.
    pub fn stdio(&self, options: &str, era: Era) -> Client {
        Client::stdio(Running::start(self.command(&format!("stdio {options}"))), era)
    }
}

/// A command that has ended.
#[derive(Debug)]
pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command, input: &str) -> Self {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "\n{}{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that either output holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in {self:?}"))
    }
}
