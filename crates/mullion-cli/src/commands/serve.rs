//! `mullion serve` and `mullion stdio`.

use std::net::SocketAddr;

use mullion::store::Location;
use mullion_wire::background;
use tokio::net::TcpListener;

use crate::address::Address;
use crate::args::{CallerArgs, Serve};
use crate::failure::{Failure, Outcome};
use crate::gateway::{Gateway, Program, StandardStreams, TrustedIssuers};
use crate::site::Site;
use crate::status::Reporter;
use crate::status::socket::StatusSocket;
use crate::tls::TlsServer;

pub(crate) fn http(arguments: &Serve, program: Program) -> Outcome {
    http_after(arguments, program, async |_, _| Ok(()))
}

/// Runs `prelude` once the address is bound, and before any request is served.
pub(crate) fn http_after(
    arguments: &Serve,
    program: Program,
    prelude: impl AsyncFnOnce(&Gateway, &Site) -> Outcome,
) -> Outcome {
    let caller_args = &arguments.caller_args;
    let prepared = program.prepare(&caller_args.surface)?;
    prepared.loaded.require(|_| true)?;
    let bound = arguments.listen.map_or(prepared.loaded.config.server.address(), |listen| listen.0);
    if caller_args.user.is_some() && !bound.ip().to_canonical().is_loopback() {
        return Err(Failure::usage(format!(
            "--as asks for no key, so it is served on loopback only, not on {bound}\nhelp: add `--listen 127.0.0.1:{}`",
            bound.port()
        )));
    }
    if caller_args.user.is_none() && (caller_args.tenant.is_some() || caller_args.names_a_caller()) {
        return Err(Failure::usage(
            "--tenant and --groups go with --as: otherwise each caller's key says who it is",
        ));
    }

    // Bound first, since the port is part of what tokens and links are for.
    let listener = std::net::TcpListener::bind(bound);
    let listener = listener.map_err(|error| Failure::failed(format!("cannot listen on {bound}: {error}")))?;
    listener.set_nonblocking(true)?;
    let bound = listener.local_addr()?;
    let mut address = Address::new(&prepared.loaded.config.server, bound)?;
    let tls = TlsServer::load(&prepared.loaded.config.server)?;
    address.names.tls = tls.clone().map(|tls| tls as _);
    let trusted = TrustedIssuers::new(address.endpoint()?)?;

    prepared.for_http(trusted.clone(), &address).serve(async |gateway| {
        let fixed = caller_args.user.as_ref().map(|_| gateway.caller(caller_args, "http")).transpose()?;
        if fixed.is_none() {
            warn_if_unreachable(gateway, &address, bound).await?;
        }
        let server = &gateway.loaded.config.server;
        if matches!(server.store.0, Location::Postgres(_)) && server.secret.is_none() {
            tracing::warn!("with no `secret` in [server], a session is valid on this replica only");
        }
        let mut http = gateway.endpoint.http().hosts(&address.names.hosts).origins(&address.names.origins);
        if let Some(tls) = tls {
            http = http.tls(tls.clone());
            background::spawn(tls.follow_renewals());
        }
        if let Some(caller) = &fixed {
            http = http.as_caller(caller.clone());
        }
        let site = Site::new(gateway, address, trusted, fixed).await?;

        gateway.check_secret().await;
        let status_socket = StatusSocket::bind(&gateway.loaded.source.path);
        let reporter = Reporter::new(gateway, format!("{}://{bound}/mcp", server.scheme()));

        prelude(gateway, &site).await?;
        tracing::info!("Serving MCP at {}://{bound}/mcp", server.scheme());
        tracing::info!("The console is at {}console", site.address.root);
        let stopping = async {
            gateway.stop.requested().await;
            tracing::info!("Stopping once the calls in flight have ended");
        };
        tokio::select! {
            () = http.serve(TcpListener::from_std(listener)?, site.routes, stopping) => Ok(()),
            never = status_socket.serve(&reporter) => match never {},
            never = gateway.keep_checking_secret() => match never {},
        }
    })
}

pub(crate) fn stdio(caller_args: &CallerArgs, program: Program) -> Outcome {
    let prepared = program.prepare(&caller_args.surface)?;
    let (streams, _log) = (StandardStreams::peek(), crate::telemetry::logging::BackgroundLog::start()?);
    prepared.for_stdio(&streams).serve(async |gateway| {
        let client = gateway.endpoint.client(gateway.caller(caller_args, "stdio")?);
        tokio::select! {
            served = streams.serve(async |input, output| client.serve_streams(input, output).await) => Ok(served?),
            () = gateway.stop.requested() => Ok(()),
        }
    })
}

async fn warn_if_unreachable(gateway: &Gateway, address: &Address, bound: SocketAddr) -> Outcome {
    let config = &gateway.loaded.config;
    if address.names.hosts.is_empty() {
        tracing::warn!(
            "only loopback names are accepted in `Host`: set `public_url` or `allowed_hosts` in [server]"
        );
    }
    if config.server.authorization_server && config.server.public_url.is_none() && !bound.ip().is_loopback() {
        tracing::warn!("clients are sent to {} to sign in: set `public_url` in [server]", address.root);
    }
    if config.issuers.is_empty()
        && config.users.values().all(|user| user.key_digest().is_none())
        && gateway.admin(None)?.keys().await?.is_empty()
    {
        tracing::warn!("no user has a key yet: run `mullion key create USER`, or serve with `--as USER`");
    }
    Ok(())
}
