//! Logging in from a terminal, with a redirect to loopback.

use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use axum::Router;
use axum::extract::Query;
use axum::routing::get;
use mullion::Caller;
use mullion::access::Slug;
use mullion_store::Actor;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use url::{Host, Url};

use super::page::Page;
use crate::credentials::error::{Error, Result};
use crate::credentials::link::LIFETIME_SECONDS;
use crate::credentials::oauth::{Callback, OAuth};
use crate::credentials::records::RecordKind;
use crate::credentials::vault::Vault;
use crate::credentials::{listing, login};

/// How long the browser has to fetch its last page.
const LAST_PAGE_TIMEOUT: Duration = Duration::from_secs(1);

impl Vault {
    /// Logs in to an app's upstream, and stores the tokens. It is an operator's act, so they may come to list the tools.
    ///
    /// `show` is given the address to open, in a browser on this machine. That has 15 minutes to come back.
    pub async fn login(&self, app: &Slug, whose: &Caller, by: &Actor, show: impl FnOnce(&Url)) -> Result<()> {
        let app = self.app(app)?;
        let (_, settings) = app.oauth()?;
        let owner = settings.per.owner_for_access(whose)?;
        let (listener, redirect_uri) = listen(app.slug(), settings).await?;
        let (page, pending) = login::begin(&app, &owner, &redirect_uri).await?;

        // Removing its owner deletes this, and the login must then not go to whoever gets the id.
        app.records.put(&owner, RecordKind::PendingLogin, &pending).await?;

        let (sender, mut callbacks) = mpsc::channel(1);
        let done = CancellationToken::new();
        let _stop = done.drop_guard_ref();
        let server = axum::serve(listener, callback_router(pending.state.clone(), sender));
        let server =
            tokio::spawn(server.with_graceful_shutdown(done.clone().cancelled_owned()).into_future());
        show(&page);

        let Ok(Some((callback, browser))) =
            timeout(Duration::from_secs(LIFETIME_SECONDS), callbacks.recv()).await
        else {
            return Err(Error::Login("the browser did not come back in time".to_owned()));
        };
        drop(callbacks);
        let finish = async {
            let ended = || {
                Error::Login("its user was removed, logged out or began another login meanwhile".to_owned())
            };
            let pending = login::take_pending(&app, &owner, &pending.state).await?.ok_or_else(ended)?;
            login::finish(&app, &owner, pending, &callback, by).await?;
            listing::adopt_if_vacant(&app, whose, settings.per, by).await
        };
        let outcome = finish.await;
        let _ = browser.send(outcome.as_ref().map_or_else(Page::from, |()| Page::connected(app.slug())));
        done.cancel();
        let _ = timeout(LAST_PAGE_TIMEOUT, server).await;
        outcome
    }
}

/// Where a login from a terminal returns to. With no port, any that is free.
pub(super) fn default_redirect_uri(app: &Slug, port: u16) -> String {
    let port = if port == 0 { String::new() } else { format!(":{port}") };
    format!("http://127.0.0.1{port}/connect/{app}/callback")
}

/// A listener, and the redirect URI that leads to it.
async fn listen(app: &Slug, settings: &OAuth) -> Result<(TcpListener, String)> {
    let fixed = settings.redirect_uri.as_deref().and_then(|text| Url::parse(text).ok());
    let address: IpAddr = match fixed.as_ref().and_then(Url::host) {
        Some(Host::Ipv4(address)) => address.into(),
        Some(Host::Ipv6(address)) => address.into(),
        Some(Host::Domain(_)) | None => Ipv4Addr::LOCALHOST.into(),
    };
    let port = fixed.and_then(|url| url.port_or_known_default()).unwrap_or(settings.redirect_port);
    let cannot_listen = |error: io::Error| Error::Login(format!("cannot listen on port {port}: {error}"));
    let listener = TcpListener::bind((address, port)).await.map_err(cannot_listen)?;
    let port = listener.local_addr().map_err(cannot_listen)?.port();
    Ok((listener, settings.redirect_uri.clone().unwrap_or_else(|| default_redirect_uri(app, port))))
}

/// Any page can send a browser here, so a visit with another state does not end the wait.
fn callback_router(state: String, callbacks: mpsc::Sender<(Callback, oneshot::Sender<Page>)>) -> Router {
    let receive = move |Query(callback): Query<Callback>| async move {
        let (browser, page) = oneshot::channel();
        if callback.state != state || callbacks.send((callback, browser)).await.is_err() {
            return Page::expired();
        }
        page.await.unwrap_or_else(|_| Page::expired())
    };
    Router::new().fallback_service(get(receive))
}
