//! One person: what they can do, why, and what they did.

use askama::Template;
use mullion::access::{Principal, Tenant};
use mullion::store::AuditFilter;
use mullion::{Admin, Callable, Person, PersonSource};

use super::new_key::LIFETIMES;
use super::{chosen, is_from_issuer, name, source};
use crate::fields::Fields;
use crate::links;
use crate::page_url::PageUrl;
use crate::pages::{Page, Suggestions, render, run_blocking};
use crate::problem::Problem;
use crate::viewer::Viewer;
use crate::widgets::audit_log::{ARGUMENT_CHARACTERS, AuditLog};
use crate::widgets::pager::Paged;
use crate::widgets::restrictions::Restrictions;
use crate::widgets::text;

const ROLES_PER_PAGE: usize = 15;
const RECORDS_SHOWN: u32 = 10;

#[derive(Template)]
#[template(path = "person.html")]
struct PersonPage {
    viewer: Viewer,
    here: PageUrl,
    person: Person,
    /// The one that `roles` are in.
    tenant: Tenant,
    roles: Paged<HeldRole>,
    restrictions: Restrictions,
    log: AuditLog,
    suggestions: Suggestions,
    problem: Option<Problem>,
    draft: Fields,
}

/// The actions that the person has by one role of one app, or by one right to built-ins.
struct HeldRole {
    app: String,
    role: Option<String>,
    tools: Vec<String>,
    guarded: usize,
    /// How the first of them comes to be offered.
    reasons: Vec<String>,
}

pub(in crate::pages) async fn show(viewer: Viewer, here: PageUrl) -> Result<Page, Problem> {
    page(viewer, here, None, Fields::default()).await
}

pub(super) async fn page(
    viewer: Viewer,
    here: PageUrl,
    problem: Option<Problem>,
    draft: Fields,
) -> Result<Page, Problem> {
    let (admin, id) = (viewer.admin(here.parse("tenant")?)?, chosen(&here)?);
    let mut filter = AuditFilter::default();
    (filter.who, filter.argument_characters) = (Some(id.to_string()), Some(ARGUMENT_CHARACTERS));
    let (person, records) = tokio::try_join!(admin.person(&id), admin.audit(filter, RECORDS_SHOWN))?;
    // Where only a token says the tenant, the latest sign-in knows it.
    let admin = match person.grants.first().filter(|_| person.tenant.is_none()) {
        Some(grant) => admin.within(grant.tenant.clone())?,
        None => admin,
    };
    let caller = admin.caller(&id)?;
    let restrictions =
        Restrictions::new(admin.rules_of(&caller).await?, admin.guards_of(&caller).await?, &here);
    let suggestions = Suggestions::of(&viewer.admin(None)?).await?;
    let log =
        AuditLog { records, activity: here.keeping("/console/activity", &["tenant"]).with("range", "90d") };
    run_blocking(move || {
        let (tenant, roles) = (caller.tenant_id().clone(), held_roles(&admin, &id, &here)?);
        render(&PersonPage {
            viewer,
            here,
            person,
            tenant,
            roles,
            restrictions,
            log,
            suggestions,
            problem,
            draft,
        })
    })
    .await
}

fn held_roles(admin: &Admin, id: &Principal, here: &PageUrl) -> Result<Paged<HeldRole>, Problem> {
    let mut all = admin.callable_by(id)?;
    all.chunk_by_mut(|one, other| one.app == other.app)
        .for_each(|app| app.sort_by(|one, other| one.role.cmp(&other.role)));
    let roles = all.chunk_by(|one, other| (&one.app, &one.role) == (&other.app, &other.role)).collect();
    let page: Paged<&[Callable]> = Paged::new(roles, ROLES_PER_PAGE, "role", here, "roles");
    let mut held = Vec::new();
    for actions in &page.items {
        let is_guarded = |action: &&Callable| action.role.is_some() && !action.conditions.is_empty();
        // The reasons for a guarded action end with its guards, which the page lists once.
        let Some(first) = actions.iter().min_by_key(is_guarded) else { continue };
        held.push(HeldRole {
            app: first.app.to_string(),
            role: first.role.clone(),
            tools: actions.iter().map(|action| action.tool.clone()).collect(),
            guarded: actions.iter().filter(is_guarded).count(),
            reasons: admin.explain(id, &first.tool)?.reasons,
        });
    }
    Ok(page.with_items(held))
}

/// The groups that the person is in only through others.
fn inherited_groups(person: &Person) -> Vec<&Principal> {
    person
        .groups
        .iter()
        .filter(|group| person.memberships.iter().all(|it| it.item.group != **group))
        .collect()
}
