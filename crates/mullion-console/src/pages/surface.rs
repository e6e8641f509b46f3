//! One caller's tools in any form, with what they cost: the viewer's own, or anyone's for an administrator.

use askama::Template;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::request::Parts;
use mullion::access::Principal;
use mullion::guard::Guard;
use mullion::surface::parse_name;
use mullion::wire::Object;
use mullion::{Caller, Client, Form, ListedTool};

use super::{MAX_SUGGESTIONS, Page, render, run_blocking};
use crate::page_url::PageUrl;
use crate::problem::Problem;
use crate::state::{ConsoleState, SharedState};
use crate::token_counts::AppCost;
use crate::viewer::Viewer;
use crate::widgets::pager::Paged;
use crate::widgets::{json, text};

const TOOLS_PER_PAGE: usize = 25;
const APPS_IN_CHART: usize = 8;

#[derive(Template)]
#[template(path = "surface.html")]
struct SurfacePage {
    viewer: Viewer,
    here: PageUrl,
    /// The users to suggest, if the page lets the viewer choose one.
    users: Option<Vec<Principal>>,
    is_unknown: bool,
    surface: Result<Surface, Problem>,
}

struct Surface {
    caller: Caller,
    form: Option<Form>,
    /// What the whole list costs as it is served, and in each form. A budget may rule a form out.
    totals: Vec<(Option<Form>, Option<usize>)>,
    apps: Paged<AppCost>,
    largest_app: usize,
    tools: Paged<ToolCard>,
    /// The guards that cover the caller. Only an administrator is shown them.
    guards: Vec<Guard>,
}

pub(super) struct ToolCard {
    pub name: String,
    pub description: String,
    /// A badge's class and text.
    pub hint: Option<(&'static str, &'static str)>,
    pub definition: String,
    pub tokens: usize,
}

pub(super) async fn own(
    State(state): State<SharedState>,
    viewer: Viewer,
    here: PageUrl,
    request: Parts,
) -> Result<(StatusCode, Page), Problem> {
    let surface = surface(state, viewer.caller.clone(), here.clone(), &request).await;
    Ok((
        Problem::status_of(&surface),
        render(&SurfacePage { viewer, here, users: None, is_unknown: false, surface })?,
    ))
}

pub(super) async fn of_anyone(
    State(state): State<SharedState>,
    viewer: Viewer,
    here: PageUrl,
    request: Parts,
) -> Result<(StatusCode, Page), Problem> {
    let admin = viewer.admin(None)?;
    let users = Some(admin.users()?.into_iter().take(MAX_SUGGESTIONS).collect());
    let (is_unknown, surface) = match chosen_caller(&viewer, &here) {
        Ok(caller) => {
            let is_known = !caller.groups().is_empty()
                || caller == viewer.caller
                || admin.knows(caller.principal()).await?;
            let guards = admin.guards_of(&caller).await?;
            let surface = surface(state, caller, here.clone(), &request).await;
            (!is_known, surface.map(|surface| Surface { guards, ..surface }))
        }
        Err(problem) => (false, Err(problem)),
    };
    Ok((Problem::status_of(&surface), render(&SurfacePage { viewer, here, users, is_unknown, surface })?))
}

fn chosen_caller(viewer: &Viewer, here: &PageUrl) -> Result<Caller, Problem> {
    let (tenant, own) = (here.parse("tenant")?, viewer.caller.principal());
    let user = here.parse("user")?.unwrap_or_else(|| own.clone());
    let caller = if user == *own && tenant.is_none() {
        viewer.caller.clone()
    } else {
        viewer.admin(tenant)?.caller(&user)?
    };
    let names = here.get("groups").split(',').map(str::trim).filter(|name| !name.is_empty());
    let groups = names.map(Principal::typed_group);
    Ok(caller.in_groups(groups.collect::<Result<Vec<_>, _>>()?))
}

/// `caller`'s client, in the form that `here` asks for.
pub(super) fn client(
    state: &ConsoleState,
    caller: &Caller,
    here: &PageUrl,
    request: &Parts,
) -> Result<Client, Problem> {
    let mut client = state.endpoint.client(caller.clone()).for_request(request);
    if let Some(form) = here.parse("form")? {
        client = client.form(form);
    }
    if let Some(toon) = here.parse("toon")? {
        client = client.toon(toon);
    }
    Ok(client)
}

async fn surface(
    state: SharedState,
    caller: Caller,
    here: PageUrl,
    request: &Parts,
) -> Result<Surface, Problem> {
    let form = here.parse("form")?;
    let tools = client(&state, &caller, &here, request)?.tools().await?;
    let mut lists = Vec::new();
    for form in [None].into_iter().chain(Form::ALL.iter().copied().map(Some)) {
        let asked = here.with("form", form_name(&form));
        lists.push((form, client(&state, &caller, &asked, request)?.tools().await.ok()));
    }
    run_blocking(move || {
        let counts = &state.token_counts;
        let total = |tools: Vec<ListedTool>| counts.by_app(&tools).iter().map(|cost| cost.tokens).sum();
        let apps = counts.by_app(&tools);
        let (app, matches) = (here.get("app"), here.search("q"));
        let wanted = tools.iter().filter(|tool| app.is_empty() || parse_name(&tool.name).0 == app);
        let wanted = wanted.filter(|tool| matches(&[tool.definition.get()])).collect();
        Ok(Surface {
            caller,
            form,
            guards: Vec::new(),
            totals: lists.into_iter().map(|(form, tools)| (form, tools.map(total))).collect(),
            largest_app: apps.first().map_or(0, |cost| cost.tokens),
            apps: Paged::new(apps, APPS_IN_CHART, "app", &here, "apps"),
            tools: Paged::new(wanted, TOOLS_PER_PAGE, "tool", &here, "page")
                .map(|tool| ToolCard::new(tool, counts.of(&[tool]))),
        })
    })
    .await
}

fn form_name(form: &Option<Form>) -> &'static str {
    form.map_or("", Form::as_str)
}

impl Surface {
    fn largest_total(&self) -> usize {
        self.totals.iter().filter_map(|(_, total)| *total).max().unwrap_or_default()
    }
}

impl ToolCard {
    pub fn new(tool: &ListedTool, tokens: usize) -> Self {
        let members = Object::parse(&tool.definition).unwrap_or_default();
        let hints = members.read::<Object>("annotations").unwrap_or_default();
        let hint = [("readOnlyHint", ("good", "read-only")), ("destructiveHint", ("bad", "destructive"))];
        Self {
            name: tool.name.clone(),
            description: members.read("description").unwrap_or_default(),
            hint: hint.into_iter().find(|(key, _)| hints.read(key) == Some(true)).map(|(_, badge)| badge),
            definition: json::indented(&tool.definition),
            tokens,
        }
    }
}
