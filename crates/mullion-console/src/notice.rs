//! What a change has to say. It travels in a cookie and is shown once, so going back or reloading never repeats it.

use std::fmt::Display;

use axum::Extension;
use axum::extract::{Request, State};
use axum::http::header::{COOKIE, SET_COOKIE};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use cookie::time::Duration;
use cookie::{Cookie, SameSite};
use serde::{Deserialize, Serialize};

use crate::state::{ConsoleState, SharedState};

const COOKIE_NAME: &str = "mullion-notice";
/// So that all of them fit into one cookie.
const MAX_NOTICES: usize = 4;
const MAX_BYTES: usize = 500;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Notice {
    pub is_warning: bool,
    pub text: String,
}

/// The answer to a change that was made: the page to go on to, and what to say there.
#[derive(Clone)]
pub(crate) struct Done {
    next: String,
    notices: Vec<Notice>,
}

impl Done {
    pub fn new(next: impl Display, text: impl Display) -> Self {
        Self { next: next.to_string(), notices: Vec::new() }.with(false, text.to_string())
    }

    /// Adds each doubt about a name, which [`Admin::doubt_about`](mullion::Admin::doubt_about) and the like give.
    pub fn doubting(self, doubts: impl IntoIterator<Item = String>) -> Self {
        doubts.into_iter().fold(self, |done, doubt| done.warning(format!("Check the spelling: {doubt}")))
    }

    pub fn leading_to(self, next: impl Display) -> Self {
        Self { next: next.to_string(), ..self }
    }

    pub fn warning(self, text: impl Display) -> Self {
        self.with(true, text.to_string())
    }

    fn with(mut self, is_warning: bool, mut text: String) -> Self {
        text.truncate(text.floor_char_boundary(MAX_BYTES));
        self.notices.push(Notice { is_warning, text });
        self.notices.truncate(MAX_NOTICES);
        self
    }
}

impl IntoResponse for Done {
    fn into_response(self) -> Response {
        let redirect = Redirect::to(&self.next);
        (Extension(self), redirect).into_response()
    }
}

/// Puts the notices of a [`Done`] into the cookie, and takes them out for the page that they are for.
pub(crate) async fn carry(State(state): State<SharedState>, request: Request, next: Next) -> Response {
    let (mut parts, body) = request.into_parts();
    let (is_secure, due) = (state.sessions.is_secure(&parts), due(&state, &parts));
    let was_due = due.map(|notices| parts.extensions.insert(notices)).is_some();
    let mut response = next.run(Request::from_parts(parts, body)).await;
    let sealed = response.extensions_mut().remove::<Done>().and_then(|Done { next, notices }| {
        state.seal.close(next.split(['?', '#']).next()?.as_bytes(), &notices)
    });
    if sealed.is_some() || was_due {
        let max_age = Duration::minutes(sealed.is_some().into());
        let cookie = Cookie::build((COOKIE_NAME, sealed.unwrap_or_default()))
            .path("/console")
            .max_age(max_age)
            .secure(is_secure)
            .http_only(true)
            .same_site(SameSite::Lax);
        if let Ok(value) = HeaderValue::try_from(cookie.to_string()) {
            response.headers_mut().append(SET_COOKIE, value);
        }
    }
    response
}

/// They are sealed for the path of their page.
fn due(state: &ConsoleState, request: &Parts) -> Option<Vec<Notice>> {
    let lines = request.headers.get_all(COOKIE).iter().filter(|_| request.method == Method::GET);
    let mut cookies =
        lines.flat_map(|line| Cookie::split_parse(String::from_utf8_lossy(line.as_bytes()))).flatten();
    state
        .seal
        .open(request.uri.path().as_bytes(), cookies.find(|cookie| cookie.name() == COOKIE_NAME)?.value())
}
