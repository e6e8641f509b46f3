//! A registry inside your own axum router, with shared state: `cargo run --example nested`.
//!
//! Agents connect to `http://127.0.0.1:7420/agents/mcp`, and are told how often `/` has been visited.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use mullion::axum::{self, Router, extract, routing::get};
use mullion::{Registry, State, query};

#[derive(Default)]
struct Visits(AtomicU64);

async fn home(extract::State(visits): extract::State<Arc<Visits>>) -> &'static str {
    visits.0.fetch_add(1, Ordering::Relaxed);
    "Hello"
}

async fn count(State(visits): State<Visits>) -> String {
    visits.0.load(Ordering::Relaxed).to_string()
}

#[tokio::main]
async fn main() -> Result<(), mullion::Error> {
    let visits = Arc::new(Visits::default());
    let registry = Registry::new().state(visits.clone()).merge(query("visits").handle(count))?;
    let endpoint = registry.endpoint().await?;

    // Only loopback names are accepted, unless you add the name that clients use.
    let agents = endpoint.http().hosts(["shop.example.com"]).router();
    let site = Router::new().route("/", get(home)).nest("/agents", agents).with_state(visits);

    let listener = tokio::net::TcpListener::bind("127.0.0.1:7420").await?;
    let stop = async move {
        tokio::signal::ctrl_c().await.ok();
        // This ends the notification streams, which axum would wait for.
        endpoint.shutdown().await;
    };
    Ok(axum::serve(listener, site).with_graceful_shutdown(stop).await?)
}
