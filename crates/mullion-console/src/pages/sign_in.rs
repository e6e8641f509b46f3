//! Signing in by key and by link, switching tenant, and signing out.
//!
//! A sign-in whose `next` is a client's request leads to the consent page, and starts no session.

use std::time::SystemTime;

use askama::Template;
use axum::Form;
use axum::extract::State;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect, Response};
use mullion::access::Tenant;
use mullion::store::{Digest, Grant, Timestamp};
use mullion::{Address, TokenError};
use mullion_oidc::{AuthorizationRequest, MAX_SESSION};
use serde::Deserialize;

use super::{consent, render};
use crate::page_url::PageUrl;
use crate::problem::Problem;
use crate::session::{Link, Login, Session, SignInMethod};
use crate::state::{ConsoleState, SharedState};
use crate::viewer::{Authenticated, Viewer};

const HOME: &str = "/console";
pub(super) const AUTHORIZE: &str = "/oauth/authorize?";

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignInPage<'a> {
    csrf: &'a str,
    next: &'a str,
    tenant: &'a str,
    client: Option<AuthorizationRequest>,
    issuers: Vec<String>,
    /// Where a sign-in at an issuer begins.
    issuer_page: PageUrl,
    fixed_user: Option<&'a str>,
    problem: Option<&'a Problem>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct SignInForm {
    key: String,
    tenant: String,
    next: String,
}

impl SignInForm {
    pub fn before(next: &str) -> Self {
        Self { next: next.to_owned(), ..Self::default() }
    }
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
    let next = own_page(here.get("next"));
    if Viewer::of(&state, &request).await?.is_some() && suits_any_viewer(next) {
        return Ok(Redirect::to(next).into_response());
    }
    form_page(&state, &request, &state.sessions.read_or_new(&request)?, &SignInForm::before(next), None).await
}

/// It asks even a person who is signed in to the console, and signs nobody in there: each grant has a sign-in of its own.
pub(super) async fn show_for_client(
    State(state): State<SharedState>,
    request: Parts,
) -> Result<Response, Problem> {
    let next = format!("{AUTHORIZE}{}", request.uri.query().unwrap_or_default());
    form_page(&state, &request, &state.sessions.read_or_new(&request)?, &SignInForm::before(&next), None)
        .await
}

pub(super) async fn by_key(
    State(state): State<SharedState>,
    request: Parts,
    Form(form): Form<SignInForm>,
) -> Result<Response, Problem> {
    let key = form.key.trim().trim_start_matches("Bearer ");
    let session = state.sessions.read_or_new(&request)?;
    let started = async {
        if let Some(query) = form.next.strip_prefix(AUTHORIZE) {
            let authentication = state.authorization_server.sign_in_with_key(&request, key).await?;
            return consent::ask(&state, &request, &session, query, authentication).await;
        }
        let tenant = Some(form.tenant.trim()).filter(|name| !name.is_empty()).map(str::parse).transpose()?;
        start_with_key(&state, &request, key, tenant, SignInMethod::Key, &form.next).await
    };
    match started.await {
        Err(problem) => form_page(&state, &request, &session, &form, Some(&problem)).await,
        started => started,
    }
}

pub(super) async fn by_link(
    State(state): State<SharedState>,
    here: PageUrl,
    request: Parts,
) -> Result<Response, Problem> {
    let Link { handle, key } = state.sessions.open_link(here.get("ticket")).await?;
    let method = SignInMethod::Link(handle);
    // Replacing a session that this link opened would end the link.
    let login = state.sessions.read(&request).and_then(|session| session.login);
    if login.is_some_and(|login| login.method == method) && Viewer::of(&state, &request).await?.is_some() {
        return Ok(Redirect::to(HOME).into_response());
    }
    start_with_key(&state, &request, &key, None, method, HOME).await
}

/// For a host that takes every request as one caller's.
pub(super) async fn as_fixed_caller(
    State(state): State<SharedState>,
    request: Parts,
    Form(form): Form<SignInForm>,
) -> Result<Response, Problem> {
    let caller =
        state.fixed_caller.clone().ok_or_else(|| Problem::forbidden("this server asks for a key"))?;
    let login = Login {
        token: String::new(),
        user: caller.principal().clone(),
        tenant: None,
        method: SignInMethod::Host,
    };
    let session = state.sessions.read_or_new(&request)?.successor()?;
    start(&state, &request, session, login, caller.into(), &form.next).await
}

pub(super) async fn switch_tenant(
    State(state): State<SharedState>,
    viewer: Viewer,
    request: Parts,
    Form(TenantForm { tenant }): Form<TenantForm>,
) -> Result<Response, Problem> {
    let session = state.sessions.read(&request).filter(|_| viewer.other_tenants.contains(&tenant));
    let mut session = session.ok_or(TokenError::OtherTenant)?;
    state.sessions.switch_tenant(&mut session, tenant).await?;
    Ok((state.sessions.cookies(&session, &request)?, Redirect::to(HOME)).into_response())
}

/// If the store fails, the browser keeps its cookie, so that the user can try again.
pub(super) async fn sign_out(State(state): State<SharedState>, request: Parts) -> Result<Response, Problem> {
    let signed_out = state.sessions.read_or_new(&request)?.signed_out()?;
    let cookies = state.sessions.replace(&request, signed_out, None).await?;
    Ok((cookies, Redirect::to("/console/sign-in")).into_response())
}

async fn start_with_key(
    state: &ConsoleState,
    request: &Parts,
    key: &str,
    tenant: Option<Tenant>,
    method: SignInMethod,
    next: &str,
) -> Result<Response, Problem> {
    let authenticated = Authenticated::by(state, request, key, tenant.as_ref()).await?;
    // The person has let a client use their tools, and not approve its own calls.
    if authenticated.caller.grant().is_some() {
        return Err(Problem::forbidden("that is a client's token, which does not open the console"));
    }
    let login =
        Login { token: key.to_owned(), user: authenticated.caller.principal().clone(), tenant, method };
    start(state, request, state.sessions.read_or_new(request)?.successor()?, login, authenticated, next).await
}

pub(super) async fn start(
    state: &ConsoleState,
    request: &Parts,
    mut session: Session,
    login: Login,
    Authenticated { caller, identity, mismatch }: Authenticated,
    next: &str,
) -> Result<Response, Problem> {
    if let Some(mismatch) = mismatch {
        return Err(mismatch.into());
    }
    let expires = identity.and_then(|it| it.expires.min(SystemTime::now() + MAX_SESSION).try_into().ok());
    let mut record = Grant::new(
        session.id().to_owned(),
        login.user.clone(),
        caller.tenant_id().clone(),
        expires.unwrap_or(Timestamp::MAX),
    );
    record.key = Some(Digest::of(&login.token)).filter(|key| state.endpoint.key_holder(key).is_some());
    record.name = match &login.method {
        SignInMethod::Issuer { display_name } => display_name.clone(),
        _ => caller.name().map(str::to_owned),
    };
    session.login = Some(login);
    Ok((state.sessions.replace(request, session, Some(record)).await?, Redirect::to(own_page(next)))
        .into_response())
}

/// `next` if that is a page of the console or one that connects an account, and else the first page.
pub(super) fn own_page(next: &str) -> &str {
    let is_own = ["/console/", "/connect/"].iter().any(|pages| next.starts_with(pages))
        && next.bytes().all(|byte| byte.is_ascii_graphic());
    if is_own { next } else { HOME }
}

/// A connect page is for one user, and sends here whoever else is signed in.
pub(super) fn suits_any_viewer(next: &str) -> bool {
    !next.starts_with("/connect/")
}

pub(super) async fn form_page(
    state: &ConsoleState,
    request: &Parts,
    session: &Session,
    SignInForm { next, tenant, .. }: &SignInForm,
    problem: Option<&Problem>,
) -> Result<Response, Problem> {
    let client = match next.strip_prefix(AUTHORIZE) {
        Some(query) => match state.authorization_server.request(query, Address::of(request)).await {
            Ok(client) => Some(client),
            Err(error) => return consent::refusal(error),
        },
        None => None,
    };
    let issuers = (state.issuers)().map(|issuers| issuers.sign_in_choices().map(str::to_owned).collect());
    // The issuer sends the browser back to the public address, so the cookie must be set there.
    let public_origin = state.public_url.as_ref().map(|url| url.origin().ascii_serialization());
    let page = render(&SignInPage {
        csrf: &session.csrf,
        next,
        tenant,
        client,
        issuers: issuers.unwrap_or_default(),
        issuer_page: PageUrl::new(public_origin.unwrap_or_default() + "/console/sign-in/issuer")
            .with("next", next),
        fixed_user: state.fixed_caller.as_ref().map(mullion::Caller::user),
        problem,
    })?;
    let status = problem.map(|problem| problem.status).unwrap_or_default();
    Ok((status, state.sessions.cookies(session, request)?, page).into_response())
}
