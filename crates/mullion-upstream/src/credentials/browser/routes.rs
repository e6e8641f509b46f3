//! Connecting by a link, on a shared server.
//!
//! A link alone proves nothing, since it passes through a model and can be forwarded. Its user must show who they
//! are before anything happens, and a cookie then ties the login to that browser.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Path, Query, State};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use axum::{Form, Json, Router};
use cookie::time::Duration;
use cookie::{Cookie, SameSite};
use http::header::{AUTHORIZATION, COOKIE, ORIGIN, SET_COOKIE};
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use mullion::Caller;
use mullion::access::Slug;
use mullion::provider::BoxFuture;
use mullion_store::Actor;
use url::Url;

use super::loopback::default_redirect_uri;
use super::page::{ConnectForm, KEY_FIELD, Page};
use crate::credentials::app::AttachedApp;
use crate::credentials::link::{Carrier, LIFETIME_SECONDS, Link};
use crate::credentials::oauth::{Callback, ClientMetadata};
use crate::credentials::per::Per;
use crate::credentials::records::RecordKind;
use crate::credentials::vault::Vault;
use crate::credentials::{listing, login, refusal};

const TENANT: HeaderName = HeaderName::from_static("mullion-tenant");
const MAX_FORM_BYTES: usize = 256 * 1024;

type Identify = dyn Fn(Parts) -> BoxFuture<'static, Option<Caller>> + Send + Sync;
type FormFields = HashMap<String, String>;

#[derive(Clone)]
struct RouterState {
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
            .route("/connect/{app}/callback", get(callback))
            .route("/connect/{app}/client.json", get(client_metadata))
            .route("/connect/{link}", get(show).post(submit))
            .layer(DefaultBodyLimit::max(MAX_FORM_BYTES))
            .with_state(RouterState {
                vault: self.clone(),
                identify: Arc::new(move |parts| Box::pin(identify(parts))),
            })
    }
}

impl RouterState {
    fn open(&self, sealed: &str, carrier: Carrier<'_>) -> Result<(Arc<AttachedApp>, Link), Page> {
        let link = self.vault.links.open(sealed, carrier);
        let opened = link.and_then(|link| Some((self.vault.app(&link.app).ok()?, link)));
        opened.ok_or_else(|| self.with_way_back(Page::expired()))
    }

    fn with_way_back(&self, page: Page) -> Page {
        page.with_link("Your connections", self.vault.links.console_page("connections"))
    }

    /// Fails unless the request is from the link's user in person.
    async fn authenticate(&self, link: &Link, mut request: Parts) -> Result<(), Page> {
        let user = link.user();
        request.headers.extend(HeaderValue::try_from(user.tenant()).map(|tenant| (TENANT, tenant)));
        let visitor = (self.identify)(request).await.ok_or_else(Page::wrong_user)?;
        if Per::User.owner_for_access(&visitor)? == Per::User.owner(&user) {
            Ok(())
        } else {
            Err(Page::wrong_user())
        }
    }

    async fn form(&self, app: &AttachedApp, link: &Link, request: Parts) -> ConnectForm {
        let issuer = (self.vault.links.issuer_of.lock())(link.user().user());
        let mut sign_in_url = self.vault.links.console_page("sign-in");
        if let Some(url) = &mut sign_in_url {
            if let Some(issuer) = &issuer {
                url.set_path(&format!("{}/issuer", url.path()));
                url.query_pairs_mut().append_pair("url", issuer);
            }
            url.query_pairs_mut().append_pair("next", request.uri.path());
        }
        ConnectForm {
            app: app.slug().clone(),
            secret_names: app.needs.user_secret_names().into_iter().map(str::to_owned).collect(),
            has_login: app.needs.has_user_login(),
            may_list_tools: link.may_list_tools,
            is_signed_in: self.authenticate(link, request).await.is_ok(),
            sign_in_url,
            issuer,
        }
    }
}

/// It changes nothing, because chat programs fetch the links that they show.
async fn show(
    State(state): State<RouterState>,
    Path(sealed): Path<String>,
    request: Parts,
) -> Result<Page, Page> {
    let (app, link) = state.open(&sealed, Carrier::Url)?;
    Ok(Page::connect(state.form(&app, &link, request).await))
}

async fn submit(
    State(state): State<RouterState>,
    Path(sealed): Path<String>,
    request: Parts,
    Form(fields): Form<FormFields>,
) -> Result<Response, Page> {
    let (app, link) = state.open(&sealed, Carrier::Url)?;
    match connect(&state, &app, &link, request.clone(), &fields).await {
        Ok(response) => Ok(response),
        Err(page) => Err(state.with_way_back(page.with_form(state.form(&app, &link, request).await))),
    }
}

async fn connect(
    state: &RouterState,
    app: &Arc<AttachedApp>,
    link: &Link,
    mut request: Parts,
    fields: &FormFields,
) -> Result<Response, Page> {
    let callback_url = app.links.callback_url(app.slug()).ok_or_else(Page::expired)?;
    if let Some(key) = field(fields, KEY_FIELD) {
        let mut bearer = HeaderValue::try_from(format!("Bearer {key}")).map_err(|_| Page::wrong_user())?;
        bearer.set_sensitive(true);
        request.headers.remove(COOKIE);
        request.headers.insert(AUTHORIZATION, bearer);
    }
    let is_cross_site =
        request.headers.get(ORIGIN).is_some_and(|it| *it != callback_url.origin().ascii_serialization());
    if is_cross_site {
        return Err(Page::wrong_user());
    }
    state.authenticate(link, request).await?;
    save_secrets(app, &link.user(), fields).await?;
    if app.needs.has_user_login() {
        begin_login(app, link, &callback_url).await
    } else if refusal::probe(app, &link.user()).await? {
        Err(Page::refused(app.slug()))
    } else {
        Ok(state.with_way_back(connected(app, link).await?).into_response())
    }
}

fn field<'a>(fields: &'a FormFields, name: &str) -> Option<&'a str> {
    fields.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
}

/// Saves all or none. A field that is left empty keeps what is stored.
async fn save_secrets(app: &AttachedApp, user: &Caller, fields: &FormFields) -> Result<(), Page> {
    let (owner, mut secrets) = (Per::User.owner(user), Vec::new());
    for name in app.needs.user_secret_names() {
        let (stored, given) = (app.secret(&owner, name).await?, field(fields, name));
        if given.is_some() || stored.is_none() {
            secrets.push((name, app.declared_secret(name)?.clean(name, given.unwrap_or_default())?));
        }
    }
    for (name, value) in secrets {
        app.set_secret(&owner, name, &value, &actor(user)).await?;
    }
    Ok(())
}

async fn begin_login(app: &AttachedApp, link: &Link, callback_url: &Url) -> Result<Response, Page> {
    let owner = Per::User.owner(&link.user());
    let (page, pending) = login::begin(app, &owner, callback_url.as_str()).await?;
    app.records.put(&owner, RecordKind::PendingLogin, &pending).await?;
    let name = cookie_name(callback_url, &pending.state);
    let value = app.links.seal(&link.renewed(), Carrier::Cookie(&pending.state)).ok_or_else(Page::expired)?;
    let cookie = Cookie::build((name, value))
        .path("/")
        .max_age(Duration::seconds(LIFETIME_SECONDS.cast_signed()))
        .http_only(true)
        .same_site(SameSite::Lax)
        .secure(callback_url.scheme() == "https");
    Ok(([(SET_COOKIE, cookie.to_string())], Redirect::to(page.as_str())).into_response())
}

async fn callback(
    State(state): State<RouterState>,
    Path(slug): Path<Slug>,
    Query(callback): Query<Callback>,
    headers: HeaderMap,
) -> Result<Page, Page> {
    let callback_url = state.vault.links.callback_url(&slug).ok_or_else(Page::expired)?;
    let sealed = read_cookie(&headers, &cookie_name(&callback_url, &callback.state)).unwrap_or_default();
    let (app, link) = state.open(&sealed, Carrier::Cookie(&callback.state))?;
    let outcome =
        if slug == link.app { finish_login(&app, &link, &callback).await } else { Err(Page::expired()) };
    Ok(state.with_way_back(outcome.unwrap_or_else(|page| page.with_link("Try again", app.links.url(&link)))))
}

async fn finish_login(app: &Arc<AttachedApp>, link: &Link, callback: &Callback) -> Result<Page, Page> {
    let user = link.user();
    let owner = Per::User.owner(&user);
    let pending = login::take_pending(app, &owner, &callback.state).await?.ok_or_else(Page::expired)?;
    login::finish(app, &owner, pending, callback, &actor(&user)).await?;
    connected(app, link).await
}

async fn connected(app: &Arc<AttachedApp>, link: &Link) -> Result<Page, Page> {
    if link.may_list_tools {
        let operator = link.user();
        listing::adopt_if_vacant(app, &operator, Per::User, &actor(&operator)).await?;
    }
    Ok(Page::connected(app.slug()))
}

/// Anyone can read this, so a slug that is no app's gets a document too.
async fn client_metadata(
    State(RouterState { vault, .. }): State<RouterState>,
    Path(slug): Path<Slug>,
) -> Result<Json<ClientMetadata>, StatusCode> {
    let callback_url = vault.links.callback_url(&slug).ok_or(StatusCode::NOT_FOUND)?;
    let settings = vault.app(&slug).ok().and_then(|app| app.needs.oauth.clone()).unwrap_or_default();
    let loopback =
        settings.redirect_uri.unwrap_or_else(|| default_redirect_uri(&slug, settings.redirect_port));
    Ok(Json(ClientMetadata::new(vault.links.client_metadata_url(&slug), vec![callback_url.into(), loopback])))
}

/// One for each login, so that several can be under way. The prefix keeps a sibling domain from planting one.
fn cookie_name(callback_url: &Url, state: &str) -> String {
    format!("{}mullion-connect-{state}", if callback_url.scheme() == "https" { "__Host-" } else { "" })
}

fn read_cookie(headers: &HeaderMap, name: &str) -> Option<String> {
    let lines = headers.get_all(COOKIE).iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
    let cookie = lines.flat_map(Cookie::split_parse).flatten().find(|cookie| cookie.name() == name)?;
    Some(cookie.value().to_owned())
}

fn actor(user: &Caller) -> Actor {
    Actor::new(user.user(), "link")
}
