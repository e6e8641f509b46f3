//! Going on with a form whose session has ended. It is never sent by itself, since another user or tenant may follow.

use askama::Template;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect, Response};
use url::form_urlencoded;

use super::render;
use crate::page_url::PageUrl;
use crate::problem::Problem;
use crate::session::InterruptedForm;
use crate::state::{ConsoleState, SharedState};
use crate::viewer::Viewer;

/// What a cookie holds of a form, since proxies limit headers. A larger one stays in its page.
const MAX_KEPT_BYTES: usize = 2048;

#[derive(Template)]
#[template(path = "resume.html")]
struct ResumePage<'a> {
    csrf: &'a str,
    viewer: Option<Viewer>,
    form: InterruptedForm,
}

/// Answers a form that was not carried out.
pub(crate) async fn interrupt(
    state: &ConsoleState,
    request: &Parts,
    body: &[u8],
) -> Result<Response, Problem> {
    let fields = form_urlencoded::parse(body).into_owned().filter(|(name, _)| name != "csrf").collect();
    let form = InterruptedForm { action: PageUrl::of(request).to_string(), fields };
    let (viewer, mut session) = (Viewer::of(state, request).await?, state.sessions.read_or_new(request)?);
    if viewer.is_some() || form.action.len() + body.len() > MAX_KEPT_BYTES {
        let page = render(&ResumePage { csrf: &session.csrf, viewer, form })?;
        return Ok((StatusCode::FORBIDDEN, state.sessions.cookies(&session, request)?, page).into_response());
    }
    session.keep_form(form);
    let sign_in = PageUrl::new("/console/sign-in").with("next", "/console/resume").redirect();
    Ok((state.sessions.cookies(&session, request).ok(), sign_in).into_response())
}

pub(super) async fn show(
    State(state): State<SharedState>,
    viewer: Viewer,
    request: Parts,
) -> Result<Response, Problem> {
    let mut session = state.sessions.read_or_new(&request)?;
    let Some(form) = session.take_form() else { return Ok(Redirect::to("/console").into_response()) };
    let page = render(&ResumePage { csrf: &session.csrf, viewer: Some(viewer), form })?;
    Ok((state.sessions.cookies(&session, &request)?, page).into_response())
}
