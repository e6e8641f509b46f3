//! The routes, and what their handlers share.

mod access;
mod activity;
mod app;
mod approvals;
mod apps;
mod call;
mod client_setup;
mod connections;
mod consent;
mod grants;
mod issuer_sign_in;
mod resume;
mod sign_in;
mod surface;

use askama::Template;
use axum::Router;
use axum::response::{Html, Redirect};
use axum::routing::{any, get, post};
use mullion::AppState;

pub(crate) use self::resume::interrupt;
use crate::assets;
use crate::problem::Problem;
use crate::state::SharedState;
use crate::viewer::Viewer;

/// The most names that a text field suggests.
const MAX_SUGGESTIONS: usize = 200;

type Page = Html<String>;

pub(crate) fn routes() -> Router<SharedState> {
    Router::new()
        .route("/console", get(home))
        .route("/console/", get(home))
        .route("/console/assets/{name}", get(assets::serve))
        .route("/console/sign-in", get(sign_in::show).post(sign_in::by_key))
        .route("/console/sign-in/issuer", get(issuer_sign_in::begin_for_console))
        .route("/console/sign-in/host", post(sign_in::as_fixed_caller))
        .route("/console/resume", get(resume::show))
        .route("/console/callback", get(issuer_sign_in::callback))
        .route("/console/callback/{issuer}", get(issuer_sign_in::callback))
        .route("/console/tenant", post(sign_in::switch_tenant))
        .route("/console/link", get(sign_in::by_link))
        .route("/console/sign-out", post(sign_in::sign_out))
        .route("/console/apps", get(apps::show))
        .route("/console/apps/{slug}", get(app::show).post(app::change))
        .route("/console/access", get(access::show))
        .route("/console/view-as", get(surface::of_anyone))
        .route("/console/activity", get(activity::show))
        .route("/console/tools", get(surface::own))
        .route("/console/call", get(call::show).post(call::make))
        .route("/console/approvals", get(approvals::list))
        .route("/console/approvals/{id}", get(approvals::show).post(approvals::answer))
        .route("/console/connections", get(connections::show).post(connections::disconnect))
        .route("/console/client", get(client_setup::show))
        .route("/console/sessions", get(grants::own).post(grants::end_own))
        .route("/console/grants", get(grants::of_everyone).post(grants::end))
        .route("/oauth/authorize", get(sign_in::show_for_client).post(sign_in::by_key))
        .route("/oauth/issuer", post(issuer_sign_in::begin_for_client))
        .route("/oauth/consent", post(consent::answer))
        .route("/console/{*other}", any(async || Problem::not_found("the console has no such page")))
}

async fn home(viewer: Viewer) -> Redirect {
    Redirect::to(if viewer.is_admin() { "/console/apps" } else { "/console/tools" })
}

fn render(page: &impl Template) -> Result<Page, Problem> {
    page.render().map(Html).map_err(Problem::internal)
}

/// Runs work that grows with the catalogue on a blocking thread, so that it delays no calls.
async fn run_blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Problem> + Send + 'static,
) -> Result<T, Problem> {
    tokio::task::spawn_blocking(work).await.map_err(Problem::internal)?
}

/// The class of a state's badge.
fn badge_class(state: &AppState) -> &'static str {
    match state {
        AppState::Ready => "good",
        AppState::Failed | AppState::Down => "bad",
        AppState::NeedsConsent | AppState::Starting => "warn",
        _ => "off",
    }
}
