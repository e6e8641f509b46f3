//! One app: its condition, and the changes that can be made to it.

use askama::Template;
use axum::Form;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use mullion::access::{Binding, Principal, Slug, Tenant};
use mullion::store::Digest;
use mullion::wire::to_json;
use mullion::{ActionStatus, AdminError, AppState, AppStatus, Listed, RoleChange};
use serde::Deserialize;

use super::{MAX_SUGGESTIONS, Page, badge_class, render, run_blocking};
use crate::page_url::PageUrl;
use crate::problem::Problem;
use crate::viewer::Viewer;
use crate::widgets::diff::SideBySide;
use crate::widgets::pager::Paged;

const ROWS_PER_PAGE: usize = 25;

/// What each value of the parameter `done` says.
const NOTICES: [(&str, &str); 9] = [
    ("installed", "The app is installed."),
    ("consented", "Your consent is recorded."),
    ("enabled", "The app is enabled."),
    ("disabled", "The app is disabled. Its bindings and data are kept."),
    ("pinned", "The tools are pinned. If one changes, the app stops until it is pinned again."),
    ("unpinned", "The app follows its providers again."),
    ("bound", "The role is bound."),
    (
        "bound-unknown",
        "The role is bound, but nothing else here has that name. If it is misspelt, remove the binding.",
    ),
    ("unbound", "The binding is removed."),
];

#[derive(Template)]
#[template(path = "app.html")]
struct AppPage {
    viewer: Viewer,
    here: PageUrl,
    app: AppStatus,
    seen: Digest,
    diff: Paged<SideBySide>,
    role_changes: Vec<RoleChange>,
    bindings: Paged<Listed<Binding>>,
    actions: Paged<ActionStatus>,
    groups: Vec<Principal>,
    notice: Option<(&'static str, &'static str)>,
    problem: Option<Problem>,
    /// What was typed, if it was refused.
    draft: BindingFields,
}

#[derive(Deserialize)]
pub(super) struct ChangeForm {
    operation: Operation,
    /// The [`fingerprint`] of the page that the form was on.
    seen: Option<Digest>,
    #[serde(flatten)]
    fields: BindingFields,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct BindingFields {
    tenant: String,
    role: String,
    who: String,
    /// What `who` is, unless it says so itself.
    kind: Option<PrincipalKind>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Operation {
    Install,
    Consent,
    Enable,
    Disable,
    Pin,
    Unpin,
    Bind,
    Unbind,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum PrincipalKind {
    Group,
    User,
}

pub(super) async fn show(viewer: Viewer, here: PageUrl, Path(slug): Path<String>) -> Result<Page, Problem> {
    page(viewer, here, slug.parse()?, None, BindingFields::default()).await
}

pub(super) async fn change(
    viewer: Viewer,
    here: PageUrl,
    Path(slug): Path<String>,
    Form(change): Form<ChangeForm>,
) -> Result<Response, Problem> {
    let slug = slug.parse()?;
    match change.make(&viewer, &slug).await {
        Ok(done) => Ok(PageUrl::new(here.path()).with("done", done).redirect().into_response()),
        Err(problem) => {
            Ok((problem.status, page(viewer, here, slug, Some(problem), change.fields).await?)
                .into_response())
        }
    }
}

async fn page(
    viewer: Viewer,
    here: PageUrl,
    slug: Slug,
    problem: Option<Problem>,
    draft: BindingFields,
) -> Result<Page, Problem> {
    let admin = viewer.admin(None)?;
    let groups = admin.groups().await?.into_iter().take(MAX_SUGGESTIONS).collect();
    let notice = NOTICES.into_iter().find(|(done, _)| *done == here.get("done"));
    let here = here.without("done");
    run_blocking(move || {
        // Taken first, so that it is never newer than what is shown.
        let tools = admin.offer_digest(&slug).ok();
        // An app whose tools are not known has no diff.
        let (app, mut diff) = (admin.app(&slug)?, admin.diff(&slug).unwrap_or_default());
        let (seen, matches) = (fingerprint(&app, tools), here.search("q"));
        diff.tools.retain(|_| diff.pinned);
        // Changed tools first: their few lines would be lost below whole definitions.
        diff.tools.sort_by_key(|tool| (tool.current.is_none(), tool.pinned.is_none()));
        let mut bindings = admin.bindings(&slug)?;
        bindings.retain(|it| matches(&[it.item.who.as_str(), &it.item.role]));
        render(&AppPage {
            diff: Paged::new(diff.tools, ROWS_PER_PAGE, "change", &here, "changes").map(SideBySide::from),
            bindings: Paged::new(bindings, ROWS_PER_PAGE, "binding", &here, "bindings"),
            actions: Paged::new(app.actions.clone(), ROWS_PER_PAGE, "action", &here, "actions"),
            role_changes: diff.roles,
            viewer,
            here,
            app,
            seen,
            groups,
            notice,
            problem,
            draft,
        })
    })
    .await
}

/// A digest of all that a page asks an administrator to approve.
fn fingerprint(app: &AppStatus, tools: Option<Digest>) -> Digest {
    Digest::of(to_json(&(&app.needs_consent, tools)).get())
}

impl ChangeForm {
    /// Makes the change, and gives the key of its notice.
    async fn make(&self, viewer: &Viewer, app: &Slug) -> Result<&'static str, Problem> {
        let tenant = Some(self.fields.tenant.trim()).filter(|name| !name.is_empty());
        let admin = viewer.admin(tenant.map(str::parse::<Tenant>).transpose()?)?;
        let tools = admin.offer_digest(app);
        let approves = matches!(self.operation, Operation::Install | Operation::Consent | Operation::Pin);
        if approves && self.seen != Some(fingerprint(&admin.app(app)?, tools.as_ref().ok().copied())) {
            let message = "the app changed while you were looking, so nothing was approved: review it again";
            return Err(Problem::new(StatusCode::CONFLICT, message));
        }
        let (_changed, done) = match self.operation {
            Operation::Install => (admin.install(app, true, []).await?, "installed"),
            Operation::Consent => (admin.upgrade(app, true).await?, "consented"),
            Operation::Enable => (admin.enable(app).await?, "enabled"),
            Operation::Disable => (admin.disable(app).await?, "disabled"),
            Operation::Pin => (admin.pin_reviewed(app, tools?).await?, "pinned"),
            Operation::Unpin => (admin.unpin(app).await?, "unpinned"),
            Operation::Unbind => match admin.unbind(app, &self.fields.role, self.principal()?).await {
                // The cause starts with a name, which must not get the page's capital letter.
                Err(AdminError::Invalid(cause)) => {
                    return Err(Problem::invalid(format!("the role stays: {cause}")));
                }
                removed => (removed?, "unbound"),
            },
            Operation::Bind => {
                let who = self.principal()?;
                let done = if admin.knows(&who).await? { "bound" } else { "bound-unknown" };
                (admin.bind(app, &self.fields.role, who).await?, done)
            }
        };
        Ok(done)
    }

    fn principal(&self) -> Result<Principal, Problem> {
        let who: Principal = self.fields.who.trim().parse()?;
        Ok(if self.fields.kind == Some(PrincipalKind::Group) && !who.is_group() {
            Principal::group(who.as_str())?
        } else {
            who
        })
    }
}

/// Empty for a binding in every tenant.
fn tenant_of(binding: &Binding) -> &str {
    binding.reach.tenant().map_or("", Tenant::as_str)
}
