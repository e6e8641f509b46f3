//! Serves the fixtures of the official MCP conformance suite, with every request taken as one caller's.
//!
//! ```sh
//! cargo run --release --example conformance -- 3001
//! ```

mod changes;
mod media;
mod prompts;
mod questions;
mod resources;
mod tasks;
mod tools;

use std::net::Ipv4Addr;

use anyhow::Context as _;
use mullion::{App, Caller, Endpoint, LiveRegistry, Registry, RegistryError, Settings};
use tokio::net::TcpListener;

use self::changes::Changes;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let port = std::env::args().nth(1).context("usage: conformance PORT")?;
    let port: u16 = port.parse().with_context(|| format!("`{port}` is not a port"))?;

    let live = LiveRegistry::new(Registry::new());
    Changes::new(live.clone()).publish()?;
    let caller = Caller::default();
    let app = App::derived("test".parse()?).provider(live).bind("*", caller.principal().clone());
    let endpoint = Endpoint::start(Settings::alone(unprefixed()?).app(app)).await?;

    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    eprintln!("Serving MCP at http://{}/mcp", listener.local_addr()?);
    let interrupted = async { drop(tokio::signal::ctrl_c().await) };
    endpoint.http().as_caller(caller).serve(listener, axum::Router::new(), interrupted).await;
    endpoint.shutdown().await;
    Ok(())
}

/// What the app `test` always has.
fn fixtures() -> Result<Registry, RegistryError> {
    tools::results()?
        .merge(tools::notices()?)?
        .merge(tools::mirrored())?
        .merge(questions::forms()?)?
        .merge(questions::rounds()?)?
        .merge(prompts::all()?)?
        .merge(resources::all()?)
}

/// The optional scenarios call tools whose names have no `test_`, so these are served beside the app.
fn unprefixed() -> Result<Registry, RegistryError> {
    tasks::all()?.merge(tools::full_vocabulary())
}
