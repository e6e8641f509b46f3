//! The checks and headers that every request gets.

use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use subtle::ConstantTimeEq;

use crate::problem::Problem;
use crate::state::{ConsoleState, SharedState};

const MAX_FORM_BYTES: usize = 1 << 20;

/// A client in a web page signs in through a pop-up, which must still know its opener when it comes back.
const CLIENT_SIGN_IN_PATHS: [&str; 3] = ["/oauth/", "/console/sign-in/issuer", "/console/callback"];

const HEADERS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; form-action 'self'; \
         base-uri 'none'; frame-ancestors 'none'",
    ),
    ("cache-control", "no-store"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    // With `no-referrer`, a browser sends its own forms with `Origin: null`.
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
];

pub(crate) async fn protect(State(state): State<SharedState>, request: Request, next: Next) -> Response {
    let may_be_in_popup = CLIENT_SIGN_IN_PATHS.iter().any(|path| request.uri().path().starts_with(path));
    let mut response = match check_request(&state, request).await {
        Ok(request) => next.run(request).await,
        Err(problem) => problem.into_response(),
    };
    if may_be_in_popup {
        response.headers_mut().insert("cross-origin-opener-policy", HeaderValue::from_static("unsafe-none"));
    }
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

async fn check_request(state: &ConsoleState, request: Request) -> Result<Request, Problem> {
    let (parts, body) = request.into_parts();
    state.http.check(&parts).map_err(Problem::forbidden)?;
    if parts.method.is_safe() {
        return Ok(Request::from_parts(parts, Body::empty()));
    }
    let too_large = |_| Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "a form may hold at most 1 MiB");
    let form = to_bytes(body, MAX_FORM_BYTES).await.map_err(too_large)?;
    if !is_own_form(state, &parts, &form) {
        return Err(Problem::forbidden(
            "this form is out of date or came from another site, so nothing was done: reload its page and try again",
        ));
    }
    Ok(Request::from_parts(parts, form.into()))
}

fn is_own_form(state: &ConsoleState, request: &Parts, form: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct CsrfField {
        csrf: String,
    }

    // The origin check lets in every loopback port, and the origins that may call `/mcp`.
    let is_same_origin = request.headers.get("sec-fetch-site").is_none_or(|site| site == "same-origin");
    let tokens = state.sessions.read(request).zip(serde_urlencoded::from_bytes::<CsrfField>(form).ok());
    is_same_origin
        && tokens.is_some_and(|(session, sent)| session.csrf.as_bytes().ct_eq(sent.csrf.as_bytes()).into())
}
