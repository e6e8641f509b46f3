//! The binary while it serves.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};

use super::{Client, Era, PATIENCE, RUNTIME, eventually, http};

/// A process that is killed when dropped.
pub struct Running {
    child: Child,
    stdout: Receiver<String>,
    stderr: Receiver<String>,
}

fn lines(pipe: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, receiver) = channel();
    std::thread::spawn(move || {
        BufReader::new(pipe).lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
    });
    receiver
}

impl Running {
    pub fn start(mut command: Command) -> Self {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Self {
            stdout: lines(child.stdout.take().unwrap()),
            stderr: lines(child.stderr.take().unwrap()),
            child,
        }
    }

    pub fn send(&mut self, line: &str) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    pub fn receive(&self) -> String {
        let log = || self.stderr.try_iter().collect::<Vec<_>>().join("\n");
        self.stdout.recv_timeout(PATIENCE).unwrap_or_else(|_| panic!("no more output after:\n{}", log()))
    }

    /// Reads the log up to the next line that holds `text`, and gives that line.
    #[track_caller]
    pub fn logs(&self, text: &str) -> String {
        let mut passed = Vec::new();
        while let Ok(line) = self.stderr.recv_timeout(PATIENCE) {
            if line.contains(text) {
                return line;
            }
            passed.push(line);
        }
        panic!("no {text:?} in the log:\n{}", passed.join("\n"));
    }

    pub fn close_stdin(&mut self) {
        self.child.stdin = None;
    }

    #[cfg(unix)]
    pub fn signal(&self, name: &str) {
        let script = format!("kill -{name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
    }

    /// Waits for the exit status.
    pub fn status(&mut self) -> Option<i32> {
        eventually("the process ended", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A process that serves HTTP.
pub struct Server {
    pub process: Running,
    /// Such as `http://127.0.0.1:41234`.
    pub origin: String,
}

impl Server {
    /// Runs a command that logs its address, and waits until it is ready.
    pub fn start(command: Command) -> Self {
        let process = Running::start(command);
        let line = process.logs("Serving MCP at ");
        let origin = line[line.find("http://").unwrap()..line.rfind("/mcp").unwrap()].to_owned();
        let server = Self { process, origin };
        eventually("the server was ready", || server.get("/readyz") == 200);
        server
    }

    /// The status of a GET.
    pub fn get(&self, path: &str) -> u16 {
        self.send(http().get(format!("{}{path}", self.origin))).0
    }

    /// The body of a GET.
    pub fn text(&self, path: &str) -> String {
        self.send(http().get(format!("{}{path}", self.origin))).1
    }

    /// The status and the body.
    pub fn send(&self, request: reqwest::RequestBuilder) -> (u16, String) {
        RUNTIME.block_on(async {
            let response = request.send().await.unwrap();
            (response.status().as_u16(), response.text().await.unwrap())
        })
    }

    /// Connects with a key or, if that is empty, with none.
    pub fn client(&self, key: &str, era: Era) -> Client {
        Client::http(format!("{}/mcp", self.origin), key, era)
    }
}
