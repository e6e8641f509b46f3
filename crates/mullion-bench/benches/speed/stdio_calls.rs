//! A stdio client in front of a stdio server, directly and through each proxy.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use mullion::store::{AuditFilter, AuditKind, Store};
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use crate::load::{Pace, SETTLE, median, millis};
use crate::payload;
use crate::peers::{UNAUDITED, fastmcp_proxy};
use crate::process::{CpuClock, peak_megabytes, resident_megabytes};
use crate::report::{figure, heading, row};
use crate::servers::own;
use crate::work::{Called, INITIALIZE, INITIALIZED, LIST};

const AUDITED: &str = "Mullion";

/// A call, and the text that it must give.
struct Call {
    params: Value,
    expected: String,
}

/// A client's end of one server or proxy.
struct Link {
    name: &'static str,
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    line: Vec<u8>,
    last_id: usize,
    clock: CpuClock,
    megabytes_at_start: f64,
    folder: TempDir,
}

#[derive(Deserialize)]
struct Message<T> {
    id: Option<usize>,
    result: Option<T>,
}

/// What one turn measured, in microseconds for each call.
struct Turn {
    cpu: f64,
    latency: f64,
}

pub async fn run(binary: &Path, pace: Pace) -> Result<()> {
    let echo = Call {
        params: json!({ "name": "bench_echo", "arguments": { "text": "hello" } }),
        expected: "hello".to_owned(),
    };
    let alone = Pace { connections: 1, ..pace };
    race("A call from stdio to stdio", binary, &echo, alone).await?;
    race(&format!("The same, {} at once", pace.connections), binary, &echo, pace).await?;
    for size in payload::SIZES {
        let params = json!({ "name": "bench_issues", "arguments": { "query": size } });
        let call = Call { params, expected: payload::issues(size) };
        race(&format!("A result of {size} KB from stdio to stdio"), binary, &call, alone).await?;
    }
    Ok(())
}

async fn race(title: &str, binary: &Path, call: &Call, pace: Pace) -> Result<()> {
    let mut links = start_all(binary).await?;
    let mut all: Vec<Vec<Turn>> = links.iter().map(|_| Vec::new()).collect();
    // A first turn warms up.
    for round in 0..=pace.turns {
        for (link, turns) in links.iter_mut().zip(&mut all) {
            let turn = link.turn(call, pace).await.context(link.name)?;
            turns.extend((round > 0).then_some(turn));
        }
    }
    let [direct, rmcp, ..] = all.as_slice() else { return Ok(()) };
    let cpu = |turns: &[Turn]| turns.iter().map(|turn| turn.cpu).collect::<Vec<_>>();
    let added =
        |turns: &[Turn]| turns.iter().zip(direct).map(|(it, direct)| it.latency - direct.latency).collect();
    let cell = |own: Vec<f64>, base: Vec<f64>| {
        let ratio = median(own.iter().zip(base).map(|(own, base)| own / base));
        format!("{} ({}x)", figure(median(own)), figure(ratio))
    };
    heading(title, &["", "CPU µs a call", "Added µs", "p50 µs", "Peak MB", "Above the start"]);
    for (link, turns) in links.iter().zip(&all) {
        let peak = peak_megabytes(&link.child)?;
        let others = [median(turns.iter().map(|it| it.latency)), peak, peak - link.megabytes_at_start];
        let compared = [cell(cpu(turns), cpu(rmcp)), cell(added(turns), added(rmcp))];
        row(link.name, compared.into_iter().chain(others.map(figure)));
    }
    let audited = links.iter().find(|link| link.name == AUDITED).context("Mullion did not run")?;
    check_audit(audited).await
}

/// A call that was never recorded would look cheaper than it is.
async fn check_audit(link: &Link) -> Result<()> {
    let store = Store::open(&format!("sqlite:{}", link.folder.path().join("mullion.db").display())).await?;
    let mut filter = AuditFilter::default();
    filter.kind = Some(AuditKind::Call);
    let bins = store.audit_histogram(&filter, NonZeroU32::MAX).await?;
    let (recorded, made) = (bins.iter().map(|bin| bin.count).sum::<u64>(), link.last_id as u64 - 1);
    ensure!(recorded == made, "{recorded} of {made} calls reached the audit log");
    Ok(())
}

/// The first is the direct connection, and the second is what the others are compared with.
async fn start_all(binary: &Path) -> Result<Vec<Link>> {
    let upstream = std::env::current_exe()?;
    let mut links = vec![
        Link::start("Direct: the server's own cost", own("floor-stdio")?, tempfile::tempdir()?).await?,
        Link::start("Proxy on rmcp", own("rmcp-proxy-stdio")?, tempfile::tempdir()?).await?,
        Link::start("Byte-copying relay", own("relay-stdio")?, tempfile::tempdir()?).await?,
    ];
    for (name, is_audited) in [(AUDITED, true), (UNAUDITED, false)] {
        let (folder, mut command) = (tempfile::tempdir()?, Command::new(binary));
        let config = format!(
            "[audit]\ncalls = {is_audited}\n[users.local]\n[apps.bench]\ncommand = {}\nargs = ['floor-stdio']\n\
             strip_prefix = 'bench_'\nbind = {{ reader = ['local'] }}\n",
            json!(upstream)
        );
        std::fs::write(folder.path().join("mullion.toml"), config)?;
        command.args(["stdio", "--as", "local"]);
        links.push(Link::start(name, command, folder).await?);
    }
    if let Some(command) = fastmcp_proxy(&["stdio", &upstream.to_string_lossy(), "floor-stdio"]).await {
        links.push(Link::start("FastMCP's proxy", command, tempfile::tempdir()?).await?);
    }
    Ok(links)
}

impl Link {
    async fn start(name: &'static str, mut command: Command, folder: TempDir) -> Result<Self> {
        command.current_dir(&folder).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.kill_on_drop(true).spawn()?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).context("no pipes")?;
        let (output, (line, clock, megabytes_at_start)) =
            (BufReader::with_capacity(64 << 10, output), Default::default());
        let mut link =
            Self { name, child, input, output, line, last_id: 1, clock, megabytes_at_start, folder };
        for lines in [format!("{INITIALIZE}\n"), format!("{INITIALIZED}\n{LIST}\n")] {
            link.input.write_all(lines.as_bytes()).await?;
            link.response::<Value>().await.context(name)?;
        }
        link.megabytes_at_start = resident_megabytes(&link.child)?;
        Ok(link)
    }

    /// The next response's id and result, and when it had arrived.
    async fn response<T: for<'de> Deserialize<'de>>(&mut self) -> Result<(usize, T, Instant)> {
        loop {
            self.line.clear();
            ensure!(self.output.read_until(b'\n', &mut self.line).await? > 0, "it ended");
            let (arrived, Message { id, result }) = (Instant::now(), serde_json::from_slice(&self.line)?);
            if let Some(id) = id {
                let unexpected = || format!("unexpected reply: {:.400}", String::from_utf8_lossy(&self.line));
                return Ok((id, result.with_context(unexpected)?, arrived));
            }
        }
    }

    /// Keeps as many calls in flight as `pace` has connections.
    async fn turn(&mut self, Call { params, expected }: &Call, pace: Pace) -> Result<Turn> {
        let (cpu, end) =
            (self.clock.read(&self.child)?, Instant::now() + Duration::from_millis(pace.milliseconds));
        let (params, mut sent, mut latencies) = (params.to_string(), HashMap::new(), Vec::new());
        loop {
            while sent.len() < pace.connections.into() && (latencies.is_empty() || Instant::now() < end) {
                self.last_id += 1;
                let line = format!(
                    "{{\"jsonrpc\":\"2.0\",\"id\":{},\"method\":\"tools/call\",\"params\":{params}}}\n",
                    self.last_id
                );
                sent.insert(self.last_id, Instant::now());
                self.input.write_all(line.as_bytes()).await?;
            }
            if sent.is_empty() {
                break;
            }
            let (id, called, arrived) = self.response::<Called>().await?;
            ensure!(called.text()? == expected, "the result of {id} is not the server's");
            latencies.push(millis(arrived - sent.remove(&id).context("an unknown id")?) * 1000.0);
        }
        tokio::time::sleep(SETTLE).await;
        let cpu = millis(self.clock.read(&self.child)? - cpu) * 1000.0 / latencies.len() as f64;
        Ok(Turn { cpu, latency: median(latencies) })
    }
}
