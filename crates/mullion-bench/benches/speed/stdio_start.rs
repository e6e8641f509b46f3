//! How soon `mullion stdio` answers, with one small app.

use std::path::Path;
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;

use crate::load::{Pace, median, millis};
use crate::process::{CpuClock, Server, peak_megabytes};
use crate::report::{figure, heading, row};
use crate::servers::mullion::SMALL;
use crate::work::{BUILT_IN, INITIALIZE, INITIALIZED, LIST, result};

pub async fn run(binary: &Path, pace: Pace) -> Result<()> {
    let own = std::env::current_exe()?;
    let running = Server::own(&["small"]).await?;

    heading("From starting to the first list over stdio", &["", "ms", "CPU ms", "Peak MB"]);
    report("The upstream alone", Command::new(&own).args(["small", "--stdio"]), SMALL, pace).await?;
    let apps = [
        (
            "Mullion and the upstream that it starts",
            format!("command = {}\nargs = [\"small\", \"--stdio\"]", json!(own)),
        ),
        ("Mullion, with a running HTTP upstream", format!("url = {}", json!(running.url()))),
    ];
    for (name, app) in apps {
        let folder = tempfile::tempdir()?;
        let config = format!("[users.local]\n[apps.small]\n{app}\nbind = {{ reader = [\"local\"] }}\n");
        std::fs::write(folder.path().join("mullion.toml"), config)?;
        let mut command = Command::new(binary);
        report(name, command.args(["stdio", "--as", "local"]).current_dir(&folder), SMALL + BUILT_IN, pace)
            .await?;
    }
    Ok(())
}

async fn report(name: &str, command: &mut Command, count: usize, pace: Pace) -> Result<()> {
    let mut runs = Vec::new();
    for _ in 0..pace.turns {
        runs.push(first_list(command, count).await.with_context(|| name.to_owned())?);
    }
    row(name, (0..3).map(|column| figure(median(runs.iter().map(|run| run[column])))));
    Ok(())
}

async fn first_list(command: &mut Command, count: usize) -> Result<[f64; 3]> {
    let began = Instant::now();
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
    let mut input = child.stdin.take().context("no input")?;
    let mut lines = BufReader::new(child.stdout.take().context("no output")?).lines();
    input.write_all(format!("{INITIALIZE}\n").as_bytes()).await?;
    result::<Value>(lines.next_line().await?.context("it ended")?.as_bytes(), 0)?;
    input.write_all(format!("{INITIALIZED}\n{LIST}\n").as_bytes()).await?;
    let list = loop {
        let line = lines.next_line().await?.context("it ended")?;
        if !line.contains("notifications/") {
            break line;
        }
    };
    let figures =
        [millis(began.elapsed()), millis(CpuClock::default().read(&child)?), peak_megabytes(&child)?];
    let tools = result::<Value>(list.as_bytes(), 1)?["tools"].as_array().map(Vec::len);
    ensure!(tools == Some(count), "expected {count} tools, and got {tools:?}");
    drop(input);
    child.wait().await?;
    Ok(figures)
}
