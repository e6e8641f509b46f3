//! Logging in from a terminal, with a redirect to loopback.

use std::net::Ipv4Addr;
use std::time::Duration;

use axum::Router;
use axum::extract::Query;
use axum::routing::{MethodRouter, get};
use mullion::Caller;
use mullion::access::Slug;
use mullion_store::Actor;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use url::Url;

use super::Vault;
use super::error::{Error, Result};
use super::oauth::Callback;
use super::page::Page;
use super::ticket::LIFE_SECONDS;

/// How long the browser has to fetch its last page.
const FAREWELL: Duration = Duration::from_secs(1);

impl Vault {
    /// Logs in to an app's upstream, and stores the tokens. It is an operator's act, so they may come to list the tools.
    ///
    /// `show` is given the address to open, in a browser on this machine. That has 15 minutes to come back.
    pub async fn login(&self, app: &Slug, whose: &Caller, by: &Actor, show: impl FnOnce(&Url)) -> Result<()> {
        let app = self.app(app)?;
        let authority = app.authority()?;
        let port = authority.settings.redirect_port;
        let cannot_listen =
            |error: &dyn std::fmt::Display| Error::Login(format!("cannot listen on port {port}: {error}"));
        let listener =
            TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(|error| cannot_listen(&error))?;
        let address = listener.local_addr().map_err(|error| cannot_listen(&error))?;
        let path = format!("/connect/{}/callback", app.slug);
        let redirect =
            Url::parse(&format!("http://{address}{path}")).map_err(|error| cannot_listen(&error))?;
        let (page, attempt) =
            authority.begin(&redirect).await.map_err(|failure| app.failure(&failure, []))?;

        let (arrivals, mut arrived) = mpsc::channel(1);
        let done = CancellationToken::new();
        let _stop = done.drop_guard_ref();
        let router = Router::new().route(&path, receiver(attempt.proof.csrf_token.clone(), arrivals));
        let server = axum::serve(listener, router).with_graceful_shutdown(done.clone().cancelled_owned());
        let server = tokio::spawn(server.into_future());
        show(&page);

        let arrival = timeout(Duration::from_secs(LIFE_SECONDS), arrived.recv()).await.ok().flatten();
        let (callback, browser) =
            arrival.ok_or_else(|| Error::Login("the browser did not come back in time".to_owned()))?;
        drop(arrived);
        let outcome = match app.finish_login(whose, attempt, &callback, by).await {
            Ok(()) => app.nominate(whose, authority.settings.per, by).await,
            failed => failed,
        };
        let _ = browser.send(outcome.as_ref().map_or_else(Page::from, |()| Page::connected(&app.slug)));
        done.cancel();
        let _ = timeout(FAREWELL, server).await;
        outcome
    }
}

/// Any page can send a browser here, so a visit with another state does not end the wait.
fn receiver(state: String, arrivals: mpsc::Sender<(Callback, oneshot::Sender<Page>)>) -> MethodRouter {
    let receive = move |Query(callback): Query<Callback>| async move {
        let (browser, page) = oneshot::channel();
        if callback.state != state || arrivals.send((callback, browser)).await.is_err() {
            return Page::stale();
        }
        page.await.unwrap_or_else(|_| Page::stale())
    };
    get(receive)
}
