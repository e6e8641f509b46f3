//! A folder with a config in it, and a confined shell there.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

pub const SECRET: &str = "the-gateways-secret";
const NOBODY: u32 = 65534;

/// A process that is forked while the harness is being copied would keep the copy open for writing.
static FORKING: Mutex<()> = Mutex::new(());

/// Runs a test under each mechanism, as this user and, if that is root, as an ordinary one too.
pub fn everywhere(test: impl Fn(&World)) {
    under("namespaces", &test);
    under("landlock", &test);
}

pub fn under(mechanism: &'static str, test: impl Fn(&World)) {
    let own = fs::metadata("/proc/self").unwrap().uid();
    for user in [own].into_iter().chain((own == 0).then_some(NOBODY)) {
        println!("under {mechanism}, as user {user}");
        test(&World::new(mechanism, user));
    }
}

pub struct World {
    pub mechanism: &'static str,
    user: Option<u32>,
    root: TempDir,
}

impl World {
    fn new(mechanism: &'static str, user: u32) -> Self {
        let root = tempfile::tempdir().unwrap();
        let is_other = root.path().metadata().unwrap().uid() != user;
        if is_other {
            std::os::unix::fs::chown(&root, Some(user), Some(user)).unwrap();
        }
        fs::set_permissions(&root, fs::Permissions::from_mode(0o755)).unwrap();
        let world = Self { mechanism, user: is_other.then_some(user), root };
        // Another user may not be able to reach the build folder.
        let (built, harness) = (env!("CARGO_BIN_EXE_mullion-sandbox-harness"), world.harness());
        if fs::hard_link(built, &harness).is_err() {
            let _alone = FORKING.lock();
            fs::copy(built, &harness).unwrap();
        }
        fs::create_dir_all(world.path("")).unwrap();
        for folder in world.path("").ancestors().take(2).filter(|_| is_other) {
            std::os::unix::fs::chown(folder, Some(user), Some(user)).unwrap();
        }
        world.host(&format!(
            "mkdir data ../beside; echo notes > notes.txt; echo old > data/old.txt
             for file in mullion.toml app.env mullion.db mullion.db-wal mullion.db.secret; do echo {SECRET} > $file; done"
        ));
        world
    }

    pub fn harness(&self) -> PathBuf {
        self.root.path().join("harness")
    }

    /// A path from the config's folder.
    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.path().canonicalize().unwrap().join("outer/site").join(relative)
    }

    fn spawn(&self, command: &mut Command) -> Child {
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        let _alone = FORKING.lock();
        command.current_dir(self.path("")).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap()
    }

    /// Runs a script as the operator, outside any confinement.
    pub fn host(&self, script: &str) -> String {
        let output = self.spawn(Command::new("sh").args(["-ec", script])).wait_with_output().unwrap();
        assert!(output.status.success(), "{script}");
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn shell(&self) -> Shell {
        self.shell_with(json!({})).unwrap()
    }

    /// `changes` go over the usual setup.
    pub fn shell_with(&self, changes: Value) -> Result<Shell, String> {
        self.shell_from(&mut Command::new(self.harness()), changes)
    }

    /// Runs `script` first, in a mount namespace that the gateway then has too.
    pub fn shell_after_mounting(&self, script: &str, changes: Value) -> Shell {
        let script = format!("{script}; exec \"$0\"");
        self.shell_from(
            Command::new("unshare").args(["-Urm", "sh", "-ec", &script]).arg(self.harness()),
            changes,
        )
        .unwrap()
    }

    fn shell_from(&self, command: &mut Command, changes: Value) -> Result<Shell, String> {
        let mut setup =
            json!({ "mechanism": self.mechanism, "files": ["mullion.toml", "app.env", "mullion.db"] });
        setup.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        let mut gateway = self.spawn(command.env("GATEWAY_TOKEN", SECRET));
        let answers = BufReader::new(gateway.stdout.take().unwrap());
        let mut shell = Shell { gateway, answers, pid: 0 };
        let started = shell.ask(&setup)?;
        assert_eq!(started["mechanism"], self.mechanism, "this system lacks it");
        shell.pid = started["pid"].as_u64().unwrap();
        Ok(shell)
    }
}

pub struct Shell {
    pub gateway: Child,
    answers: BufReader<ChildStdout>,
    pub pid: u64,
}

impl Shell {
    fn tell(&mut self, line: &Value) {
        writeln!(self.gateway.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    fn ask(&mut self, line: &Value) -> Result<Value, String> {
        self.tell(line);
        let mut answer = String::new();
        self.answers.read_line(&mut answer).unwrap();
        let answer: Value = serde_json::from_str(&answer).unwrap();
        answer["error"].as_str().map(str::to_owned).map_or(Ok(answer), Err)
    }

    pub fn protect(&mut self, files: &[&str]) {
        self.tell(&json!(files));
    }

    /// Whether the script succeeded, and what it wrote. That is never the secret.
    fn run(&mut self, script: &str) -> (bool, String) {
        let answer = self.ask(&json!(script)).unwrap();
        let output = answer["output"].as_str().unwrap();
        assert!(!output.contains(SECRET), "`{script}` shows the secret");
        (answer["ok"] == true, output.to_owned())
    }

    #[track_caller]
    pub fn can(&mut self, script: &str) -> String {
        let (ok, output) = self.run(script);
        assert!(ok, "`{script}` fails: {output}");
        output
    }

    #[track_caller]
    pub fn cannot(&mut self, script: &str) {
        let (ok, output) = self.run(&format!("({script})"));
        assert!(!ok, "`{script}` succeeds: {output}");
    }

    #[track_caller]
    pub fn cannot_touch(&mut self, path: impl AsRef<Path>) {
        for action in ["cat", "echo x >>", "truncate -s 0", "rm", "mv -t data", "ln -t data", "cp notes.txt"]
        {
            self.cannot(&format!("{action} '{}'", path.as_ref().display()));
        }
    }

    pub fn soon_can(&mut self, script: &str) -> String {
        let deadline = Instant::now() + Duration::from_secs(20);
        while !self.run(script).0 && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(50));
        }
        self.can(script)
    }

    /// Why the gateway will not give it more work.
    #[track_caller]
    pub fn ending(&mut self) -> String {
        self.ask(&json!("true")).unwrap_err()
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        self.gateway.stdin.take();
        self.gateway.wait().unwrap();
    }
}
