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
/// Past this many, a search finds the others.
const MAX_SHOWN: u32 = 1000;

#[derive(Template)]
#[template(path = "grants.html")]
struct GrantsPage {
    viewer: Viewer,
    here: PageUrl,
    is_own: bool,
    is_cut_short: bool,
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
    render(&GrantsPage { viewer, here, is_own: true, is_cut_short: false, grants })
}

pub(super) async fn of_everyone(viewer: Viewer, here: PageUrl) -> Result<Page, Problem> {
    let (all, is_cut_short) = viewer.admin(None)?.find_grants(here.get("q"), MAX_SHOWN).await?;
    let grants = Paged::new(all, GRANTS_PER_PAGE, "sign-in", &here, "page");
    render(&GrantsPage { viewer, here, is_own: false, is_cut_short, grants })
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
