//! Signing in by key, by link and at an issuer, switching tenant, and signing out.
//!
//! A sign-in whose `next` is a client's request leads to the consent page, and starts no session.

use std::time::SystemTime;

use askama::Template;
use axum::Form;
use axum::extract::State;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect, Response};
use mullion::TokenError;
use mullion::access::Tenant;
use mullion::store::{Digest, Grant, Timestamp};
use mullion_oidc::{AuthorizationRequest, Issuers, MAX_SESSION, SignInError, SignInPurpose};
use secrecy::ExposeSecret;
use serde::Deserialize;

use super::{consent, render};
use crate::page_url::PageUrl;
use crate::problem::Problem;
use crate::session::{Attempt, Link, Login, Session, SignInMethod};
use crate::state::{ConsoleState, SharedState};
use crate::viewer::{Authenticated, Viewer};

const HOME: &str = "/console";
const AUTHORIZE: &str = "/oauth/authorize?";

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignInPage<'a> {
    csrf: &'a str,
    next: &'a str,
    tenant: &'a str,
    client: Option<AuthorizationRequest>,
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

impl KeyForm {
    fn before(next: &str) -> Self {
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
    if Viewer::of(&state, &request).await?.is_some() {
        return Ok(redirect_to(here.get("next")).into_response());
    }
    form_page(&state, &request, &KeyForm::before(here.get("next")), None).await
}

/// It asks even a person who is signed in to the console, and signs nobody in there: each grant has a sign-in of its own.
pub(super) async fn show_for_client(
    State(state): State<SharedState>,
    request: Parts,
) -> Result<Response, Problem> {
    let next = format!("{AUTHORIZE}{}", request.uri.query().unwrap_or_default());
    form_page(&state, &request, &KeyForm::before(&next), None).await
}

pub(super) async fn by_key(
    State(state): State<SharedState>,
    request: Parts,
    Form(form): Form<KeyForm>,
) -> Result<Response, Problem> {
    let key = form.key.trim().trim_start_matches("Bearer ");
    let started = async {
        if let Some(query) = form.next.strip_prefix(AUTHORIZE) {
            let authentication = state.authorization_server.sign_in_with_key(key)?;
            return consent::ask(
                &state,
                &request,
                &state.sessions.read_or_new(&request)?,
                query,
                authentication,
            )
            .await;
        }
        let tenant = Some(form.tenant.trim()).filter(|name| !name.is_empty()).map(str::parse).transpose()?;
        start_with_key(&state, &request, key, tenant, SignInMethod::Key, &form.next).await
    };
    match started.await {
        Err(problem) => form_page(&state, &request, &form, Some(&problem)).await,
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
    if state
        .sessions
        .read(&request)
        .and_then(|session| session.login)
        .is_some_and(|login| login.method == method)
    {
        return Ok(Redirect::to(HOME).into_response());
    }
    start_with_key(&state, &request, &key, None, method, HOME).await
}

/// A link and not a form, since the content security policy lets no form lead to another site.
pub(super) async fn go_to_issuer(
    State(state): State<SharedState>,
    here: PageUrl,
    request: Parts,
) -> Result<Response, Problem> {
    let (url, next) = (here.get("url"), here.get("next"));
    let mut session = state.sessions.read_or_new(&request)?;
    let purpose = if let Some(query) = next.strip_prefix(AUTHORIZE) {
        state.authorization_server.request(query).await?;
        SignInPurpose::Grant
    } else if Viewer::of(&state, &request).await?.is_some() {
        return Ok(redirect_to(next).into_response());
    } else {
        // Its token may leave no room in the cookie.
        state.sessions.end(&session).await?;
        session.login = None;
        SignInPurpose::Page
    };
    let issuers = (state.issuers)().ok_or(SignInError::UnknownIssuer)?;
    let callback = callback_path(&issuers, url);
    let redirect_uri = state.url_of(&callback, &request)?;
    let (url, pending) = match issuers.has_authorization_server() {
        true => issuers.begin_sign_in_for(purpose, url, &redirect_uri).await?,
        false => issuers.begin_sign_in(url, &redirect_uri).await?,
    };
    session.add_attempt(pending, callback, next.to_owned())?;
    Ok((state.sessions.cookies(&session, &request)?, Redirect::to(url.as_str())).into_response())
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
    let query = request.uri.query().unwrap_or_default();
    let mut session = state.sessions.read(&request).ok_or_else(not_begun)?;
    let is_here = |attempt: &Attempt| attempt.callback == request.uri.path();
    // If it answers none of them, the newest says so.
    let answered =
        session.attempts.iter().position(|attempt| is_here(attempt) && attempt.pending.is_answered_by(query));
    let index = answered.or_else(|| session.attempts.iter().rposition(is_here)).ok_or_else(not_begun)?;
    let attempt = session.attempts.remove(index);

    let issuers = (state.issuers)().ok_or(SignInError::UnknownIssuer)?;
    if let Some((url, pending)) = issuers.begin_sign_in_again(&attempt.pending, query).await {
        session.add_attempt(pending, attempt.callback, attempt.next)?;
        return Ok((state.sessions.cookies(&session, &request)?, Redirect::to(url.as_str())).into_response());
    }
    match finish_at_issuer(&state, &request, &issuers, session, &attempt).await {
        Err(problem) => form_page(&state, &request, &KeyForm::before(&attempt.next), Some(&problem)).await,
        finished => finished,
    }
}

async fn finish_at_issuer(
    state: &ConsoleState,
    request: &Parts,
    issuers: &Issuers,
    old: Session,
    Attempt { handle, pending, next, .. }: &Attempt,
) -> Result<Response, Problem> {
    let (server, query) = (&state.authorization_server, request.uri.query().unwrap_or_default());
    let refused = |error| match error {
        TokenError::Invalid(why) => {
            Problem::forbidden(format!("the endpoint refuses your access token: {why}"))
        }
        other => other.into(),
    };
    if let Some(client_query) = next.strip_prefix(AUTHORIZE) {
        let authentication = server.finish_sign_in(pending, query).await?;
        state.sessions.use_once(handle).await?;
        return consent::ask(state, request, &old, client_query, authentication).await;
    }
    let mut session = Session::new()?;
    session.attempts = old.attempts;
    let (token, display_name) = if issuers.has_authorization_server() {
        let authentication = server.finish_sign_in(pending, query).await?;
        let name = server.person(&authentication).map_err(refused)?.caller.name().map(str::to_owned);
        (server.session_token(authentication, session.id()).map_err(refused)?, name)
    } else {
        let (identity, token) = issuers.finish_sign_in_with_token(pending, query).await?;
        (token, identity.name)
    };
    let authenticated =
        Authenticated::by(state, request, token.expose_secret(), None).await.map_err(refused)?;
    state.sessions.use_once(handle).await?;
    let (token, user) = (token.expose_secret().to_owned(), authenticated.caller.principal().clone());
    let login = Login { token, user, tenant: None, method: SignInMethod::Issuer { display_name } };
    start(state, request, session, login, authenticated, next).await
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
    let cookies = state.sessions.replace(&request, &Session::new()?, None).await?;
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
    start(state, request, Session::new()?, login, authenticated, next).await
}

async fn start(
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
    Ok((state.sessions.replace(request, &session, Some(record)).await?, redirect_to(next)).into_response())
}

/// Leads to `next` only if that is a page of the console, or one that connects an account.
fn redirect_to(next: &str) -> Redirect {
    let is_own = ["/console/", "/connect/"].iter().any(|pages| next.starts_with(pages))
        && next.bytes().all(|byte| byte.is_ascii_graphic());
    Redirect::to(if is_own { next } else { HOME })
}

async fn form_page(
    state: &ConsoleState,
    request: &Parts,
    KeyForm { next, tenant, .. }: &KeyForm,
    problem: Option<&Problem>,
) -> Result<Response, Problem> {
    let client = match next.strip_prefix(AUTHORIZE) {
        Some(query) => match state.authorization_server.request(query).await {
            Ok(client) => Some(client),
            Err(error) => return consent::refusal(error),
        },
        None => None,
    };
    let session = state.sessions.read_or_new(request)?;
    let cookies = state
        .sessions
        .read(request)
        .is_none()
        .then(|| state.sessions.cookies(&session, request))
        .transpose()?;
    let issuers = (state.issuers)().map(|issuers| issuers.sign_in_choices().map(str::to_owned).collect());
    let page = render(&SignInPage {
        csrf: &session.csrf,
        next,
        tenant,
        client,
        issuers: issuers.unwrap_or_default(),
        problem,
    })?;
    Ok((problem.map(|problem| problem.status).unwrap_or_default(), cookies, page).into_response())
}
