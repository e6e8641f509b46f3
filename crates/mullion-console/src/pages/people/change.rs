//! The forms of a person's page.

use axum::Form;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use mullion::access::Principal;

use super::new_key::{MadeKey, sent_before};
use super::{chosen, person};
use crate::fields::Fields;
use crate::notice::Done;
use crate::once;
use crate::page_url::PageUrl;
use crate::pages::{changing_admin, groups};
use crate::problem::Problem;
use crate::state::{ConsoleState, SharedState};
use crate::viewer::Viewer;

pub(in crate::pages) async fn make(
    State(state): State<SharedState>,
    viewer: Viewer,
    here: PageUrl,
    Form(form): Form<Fields>,
) -> Result<Response, Problem> {
    match carry_out(&state, &viewer, &here, &form).await {
        Err(problem) => {
            Ok((problem.status, person::page(viewer, here, Some(problem), form).await?).into_response())
        }
        done => done,
    }
}

async fn carry_out(
    state: &ConsoleState,
    viewer: &Viewer,
    here: &PageUrl,
    form: &Fields,
) -> Result<Response, Problem> {
    let (admin, id, item) = (changing_admin(viewer, form.parse("tenant")?)?, chosen(here)?, form.get("item"));
    let done = match form.get("operation") {
        "join" => {
            groups::add_member(
                &admin,
                Principal::typed_group(form.get("group"))?,
                id.clone(),
                format!("{here}#groups"),
            )
            .await?
        }
        "leave" => {
            groups::remove_member(&admin, Principal::group(item)?, id.clone(), format!("{here}#groups"))
                .await?
        }
        "revoke_key" => {
            admin.revoke_key(item).await.map(|_| Done::new(format!("{here}#keys"), "The key is revoked."))?
        }
        "end_grant" => admin
            .end_grant(item)
            .await
            .map(|_| Done::new(format!("{here}#sign-ins"), "The sign-in is ended."))?,
        "create_key" => {
            return match once::carry_out(state, form.get("once"), MadeKey::new(&admin, &id, form)).await? {
                Some(key) => key.show(viewer, here, here.clone(), Vec::new()),
                None => Ok(sent_before(here.clone())),
            };
        }
        _ => return Err(Problem::invalid("the form names no change")),
    };
    // Without its last membership or sign-in, nothing may name the person any more.
    let is_gone = viewer.admin(here.parse("tenant")?)?.person(&id).await.is_err();
    Ok(if is_gone { done.leading_to("/console/people") } else { done }.into_response())
}
