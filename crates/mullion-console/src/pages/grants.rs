//! Who is signed in, with which clients and browsers: the viewer, or everyone within an admin's reach.

use askama::Template;
use axum::Form;
use axum::extract::State;
use axum::response::Redirect;
use mullion::GrantInfo;
use serde::Deserialize;

use super::{Page, render};
use crate::page_url::PageUrl;
use crate::problem::Problem;
use crate::state::SharedState;
use crate::viewer::Viewer;
use crate::widgets::pager::Paged;
use crate::widgets::text;

const GRANTS_PER_PAGE: usize = 50;

#[derive(Template)]
#[template(path = "grants.html")]
struct GrantsPage {
    viewer: Viewer,
    here: PageUrl,
    is_own: bool,
    grants: Paged<GrantInfo>,
}

#[derive(Deserialize)]
pub(super) struct EndForm {
    id: String,
}

pub(super) async fn own(
    State(state): State<SharedState>,
    viewer: Viewer,
    here: PageUrl,
) -> Result<Page, Problem> {
    let grants = Paged::new(
        state.endpoint.own_grants(&viewer.caller).await?,
        GRANTS_PER_PAGE,
        "sign-in",
        &here,
        "page",
    );
    render(&GrantsPage { viewer, here, is_own: true, grants })
}

pub(super) async fn of_everyone(viewer: Viewer, here: PageUrl) -> Result<Page, Problem> {
    let (mut all, is_wanted) = (viewer.admin(None)?.grants().await?, here.search("q"));
    all.retain(|GrantInfo { id, user, name, tenant, client, .. }| {
        let client = client.as_ref().map_or("console", |client| &client.name);
        is_wanted(&[id, user.as_str(), name.as_deref().unwrap_or_default(), tenant.as_str(), client])
    });
    let grants = Paged::new(all, GRANTS_PER_PAGE, "sign-in", &here, "page");
    render(&GrantsPage { viewer, here, is_own: false, grants })
}

pub(super) async fn end_own(
    State(state): State<SharedState>,
    viewer: Viewer,
    here: PageUrl,
    Form(form): Form<EndForm>,
) -> Result<Redirect, Problem> {
    state.endpoint.end_own_grant(&viewer.caller, &form.id).await?;
    Ok(here.redirect())
}

pub(super) async fn end(
    viewer: Viewer,
    here: PageUrl,
    Form(form): Form<EndForm>,
) -> Result<Redirect, Problem> {
    viewer.admin(None)?.end_grant(&form.id).await?;
    Ok(here.redirect())
}
