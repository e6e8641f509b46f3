//! Mullion's speed beside its peers, and at scale: `cargo bench -p mullion-bench`. It needs Linux.
//!
//! Every server is a process of its own, on loopback. This program starts itself as those written in Rust.

mod client;
#[path = "../../../mullion/examples/echo.rs"]
#[expect(dead_code, reason = "the example's own `main`")]
mod echo;
mod guards;
mod load;
mod openapi;
mod pages;
mod payload;
mod peers;
mod process;
mod proxies;
mod report;
mod results;
mod scale;
mod servers;
mod stdio_calls;
mod stdio_start;
mod work;
mod world;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};

#[derive(Parser)]
#[command(args_conflicts_with_subcommands = true)]
struct Arguments {
    /// What to measure.
    #[arg(default_values = ["calls", "lists", "proxies", "rest", "documents", "guards", "results", "scale", "pages", "stdio"])]
    parts: Vec<Part>,
    #[command(flatten)]
    pace: load::Pace,
    /// A folder in which `npm install @modelcontextprotocol/server @modelcontextprotocol/node` was run.
    #[arg(long, default_value = ".")]
    node_project: PathBuf,
    /// The `mullion` binary. The default is where `cargo build --release` puts it.
    #[arg(long)]
    binary: Option<PathBuf>,
    /// How many apps `pages` has, each with 100 users.
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u16).range(10..))]
    apps: u16,
    /// A real OpenAPI document for `documents` to load too. It may be given several times.
    #[arg(long)]
    document: Vec<PathBuf>,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
    #[command(subcommand)]
    server: Option<servers::Kind>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    Calls,
    Lists,
    Proxies,
    Rest,
    Documents,
    Guards,
    Results,
    Scale,
    Pages,
    Stdio,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let Arguments { parts, pace, node_project, binary, apps, document, server, .. } = Arguments::parse();
    if let Some(server) = server {
        return server.serve().await;
    }
    // Each stream takes a descriptor at both ends, and the servers inherit the limit.
    rlimit::increase_nofile_limit(u64::MAX)?;
    let binary =
        parts.iter().any(|part| matches!(part, Part::Stdio)).then(|| find_binary(binary)).transpose()?;
    let field = peers::Field::start(node_project).await?;
    for part in parts {
        match part {
            Part::Calls => field.calls(pace).await?,
            Part::Lists => field.lists(pace).await?,
            Part::Proxies => proxies::run(pace).await?,
            Part::Rest => openapi::calls(pace).await?,
            Part::Documents => openapi::loads(&document, pace).await?,
            Part::Guards => guards::run(pace).await?,
            Part::Results => results::run(pace).await?,
            Part::Scale => scale::run(pace).await?,
            Part::Pages => pages::run(apps, pace).await?,
            Part::Stdio => {
                let binary = binary.as_deref().context("no binary")?;
                stdio_calls::run(binary, pace).await?;
                stdio_start::run(binary, pace).await?;
            }
        }
    }
    Ok(())
}

fn find_binary(given: Option<PathBuf>) -> Result<PathBuf> {
    let built = std::env::current_exe()?.parent().map(|deps| deps.with_file_name("mullion"));
    let found = given.or(built).and_then(|path| path.canonicalize().ok());
    found.context("there is no `mullion` binary: run `cargo build --release` first")
}
