//! The checks and headers that every request gets.

use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;

use crate::pages;
use crate::problem::Problem;
use crate::session::FormToken;
use crate::state::{ConsoleState, SharedState};
use crate::viewer::NotSignedIn;

const MAX_FORM_BYTES: usize = 1 << 20;

/// Their forms do the same whoever is signed in.
const SESSIONLESS_PATHS: [&str; 3] = ["/console/sign-in", "/console/sign-out", "/oauth/"];
const CLIENT_SIGN_IN_PATHS: [&str; 2] = ["/oauth/", "/console/callback"];

const HEADERS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self' data:; media-src data:; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("cache-control", "no-store"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    // With `no-referrer`, a browser sends its own forms with `Origin: null`.
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
];

/// In place of the usual ones, on the pages of a client's sign-in.
const CLIENT_SIGN_IN_HEADERS: [(&str, &str); 2] = [
    // Browsers apply `form-action` to the redirect to an issuer or a client too, and to wherever that leads.
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; base-uri 'none'; \
         frame-ancestors 'none'",
    ),
    // A client in a web page signs in through a pop-up, which must still know its opener when it comes back.
    ("cross-origin-opener-policy", "unsafe-none"),
];

pub(crate) async fn protect(State(state): State<SharedState>, request: Request, next: Next) -> Response {
    let is_for_client = CLIENT_SIGN_IN_PATHS.iter().any(|path| request.uri().path().starts_with(path));
    let mut response = run_checked(&state, request, next).await.into_response();
    for (name, value) in CLIENT_SIGN_IN_HEADERS.into_iter().filter(|_| is_for_client).chain(HEADERS) {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

async fn run_checked(state: &ConsoleState, request: Request, next: Next) -> Result<Response, Problem> {
    let (parts, body) = request.into_parts();
    state.http.check(&parts).map_err(Problem::forbidden)?;
    if parts.method.is_safe() {
        return Ok(next.run(Request::from_parts(parts, Body::empty())).await);
    }
    let too_large = |_| Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "a form may hold at most 1 MiB");
    let form = to_bytes(body, MAX_FORM_BYTES).await.map_err(too_large)?;
    let token = form_token(state, &parts, &form);
    if token == FormToken::Foreign {
        return Err(Problem::forbidden(
            "this form is out of date or came from another site, so nothing was done: reload its page and try again",
        ));
    }
    if token == FormToken::Current || SESSIONLESS_PATHS.iter().any(|path| parts.uri.path().starts_with(path))
    {
        let response = next.run(Request::from_parts(parts.clone(), form.clone().into())).await;
        if response.extensions().get::<NotSignedIn>().is_none() {
            return Ok(response);
        }
    }
    pages::interrupt(state, &parts, &form).await
}

fn form_token(state: &ConsoleState, request: &Parts, form: &[u8]) -> FormToken {
    #[derive(Deserialize)]
    struct CsrfField {
        csrf: String,
    }

    let Ok(sent) = serde_urlencoded::from_bytes::<CsrfField>(form) else { return FormToken::Foreign };
    // The origin check lets in every loopback port, and the origins that may call `/mcp`.
    let is_same_origin = request.headers.get("sec-fetch-site").map(|site| site == "same-origin");
    match (state.sessions.read(request), is_same_origin) {
        (Some(session), Some(true) | None) => session.compare(&sent.csrf),
        // The page has outlasted its cookie, and the browser vouches that it is one of the console's.
        (None, Some(true)) => FormToken::Earlier,
        _ => FormToken::Foreign,
    }
}
