//! All that `serve` serves besides `/mcp`.

mod connections;
mod probes;
mod signing_keys;

use axum::Router;
use http::request::Parts;
use mullion::Caller;
use mullion_console::Console;

use self::connections::Accounts;
use crate::address::Address;
use crate::failure::Outcome;
use crate::gateway::{Gateway, TrustedIssuers};

pub(crate) struct Site {
    pub address: Address,
    pub console: Console,
    pub routes: Router,
}

impl Site {
    /// `fixed` is the caller of `serve --as`.
    pub async fn new(
        gateway: &Gateway,
        address: Address,
        trusted: TrustedIssuers,
        fixed: Option<Caller>,
    ) -> Outcome<Self> {
        let console = console(gateway, &address, trusted.clone(), fixed.clone()).await?;
        let issuers = trusted.clone();
        let mut routes = probes::routes(gateway)
            .merge(mullion_oidc::metadata_router(move || trusted.current()))
            .merge(console.router());
        if let Some(vault) = &gateway.vault {
            routes = routes.merge(signing_keys::routes(vault.clone()));
            vault.set_public_url(address.root.clone());
            vault.set_console_url(address.root.join("console")?);
            vault.set_issuer_of(move |user| {
                let issuer = mullion_oidc::issuer_of(user)?;
                issuers.current().sign_in_choices().find(|url| *url == issuer).map(str::to_owned)
            });
            let visitors = connections::Visitors {
                endpoint: gateway.endpoint.clone(),
                console: console.clone(),
                names: address.names.clone(),
                fixed,
            };
            routes = routes.merge(vault.router(move |request| visitors.clone().identify(request)));
        }
        Ok(Self { address, console, routes })
    }
}

async fn console(
    gateway: &Gateway,
    address: &Address,
    trusted: TrustedIssuers,
    fixed: Option<Caller>,
) -> Outcome<Console> {
    let (endpoint, server) = (&gateway.endpoint, &gateway.loaded.config.server);
    let mut console = Console::builder(endpoint.clone())
        .http(address.names.clone())
        .issuers(move || Some(trusted.current()));
    if server.public_url.is_some() {
        console = console.public_url(address.root.clone());
    }
    if let Some(secret) = &server.secret {
        console = console.secret(secret.expose());
    }
    if let Some(caller) = fixed {
        console = console.as_caller(caller);
    }
    if let Some(vault) = gateway.vault.clone() {
        console = console.connections(Accounts { endpoint: endpoint.clone(), vault });
    }
    Ok(console.build().await?)
}

fn bearer(request: &Parts) -> Option<&str> {
    let (scheme, token) = request.headers.get(http::header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}
