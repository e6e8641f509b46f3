//! Groups, and who is in each.

use std::collections::HashMap;

use askama::Template;
use axum::Form;
use axum::response::{IntoResponse, Response};
use mullion::access::{Binding, Membership, Principal, Slug};
use mullion::{Admin, AdminError, Listed};

use super::{Page, Suggestions, changing_admin, doubts, render};
use crate::fields::Fields;
use crate::links;
use crate::notice::Done;
use crate::page_url::PageUrl;
use crate::problem::Problem;
use crate::viewer::Viewer;
use crate::widgets::pager::Paged;
use crate::widgets::restrictions::Restrictions;
use crate::widgets::text;

const ROWS_PER_PAGE: usize = 25;

#[derive(Template)]
#[template(path = "groups.html")]
struct GroupsPage {
    viewer: Viewer,
    here: PageUrl,
    /// Each with the number of its direct members.
    groups: Paged<(Principal, usize)>,
}

#[derive(Template)]
#[template(path = "group.html")]
struct GroupPage {
    viewer: Viewer,
    here: PageUrl,
    group: Principal,
    is_new: bool,
    members: Paged<Listed<Membership>>,
    /// The memberships that put it into other groups.
    parents: Vec<Listed<Membership>>,
    roles: Paged<(Slug, Binding)>,
    restrictions: Restrictions,
    suggestions: Suggestions,
    problem: Option<Problem>,
    draft: Fields,
}

pub(super) async fn list(viewer: Viewer, here: PageUrl) -> Result<Page, Problem> {
    let (admin, matches) = (viewer.admin(None)?, here.search("q"));
    let groups = admin.groups().await?.into_iter().filter(|group| matches(&[text::bare_name(group)]));
    let page = Paged::new(groups.collect(), ROWS_PER_PAGE, "group", &here, "page");
    let mut sizes: HashMap<_, _> = page.items.iter().map(|group| (group.clone(), 0)).collect();
    for membership in admin.memberships_where(|it| sizes.contains_key(&it.group)).await? {
        sizes.entry(membership.item.group).and_modify(|size| *size += 1);
    }
    let groups = page.map(|group| sizes.remove_entry(&group).unwrap_or((group, 0)));
    render(&GroupsPage { viewer, here, groups })
}

pub(super) async fn show(viewer: Viewer, here: PageUrl) -> Result<Page, Problem> {
    page(viewer, here, None, Fields::default()).await
}

async fn page(
    viewer: Viewer,
    here: PageUrl,
    problem: Option<Problem>,
    draft: Fields,
) -> Result<Page, Problem> {
    let (admin, group) = (viewer.admin(here.parse("tenant")?)?, Principal::typed_group(here.get("name"))?);
    let matches = here.search("q");
    let naming = admin
        .memberships_where(|it| it.member == group || (it.group == group && matches(&[it.member.as_str()])));
    let (mut members, parents): (Vec<_>, Vec<_>) =
        naming.await?.into_iter().partition(|it| it.item.group == group);
    members.sort_by_cached_key(|it| (it.item.member.is_user(), it.item.member.clone()));
    let roles = admin.apps()?.into_iter().flat_map(|app| {
        let own = app.bindings.into_iter().filter(|binding| binding.who == group);
        own.map(move |binding| (app.slug.clone(), binding))
    });
    let roles = Paged::new(roles.collect(), ROWS_PER_PAGE, "role", &here, "roles");
    let mut guards = admin.guards().await?;
    guards.retain(|guard| guard.item.who.as_ref() == Some(&group));
    let restrictions = Restrictions::new(admin.rules_where(|rule| rule.who == group).await?, guards, &here);
    let (is_new, suggestions) = (!admin.knows(&group).await?, Suggestions::of(&viewer.admin(None)?).await?);
    let members = Paged::new(members, ROWS_PER_PAGE, "member", &here, "page");
    render(&GroupPage {
        viewer,
        here,
        group,
        is_new,
        members,
        parents,
        roles,
        restrictions,
        suggestions,
        problem,
        draft,
    })
}

pub(super) async fn change(
    viewer: Viewer,
    here: PageUrl,
    Form(form): Form<Fields>,
) -> Result<Response, Problem> {
    let changed = async {
        let (admin, group) =
            (changing_admin(&viewer, form.parse("tenant")?)?, Principal::typed_group(here.get("name"))?);
        let (member, next) = (form.get("member").parse()?, format!("{here}#members"));
        match form.get("operation") {
            "add" => {
                let doubt = admin.doubt_about(&member).await?;
                Ok(add_member(&admin, group, member, next).await?.doubting(doubt))
            }
            _ => remove_member(&admin, group, member, next).await,
        }
    };
    Ok(match changed.await {
        Ok(done) => done.into_response(),
        Err(problem) => (problem.status, page(viewer, here, Some(problem), form).await?).into_response(),
    })
}

pub(super) async fn add_member(
    admin: &Admin,
    group: Principal,
    member: Principal,
    next: String,
) -> Result<Done, Problem> {
    // First, since the membership makes the group and the tenant known.
    let doubts = doubts(admin, std::slice::from_ref(&group)).await?;
    let text = format!("{member} is in {}{}.", text::bare_name(&group), text::within(admin.reach()));
    admin.add_member(group, member).await?;
    Ok(Done::new(next, text).doubting(doubts))
}

pub(super) async fn remove_member(
    admin: &Admin,
    group: Principal,
    member: Principal,
    next: String,
) -> Result<Done, Problem> {
    let text = format!("{member} has left {}{}.", text::bare_name(&group), text::within(admin.reach()));
    match admin.remove_member(group, member).await {
        // The cause starts with a name, which must not get the page's capital letter.
        Err(AdminError::Invalid(cause)) => Err(Problem::invalid(format!("that is not enough: {cause}"))),
        removed => Ok(removed.map(|_| Done::new(next, text))?),
    }
}
