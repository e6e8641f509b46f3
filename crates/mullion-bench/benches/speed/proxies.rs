//! Mullion in front of an HTTP upstream, beside other proxies and a direct connection.

use anyhow::Result;
use tempfile::NamedTempFile;

use crate::load::{Contender, Pace};
use crate::payload;
use crate::peers::{UNAUDITED, fastmcp_proxy};
use crate::process::Server;
use crate::report::compare;
use crate::servers::floor::ECHO_AND_ISSUES;
use crate::servers::mullion::check_audit;
use crate::work::{Ask, Caller, Work};

pub async fn run(pace: Pace) -> Result<()> {
    let alone = Pace { connections: 1, ..pace };
    race("A call through to an HTTP upstream", "bench_echo", Ask::Echo, pace).await?;
    race("The same, at one connection", "bench_echo", Ask::Echo, alone).await?;
    for query in payload::SIZES {
        let ask = Ask::Issues { kilobytes: query, bytes: payload::issues(query).len() };
        race(&format!("A result of {query} KB, at one connection"), "bench_issues", ask, alone).await?;
    }
    Ok(())
}

/// The servers start afresh, so that their memory is that of this work.
async fn race(title: &str, tool: &str, ask: Ask, pace: Pace) -> Result<()> {
    let tools = NamedTempFile::new()?;
    std::fs::write(&tools, ECHO_AND_ISSUES)?;
    let upstream = &Server::own(&["floor", &tools.path().to_string_lossy()]).await?;
    let url = upstream.url();
    let mullion = Server::own(&["mullion-proxy", &url]).await?;
    let raw = Server::own(&["raw-proxy", &url]).await?;
    let mut others = vec![
        (UNAUDITED, Server::own(&["mullion-proxy", &url, "--no-audit"]).await?),
        ("Proxy on rmcp", Server::own(&["rmcp-proxy", &url]).await?),
    ];
    if let Some(mut command) = fastmcp_proxy(&["http", &url]).await {
        others.push(("FastMCP's proxy", Server::start(&mut command).await?));
    }
    let contenders =
        [("Raw proxy", &raw), ("Direct: the upstream's own cost", upstream), ("Mullion", &mullion)]
            .into_iter()
            .chain(others.iter().map(|(name, server)| (*name, server)))
            .map(|(name, server)| Contender {
                name,
                server,
                work: Work::new(ask.clone(), [Caller::new("bench", tool)]),
            });
    compare(title, &contenders.collect::<Vec<_>>(), pace).await?;
    check_audit(&mullion).await
}
