//! Signing in by key, by link and at an issuer, switching tenant, and signing out.

use std::time::Duration;

use askama::Template;
use axum::Form;
use axum::extract::State;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect, Response};
use mullion::TokenError;
use mullion::access::Tenant;
use mullion_oidc::{Issuers, SignInError};
use serde::{Deserialize, Serialize};

use super::render;
use crate::address::Address;
use crate::problem::Problem;
use crate::seal::{Sealed, Sealer};
use crate::session::{Session, Stage};
use crate::viewer::Viewer;
use crate::{Console, Error};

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

#[derive(Serialize, Deserialize)]
struct Ticket {
    key: String,
}

impl Sealed for Ticket {
    const PURPOSE: &[u8] = b"link";
}

pub(crate) fn link(sealer: &Sealer, key: &str, valid_for: Duration) -> Result<String, Error> {
    let ticket = sealer.seal(&Ticket { key: key.to_owned() }, valid_for)?;
    Ok(Address::new("/console/link").with("ticket", ticket).to_string())
}

pub(super) async fn show(
    State(console): State<Console>,
    here: Address,
    request: Parts,
) -> Result<Response, Problem> {
    if Viewer::of(&console, &request).await?.is_some() {
        return Ok(onward(here.get("next")).into_response());
    }
    ask(&console, &request, &KeyForm { next: here.get("next").to_owned(), ..KeyForm::default() }, None)
}

pub(super) async fn by_key(
    State(console): State<Console>,
    request: Parts,
    Form(form): Form<KeyForm>,
) -> Result<Response, Problem> {
    match enter_with(&console, &request, &form).await {
        Err(problem) => ask(&console, &request, &form, Some(&problem)),
        entered => entered,
    }
}

pub(super) async fn by_link(
    State(console): State<Console>,
    here: Address,
    request: Parts,
) -> Result<Response, Problem> {
    let ticket = console.0.sealer.open(here.get("ticket"));
    let Ticket { key } =
        ticket.ok_or_else(|| Problem::forbidden("this link has expired, or is not whole"))?;
    enter_with(&console, &request, &KeyForm { key, ..KeyForm::default() }).await
}

/// A link and not a form, since the content security policy lets no form lead to another site.
pub(super) async fn go_to_issuer(
    State(console): State<Console>,
    here: Address,
    request: Parts,
) -> Result<Response, Problem> {
    // Else any site could sign a user out, by linking here.
    if Viewer::of(&console, &request).await?.is_some() {
        return Ok(onward(here.get("next")).into_response());
    }
    let issuers = (console.0.issuers)().ok_or(SignInError::UnknownIssuer)?;
    let callback = callback_path(&issuers, here.get("url"));
    let (url, pending) =
        issuers.begin_sign_in(here.get("url"), &console.url_of(&callback, &request)?).await?;
    let session = Session::new(Stage::AtIssuer { pending, callback, next: here.get("next").to_owned() })?;
    Ok((session.cookies(&console, &request)?, Redirect::to(url.as_str())).into_response())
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
    State(console): State<Console>,
    request: Parts,
) -> Result<Response, Problem> {
    let (pending, next) = match Session::read(&console, &request).map(|session| session.stage) {
        Some(Stage::AtIssuer { pending, callback, next }) if callback == request.uri.path() => {
            (pending, next)
        }
        _ => {
            return Err(Problem::forbidden(
                "no sign-in was begun in this browser, at this address: start again",
            ));
        }
    };
    let issuers = (console.0.issuers)().ok_or(SignInError::UnknownIssuer)?;
    match issuers.finish_sign_in(&pending, request.uri.query().unwrap_or_default()).await {
        Ok(identity) => enter(&console, &request, Stage::Vouched { identity, tenant: None }, &next),
        Err(error) => ask(&console, &request, &KeyForm { next, ..KeyForm::default() }, Some(&error.into())),
    }
}

pub(super) async fn switch_tenant(
    State(console): State<Console>,
    viewer: Viewer,
    request: Parts,
    Form(TenantForm { tenant }): Form<TenantForm>,
) -> Result<Response, Problem> {
    match Session::read(&console, &request).map(|session| session.stage) {
        Some(Stage::Vouched { identity, .. }) if viewer.other_tenants.contains(&tenant) => {
            enter(&console, &request, Stage::Vouched { identity, tenant: Some(tenant) }, HOME)
        }
        _ => Err(TokenError::OtherTenant.into()),
    }
}

pub(super) async fn sign_out(State(console): State<Console>, request: Parts) -> Result<Response, Problem> {
    enter(&console, &request, Stage::SignedOut, "/console/sign-in")
}

async fn enter_with(console: &Console, request: &Parts, form: &KeyForm) -> Result<Response, Problem> {
    let token = form.key.trim().trim_start_matches("Bearer ").to_owned();
    let tenant = Some(form.tenant.trim()).filter(|name| !name.is_empty()).map(str::parse).transpose()?;
    console.0.endpoint.sign_in(&token, tenant.as_ref()).await?;
    enter(console, request, Stage::Bearer { token, tenant }, &form.next)
}

fn enter(console: &Console, request: &Parts, stage: Stage, next: &str) -> Result<Response, Problem> {
    Ok((Session::new(stage)?.cookies(console, request)?, onward(next)).into_response())
}

/// Leads to `next` only if that is one of the console's own pages.
fn onward(next: &str) -> Redirect {
    let is_own = next.starts_with("/console/") && next.bytes().all(|byte| byte.is_ascii_graphic());
    Redirect::to(if is_own { next } else { HOME })
}

fn ask(
    console: &Console,
    request: &Parts,
    form: &KeyForm,
    problem: Option<&Problem>,
) -> Result<Response, Problem> {
    // A session that is kept leaves the forms in other tabs valid.
    let (session, cookies) = match Session::read(console, request) {
        Some(session) => (session, None),
        None => {
            let session = Session::new(Stage::SignedOut)?;
            let cookies = session.cookies(console, request)?;
            (session, Some(cookies))
        }
    };
    let issuers = (console.0.issuers)().map(|issuers| issuers.sign_in_choices().map(str::to_owned).collect());
    let (csrf, KeyForm { next, tenant, .. }) = (&session.csrf, form);
    let page = render(&SignInPage { csrf, next, tenant, issuers: issuers.unwrap_or_default(), problem })?;
    Ok((problem.map(|problem| problem.status).unwrap_or_default(), cookies, page).into_response())
}
