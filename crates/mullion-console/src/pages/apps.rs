//! The list of apps.

use askama::Template;
use mullion::{AppState, AppStatus};

use super::app::{StateBadge, is_off, is_starting, states};
use super::{Page, badge_class, render, run_blocking};
use crate::page_url::PageUrl;
use crate::problem::Problem;
use crate::viewer::Viewer;
use crate::widgets::pager::Paged;
use crate::widgets::text;

const APPS_PER_PAGE: usize = 50;

#[derive(Template)]
#[template(path = "apps.html")]
struct AppsPage {
    viewer: Viewer,
    here: PageUrl,
    counts: [(&'static StateFilter, usize); FILTERS.len()],
    apps: Paged<AppStatus>,
    is_any_starting: bool,
}

/// The apps that one tile counts, and narrows the list to.
struct StateFilter {
    key: &'static str,
    label: &'static str,
    includes: fn(&AppStatus) -> bool,
}

const FILTERS: [StateFilter; 4] = [
    StateFilter { key: "", label: "All apps", includes: |_| true },
    StateFilter { key: "ready", label: "Ready", includes: |app| states(app).any(|it| it == AppState::Ready) },
    StateFilter { key: "attention", label: "Need attention", includes: AppStatus::needs_attention },
    StateFilter { key: "off", label: "Switched off", includes: |app| states(app).all(is_off) },
];

pub(super) async fn show(viewer: Viewer, here: PageUrl) -> Result<Page, Problem> {
    run_blocking(move || {
        let mut apps = viewer.admin(None)?.apps()?;
        let is_any_starting = apps.iter().any(is_starting);
        let counts = FILTERS
            .each_ref()
            .map(|filter| (filter, apps.iter().filter(|app| (filter.includes)(app)).count()));
        let (filter, matches) =
            (FILTERS.iter().find(|filter| filter.key == here.get("show")), here.search("q"));
        apps.retain(|app| filter.is_none_or(|filter| (filter.includes)(app)));
        apps.retain(|app| matches(&[app.slug.as_str(), app.description.as_deref().unwrap_or_default()]));
        apps.sort_by_key(|app| !app.needs_attention());
        let apps = Paged::new(apps, APPS_PER_PAGE, "app", &here, "page");
        render(&AppsPage { viewer, here, counts, apps, is_any_starting })
    })
    .await
}

/// The app's most serious problem, if it has one.
fn main_problem(app: &AppStatus) -> Option<&String> {
    let serious = app.failures.iter().chain(&app.needs_consent).chain(&app.failed_edit);
    serious.chain(&app.last_error).chain(&app.warnings).next()
}
