//! The form for a new deny.

use askama::Template;
use axum::Form;
use axum::extract::State;
use axum::response::Response;
use mullion::PolicyChange;
use mullion::access::{Principal, Rule};

use super::{Choices, review, tools, way_back};
use crate::fields::Fields;
use crate::page_url::PageUrl;
use crate::pages::{Page, changing_admin, render};
use crate::problem::Problem;
use crate::state::SharedState;
use crate::viewer::Viewer;

#[derive(Template)]
#[template(path = "deny.html")]
struct DenyPage {
    viewer: Viewer,
    here: PageUrl,
    draft: Fields,
    choices: Choices,
    problem: Option<Problem>,
}

pub(in crate::pages) async fn show(
    viewer: Viewer,
    here: PageUrl,
    Form(draft): Form<Fields>,
) -> Result<Page, Problem> {
    page(viewer, here, draft, None).await
}

async fn page(
    viewer: Viewer,
    here: PageUrl,
    mut draft: Fields,
    problem: Option<Problem>,
) -> Result<Page, Problem> {
    let choices = Choices::of(&changing_admin(&viewer, None)?, &draft).await?;
    choices.expand_role(&mut draft);
    render(&DenyPage { viewer, here, draft, choices, problem })
}

pub(in crate::pages) async fn submit(
    State(state): State<SharedState>,
    viewer: Viewer,
    here: PageUrl,
    Form(form): Form<Fields>,
) -> Result<Response, Problem> {
    let change = change(&form);
    review::submit(&state, viewer, here, form, change, page).await
}

fn change(form: &Fields) -> Result<PolicyChange, Problem> {
    let who: Principal = form.parse("who")?.ok_or_else(|| Problem::invalid("say whom the deny is for"))?;
    let (app, tools) = (form.parse("app")?, tools(form)?);
    let (prompts, resources) = (form.parse_items("prompts")?, form.parse_items("resources")?);
    let mut rules = Rule::denies_of_content(&who, app.as_ref(), &prompts, &resources);
    if rules.is_empty() || tools.is_some() {
        rules.extend(Rule::denies(&who, app.as_ref(), tools.as_deref()));
    }
    Ok(PolicyChange::AddRules(rules))
}
