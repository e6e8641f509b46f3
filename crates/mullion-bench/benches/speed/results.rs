//! What a result limit adds to results that are within it, and what cutting the others costs.

use std::time::Instant;

use anyhow::Result;
use axum::Router;
use mullion::access::{Principal, READER};
use mullion::{App, ResultSettings, User, query};

use crate::echo;
use crate::load::{Contender, Pace, connect, drive, millis};
use crate::payload;
use crate::process::Server;
use crate::report::{compare, figure, heading, row};
use crate::servers::mullion as server;
use crate::work::{Ask, Caller, Work};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Size {
    /// Kilobytes.
    query: String,
}

pub async fn run(pace: Pace) -> Result<()> {
    let start = async |limit| Server::own(&["limited", limit]).await;
    let issues = |query| {
        Work::new(Ask::Search { query, first_hit: payload::START }, [Caller::new("bench", "bench_issues")])
    };
    for (kilobytes, connections) in
        [("1", pace.connections), ("8", pace.connections), ("25", 1), ("1000", 1), ("10000", 1)]
    {
        let (off, on) = (start("0").await?, start("10000").await?);
        let contenders = [("No limit", &off), ("A limit of 10,000 tokens", &on)];
        let contenders = contenders.map(|(name, server)| Contender { name, server, work: issues(kilobytes) });
        compare(&format!("A result of {kilobytes} KB"), &contenders, Pace { connections, ..pace }).await?;
    }

    heading("Another caller's calls, beside four connections that ask for 10 MB", &["", "p50 ms", "p99 ms"]);
    let (large, small) = (issues("10000"), Work::new(Ask::Echo, [Caller::new("other", "bench_echo")]));
    for (name, limit) in [("No limit", "0"), ("A limit of 10,000 tokens", "10000")] {
        let server = start(limit).await?;
        let (mut large, mut small) = (connect(&server, &large, 4).await?, connect(&server, &small, 1).await?);
        let began = Instant::now();
        let is_done =
            || began.elapsed().as_millis() >= u128::from(pace.milliseconds) * u128::from(pace.turns);
        let (_, latencies) = tokio::try_join!(drive(&mut large, is_done), drive(&mut small, is_done))?;
        row(name, [50, 99].map(|share| figure(millis(latencies[latencies.len() * share / 100]))));
    }
    Ok(())
}

pub async fn serve(limit: usize) -> Result<()> {
    let issues = query("issues").handle(async |Size { query }| payload::issues(&query));
    let other = Principal::user("other")?;
    let app = App::derived("bench".parse()?)
        .provider(echo::registry(0..0)?.merge(issues)?)
        .bind(READER, other.clone());
    let mut results = ResultSettings::default();
    results.limit = Some(limit);
    let settings = echo::settings(app)?.user(User::new(other).key("other")).results(results);
    server::serve(server::start(settings).await?, Router::new()).await
}
