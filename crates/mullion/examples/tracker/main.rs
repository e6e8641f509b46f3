//! An issue tracker on SQLite: `cargo run --example tracker -- 'sqlite:issues.db?mode=rwc' ada grace`.

mod actions;
mod db;
#[cfg(test)]
mod tests;

use mullion::{Registry, State, Structured, ToolError, prompt, resource};
use sqlx::SqlitePool;

async fn triage(pool: State<SqlitePool>, which: db::Which) -> Result<String, ToolError> {
    let Structured(issue) = actions::get::get(pool, which).await?;
    Ok(format!("Who should take this issue, and how urgent is it?\n\n{}", issue.title))
}

async fn tracker(url: &str, team: &[String]) -> anyhow::Result<Registry> {
    Ok(Registry::new()
        .name("tracker", "1.0.0")
        .state(db::open(url).await?)
        .merge(actions::router(team))?
        .merge(resource("tracker://issues/{id}", "issue").handle(actions::get::get))?
        .merge(prompt("triage").describe("Triage an issue.").handle(triage))?)
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let arguments: Vec<_> = std::env::args().collect();
    let [_, url, team @ ..] = &arguments[..] else { anyhow::bail!("usage: tracker URL MEMBER...") };
    Ok(tracker(url, team).await?.serve_stdio().await?)
}
