//! A registry inside your own axum router, at `http://127.0.0.1:7420/agents/mcp`: `cargo run --example nested`.

use axum::Router;
use axum::routing::get;
use mullion::{Registry, query};

#[tokio::main]
async fn main() -> Result<(), mullion::Error> {
    let version =
        query("version").describe("The version of this service.").handle(async || env!("CARGO_PKG_VERSION"));
    let endpoint = Registry::new().merge(version)?.endpoint().await?;

    let site = Router::new().route("/", get(async || "Hello")).nest("/agents", endpoint.http().router());
    let listener = tokio::net::TcpListener::bind("127.0.0.1:7420").await?;
    Ok(axum::serve(listener, site).await?)
}
