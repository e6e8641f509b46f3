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
mod groups;
mod issuer_sign_in;
mod people;
mod resume;
mod rules;
mod sign_in;
mod surface;

use askama::Template;
use axum::Router;
use axum::response::{Html, Redirect};
use axum::routing::{any, get, post};
use mullion::access::{Principal, Tenant};
use mullion::{Admin, AppState};
use mullion_wire::background;

pub(crate) use self::resume::interrupt;
use crate::assets;
use crate::problem::Problem;
use crate::state::SharedState;
use crate::viewer::Viewer;

/// The most names that a text field suggests.
const MAX_SUGGESTIONS: usize = 200;

/// The most names of one form that are checked for their spelling.
const MAX_DOUBTED: usize = 10;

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
        .route("/console/apps/{slug}", get(app::show).post(app::change::make))
        .route("/console/people", get(people::list))
        .route("/console/people/new", get(people::new::show).post(people::new::add))
        .route("/console/people/show", get(people::person::show).post(people::change::make))
        .route("/console/people/offboard", get(people::offboard::show).post(people::offboard::confirm))
        .route("/console/groups", get(groups::list))
        .route("/console/groups/show", get(groups::show).post(groups::change))
        .route("/console/rules", get(rules::list))
        .route("/console/rules/deny", get(rules::deny::show).post(rules::deny::submit))
        .route("/console/rules/guard", get(rules::guard::show).post(rules::guard::submit))
        .route("/console/rules/remove", get(rules::review::show_removal).post(rules::review::remove))
        .route("/console/access", get(access::show))
        .route("/console/view-as", get(surface::of_anyone))
        .route("/console/activity", get(activity::show))
        .route("/console/activity/export", get(activity::export::download))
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
    background::blocking(work).await.map_err(Problem::internal)?
}

/// The viewer's right, unless it is only an auditor's. For a page that is of no use without making a change.
fn changing_admin(viewer: &Viewer, tenant: Option<Tenant>) -> Result<Admin, Problem> {
    let admin = viewer.admin(tenant)?;
    if admin.is_read_only() {
        Err(Problem::forbidden("an auditor can read, and change nothing"))
    } else {
        Ok(admin)
    }
}

/// Why any of `names`, or the tenant that `admin` is confined to, may be misspelt.
async fn doubts(admin: &Admin, names: &[Principal]) -> Result<Vec<String>, Problem> {
    let mut doubts = Vec::new();
    if let Some(tenant) = admin.reach().tenant() {
        doubts.extend(admin.doubt_about_tenant(tenant).await?);
    }
    for name in names.iter().take(MAX_DOUBTED) {
        doubts.extend(admin.doubt_about(name).await?);
    }
    Ok(doubts)
}

/// What text fields suggest.
struct Suggestions {
    /// Each with `group:`.
    groups: Vec<Principal>,
    tenants: Vec<Tenant>,
}

impl Suggestions {
    async fn of(admin: &Admin) -> Result<Self, Problem> {
        let (groups, tenants) = tokio::try_join!(admin.groups(), admin.tenants())?;
        Ok(Self {
            groups: groups.into_iter().take(MAX_SUGGESTIONS).collect(),
            tenants: tenants.into_iter().take(MAX_SUGGESTIONS).collect(),
        })
    }

    fn group_names(&self) -> Vec<&str> {
        self.groups.iter().filter_map(Principal::group_name).collect()
    }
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
