//! Signing in by key, by link and at an issuer, switching tenant, and signing out.

use askama::Template;
use axum::Form;
use axum::extract::State;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect, Response};
use mullion::TokenError;
use mullion::access::Tenant;
use mullion_oidc::{Issuers, PendingSignIn, SignInError};
use secrecy::ExposeSecret;
use serde::Deserialize;

use super::render;
use crate::page_url::PageUrl;
use crate::problem::Problem;
use crate::session::{Link, Login, Session, SignInMethod, Stage};
use crate::state::{ConsoleState, SharedState};
use crate::viewer::{Authenticated, Viewer};

const HOME: &str = "/console";

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignInPage<'a> {
    csrf: &'a str,
    next: &'a str,
    tenant: &'a str,
    issuers: Vec<String>,
    problem: Option<&'a Problem>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct KeyForm {
    key: String,
    tenant: String,
    next: String,
}

#[derive(Deserialize)]
pub(super) struct TenantForm {
    tenant: Tenant,
}

pub(super) async fn show(
    State(state): State<SharedState>,
    here: PageUrl,
    request: Parts,
) -> Result<Response, Problem> {
    if Viewer::of(&state, &request).await?.is_some() {
        return Ok(redirect_to(here.get("next")).into_response());
    }
    form_page(&state, &request, &KeyForm { next: here.get("next").to_owned(), ..KeyForm::default() }, None)
}

pub(super) async fn by_key(
    State(state): State<SharedState>,
    request: Parts,
    Form(form): Form<KeyForm>,
) -> Result<Response, Problem> {
    let started = async {
        let tenant = Some(form.tenant.trim()).filter(|name| !name.is_empty()).map(str::parse).transpose()?;
        let login = key_login(&state, &request, &form.key, tenant, SignInMethod::Key).await?;
        start_session(&state, &request, login, &form.next).await
    };
    started.await.or_else(|problem| form_page(&state, &request, &form, Some(&problem)))
}

pub(super) async fn by_link(
    State(state): State<SharedState>,
    here: PageUrl,
    request: Parts,
) -> Result<Response, Problem> {
    let Link { handle, key } = state.sessions.open_link(here.get("ticket")).await?;
    let login = key_login(&state, &request, &key, None, SignInMethod::Link(handle)).await?;
    // Replacing a session that this link opened would end the link.
    if let Some(session) = state.sessions.read(&request)
        && session.login().is_some_and(|current| current.method == login.method)
    {
        return Ok(Redirect::to(HOME).into_response());
    }
    start_session(&state, &request, login, HOME).await
}

/// A link and not a form, since the content security policy lets no form lead to another site.
pub(super) async fn go_to_issuer(
    State(state): State<SharedState>,
    here: PageUrl,
    request: Parts,
) -> Result<Response, Problem> {
    // Otherwise any site could sign a user out by linking here.
    if Viewer::of(&state, &request).await?.is_some() {
        return Ok(redirect_to(here.get("next")).into_response());
    }
    let issuers = (state.issuers)().ok_or(SignInError::UnknownIssuer)?;
    let callback = callback_path(&issuers, here.get("url"));
    let (url, pending) = issuers.begin_sign_in(here.get("url"), &state.url_of(&callback, &request)?).await?;
    let stage = Stage::AtIssuer { pending, callback, next: here.get("next").to_owned() };
    Ok((state.sessions.replace(&request, stage).await?, Redirect::to(url.as_str())).into_response())
}

/// Each of several issuers has its own, so that one cannot be handed a code of another's.
fn callback_path(issuers: &Issuers, url: &str) -> String {
    if issuers.sign_in_choices().count() < 2 {
        return "/console/callback".to_owned();
    }
    let words = url.split(|it: char| !it.is_ascii_alphanumeric()).skip(1).filter(|word| !word.is_empty());
    format!("/console/callback/{}", words.collect::<Vec<_>>().join("-"))
}

pub(super) async fn back_from_issuer(
    State(state): State<SharedState>,
    request: Parts,
) -> Result<Response, Problem> {
    let not_begun =
        || Problem::forbidden("no sign-in was begun in this browser, at this address: start again");
    let session = state.sessions.read(&request).ok_or_else(not_begun)?;
    let (pending, next) = match &session.stage {
        Stage::AtIssuer { pending, callback, next } if callback == request.uri.path() => (pending, next),
        _ => return Err(not_begun()),
    };
    let started = async {
        let login = issuer_login(&state, &request, pending, request.uri.query().unwrap_or_default()).await?;
        // A copy of the cookie from before the sign-in must not be a way back in after signing out.
        if !state.sessions.end(&session).await? {
            return Err(Problem::forbidden("this sign-in has been used already: start again"));
        }
        start_session(&state, &request, login, next).await
    };
    let form = KeyForm { next: next.clone(), ..KeyForm::default() };
    started.await.or_else(|problem| form_page(&state, &request, &form, Some(&problem)))
}

pub(super) async fn switch_tenant(
    State(state): State<SharedState>,
    viewer: Viewer,
    request: Parts,
    Form(TenantForm { tenant }): Form<TenantForm>,
) -> Result<Response, Problem> {
    let session = state.sessions.read(&request).filter(|_| viewer.other_tenants.contains(&tenant));
    let mut session = session.ok_or(TokenError::OtherTenant)?;
    session.switch_tenant(tenant)?;
    Ok((state.sessions.cookies(&session, &request)?, Redirect::to(HOME)).into_response())
}

/// If the store fails, the browser keeps its cookie, so that the user can try again.
pub(super) async fn sign_out(State(state): State<SharedState>, request: Parts) -> Result<Response, Problem> {
    let cookies = state.sessions.replace(&request, Stage::SignedOut).await?;
    Ok((cookies, Redirect::to("/console/sign-in")).into_response())
}

async fn key_login(
    state: &ConsoleState,
    request: &Parts,
    typed: &str,
    tenant: Option<Tenant>,
    method: SignInMethod,
) -> Result<Login, Problem> {
    let token = typed.trim().trim_start_matches("Bearer ");
    login(Authenticated::by(state, request, token, tenant.as_ref()).await?, token, tenant, method)
}

async fn issuer_login(
    state: &ConsoleState,
    request: &Parts,
    pending: &PendingSignIn,
    query: &str,
) -> Result<Login, Problem> {
    let issuers = (state.issuers)().ok_or(SignInError::UnknownIssuer)?;
    let (identity, token) = issuers.finish_sign_in_with_token(pending, query).await?;
    let authenticated = Authenticated::by(state, request, token.expose_secret(), None).await.map_err(
        |error| match error {
            TokenError::Invalid(why) => {
                Problem::forbidden(format!("the endpoint refuses your access token: {why}"))
            }
            other => other.into(),
        },
    )?;
    login(authenticated, token.expose_secret(), None, SignInMethod::Issuer { display_name: identity.name })
}

fn login(
    authenticated: Authenticated,
    token: &str,
    tenant: Option<Tenant>,
    method: SignInMethod,
) -> Result<Login, Problem> {
    match authenticated.mismatch {
        Some(mismatch) => Err(mismatch.into()),
        None => Ok(Login {
            token: token.to_owned(),
            user: authenticated.caller.principal().clone(),
            tenant,
            method,
        }),
    }
}

async fn start_session(
    state: &ConsoleState,
    request: &Parts,
    login: Login,
    next: &str,
) -> Result<Response, Problem> {
    Ok((state.sessions.replace(request, Stage::SignedIn(login)).await?, redirect_to(next)).into_response())
}

/// Leads to `next` only if that is a page of the console, or one that connects an account.
fn redirect_to(next: &str) -> Redirect {
    let is_own = ["/console/", "/connect/"].iter().any(|pages| next.starts_with(pages))
        && next.bytes().all(|byte| byte.is_ascii_graphic());
    Redirect::to(if is_own { next } else { HOME })
}

fn form_page(
    state: &ConsoleState,
    request: &Parts,
    form: &KeyForm,
    problem: Option<&Problem>,
) -> Result<Response, Problem> {
    // Keeping the session keeps the forms in other tabs valid.
    let (session, cookies) = match state.sessions.read(request) {
        Some(session) => (session, None),
        None => {
            let session = Session::new(Stage::SignedOut)?;
            let cookies = state.sessions.cookies(&session, request)?;
            (session, Some(cookies))
        }
    };
    let issuers = (state.issuers)().map(|issuers| issuers.sign_in_choices().map(str::to_owned).collect());
    let (csrf, KeyForm { next, tenant, .. }) = (&session.csrf, form);
    let page = render(&SignInPage { csrf, next, tenant, issuers: issuers.unwrap_or_default(), problem })?;
    Ok((problem.map(|problem| problem.status).unwrap_or_default(), cookies, page).into_response())
}
