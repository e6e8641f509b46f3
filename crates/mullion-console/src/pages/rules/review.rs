//! Showing who gains and loses what by a change, and then making it.

use askama::Template;
use axum::response::{IntoResponse, Response};
use mullion::access::{Principal, Reach};
use mullion::guard::Approval;
use mullion::{AccessChange, Admin, Affected, PolicyChange, Preview};

use super::way_back;
use crate::fields::Fields;
use crate::notice::Done;
use crate::page_url::PageUrl;
use crate::pages::{Page, changing_admin, doubts, render};
use crate::problem::Problem;
use crate::state::ConsoleState;
use crate::viewer::Viewer;
use crate::widgets::restrictions::{Restriction, Restrictions};
use crate::widgets::text;
use crate::{links, once};

const CHANGES_SHOWN: usize = 30;
const NAMES_SHOWN: usize = 40;

#[derive(Template)]
#[template(path = "review.html")]
struct ReviewPage<'a> {
    viewer: &'a Viewer,
    here: &'a PageUrl,
    back: &'a str,
    subject: Restrictions,
    preview: Preview,
    doubts: Vec<String>,
    /// The form that describes what is added. `None` for a removal.
    form: Option<&'a Fields>,
}

/// Answers a `form` that describes `change`. `page` shows it again, to be edited or with what is wrong.
pub(super) async fn submit<F: Future<Output = Result<Page, Problem>>>(
    state: &ConsoleState,
    viewer: Viewer,
    here: PageUrl,
    form: Fields,
    change: Result<PolicyChange, Problem>,
    page: impl FnOnce(Viewer, PageUrl, Fields, Option<Problem>) -> F,
) -> Result<Response, Problem> {
    if form.get("step") == "edit" {
        return Ok(page(viewer, here, form, None).await?.into_response());
    }
    match async { preview_or_save(state, &viewer, &here, &form, change?).await }.await {
        Err(problem) => Ok((problem.status, page(viewer, here, form, Some(problem)).await?).into_response()),
        answered => answered,
    }
}

/// Saves what `form` describes if it comes from the preview, and otherwise shows that.
async fn preview_or_save(
    state: &ConsoleState,
    viewer: &Viewer,
    here: &PageUrl,
    form: &Fields,
    change: PolicyChange,
) -> Result<Response, Problem> {
    let (admin, back) = (changing_admin(viewer, form.parse("tenant")?)?, way_back(form.get("back")));
    if form.get("step") == "save" {
        let noun = if matches!(change, PolicyChange::AddGuard(_)) { "guard" } else { "deny" };
        let saving = async { admin.apply(change).await.map_err(Problem::from) };
        if once::carry_out(state, form.get("once"), saving).await?.is_none() {
            return Ok(
                Done::new(back, "That form was sent before, so nothing more was added.").into_response()
            );
        }
        return Ok(
            Done::new(back, format!("The {noun} is saved{}.", text::within(admin.reach()))).into_response()
        );
    }
    let preview = admin.preview(&change).await?;
    let (rows, names) = added(&change, admin.reach());
    let mut doubts = doubts(&admin, &names).await?;
    if let Some(app) = form.parse("app")?.filter(|app| admin.app(app).is_ok_and(|app| app.actions.is_empty()))
    {
        doubts.push(format!("`{app}` lists no tools just now, so their names cannot be checked"));
    }
    let subject = Restrictions { rows, back: here.clone() };
    Ok(render(&ReviewPage { viewer, here, back, subject, preview, doubts, form: Some(form) })?
        .into_response())
}

/// What `change` adds, and all whom that names.
fn added(change: &PolicyChange, reach: &Reach) -> (Vec<Restriction>, Vec<Principal>) {
    match change {
        PolicyChange::AddRules(rules) => {
            let rows = rules.iter().map(|rule| Restriction::of_rule(&rule.clone().within(reach.clone())));
            (rows.collect(), rules.iter().take(1).map(|rule| rule.who.clone()).collect())
        }
        PolicyChange::AddGuard(guard) => {
            let approvers =
                if let Some(Approval::Approvers(approvers)) = &guard.approval { &approvers[..] } else { &[] };
            let names = guard.who.iter().chain(&guard.except).chain(approvers).cloned();
            (vec![Restriction::of_guard(&guard.clone().within(reach.clone()))], names.collect())
        }
        _ => Default::default(),
    }
}

pub(in crate::pages) async fn show_removal(viewer: Viewer, here: PageUrl) -> Result<Page, Problem> {
    let admin = changing_admin(&viewer, None)?;
    let (change, row) = removal(&admin, &here).await?;
    let (subject, preview) =
        (Restrictions { rows: vec![row], back: here.clone() }, admin.preview(&change).await?);
    let back = way_back(here.get("back"));
    render(&ReviewPage {
        viewer: &viewer,
        here: &here,
        back,
        subject,
        preview,
        doubts: Vec::new(),
        form: None,
    })
}

pub(in crate::pages) async fn remove(viewer: Viewer, here: PageUrl) -> Result<Done, Problem> {
    let admin = changing_admin(&viewer, None)?;
    let (change, _) = removal(&admin, &here).await?;
    let noun = if matches!(change, PolicyChange::RemoveGuard(_)) { "guard" } else { "rule" };
    admin.apply(change).await?;
    Ok(Done::new(way_back(here.get("back")), format!("The {noun} is removed.")))
}

/// The removal that the address names, and what it removes.
async fn removal(admin: &Admin, here: &PageUrl) -> Result<(PolicyChange, Restriction), Problem> {
    match (here.parse("rule")?, here.parse("guard")?) {
        (Some(id), _) => {
            Ok((PolicyChange::RemoveRule(id), Restriction::of_rule(&admin.rule(id).await?.item)))
        }
        (_, Some(id)) => {
            Ok((PolicyChange::RemoveGuard(id), Restriction::of_guard(&admin.guard(id).await?.item)))
        }
        _ => Err(Problem::invalid("the address names no rule or guard")),
    }
}

/// How many groups, people and keys a change is for.
fn tally(change: &AccessChange) -> String {
    let kind = |it: &Affected| match (it.by_key, it.who.is_group()) {
        (true, _) => "key",
        (_, true) => "group",
        _ => "person",
    };
    let counts = ["group", "person", "key"].map(|noun| {
        let mut names: Vec<_> =
            change.affected.iter().filter(|it| kind(it) == noun).map(|it| &it.who).collect();
        names.dedup();
        (names.len(), noun)
    });
    let parts: Vec<_> =
        counts.iter().filter(|(count, _)| *count > 0).map(|(count, noun)| text::count(count, noun)).collect();
    parts.join(", ")
}

impl ReviewPage<'_> {
    fn affects_viewer(&self) -> bool {
        let own = &self.viewer.caller;
        let is_own = |it: &Affected| {
            !it.by_key
                && it.tenant == *own.tenant_id()
                && (it.who == *own.principal() || own.groups().contains(&it.who))
        };
        self.preview
            .changes
            .iter()
            .any(|change| !change.lost.is_empty() && change.affected.iter().any(is_own))
    }

    /// Whether the tenants are worth naming.
    fn spans_tenants(&self) -> bool {
        let mut all = self.preview.changes.iter().flat_map(|change| &change.affected);
        all.any(|it| it.tenant != *self.viewer.caller.tenant_id())
    }
}
