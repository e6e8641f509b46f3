//! Mullion, with a SQLite store on disk.

use std::future::pending;

use anyhow::{Result, ensure};
use axum::Router;
use axum::routing::post;
use mullion::store::Store;
use mullion::{App, AuditSettings, Endpoint, Options, Registry, Settings, router};
use mullion_oidc::{IssuerSettings, Issuers};
use mullion_upstream::Upstream;

use super::issuer::AUDIENCE;
use super::listen;
use crate::client::Connection;
use crate::echo;
use crate::process::Server;

/// How many tools the small app has.
pub const SMALL: usize = 10;

pub async fn echo(grouped: bool, issuer: Option<String>, audit: bool) -> Result<()> {
    let app = if grouped {
        let all =
            (1..500).map(echo::filler).fold(router("all").add(echo::echo("echo")), mullion::Router::add);
        App::derived("bench".parse()?).provider(Registry::new().merge(all)?)
    } else {
        echo::app()?
    };
    let mut settings = settings(app, audit)?;
    if let Some(issuer) = issuer {
        settings =
            settings.verifier(Issuers::new(&AUDIENCE.parse()?, [IssuerSettings::new(issuer, AUDIENCE)])?);
    }
    serve(start(settings).await?, Router::new()).await
}

pub async fn proxy(upstream: String, audit: bool) -> Result<()> {
    let mut options = Options::default();
    options.strip_prefix = Some("bench_".into());
    let app = App::derived("bench".parse()?).provider(Upstream::url(upstream)).options(options);
    serve(start(settings(app, audit)?).await?, Router::new()).await
}

fn settings(app: App, audits_calls: bool) -> Result<Settings> {
    let mut audit = AuditSettings::default();
    audit.calls = audits_calls;
    Ok(echo::settings(app)?.audit(audit))
}

pub async fn small(stdio: bool) -> Result<()> {
    let registry = echo::registry(1..SMALL)?;
    if stdio {
        Ok(registry.serve_stdio().await?)
    } else {
        serve(registry.endpoint().await?, Router::new()).await
    }
}

pub async fn start(settings: Settings) -> Result<Endpoint> {
    let endpoint = Endpoint::builder(settings).store(Store::open("sqlite:mullion.db").await?).start().await?;
    endpoint.ready().await;
    Ok(endpoint)
}

pub async fn serve(endpoint: Endpoint, routes: Router) -> Result<()> {
    let http = endpoint.http();
    let routes = routes.route("/lost", post(async move || endpoint.lost_audit_records().to_string()));
    http.serve(listen().await?, routes, pending()).await;
    Ok(())
}

/// A call that was never recorded would look cheaper than it is.
pub async fn check_audit(server: &Server) -> Result<()> {
    let (_, lost) = Connection::open(server.port).await?.post("/lost", "", "").await?;
    ensure!(lost == "0", "{lost:?} calls did not reach the audit log");
    Ok(())
}
