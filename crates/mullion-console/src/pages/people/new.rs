//! Adding a person. One exists by having a key or being in a group, so it takes at least one of those.

use askama::Template;
use axum::Form;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use mullion::access::{Principal, Tenant};
use mullion_oidc::issuer_of;

use super::new_key::{LIFETIMES, MadeKey, sent_before};
use crate::fields::Fields;
use crate::notice::Done;
use crate::page_url::PageUrl;
use crate::pages::{Page, Suggestions, changing_admin, doubts, render};
use crate::problem::Problem;
use crate::state::{ConsoleState, SharedState};
use crate::viewer::Viewer;
use crate::{links, once};

#[derive(Template)]
#[template(path = "new_person.html")]
struct NewPersonPage {
    viewer: Viewer,
    here: PageUrl,
    draft: Fields,
    suggestions: Suggestions,
    problem: Option<Problem>,
}

pub(in crate::pages) async fn show(
    viewer: Viewer,
    here: PageUrl,
    Form(mut draft): Form<Fields>,
) -> Result<Page, Problem> {
    draft.set("with_key", "on".to_owned());
    page(viewer, here, draft, None).await
}

async fn page(
    viewer: Viewer,
    here: PageUrl,
    draft: Fields,
    problem: Option<Problem>,
) -> Result<Page, Problem> {
    let suggestions = Suggestions::of(&changing_admin(&viewer, None)?).await?;
    render(&NewPersonPage { viewer, here, draft, suggestions, problem })
}

pub(in crate::pages) async fn add(
    State(state): State<SharedState>,
    viewer: Viewer,
    here: PageUrl,
    Form(form): Form<Fields>,
) -> Result<Response, Problem> {
    match carry_out(&state, &viewer, &here, &form).await {
        Err(problem) => Ok((problem.status, page(viewer, here, form, Some(problem)).await?).into_response()),
        done => done,
    }
}

async fn carry_out(
    state: &ConsoleState,
    viewer: &Viewer,
    here: &PageUrl,
    form: &Fields,
) -> Result<Response, Problem> {
    let (asked, id) = (changing_admin(viewer, form.parse("tenant")?)?, Principal::user(form.get("id"))?);
    // The form shows a blank tenant as `default`, so nothing may count in the whole cluster.
    let tenant: Tenant = asked.reach().tenant().cloned().unwrap_or_default();
    let admin = asked.clone().within(tenant)?;
    let groups = form.items("groups").map(Principal::typed_group).collect::<Result<Vec<_>, _>>()?;
    let wants_key = !form.get("with_key").is_empty() && issuer_of(id.as_str()).is_none();
    if !wants_key && groups.is_empty() {
        return Err(Problem::invalid(
            "give the person a key or a group: with neither, nothing would name them",
        ));
    }
    let person = links::principal(&id, form.get("tenant"));
    let adding = async {
        // It refuses an id that is another tenant's.
        admin.caller(&id)?;
        if asked.knows(&id).await? {
            return Err(Problem::invalid(format!("there is a person {id} already: find them under People")));
        }
        let doubts = doubts(&admin, &groups).await?;
        for group in groups {
            admin.add_member(group, id.clone()).await?;
        }
        // Last, so that no later failure loses the secret.
        let key = if wants_key { Some(MadeKey::new(&admin, &id, form).await?) } else { None };
        Ok::<_, Problem>((key, doubts))
    };
    let added = once::carry_out(state, form.get("once"), adding).await?;
    match added {
        Some((Some(key), doubts)) => key.show(viewer, here, person, doubts),
        Some((None, doubts)) => {
            Ok(Done::new(person, format!("{id} is added.")).doubting(doubts).into_response())
        }
        None => Ok(sent_before(person)),
    }
}
