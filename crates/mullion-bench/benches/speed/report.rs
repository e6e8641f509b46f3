//! Printing figures, as Markdown tables.

use anyhow::Result;

use crate::load::{Contender, Pace, Turn, median, race};

pub fn heading(title: &str, columns: &[&str]) {
    println!("\n## {title}\n\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

pub fn row(name: &str, cells: impl IntoIterator<Item = String>) {
    println!("| {name} | {} |", cells.into_iter().collect::<Vec<_>>().join(" | "));
}

/// To three significant digits, or whole.
pub fn figure(value: f64) -> String {
    let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
    format!("{value:.decimals$}")
}

/// Races the contenders, and prints each figure with its ratio to the first contender's in the same round.
pub async fn compare(title: &str, contenders: &[Contender<'_>], pace: Pace) -> Result<()> {
    let all = race(contenders, pace).await?;
    let (Some(base), Some(first)) = (all.first(), contenders.first()) else { return Ok(()) };
    heading(
        title,
        &["", "CPU µs a request", "Requests a second", "p50 ms", "p99 ms", "Peak MB", "Above the start"],
    );
    let cell = |value, ratio| format!("{} ({}x)", figure(value), figure(ratio));
    let measures: [fn(&Turn) -> f64; 4] =
        [|it| it.cpu_micros, |it| it.per_second, |it| it.p50_millis, |it| it.p99_millis];
    for (contender, turns) in contenders.iter().zip(&all) {
        let cells = measures.map(|measure| {
            let ratios = turns.iter().zip(base).map(|(turn, base)| measure(turn) / measure(base));
            cell(median(turns.iter().map(measure)), median(ratios))
        });
        let memory = contender.server.peak_megabytes()?;
        let growth = figure(memory - contender.server.megabytes_at_start);
        row(
            contender.name,
            cells.into_iter().chain([cell(memory, memory / first.server.peak_megabytes()?), growth]),
        );
    }
    Ok(())
}
