//! `mullion serve` and `mullion stdio`.

use std::net::SocketAddr;

use axum::Router;
use axum::extract::State;
use axum::routing::get;
use http::StatusCode;
use mullion::Endpoint;
use mullion::store::Location;
use tokio::net::TcpListener;

use crate::args::{Serve, Viewer};
use crate::config::{HttpUrl, ServerConfig};
use crate::failure::{Failure, Outcome};
use crate::gateway::{Gateway, Program};

pub(crate) fn http(arguments: &Serve, program: Program) -> Outcome {
    http_after(arguments, program, async |_, _| Ok(()))
}

/// Runs `prelude` once the address is bound, and before any request is served.
pub(crate) fn http_after(
    arguments: &Serve,
    program: Program,
    prelude: impl AsyncFnOnce(&Gateway, SocketAddr) -> Outcome,
) -> Outcome {
    let viewer = &arguments.viewer;
    let prepared = program.prepare(viewer.shape)?;
    let address = arguments.listen.map_or(prepared.loaded.config.server.address(), |listen| listen.0);
    if viewer.user.is_some() && !address.ip().to_canonical().is_loopback() {
        return Err(Failure::usage(format!(
            "--as asks for no key, so it is served on loopback only, not on {address}\nhelp: add `--listen 127.0.0.1:{}`",
            address.port()
        )));
    }
    if viewer.user.is_none() && viewer.tenant.is_some() {
        return Err(Failure::usage("--tenant goes with --as: otherwise each caller's key says its tenant"));
    }

    prepared.serve(async |gateway| {
        let server = &gateway.loaded.config.server;
        let cannot = |error| Failure::failed(format!("cannot listen on {address}: {error}"));
        let listener = TcpListener::bind(address).await.map_err(cannot)?;
        let address = listener.local_addr()?;
        let mut http = gateway.endpoint.http().hosts(hosts(server, address)).origins(origins(server));
        if viewer.user.is_some() {
            http = http.as_caller(gateway.caller(viewer, "http")?);
        } else {
            warn_if_unreachable(gateway, address).await?;
        }

        if matches!(server.store.0, Location::Postgres(_)) && server.secret.is_none() {
            tracing::warn!("with no `secret` in [server], a session is valid on this replica only");
        }

        prelude(gateway, address).await?;
        tracing::info!("Serving MCP at http://{address}/mcp");
        let stopping = async {
            gateway.stop.requested().await;
            tracing::info!("Stopping once the calls in flight have ended");
        };
        http.serve(listener, routes(gateway), stopping).await;
        Ok(())
    })
}

pub(crate) fn stdio(viewer: &Viewer, program: Program) -> Outcome {
    program.prepare(viewer.shape)?.serve(async |gateway| {
        let caller = gateway.caller(viewer, "stdio")?;
        tokio::select! {
            served = gateway.endpoint.serve_stdio(caller) => Ok(served?),
            () = gateway.stop.requested() => Ok(()),
        }
    })
}

/// All that is served besides `/mcp`.
fn routes(gateway: &Gateway) -> Router {
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .with_state(gateway.endpoint.clone())
}

async fn readiness(State(endpoint): State<Endpoint>) -> (StatusCode, &'static str) {
    if endpoint.is_ready() {
        (StatusCode::OK, "ready\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "not ready\n")
    }
}

/// The names that the endpoint answers to, besides the loopback ones.
fn hosts(server: &ServerConfig, address: SocketAddr) -> Vec<String> {
    let public = server
        .public_url
        .iter()
        .chain(&server.replica_url)
        .filter_map(|url| url.0.host_str())
        .map(str::to_owned);
    let own = (!address.ip().is_unspecified()).then(|| address.to_string());
    server.allowed_hosts.iter().cloned().chain(public).chain(own).collect()
}

fn origins(server: &ServerConfig) -> Vec<String> {
    let origin = |url: &HttpUrl| url.0.origin().ascii_serialization();
    server.allowed_origins.iter().chain(&server.public_url).map(origin).collect()
}

async fn warn_if_unreachable(gateway: &Gateway, address: SocketAddr) -> Outcome {
    let config = &gateway.loaded.config;
    if hosts(&config.server, address).is_empty() {
        tracing::warn!(
            "only loopback names are accepted in `Host`: set `public_url` or `allowed_hosts` in [server]"
        );
    }
    if config.users.values().all(|user| user.key_digest().is_none())
        && gateway.admin(None)?.keys().await?.is_empty()
    {
        tracing::warn!("no user has a key yet: run `mullion key create USER`, or serve with `--as USER`");
    }
    Ok(())
}
