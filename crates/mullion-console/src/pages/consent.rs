//! Asking a person who has just signed in whether a client may act for them.

use askama::Template;
use axum::Form;
use axum::extract::State;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect, Response};
use mullion::Address;
use mullion::access::Tenant;
use mullion_oidc::{Authentication, AuthorizationError, AuthorizationRequest, Person};
use serde::Deserialize;

use super::render;
use crate::problem::Problem;
use crate::session::{Consent, Session};
use crate::state::{ConsoleState, SharedState};

#[derive(Template)]
#[template(path = "consent.html")]
struct ConsentPage<'a> {
    csrf: &'a str,
    ticket: String,
    client: AuthorizationRequest,
    person: Person,
}

#[derive(Template)]
#[template(path = "client_refused.html")]
struct RefusalPage<'a> {
    error: &'a AuthorizationError,
}

#[derive(Deserialize)]
pub(super) struct ConsentForm {
    ticket: String,
    answer: Answer,
    tenant: Option<Tenant>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Answer {
    Allow,
    Deny,
}

pub(super) async fn ask(
    state: &ConsoleState,
    request: &Parts,
    session: &Session,
    query: &str,
    authentication: Authentication,
) -> Result<Response, Problem> {
    let client = state.authorization_server.request(query, Address::of(request)).await?;
    let person = state.authorization_server.person(&authentication)?;
    let ticket = state.sessions.seal_consent(session, query, authentication)?;
    let page = render(&ConsentPage { csrf: &session.csrf, ticket, client, person })?;
    Ok((state.sessions.cookies(session, request)?, page).into_response())
}

pub(super) async fn answer(
    State(state): State<SharedState>,
    request: Parts,
    Form(form): Form<ConsentForm>,
) -> Result<Response, Problem> {
    let server = &state.authorization_server;
    let Consent { handle, query, authentication, .. } =
        state.sessions.open_consent(&request, &form.ticket)?;
    let client = server.request(&query, Address::of(&request)).await?;
    state.sessions.use_once(&handle).await?;
    let answered = match form.answer {
        Answer::Allow => server.allow(&client, &authentication, form.tenant).await,
        Answer::Deny => Ok(client.denied("the user did not agree")),
    };
    answered.map_or_else(refusal, |url| Ok(Redirect::to(url.as_str()).into_response()))
}

pub(super) fn refusal(error: AuthorizationError) -> Result<Response, Problem> {
    match error.redirect() {
        Some(url) => Ok(Redirect::to(url.as_str()).into_response()),
        None => Ok((error.status, render(&RefusalPage { error: &error })?).into_response()),
    }
}
