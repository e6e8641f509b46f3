//! One caller's tools in any form, with what they cost: the viewer's own, or anyone's for an administrator.

use askama::Template;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::request::Parts;
use mullion::access::Principal;
use mullion::{Admin, Caller, Client, Form, ListedApp, Listing};

use super::{MAX_SUGGESTIONS, Page, doubts, render, run_blocking};
use crate::links;
use crate::page_url::PageUrl;
use crate::problem::Problem;
use crate::state::{ConsoleState, SharedState};
use crate::viewer::Viewer;
use crate::widgets::pager::Paged;
use crate::widgets::restrictions::Restrictions;
use crate::widgets::text;
use crate::widgets::tool_card::ToolCard;

const TOOLS_PER_PAGE: usize = 25;
const APPS_IN_CHART: usize = 8;
/// Past this many actions, a page renders the tools of only some of the caller's apps.
const MAX_RENDERED_ACTIONS: usize = 1200;

#[derive(Template)]
#[template(path = "surface.html")]
struct SurfacePage {
    viewer: Viewer,
    here: PageUrl,
    /// Present if the page lets the viewer choose a user.
    view_as: Option<ViewAs>,
    surface: Result<Surface, Problem>,
}

struct ViewAs {
    users: Vec<Principal>,
    doubts: Vec<String>,
    display_name: Option<String>,
    guards: Restrictions,
}

struct Surface {
    caller: Caller,
    form: Option<Form>,
    budget: Option<usize>,
    /// `None` while they are being counted.
    costs: Option<Costs>,
    /// Each with its tokens.
    tools: Paged<(ToolCard, usize)>,
    /// How many apps the tools are of and how many match, if those are more.
    cut_to: Option<(usize, usize)>,
}

struct Costs {
    /// What the whole list costs as it is served, and in each form. A budget may leave no list to serve.
    totals: Vec<(Option<Form>, Option<usize>)>,
    apps: Paged<(String, usize)>,
    largest_app: usize,
    instructions: usize,
}

pub(super) async fn own(
    State(state): State<SharedState>,
    viewer: Viewer,
    here: PageUrl,
    request: Parts,
) -> Result<(StatusCode, Page), Problem> {
    let surface = surface(state, viewer.caller.clone(), here.clone(), &request).await;
    Ok((Problem::status_of(&surface), render(&SurfacePage { viewer, here, view_as: None, surface })?))
}

pub(super) async fn of_anyone(
    State(state): State<SharedState>,
    viewer: Viewer,
    here: PageUrl,
    request: Parts,
) -> Result<(StatusCode, Page), Problem> {
    let users = viewer.admin(None)?.users()?.into_iter().take(MAX_SUGGESTIONS).collect();
    let guards = Restrictions::new(Vec::new(), Vec::new(), &here);
    let mut view_as = ViewAs { users, doubts: Vec::new(), display_name: None, guards };
    let surface = async {
        let admin = viewer.admin(here.parse("tenant")?)?;
        let (caller, typed_groups) = chosen_caller(&viewer, &admin, &here)?;
        // With its token's groups given, a user that nothing here names is no mistake.
        let user =
            Some(caller.principal().clone()).filter(|_| typed_groups.is_empty() && caller != viewer.caller);
        view_as.doubts = doubts(&admin, &user.into_iter().chain(typed_groups).collect::<Vec<_>>()).await?;
        view_as.display_name = admin.display_name(caller.principal()).await?;
        view_as.guards = Restrictions::new(Vec::new(), admin.guards_of(&caller).await?, &here);
        surface(state, caller, here.clone(), &request).await
    };
    let surface = surface.await;
    Ok((
        Problem::status_of(&surface),
        render(&SurfacePage { viewer, here, view_as: Some(view_as), surface })?,
    ))
}

/// The caller that the address names, and the groups that it adds.
fn chosen_caller(
    viewer: &Viewer,
    admin: &Admin,
    here: &PageUrl,
) -> Result<(Caller, Vec<Principal>), Problem> {
    let own = viewer.caller.principal();
    let user = here.parse("user")?.unwrap_or_else(|| own.clone());
    let caller = if user == *own && here.get("tenant").is_empty() {
        viewer.caller.clone()
    } else {
        admin.caller(&user)?
    };
    let names = here.get("groups").split(',').map(str::trim).filter(|name| !name.is_empty());
    let groups = names.map(Principal::typed_group).collect::<Result<Vec<_>, _>>()?;
    Ok((caller.in_groups(groups.clone()), groups))
}

/// `caller`'s client, as it is served or else in the very form that `here` asks for.
pub(super) fn client(
    state: &ConsoleState,
    caller: &Caller,
    here: &PageUrl,
    request: &Parts,
) -> Result<Client, Problem> {
    let client = state.endpoint.client(caller.clone()).for_request(request);
    Ok(match (here.parse("form")?, here.parse::<bool>("toon")?) {
        (Some(form), toon) => client.without_budget().form(form).toon(toon.unwrap_or_default()),
        (None, Some(toon)) => client.toon(toon),
        (None, None) => client,
    })
}

async fn surface(
    state: SharedState,
    caller: Caller,
    here: PageUrl,
    request: &Parts,
) -> Result<Surface, Problem> {
    let (form, chosen) = (here.parse("form")?, client(&state, &caller, &here, request)?);
    let (listing, budget) = (chosen.listing().await?, chosen.budget());
    let mut by_form = Vec::new();
    for form in [None].into_iter().chain(Form::ALL.iter().copied().map(Some)) {
        let asked = here.with("form", form_name(&form));
        by_form.push((form, client(&state, &caller, &asked, request)?.listing().await.ok()));
    }
    run_blocking(move || {
        let counts = &state.token_counts;
        let are_at_hand = counts.are_at_hand(by_form.iter().filter_map(|(_, listing)| listing.as_ref()));
        let costs = are_at_hand.then(|| Costs::new(&listing, &by_form, &here));
        let (apps, matching) = apps_to_render(&listing, &here);
        let matches = here.search("q");
        let tools = apps.iter().flat_map(|app| app.tools()).filter(|tool| matches(&[tool.definition.get()]));
        let tools = Paged::new(tools.collect(), TOOLS_PER_PAGE, "tool", &here, "page");
        let tools = tools.map(|tool| (ToolCard::from(&tool), counts.of(&tool)));
        Ok(Surface {
            caller,
            form,
            budget,
            costs,
            tools,
            cut_to: Some((apps.len(), matching)).filter(|_| apps.len() < matching),
        })
    })
    .await
}

/// The apps whose tools the page lists, and how many it would list if there were no limit.
fn apps_to_render<'a>(listing: &'a Listing, here: &PageUrl) -> (Vec<&'a ListedApp>, usize) {
    let (wanted, matches) = (here.get("app"), here.search("q"));
    let mut apps: Vec<_> =
        listing.apps().iter().filter(|app| wanted.is_empty() || app.slug() == wanted).collect();
    if apps.iter().flat_map(|app| app.actions()).nth(MAX_RENDERED_ACTIONS).is_some() {
        // Names are at hand, and definitions are not.
        apps.retain(|app| app.actions().any(|name| matches(&[name])));
    }
    let (matching, mut actions) = (apps.len(), 0);
    apps.retain(|app| {
        let has_room = actions < MAX_RENDERED_ACTIONS;
        actions += app.actions().count();
        has_room
    });
    (apps, matching)
}

fn form_name(form: &Option<Form>) -> &'static str {
    form.map_or("", Form::as_str)
}

impl Costs {
    fn new(chosen: &Listing, by_form: &[(Option<Form>, Option<Listing>)], here: &PageUrl) -> Self {
        let mut apps: Vec<_> =
            chosen.apps().iter().map(|app| (app.slug().to_owned(), app.tokens())).collect();
        apps.retain(|(_, tokens)| *tokens > 0);
        apps.sort_by_key(|(_, tokens)| std::cmp::Reverse(*tokens));
        Self {
            totals: by_form
                .iter()
                .map(|(form, listing)| (*form, listing.as_ref().map(Listing::tokens)))
                .collect(),
            largest_app: apps.first().map_or(0, |(_, tokens)| *tokens),
            apps: Paged::new(apps, APPS_IN_CHART, "app", here, "apps"),
            instructions: chosen.instruction_tokens(),
        }
    }

    fn largest_total(&self) -> usize {
        self.totals.iter().filter_map(|(_, total)| *total).max().unwrap_or_default()
    }
}

impl SurfacePage {
    fn is_counting(&self) -> bool {
        self.surface.as_ref().is_ok_and(|surface| surface.costs.is_none())
    }
}
