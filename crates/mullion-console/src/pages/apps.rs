//! The list of apps.

use askama::Template;
use mullion::{AppState, AppStatus};

use super::{Page, aside, render, tone};
use crate::address::Address;
use crate::problem::Problem;
use crate::viewer::Viewer;
use crate::widgets::pager::Paged;
use crate::widgets::text;

const APPS_PER_PAGE: usize = 50;

#[derive(Template)]
#[template(path = "apps.html")]
struct AppsPage {
    viewer: Viewer,
    here: Address,
    counts: [(&'static Kind, usize); KINDS.len()],
    apps: Paged<AppStatus>,
}

/// The apps that one tile counts, and narrows the list to.
struct Kind {
    key: &'static str,
    label: &'static str,
    includes: fn(&AppStatus) -> bool,
}

const KINDS: [Kind; 4] = [
    Kind { key: "", label: "All apps", includes: |_| true },
    Kind { key: "ready", label: "Ready", includes: |app| app.state == AppState::Ready },
    Kind { key: "attention", label: "Need attention", includes: needs_attention },
    Kind {
        key: "off",
        label: "Switched off",
        includes: |app| matches!(app.state, AppState::Disabled | AppState::NotInstalled),
    },
];

pub(super) async fn show(viewer: Viewer, here: Address) -> Result<Page, Problem> {
    aside(move || {
        let mut apps = viewer.admin(None)?.apps()?;
        let counts =
            KINDS.each_ref().map(|kind| (kind, apps.iter().filter(|app| (kind.includes)(app)).count()));
        let (kind, matches) = (KINDS.iter().find(|kind| kind.key == here.get("show")), here.search("q"));
        apps.retain(|app| kind.is_none_or(|kind| (kind.includes)(app)));
        apps.retain(|app| matches(&[app.slug.as_str(), app.description.as_deref().unwrap_or_default()]));
        apps.sort_by_key(|app| !needs_attention(app));
        let apps = Paged::new(apps, APPS_PER_PAGE, "app", &here, "page");
        render(&AppsPage { viewer, here, counts, apps })
    })
    .await
}

fn needs_attention(app: &AppStatus) -> bool {
    matches!(app.state, AppState::Failed | AppState::NeedsConsent)
}

/// The most pressing thing that is known to be wrong.
fn concern(app: &AppStatus) -> Option<&String> {
    app.failures.iter().chain(&app.needs_consent).chain(&app.last_error).chain(&app.warnings).next()
}
