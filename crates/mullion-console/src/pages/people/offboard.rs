//! Off-boarding, after showing all that it ends.

use askama::Template;
use mullion::access::Principal;
use mullion::{Admin, KeyInfo, Offboarded, Person, PersonSource};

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
    /// Those that the person made for others, and that stay.
    made_keys: Vec<KeyInfo>,
    /// Those that the person made for others, and that go.
    revoked_keys: Vec<KeyInfo>,
    /// ` in tenant acme`, or nothing.
    place: String,
    outcome: Result<Offboarded, Problem>,
}

pub(in crate::pages) async fn show(viewer: Viewer, here: PageUrl) -> Result<Page, Problem> {
    let (admin, id) = (changing_admin(&viewer, here.parse("tenant")?)?, chosen(&here)?);
    let person = admin.person(&id).await?;
    let (outcome, revoked_keys) = match foresee(&admin, &id).await {
        Ok((outcome, keys)) => (Ok(outcome), keys),
        Err(problem) => (Err(problem), Vec::new()),
    };
    let mut made_keys = admin.keys_made_by(&id).await?;
    made_keys.retain(|key| revoked_keys.iter().all(|revoked| revoked.id != key.id));
    render(&OffboardPage {
        viewer,
        here,
        person,
        made_keys,
        revoked_keys,
        place: text::within(admin.reach()),
        outcome,
    })
}

pub(in crate::pages) async fn confirm(viewer: Viewer, here: PageUrl) -> Result<Done, Problem> {
    let (admin, id) = (changing_admin(&viewer, here.parse("tenant")?)?, chosen(&here)?);
    let (_, revoked_keys) = foresee(&admin, &id).await?;
    let mut made_keys = admin.keys_made_by(&id).await?;
    made_keys.retain(|key| revoked_keys.iter().all(|revoked| revoked.id != key.id));
    let outcome = admin.offboard(&id).await?;
    let text = format!(
        "{id} has no access any more{}, and their credentials are deleted.",
        text::within(admin.reach())
    );
    let next = match outcome {
        Offboarded::Removed => here.keeping("/console/people", &["tenant"]),
        _ => links::principal(&id, here.get("tenant")),
    };
    let mut done = Done::new(next, text);
    if !revoked_keys.is_empty() {
        let (count, keys) = (text::count(revoked_keys.len(), "key"), listed(&revoked_keys));
        done = done.warning(format!("Revoked {count} that they made for others: {keys}"));
    }
    if !made_keys.is_empty() {
        let (count, keys) = (text::count(made_keys.len(), "key"), listed(&made_keys));
        done = done.warning(format!(
            "They may have a copy of {count} that they made for others, still valid: {keys}"
        ));
    }
    Ok(done)
}

/// What off-boarding would leave of the person, and the keys of others that it would revoke.
async fn foresee(admin: &Admin, id: &Principal) -> Result<(Offboarded, Vec<KeyInfo>), Problem> {
    let outcome = admin.can_offboard(id).await?;
    Ok((outcome, admin.keys_revoked_with(id, outcome).await?))
}

fn listed(keys: &[KeyInfo]) -> String {
    keys.iter().map(|key| format!("{} of {}", key.id, key.user)).collect::<Vec<_>>().join(", ")
}

fn stored_bindings(person: &Person) -> usize {
    person.bindings.values().flatten().filter(|binding| binding.removable).count()
}

fn stored_memberships(person: &Person) -> usize {
    person.memberships.iter().filter(|membership| membership.removable).count()
}
