//! Putting servers under load, in turns.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use futures_util::stream::{FuturesUnordered, TryStreamExt};

use crate::process::Server;
use crate::work::{Work, Worker};

/// Longer than the audit log gathers calls for, so that writing the last of them counts too.
pub const SETTLE: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, clap::Args)]
pub struct Pace {
    /// How many turns each server gets. Figures are medians over them.
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u16).range(1..))]
    pub turns: u16,
    /// The length of a turn.
    #[arg(long, default_value_t = 1000)]
    pub milliseconds: u64,
    /// How many connections send requests at once.
    #[arg(long, default_value_t = 32, value_parser = clap::value_parser!(u16).range(1..))]
    pub connections: u16,
}

/// A server, and what it is asked.
pub struct Contender<'a> {
    pub name: &'static str,
    pub server: &'a Server,
    pub work: Work,
}

/// What one turn measured.
pub struct Turn {
    /// Of all the server's threads, in user and kernel mode.
    pub cpu_micros: f64,
    pub per_second: f64,
    pub p50_millis: f64,
    pub p99_millis: f64,
}

/// Each contender's turns. They alternate, so that a disturbance falls on all alike. A first turn warms up.
pub async fn race(contenders: &[Contender<'_>], pace: Pace) -> Result<Vec<Vec<Turn>>> {
    let mut all: Vec<_> = contenders.iter().map(|_| Vec::new()).collect();
    for round in 0..=pace.turns {
        for (contender, turns) in contenders.iter().zip(&mut all) {
            let turn = turn(contender, pace).await.context(contender.name)?;
            turns.extend((round > 0).then_some(turn));
        }
    }
    Ok(all)
}

async fn turn(Contender { server, work, .. }: &Contender<'_>, pace: Pace) -> Result<Turn> {
    let mut workers = connect(server, work, pace.connections).await?;
    let (cpu, began) = (server.cpu()?, Instant::now());
    let latencies = drive(&mut workers, || began.elapsed().as_millis() >= pace.milliseconds.into()).await?;
    let (count, elapsed) = (latencies.len() as f64, began.elapsed());
    tokio::time::sleep(SETTLE).await;
    let percentile = |share: usize| millis(latencies[latencies.len() * share / 100]);
    Ok(Turn {
        cpu_micros: millis(server.cpu()? - cpu) * 1000.0 / count,
        per_second: count / elapsed.as_secs_f64(),
        p50_millis: percentile(50),
        p99_millis: percentile(99),
    })
}

pub async fn connect<'a>(server: &Server, work: &'a Work, connections: u16) -> Result<Vec<Worker<'a>>> {
    try_join_all((0..connections).map(|_| Worker::connect(server.port, work))).await
}

/// Has each worker send requests until `is_done`, at least one, and gives their latencies in order.
pub async fn drive(workers: &mut [Worker<'_>], is_done: impl Fn() -> bool) -> Result<Vec<Duration>> {
    let run = async |worker: &mut Worker<'_>| {
        let mut latencies = Vec::new();
        while latencies.is_empty() || !is_done() {
            let began = Instant::now();
            worker.step().await?;
            latencies.push(began.elapsed());
        }
        anyhow::Ok(latencies)
    };
    let mut latencies = workers.iter_mut().map(run).collect::<FuturesUnordered<_>>().try_concat().await?;
    latencies.sort_unstable();
    Ok(latencies)
}

pub fn millis(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1000.0
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
}
