//! `mullion serve` and `mullion stdio`.

use mullion::Http;
use mullion::store::Location;
use tokio::net::TcpListener;

use crate::args::{Serve, Viewer};
use crate::failure::{Failure, Outcome};
use crate::gateway::{Gateway, Program};
use crate::site::{Address, Site};
use crate::trust::Trust;

pub(crate) fn http(arguments: &Serve, program: Program) -> Outcome {
    http_after(arguments, program, async |_, _| Ok(()))
}

/// Runs `prelude` once the address is bound, and before any request is served.
pub(crate) fn http_after(
    arguments: &Serve,
    program: Program,
    prelude: impl AsyncFnOnce(&Gateway, &Site) -> Outcome,
) -> Outcome {
    let viewer = &arguments.viewer;
    let prepared = program.prepare(viewer.shape)?;
    let bound = arguments.listen.map_or(prepared.loaded.config.server.address(), |listen| listen.0);
    if viewer.user.is_some() && !bound.ip().to_canonical().is_loopback() {
        return Err(Failure::usage(format!(
            "--as asks for no key, so it is served on loopback only, not on {bound}\nhelp: add `--listen 127.0.0.1:{}`",
            bound.port()
        )));
    }
    if viewer.user.is_none() && (viewer.tenant.is_some() || viewer.is_someone()) {
        return Err(Failure::usage(
            "--tenant and --groups go with --as: otherwise each caller's key says who it is",
        ));
    }

    // Bound first, since the port is part of what tokens and links are for.
    let listener = std::net::TcpListener::bind(bound);
    let listener = listener.map_err(|error| Failure::failed(format!("cannot listen on {bound}: {error}")))?;
    listener.set_nonblocking(true)?;
    let bound = listener.local_addr()?;
    let address = Address::new(&prepared.loaded.config.server, bound)?;
    let trust = Trust::new(address.endpoint()?)?;

    prepared.for_http(trust.clone()).serve(async |gateway| {
        let fixed = viewer.user.as_ref().map(|_| gateway.caller(viewer, "http")).transpose()?;
        if fixed.is_none() {
            warn_if_unreachable(gateway, &address).await?;
        }
        let server = &gateway.loaded.config.server;
        if matches!(server.store.0, Location::Postgres(_)) && server.secret.is_none() {
            tracing::warn!("with no `secret` in [server], a session is valid on this replica only");
        }
        let http = gateway.endpoint.http().hosts(&address.names.hosts).origins(&address.names.origins);
        let http = fixed.iter().cloned().fold(http, Http::as_caller);
        let site = Site::new(gateway, address, trust, fixed).await?;

        prelude(gateway, &site).await?;
        tracing::info!("Serving MCP at http://{bound}/mcp");
        tracing::info!("The console is at {}console", site.address.root);
        let stopping = async {
            gateway.stop.requested().await;
            tracing::info!("Stopping once the calls in flight have ended");
        };
        http.serve(TcpListener::from_std(listener)?, site.routes, stopping).await;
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

async fn warn_if_unreachable(gateway: &Gateway, address: &Address) -> Outcome {
    let config = &gateway.loaded.config;
    if address.names.hosts.is_empty() {
        tracing::warn!(
            "only loopback names are accepted in `Host`: set `public_url` or `allowed_hosts` in [server]"
        );
    }
    if config.issuers.is_empty()
        && config.users.values().all(|user| user.key_digest().is_none())
        && gateway.admin(None)?.keys().await?.is_empty()
    {
        tracing::warn!("no user has a key yet: run `mullion key create USER`, or serve with `--as USER`");
    }
    Ok(())
}
