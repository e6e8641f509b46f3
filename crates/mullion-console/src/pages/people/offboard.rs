//! Off-boarding, after showing all that it ends.

use askama::Template;
use mullion::{KeyInfo, Offboarded, Person, PersonSource};

use super::{chosen, is_from_issuer, name};
use crate::links;
use crate::notice::Done;
use crate::page_url::PageUrl;
use crate::pages::{Page, changing_admin, render};
use crate::problem::Problem;
use crate::viewer::Viewer;
use crate::widgets::text;

#[derive(Template)]
#[template(path = "offboard.html")]
struct OffboardPage {
    viewer: Viewer,
    here: PageUrl,
    person: Person,
    /// Those that the person made for others.
    made_keys: Vec<KeyInfo>,
    /// ` in tenant acme`, or nothing.
    place: String,
    outcome: Result<Offboarded, Problem>,
}

pub(in crate::pages) async fn show(viewer: Viewer, here: PageUrl) -> Result<Page, Problem> {
    let (admin, id) = (changing_admin(&viewer, here.parse("tenant")?)?, chosen(&here)?);
    let (person, outcome) = (admin.person(&id).await?, admin.can_offboard(&id).await.map_err(Problem::from));
    let made_keys = admin.keys_made_by(&id).await?;
    render(&OffboardPage { viewer, here, person, made_keys, place: text::within(admin.reach()), outcome })
}

pub(in crate::pages) async fn confirm(viewer: Viewer, here: PageUrl) -> Result<Done, Problem> {
    let (admin, id) = (changing_admin(&viewer, here.parse("tenant")?)?, chosen(&here)?);
    let made_keys = admin.keys_made_by(&id).await?;
    let outcome = admin.offboard(&id).await?;
    let text = format!(
        "{id} has no access any more{}, and their credentials are deleted.",
        text::within(admin.reach())
    );
    let next = match outcome {
        Offboarded::Removed => here.keeping("/console/people", &["tenant"]),
        _ => links::principal(&id, here.get("tenant")),
    };
    let done = Done::new(next, text);
    if made_keys.is_empty() {
        return Ok(done);
    }
    let keys: Vec<_> = made_keys.iter().map(|key| format!("{} of {}", key.id, key.user)).collect();
    let count = text::count(keys.len(), "key");
    Ok(done.warning(format!(
        "They may have a copy of {count} that they made for others, still valid: {}",
        keys.join(", ")
    )))
}

fn stored_bindings(person: &Person) -> usize {
    person.bindings.values().flatten().filter(|binding| binding.removable).count()
}

fn stored_memberships(person: &Person) -> usize {
    person.memberships.iter().filter(|membership| membership.removable).count()
}
