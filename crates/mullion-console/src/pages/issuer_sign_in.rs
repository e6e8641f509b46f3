//! Signing in at an issuer, for the console or for a client.

use axum::Form;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect, Response};
use mullion::store::Actor;
use mullion::{Address, TokenError};
use mullion_oidc::{AccountChoice, Issuers, SignInError, SignInPurpose};
use secrecy::ExposeSecret;
use serde::Deserialize;

use super::consent;
use super::sign_in::{AUTHORIZE, SignInForm, form_page, own_page, start, suits_any_viewer};
use crate::page_url::PageUrl;
use crate::problem::Problem;
use crate::session::{Attempt, Login, Session, SignInMethod};
use crate::state::{ConsoleState, SharedState};
use crate::viewer::{Authenticated, Viewer};

#[derive(Deserialize)]
pub(super) struct IssuerForm {
    url: String,
    next: String,
}

/// A link and not a form, since the console's content security policy lets no form lead to another site.
pub(super) async fn begin_for_console(
    State(state): State<SharedState>,
    here: PageUrl,
    request: Parts,
) -> Result<Response, Problem> {
    let (next, mut session) = (own_page(here.get("next")), state.sessions.read_or_new(&request)?);
    match Viewer::of(&state, &request).await? {
        Some(_) if suits_any_viewer(next) => return Ok(Redirect::to(next).into_response()),
        Some(_) => session.account_choice = AccountChoice::Ask,
        None => {
            // Its token may leave no room in the cookie.
            state.sessions.end(&session).await?;
            session.login = None;
        }
    }
    begin(&state, &request, session, SignInPurpose::Page, here.get("url"), next).await
}

/// A form and not a link: nobody is sent to an issuer for a client that they have not been shown and agreed to.
pub(super) async fn begin_for_client(
    State(state): State<SharedState>,
    request: Parts,
    Form(IssuerForm { url, next }): Form<IssuerForm>,
) -> Result<Response, Problem> {
    let query = next.strip_prefix(AUTHORIZE).ok_or_else(|| Problem::invalid("the form names no client"))?;
    state.authorization_server.request(query, Address::of(&request)).await?;
    begin(&state, &request, state.sessions.read_or_new(&request)?, SignInPurpose::Grant, &url, &next).await
}

async fn begin(
    state: &ConsoleState,
    request: &Parts,
    mut session: Session,
    purpose: SignInPurpose,
    issuer: &str,
    next: &str,
) -> Result<Response, Problem> {
    let issuers = (state.issuers)().ok_or(SignInError::UnknownIssuer)?;
    let callback = callback_path(&issuers, issuer);
    let redirect_uri = state.url_of(&callback, request)?;
    let (url, pending) =
        issuers.begin_sign_in_for(purpose, session.account_choice, issuer, &redirect_uri).await?;
    session.add_attempt(pending, callback, next.to_owned())?;
    Ok((state.sessions.cookies(&session, request)?, Redirect::to(url.as_str())).into_response())
}

/// Each of several issuers has its own, so that one cannot be handed a code of another's.
fn callback_path(issuers: &Issuers, url: &str) -> String {
    if issuers.sign_in_choices().count() < 2 {
        return "/console/callback".to_owned();
    }
    let words = url.split(|it: char| !it.is_ascii_alphanumeric()).skip(1).filter(|word| !word.is_empty());
    format!("/console/callback/{}", words.collect::<Vec<_>>().join("-"))
}

pub(super) async fn callback(State(state): State<SharedState>, request: Parts) -> Result<Response, Problem> {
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
    let problem = match finish(&state, &request, &issuers, session, &attempt).await {
        Ok(response) => return Ok(response),
        Err(problem) => problem,
    };
    let mut session = state.sessions.read_or_new(&request)?;
    if problem.status == StatusCode::FORBIDDEN {
        // The issuer would else send the same account straight back.
        session.account_choice = AccountChoice::Ask;
    }
    form_page(&state, &request, &session, &SignInForm::before(&attempt.next), Some(&problem)).await
}

async fn finish(
    state: &ConsoleState,
    request: &Parts,
    issuers: &Issuers,
    mut old: Session,
    Attempt { handle, pending, next, .. }: &Attempt,
) -> Result<Response, Problem> {
    let (server, query) = (&state.authorization_server, request.uri.query().unwrap_or_default());
    let record = |error: &SignInError| record_refusal(state, request, error);
    if let Some(client_query) = next.strip_prefix(AUTHORIZE) {
        let authentication = server.finish_sign_in(pending, query).await.inspect_err(record)?;
        state.sessions.use_once(handle).await?;
        old.account_choice = AccountChoice::Current;
        return consent::ask(state, request, &old, client_query, authentication).await;
    }
    let refused = |error| match error {
        TokenError::Invalid(why) => {
            Problem::forbidden(format!("the endpoint refuses your access token: {why}"))
        }
        other => other.into(),
    };
    let session = old.successor()?;
    let (token, display_name) = if issuers.has_authorization_server() {
        let authentication = server.finish_sign_in(pending, query).await.inspect_err(record)?;
        let name = server.person(&authentication).map_err(refused)?.caller.name().map(str::to_owned);
        (server.session_token(authentication, session.id()).map_err(refused)?, name)
    } else {
        let (identity, token) =
            issuers.finish_sign_in_with_token(pending, query).await.inspect_err(record)?;
        (token, identity.name)
    };
    let authenticated =
        Authenticated::by(state, request, token.expose_secret(), None).await.map_err(refused)?;
    state.sessions.use_once(handle).await?;
    let (token, user) = (token.expose_secret().to_owned(), authenticated.caller.principal().clone());
    let login = Login { token, user, tenant: None, method: SignInMethod::Issuer { display_name } };
    start(state, request, session, login, authenticated, next).await
}

fn record_refusal(state: &ConsoleState, request: &Parts, error: &SignInError) {
    let (actor, outcome) = match error {
        SignInError::Unavailable(_) => return,
        SignInError::NotAdmitted { user, name, .. } => {
            let mut actor = Actor::new(user.as_str(), "issuer");
            actor.name = name.as_deref().map(Into::into);
            (actor, "not_admitted")
        }
        _ => (Actor::new("", "issuer"), "issuer_sign_in"),
    };
    state.endpoint.note_refusal(request, actor, outcome, &error.to_string());
}
