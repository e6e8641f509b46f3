//! People: the list, one person, and adding and off-boarding one.

pub(super) mod change;
pub(super) mod new;
mod new_key;
pub(super) mod offboard;
pub(super) mod person;

use std::collections::HashSet;

use askama::Template;
use axum::http::StatusCode;
use mullion::access::Principal;
use mullion::{Person, PersonSource};
use mullion_oidc::issuer_of;

use super::{Page, render};
use crate::links;
use crate::page_url::PageUrl;
use crate::problem::Problem;
use crate::viewer::Viewer;
use crate::widgets::pager::Paged;
use crate::widgets::text;

const PEOPLE_PER_PAGE: usize = 25;
const GROUPS_SHOWN: usize = 4;
/// How many sign-ins are looked at to find people by the names that their issuers give them.
const NAMES_SEARCHED: u32 = 500;

#[derive(Template)]
#[template(path = "people.html")]
struct PeoplePage {
    viewer: Viewer,
    here: PageUrl,
    people: Result<Paged<Person>, Problem>,
}

pub(super) async fn list(viewer: Viewer, here: PageUrl) -> Result<(StatusCode, Page), Problem> {
    viewer.admin(None)?;
    let people = find(&viewer, &here).await;
    Ok((Problem::status_of(&people), render(&PeoplePage { viewer, here, people })?))
}

async fn find(viewer: &Viewer, here: &PageUrl) -> Result<Paged<Person>, Problem> {
    let (admin, matches) = (viewer.admin(here.parse("tenant")?)?, here.search("q"));
    let searching = async {
        if here.get("q").is_empty() {
            Ok(Default::default())
        } else {
            admin.find_grants(here.get("q"), NAMES_SEARCHED).await
        }
    };
    let (mut ids, (grants, _)) = tokio::try_join!(admin.people_ids(), searching)?;
    let named = grants.iter().filter(|grant| grant.name.as_deref().is_some_and(|name| matches(&[name])));
    let named: HashSet<_> = named.map(|grant| &grant.user).collect();
    ids.retain(|id| matches(&[id.as_str()]) || named.contains(id));
    let page = Paged::new(ids, PEOPLE_PER_PAGE, "person", here, "page");
    let people = admin.people_among(&page.items).await?;
    Ok(page.with_items(people))
}

/// The person that the address names.
fn chosen(here: &PageUrl) -> Result<Principal, Problem> {
    Ok(Principal::user(here.get("id"))?)
}

fn is_from_issuer(person: &Person) -> bool {
    issuer_of(person.id.as_str()).is_some()
}

/// Where the person comes from, in a word.
fn source(person: &Person) -> &'static str {
    match person.source {
        PersonSource::Config => "config",
        PersonSource::Suspended => "suspended",
        _ if is_from_issuer(person) => "issuer",
        _ => "store",
    }
}

fn name(person: &Person) -> String {
    person.name.as_deref().map_or_else(|| person.id.to_string(), mullion_wire::visible)
}
