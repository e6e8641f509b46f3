//! The servers that this program can be. Each serves requests on one thread, and all have the same allocator.

pub mod floor;
pub mod issuer;
pub mod mullion;
mod sdk;

use std::path::PathBuf;

use anyhow::Result;
use axum::Router;
use axum::serve::ListenerExt;
use tokio::net::TcpListener;
use tokio::process::Command;

#[derive(clap::Subcommand)]
pub enum Kind {
    /// Bare axum, with the tools in a file.
    #[command(hide = true)]
    Floor { tools: PathBuf },
    /// Bare axum and reqwest, passing bytes on.
    #[command(hide = true)]
    RawProxy { upstream: String },
    /// The floor on standard input and output.
    #[command(hide = true)]
    FloorStdio,
    /// Copies bytes to and from that.
    #[command(hide = true)]
    RelayStdio,
    /// The official Rust SDK in front of it.
    #[command(hide = true)]
    RmcpProxyStdio,
    /// The official Rust SDK, with the tools in a file.
    #[command(hide = true)]
    Rmcp { tools: PathBuf },
    /// That SDK's server in front of its client.
    #[command(hide = true)]
    RmcpProxy { upstream: String },
    /// The `echo` example.
    #[command(hide = true)]
    Mullion {
        #[arg(long)]
        grouped: bool,
        #[arg(long)]
        issuer: Option<String>,
        #[arg(long)]
        no_audit: bool,
    },
    /// Mullion in front of an upstream.
    #[command(hide = true)]
    MullionProxy {
        upstream: String,
        #[arg(long)]
        no_audit: bool,
    },
    /// A REST API.
    #[command(hide = true)]
    RestApi,
    /// Mullion in front of that.
    #[command(hide = true)]
    MullionRest { document: PathBuf, base: String },
    /// Mullion with many apps, users, groups and rules.
    #[command(hide = true)]
    World { apps: usize },
    /// The same, with its console.
    #[command(hide = true)]
    Console { apps: usize },
    /// Mullion with guards.
    #[command(hide = true)]
    Guarded { guards: crate::guards::Guards },
    /// Mullion with a result limit, and a tool that gives as much JSON as it is asked for.
    #[command(hide = true)]
    Limited { limit: usize },
    /// A small app, as an upstream.
    #[command(hide = true)]
    Small {
        #[arg(long)]
        stdio: bool,
    },
}

impl Kind {
    pub async fn serve(self) -> Result<()> {
        match self {
            Self::Floor { tools } => serve(floor::server(&std::fs::read_to_string(tools)?)).await,
            Self::RawProxy { upstream } => serve(floor::proxy(&upstream)?).await,
            Self::Rmcp { tools } => serve(sdk::server(&std::fs::read_to_string(tools)?)?).await,
            Self::RmcpProxy { upstream } => serve(sdk::proxy(upstream).await?).await,
            Self::Mullion { grouped, issuer, no_audit } => mullion::echo(grouped, issuer, !no_audit).await,
            Self::MullionProxy { upstream, no_audit } => mullion::proxy(upstream, !no_audit).await,
            Self::FloorStdio => floor::serve_stdio(),
            Self::RelayStdio => floor::relay_stdio(own("floor-stdio")?.into_std()),
            Self::RmcpProxyStdio => sdk::proxy_stdio(own("floor-stdio")?).await,
            Self::RestApi => serve(crate::openapi::api(floor::server("[]"))).await,
            Self::MullionRest { document, base } => crate::openapi::gateway(document, base).await,
            Self::World { apps } => crate::world::serve(apps).await,
            Self::Console { apps } => crate::pages::serve(apps).await,
            Self::Guarded { guards } => crate::guards::serve(guards).await,
            Self::Limited { limit } => crate::results::serve(limit).await,
            Self::Small { stdio } => mullion::small(stdio).await,
        }
    }
}

/// This program, as one of the [`Kind`]s.
pub fn own(kind: &str) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.arg(kind);
    Ok(command)
}

/// Listens, and tells the parent where.
async fn listen() -> Result<TcpListener> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("{}", listener.local_addr()?.port());
    Ok(listener)
}

async fn serve(router: Router) -> Result<()> {
    let listener = listen().await?.tap_io(|stream| drop(stream.set_nodelay(true)));
    Ok(axum::serve(listener, router.into_make_service()).await?)
}
