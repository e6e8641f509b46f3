//! One app: its condition, and the changes that can be made to it.

pub(super) mod change;
mod pin;

use askama::Template;
use axum::extract::Path;
use mullion::access::{Binding, Slug, Tenant};
use mullion::store::Digest;
use mullion::wire::to_json;
use mullion::{ActionStatus, Admin, AppState, AppStatus, Listed, RoleChange};

use super::{Page, Suggestions, badge_class, render, run_blocking};
use crate::fields::Fields;
use crate::links;
use crate::page_url::PageUrl;
use crate::problem::Problem;
use crate::viewer::Viewer;
use crate::widgets::diff::{SideBySide, in_reading_order};
use crate::widgets::pager::Paged;
use crate::widgets::restrictions::{Restriction, Restrictions};
use crate::widgets::text;

const ROWS_PER_PAGE: usize = 25;
const RESTRICTIONS_SHOWN: usize = 8;

#[derive(Template)]
#[template(path = "app.html")]
struct AppPage {
    viewer: Viewer,
    here: PageUrl,
    app: AppStatus,
    seen: Digest,
    /// Why the viewer cannot switch it on.
    obstacle: Option<Problem>,
    tenants: Paged<TenantRow>,
    diff: Paged<SideBySide>,
    role_changes: Vec<RoleChange>,
    bindings: Paged<Listed<Binding>>,
    actions: Paged<ActionStatus>,
    restrictions: Restrictions,
    restriction_count: usize,
    suggestions: Suggestions,
    problem: Option<Problem>,
    /// What was typed, if it was refused.
    draft: Fields,
}

/// A tenant in which the app's state is another.
struct TenantRow {
    tenant: Tenant,
    state: AppState,
    can_enable: bool,
}

/// An app's state or, if it is off except in some tenants, where it runs.
#[derive(Template)]
#[template(ext = "html", source = r#"<span class="badge dot {{ class }}">{{ label }}</span>"#)]
pub(super) struct StateBadge {
    class: &'static str,
    label: String,
}

impl askama::filters::HtmlSafe for StateBadge {}

impl StateBadge {
    pub fn of(app: &AppStatus) -> Self {
        let on: Vec<_> =
            app.tenants.iter().filter(|(_, state)| is_off(app.state) && !is_off(**state)).collect();
        let (state, label) = match on[..] {
            [] => (app.state, app.state.to_string()),
            [(tenant, state)] => (*state, format!("{state} in {tenant}")),
            [(_, state), ..] => (*state, format!("on in {} tenants", on.len())),
        };
        Self { class: badge_class(&state), label }
    }
}

pub(super) async fn show(viewer: Viewer, here: PageUrl, Path(slug): Path<String>) -> Result<Page, Problem> {
    page(viewer, here, slug.parse()?, None, Fields::default()).await
}

async fn page(
    viewer: Viewer,
    here: PageUrl,
    slug: Slug,
    problem: Option<Problem>,
    draft: Fields,
) -> Result<Page, Problem> {
    let admin = viewer.admin(None)?;
    let suggestions = Suggestions::of(&admin).await?;
    let rules = admin.rules_where(|rule| rule.target.app() == Some(&slug)).await?;
    let guards: Vec<_> = admin.guards().await?.into_iter().filter(|guard| guard.item.app == slug).collect();
    let restriction_count = rules.len() + guards.len();
    let rows =
        guards.into_iter().map(Restriction::from).chain(rules.into_iter().rev().map(Restriction::from));
    let restrictions = Restrictions { rows: rows.take(RESTRICTIONS_SHOWN).collect(), back: here.clone() };
    run_blocking(move || {
        // Taken first, so that it is never newer than what is shown.
        let seen = fingerprint(&admin, &slug)?;
        let app = admin.app(&slug)?;
        // An app whose tools are not known has no diff.
        let diff = admin.diff(&slug).unwrap_or_default();
        let changes = if diff.pinned { in_reading_order(diff.tools) } else { Vec::new() };
        let matches = here.search("q");
        let mut bindings = admin.bindings(&slug)?;
        bindings.retain(|it| matches(&[it.item.who.as_str(), &it.item.role]));
        let tenants =
            Paged::new(app.tenants.clone().into_iter().collect(), ROWS_PER_PAGE, "tenant", &here, "tenants");
        let tenants = tenants.map(|(tenant, state): (Tenant, AppState)| {
            let can_enable =
                admin.clone().within(tenant.clone()).is_ok_and(|admin| admin.can_enable(&slug).is_ok());
            TenantRow { tenant, state, can_enable }
        });
        render(&AppPage {
            obstacle: admin.can_enable(&slug).err().filter(|_| !admin.is_read_only()).map(Problem::from),
            diff: Paged::new(changes, ROWS_PER_PAGE, "change", &here, "changes").map(SideBySide::from),
            bindings: Paged::new(bindings, ROWS_PER_PAGE, "binding", &here, "bindings"),
            actions: Paged::new(app.actions.clone(), ROWS_PER_PAGE, "action", &here, "actions"),
            role_changes: diff.roles,
            viewer,
            here,
            app,
            seen,
            tenants,
            restrictions,
            restriction_count,
            suggestions,
            problem,
            draft,
        })
    })
    .await
}

/// A digest of all that a page asks an administrator to approve.
fn fingerprint(admin: &Admin, app: &Slug) -> Result<Digest, Problem> {
    Ok(fingerprint_of(&admin.app(app)?, admin.offer_digest(app).ok()))
}

fn fingerprint_of(app: &AppStatus, tools: Option<Digest>) -> Digest {
    Digest::of(to_json(&(&app.needs_consent, tools)).get())
}

/// Its state as a whole, and in each tenant where that is another.
pub(super) fn states(app: &AppStatus) -> impl Iterator<Item = AppState> {
    app.tenants.values().copied().chain([app.state])
}

pub(super) fn is_off(state: AppState) -> bool {
    matches!(state, AppState::Disabled | AppState::NotInstalled | AppState::NotServed)
}

pub(super) fn is_starting(app: &AppStatus) -> bool {
    states(app).any(|state| state == AppState::Starting)
}

fn runs_anywhere(app: &AppStatus) -> bool {
    !states(app).all(|state| is_off(state) || state == AppState::NeedsConsent)
}
