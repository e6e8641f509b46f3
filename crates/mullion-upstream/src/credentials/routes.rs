//! Connecting by a link, on a shared server.
//!
//! A link alone proves nothing, since it passes through a model and can be forwarded. Its user must show who they
//! are before anything happens, and a cookie then ties the login to that browser.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Path, Query, State};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use axum::{Form, Router};
use http::header::{AUTHORIZATION, COOKIE, ORIGIN, SET_COOKIE};
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue};
use mullion::Caller;
use mullion::provider::BoxFuture;
use mullion_store::Actor;
use url::Url;

use super::app::{App, Slot, encode};
use super::oauth::{Attempt, Callback};
use super::page::{KEY_FIELD, Page};
use super::ticket::{LIFE_SECONDS, Purpose, Ticket};
use super::vault::need;
use super::{Error, Per, Vault};

const TENANT: HeaderName = HeaderName::from_static("mullion-tenant");
const MAX_FORM_BYTES: usize = 256 * 1024;

type Identify = dyn Fn(Parts) -> BoxFuture<'static, Option<Caller>> + Send + Sync;

#[derive(Clone)]
struct Site {
    vault: Vault,
    identify: Arc<Identify>,
}

impl Vault {
    /// The pages behind users' links, under `/connect`. Any replica can serve any of them.
    ///
    /// `identify` says who sent a request, such as by a console's cookie. A key that is typed into the page reaches it
    /// as a bearer token in `Authorization`. The link's tenant is in `Mullion-Tenant`.
    ///
    /// A pre-registered client must allow a redirect to `/connect/APP/callback`.
    pub fn router<S, F>(&self, identify: impl Fn(Parts) -> F + Send + Sync + 'static) -> Router<S>
    where
        F: Future<Output = Option<Caller>> + Send + 'static,
    {
        Router::new()
            .route("/connect/{app}/callback", get(finish))
            .route("/connect/{link}", get(show).post(submit))
            .layer(DefaultBodyLimit::max(MAX_FORM_BYTES))
            .with_state(Site {
                vault: self.clone(),
                identify: Arc::new(move |parts| Box::pin(identify(parts))),
            })
    }
}

impl Site {
    fn open(&self, sealed: &str, purpose: Purpose<'_>) -> Result<(Arc<App>, Ticket), Page> {
        let ticket = self.vault.0.sealer.open(sealed, purpose).ok_or_else(Page::stale)?;
        Ok((self.vault.app(&ticket.app)?, ticket))
    }

    /// Each app has its own, so that one app's authorization server cannot be handed a code of another's.
    fn callback(&self, app: &str) -> Result<Url, Page> {
        self.vault.0.page(&[app, "callback"]).ok_or_else(Page::stale)
    }

    async fn is_from(&self, holder: &Caller, mut request: Parts) -> bool {
        request.headers.extend(HeaderValue::try_from(holder.tenant()).map(|tenant| (TENANT, tenant)));
        let visitor = (self.identify)(request).await;
        visitor.is_some_and(|visitor| Per::User.owner(&visitor) == Per::User.owner(holder))
    }
}

/// It changes nothing, because chat programs fetch the links that they show.
async fn show(State(site): State<Site>, Path(link): Path<String>, request: Parts) -> Result<Page, Page> {
    let (app, ticket) = site.open(&link, Purpose::Link)?;
    Ok(Page::form(&ticket, &app.needs, site.is_from(&ticket.holder(), request).await))
}

async fn submit(
    State(site): State<Site>,
    Path(link): Path<String>,
    mut request: Parts,
    Form(fields): Form<HashMap<String, String>>,
) -> Result<Response, Page> {
    let (app, ticket) = site.open(&link, Purpose::Link)?;
    let (holder, callback) = (ticket.holder(), site.callback(app.slug.as_str())?);
    let field = |name: &str| fields.get(name).map(|value| value.trim()).filter(|value| !value.is_empty());
    if let Some(key) = field(KEY_FIELD) {
        let mut bearer = HeaderValue::try_from(format!("Bearer {key}")).map_err(|_| Page::stranger())?;
        bearer.set_sensitive(true);
        request.headers.remove(COOKIE);
        request.headers.insert(AUTHORIZATION, bearer);
    }
    let is_foreign =
        request.headers.get(ORIGIN).is_some_and(|origin| *origin != callback.origin().ascii_serialization());
    if is_foreign || !site.is_from(&holder, request).await {
        return Err(Page::stranger());
    }

    let (owner, mut secrets) = (Per::User.owner(&holder), Vec::new());
    for name in app.needs.users_secrets().collect::<Vec<_>>() {
        // A field that is left empty keeps what is stored.
        if field(name).is_some() || app.secret(&owner, name).await?.is_none() {
            secrets.push((name, need(&app, name)?.clean(name, field(name).unwrap_or_default())?));
        }
    }
    for (name, value) in secrets {
        app.set_secret(&owner, name, &value, &actor(&holder)).await?;
    }
    if !app.needs.has_users_login() {
        return Ok(connected(&app, &ticket).await?.into_response());
    }

    let (page, attempt) =
        app.authority()?.begin(&callback).await.map_err(|failure| app.failure(&failure, []))?;
    site.vault.0.secrets.put(&app.id(&owner, Slot::Attempt), &encode(&attempt)).await.map_err(Error::from)?;
    let state = &attempt.proof.csrf_token;
    let ticket = site.vault.0.sealer.seal(&ticket.renewed(), Purpose::Callback(state));
    let (name, ticket) = (cookie_name(&callback, state), ticket.ok_or_else(Page::stale)?);
    let secure = if callback.scheme() == "https" { "; Secure" } else { "" };
    let cookie = format!("{name}={ticket}; Max-Age={LIFE_SECONDS}; Path=/; HttpOnly; SameSite=Lax{secure}");
    Ok(([(SET_COOKIE, cookie)], Redirect::to(page.as_str())).into_response())
}

async fn finish(
    State(site): State<Site>,
    Path(named): Path<String>,
    Query(callback): Query<Callback>,
    headers: HeaderMap,
) -> Result<Page, Page> {
    let name = cookie_name(&site.callback(&named)?, &callback.state);
    let lines = headers.get_all(COOKIE).iter().flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
    let ticket =
        lines.filter_map(|it| str::from_utf8(it).ok()?.trim().strip_prefix(&name)?.strip_prefix('=')).next();
    let (app, ticket) = site.open(ticket.unwrap_or_default(), Purpose::Callback(&callback.state))?;
    if named != app.slug.as_str() {
        return Err(Page::stale());
    }
    let holder = ticket.holder();
    let owner = Per::User.owner(&holder);
    let attempt = app.read::<Attempt>(&owner, Slot::Attempt).await?;
    let (attempt, _) =
        attempt.filter(|(it, _)| it.proof.csrf_token == callback.state).ok_or_else(Page::stale)?;
    // Whoever removes the attempt may finish it, so a code is never used twice.
    if !site.vault.0.secrets.delete(&app.id(&owner, Slot::Attempt)).await.map_err(Error::from)? {
        return Err(Page::stale());
    }
    app.finish_login(&holder, attempt, &callback, &actor(&holder)).await?;
    connected(&app, &ticket).await
}

async fn connected(app: &Arc<App>, ticket: &Ticket) -> Result<Page, Page> {
    if ticket.is_operators {
        let operator = ticket.holder();
        app.nominate(&operator, Per::User, &actor(&operator)).await?;
    }
    Ok(Page::connected(&app.slug))
}

/// One for each login, so that several can be under way. The prefix keeps a sibling domain from planting one.
fn cookie_name(callback: &Url, state: &str) -> String {
    format!("{}mullion-connect-{state}", if callback.scheme() == "https" { "__Host-" } else { "" })
}

fn actor(user: &Caller) -> Actor {
    Actor::new(user.user(), "link")
}
