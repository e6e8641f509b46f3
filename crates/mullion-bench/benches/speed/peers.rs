//! Mullion beside a floor and beside other servers, all with the tools of the `echo` example.

use std::path::PathBuf;
use std::process::Stdio;

use anyhow::Result;
use serde_json::Value;
use tempfile::NamedTempFile;
use tokio::process::Command;

use crate::load::{Contender, Pace};
use crate::process::Server;
use crate::report::compare;
use crate::servers::issuer::Issuer;
use crate::servers::mullion::check_audit;
use crate::work::{self, Ask, Caller, Work, Worker};

const TOOLS: usize = 500;
/// Fails unless Node can run TypeScript and find the SDK.
const HAS_SDK: &str = "assert(process.features.typescript); require.resolve('@modelcontextprotocol/node')";
pub const UNAUDITED: &str = "Mullion, with no audit log";
pub const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/peers");

pub struct Field {
    /// The definitions that Mullion lists, for the others to serve.
    tools: NamedTempFile,
    node_project: PathBuf,
}

fn contender<'a>(name: &'static str, server: &'a Server, ask: Ask) -> Contender<'a> {
    Contender { name, server, work: Work::new(ask, [Caller::new("bench", "bench_echo")]) }
}

impl Field {
    pub async fn start(node_project: PathBuf) -> Result<Self> {
        let mullion = Server::own(&["mullion"]).await?;
        let Contender { work, .. } = contender("Mullion", &mullion, Ask::List(TOOLS));
        let mut worker = Worker::connect(mullion.port, &work).await?;
        worker.step().await?;
        let tools = NamedTempFile::new()?;
        std::fs::write(&tools, work::result::<Value>(worker.last_list(), 1)?["tools"].to_string())?;
        println!("The list of {TOOLS} tools has {} bytes.", worker.last_list().len());
        Ok(Self { tools, node_project: std::path::absolute(node_project)? })
    }

    pub async fn calls(&self, pace: Pace) -> Result<()> {
        self.compare("A call, in process", Ask::Echo, pace).await?;
        self.compare("The same, at one connection", Ask::Echo, Pace { connections: 1, ..pace }).await?;

        let issuer = Issuer::start().await?;
        let plain = Server::own(&["mullion", "--issuer", &issuer.url]).await?;
        let grouped = Server::own(&["mullion", "--grouped"]).await?;
        let work = |ask, bearer: &str, tool| Work::new(ask, [Caller::new(bearer, tool)]);
        let contenders = [
            ("Plain", &plain, work(Ask::Echo, "bench", "bench_echo")),
            ("Grouped", &grouped, work(Ask::GroupedEcho, "bench", "bench_all")),
            ("With a JWT", &plain, work(Ask::Echo, &issuer.token, "bench_echo")),
            ("Handshake era", &plain, work(Ask::Echo, "bench", "bench_echo").after_handshake()),
        ];
        let contenders = contenders.map(|(name, server, work)| Contender { name, server, work });
        compare("Kinds of call to Mullion", &contenders, pace).await?;
        check_audit(&plain).await
    }

    pub async fn lists(&self, pace: Pace) -> Result<()> {
        self.compare("A list of 500 tools", Ask::List(TOOLS), pace).await
    }

    async fn compare(&self, title: &str, ask: Ask, pace: Pace) -> Result<()> {
        let (floor, mullion, rmcp) = (
            self.with_tools("floor").await?,
            Server::own(&["mullion"]).await?,
            self.with_tools("rmcp").await?,
        );
        let scripted = self.scripted().await?;
        let unaudited = Server::own(&["mullion", "--no-audit"]).await?;
        let servers =
            [("Floor", &floor), ("Mullion", &mullion), (UNAUDITED, &unaudited), ("rmcp", &rmcp)].into_iter();
        let servers = servers.chain(scripted.iter().map(|(name, server)| (*name, server)));
        let contenders: Vec<_> = servers.map(|(name, server)| contender(name, server, ask.clone())).collect();
        compare(title, &contenders, pace).await?;
        check_audit(&mullion).await
    }

    async fn with_tools(&self, kind: &str) -> Result<Server> {
        Server::own(&[kind, &self.tools.path().to_string_lossy()]).await
    }

    /// The peers in other languages that are installed.
    async fn scripted(&self) -> Result<Vec<(&'static str, Server)>> {
        let peers = [
            ("TypeScript SDK", "node", "sdk.mts", ["-e", HAS_SDK]),
            ("FastMCP", "python3", "fast.py", ["-c", "import fastmcp"]),
        ];
        let mut started = Vec::new();
        for (name, program, script, probe) in peers {
            let mut probing = Command::new(program);
            let found =
                probing.args(probe).current_dir(&self.node_project).stderr(Stdio::null()).status().await;
            if found.is_ok_and(|status| status.success()) {
                let mut command = Command::new(program);
                command.arg(format!("{SCRIPTS}/{script}")).arg(self.tools.path()).arg(&self.node_project);
                started.push((name, Server::start(&mut command).await?));
            } else {
                eprintln!("{name} is not installed, and is left out.");
            }
        }
        Ok(started)
    }
}

/// FastMCP's proxy with these `arguments`, if it is installed.
pub async fn fastmcp_proxy(arguments: &[&str]) -> Option<Command> {
    let found = Command::new("python3").args(["-c", "import fastmcp"]).stderr(Stdio::null()).status().await;
    if !found.is_ok_and(|status| status.success()) {
        eprintln!("FastMCP is not installed, and is left out.");
        return None;
    }
    let mut command = Command::new("python3");
    command.arg(format!("{SCRIPTS}/fast_proxy.py")).args(arguments);
    Some(command)
}
