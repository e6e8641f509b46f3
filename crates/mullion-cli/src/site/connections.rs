//! Users' own accounts at upstreams: who is behind a link's page, and what the console lists.

use http::request::Parts;
use mullion::access::Slug;
use mullion::provider::BoxFuture;
use mullion::store::Actor;
use mullion::surface::View;
use mullion::wire::HttpOptions;
use mullion::{Caller, Endpoint, Form};
use mullion_console::{Connection, ConnectionState, Connections, Console};
use mullion_upstream::credentials::{self, Vault};

/// Tells who has opened a link.
#[derive(Clone)]
pub(super) struct Visitors {
    pub endpoint: Endpoint,
    pub console: Console,
    pub names: HttpOptions,
    pub fixed: Option<Caller>,
}

impl Visitors {
    pub async fn identify(self, request: Parts) -> Option<Caller> {
        self.names.check(&request).ok()?;
        let tenant = request.headers.get("mullion-tenant");
        let tenant = tenant.map(|name| String::from_utf8_lossy(name.as_bytes()).parse()).transpose().ok()?;
        match (self.fixed, super::bearer(&request)) {
            (Some(caller), _) => Some(caller),
            (None, Some(token)) => self.endpoint.sign_in_request(&request, token, tenant.as_ref()).await.ok(),
            (None, None) => self.console.caller(&request, tenant).await,
        }
    }
}

/// The vault, as far as a user may see it.
pub(super) struct Accounts {
    pub endpoint: Endpoint,
    pub vault: Vault,
}

impl Accounts {
    async fn of(&self, caller: &Caller) -> Result<Vec<Connection>, credentials::Error> {
        // An app has no tools until someone's account lists them, and that is for an admin of the cluster to give.
        let is_operator = self
            .endpoint
            .admin(caller)
            .is_ok_and(|admin| admin.reach().tenant().is_none() && !admin.is_read_only());
        let all = match is_operator {
            true => self.vault.operators_connections(caller).await?,
            false => self.vault.connections(caller).await?,
        };
        let mut shown = Vec::new();
        for account in all {
            let waits = !is_operator && self.endpoint.client(caller.clone()).awaits(&account.app);
            let may_connect = is_operator || waits || self.has_tools(caller, &account.app);
            // One who has lost an app can still take its credentials back.
            if !may_connect && !account.has_any {
                continue;
            }
            let state = match account {
                credentials::Connection { locked: true, .. } => ConnectionState::Locked,
                credentials::Connection { refused: true, .. } => ConnectionState::Refused,
                credentials::Connection { connected: true, lacks_scopes: false, .. } => {
                    ConnectionState::Connected
                }
                credentials::Connection { has_any: true, .. } => ConnectionState::Incomplete,
                _ => ConnectionState::NotConnected,
            };
            let connection = Connection::new(account.app, state)
                .lists_tools(account.lists_tools)
                .awaits_admin(waits && account.awaits_listing);
            shown.push(match account.link {
                Some(link) if may_connect => connection.link(link),
                _ => connection,
            });
        }
        Ok(shown)
    }

    fn has_tools(&self, caller: &Caller, app: &Slug) -> bool {
        let tools = self.endpoint.client(caller.clone()).render(app, &View::new(Form::Brief));
        tools.is_ok_and(|tools| !tools.is_empty())
    }
}

impl Connections for Accounts {
    fn list<'a>(&'a self, caller: &'a Caller) -> BoxFuture<'a, Result<Vec<Connection>, String>> {
        Box::pin(async { self.of(caller).await.map_err(|error| error.to_string()) })
    }

    fn disconnect<'a>(&'a self, caller: &'a Caller, app: &'a Slug) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(async {
            match self.vault.disconnect(app, caller, &Actor::new(caller.user(), "console")).await {
                // An app that does not exist must answer as one that is withheld.
                Ok(_) | Err(credentials::Error::UnknownApp(_)) => Ok(()),
                Err(error) => Err(error.to_string()),
            }
        })
    }
}
