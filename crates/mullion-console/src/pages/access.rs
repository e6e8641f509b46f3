//! The matrix of groups or users against roles or actions.

use askama::Template;
use axum::http::StatusCode;
use mullion::access::{Principal, Slug};
use mullion::{Admin, AppStatus, Explanation};

use super::{Page, render, run_blocking};
use crate::page_url::PageUrl;
use crate::problem::Problem;
use crate::viewer::Viewer;
use crate::widgets::pager::{Paged, Pager};
use crate::widgets::text;

const ROWS_PER_PAGE: usize = 25;
const APPS_PER_PAGE: usize = 6;
const ACTIONS_PER_PAGE: usize = 20;
/// The most actions that one reason lists.
const NAMED_ACTIONS: usize = 12;

#[derive(Template)]
#[template(path = "access.html")]
struct AccessPage {
    viewer: Viewer,
    here: PageUrl,
    matrix: Result<Matrix, Problem>,
}

struct Matrix {
    /// Whether each column is one action, and not a role.
    by_action: bool,
    column_groups: Vec<ColumnGroup>,
    column_pager: Pager,
    rows: Paged<Row>,
    chosen: Option<CellExplanation>,
}

/// Columns under one heading: an app's roles, or a role's actions.
struct ColumnGroup {
    label: String,
    columns: Vec<Column>,
}

struct Column {
    label: String,
    /// What names it in an address.
    key: String,
    app: Slug,
    flat_names: Vec<String>,
}

struct Row {
    who: Principal,
    cells: Vec<Cell>,
}

struct Cell {
    offered: usize,
    total: usize,
    is_denied: bool,
    is_guarded: bool,
    is_chosen: bool,
    is_first_in_group: bool,
    label: String,
    link: PageUrl,
}

/// The chosen cell's actions, gathered by their reasons.
struct CellExplanation {
    who: Principal,
    app: Slug,
    column: String,
    reasons: Vec<(Explanation, Vec<String>)>,
}

pub(super) async fn show(viewer: Viewer, here: PageUrl) -> Result<(StatusCode, Page), Problem> {
    viewer.admin(None)?;
    let matrix = matrix(&viewer, here.clone()).await;
    Ok((Problem::status_of(&matrix), render(&AccessPage { viewer, here, matrix })?))
}

async fn matrix(viewer: &Viewer, here: PageUrl) -> Result<Matrix, Problem> {
    let admin = viewer.admin(here.parse("tenant")?)?;
    let (noun, everyone) = match here.get("rows") {
        "users" => ("user", admin.users()?),
        _ => ("group", admin.groups().await?),
    };
    run_blocking(move || {
        let (chosen_row, chosen_column) = (here.get("who"), here.get("cell"));
        let here = here.without("who").without("cell");
        let app = here.parse::<Slug>("app")?.map(|slug| admin.app(&slug)).transpose()?;
        let (column_groups, column_pager) = match &app {
            Some(app) => action_columns(app, &here),
            None => role_columns(admin.apps()?, &here),
        };
        let matches = here.search("q");
        let everyone = everyone.into_iter().filter(|who| matches(&[name(who)])).collect();
        let Paged { items, pager } = Paged::new(everyone, ROWS_PER_PAGE, noun, &here, "page");
        let (mut rows, mut chosen) = (Vec::new(), None);
        for who in items {
            let mut cells = Vec::new();
            for (index, column) in column_groups.iter().flat_map(|group| group.columns.iter().enumerate()) {
                let explanations = column.explain(&admin, &who)?;
                let is_chosen = who.as_str() == chosen_row && column.key == chosen_column;
                cells.push(Cell {
                    is_chosen,
                    is_first_in_group: index == 0,
                    ..Cell::new(&who, column, &explanations, &here)
                });
                if is_chosen {
                    chosen = Some(CellExplanation::new(&who, column, explanations));
                }
            }
            rows.push(Row { who, cells });
        }
        Ok(Matrix {
            by_action: app.is_some(),
            column_groups,
            column_pager,
            rows: Paged { items: rows, pager },
            chosen,
        })
    })
    .await
}

fn role_columns(mut apps: Vec<AppStatus>, here: &PageUrl) -> (Vec<ColumnGroup>, Pager) {
    let matches = here.search("find");
    apps.retain(|app| !app.actions.is_empty() && matches(&[app.slug.as_str()]));
    let column_groups = Paged::new(apps, APPS_PER_PAGE, "app", here, "columns").map(|app| {
        let columns = app.roles.iter().map(|role| Column {
            label: role.clone(),
            key: format!("{}:{role}", app.slug),
            app: app.slug.clone(),
            flat_names: app
                .actions
                .iter()
                .filter(|it| it.role == *role)
                .map(|it| it.flat_name.clone())
                .collect(),
        });
        ColumnGroup {
            label: app.slug.to_string(),
            columns: columns.filter(|it| !it.flat_names.is_empty()).collect(),
        }
    });
    (column_groups.items, column_groups.pager)
}

fn action_columns(app: &AppStatus, here: &PageUrl) -> (Vec<ColumnGroup>, Pager) {
    let matches = here.search("find");
    let mut actions: Vec<_> =
        app.actions.iter().filter(|it| matches(&[&it.name, &it.flat_name, &it.role])).collect();
    actions.sort_by_key(|action| &action.role);
    let actions = Paged::new(actions, ACTIONS_PER_PAGE, "action", here, "columns");
    let column_groups =
        actions.items.chunk_by(|first, second| first.role == second.role).filter_map(|same_role| {
            let columns = same_role.iter().map(|action| Column {
                label: action.name.clone(),
                key: action.flat_name.clone(),
                app: app.slug.clone(),
                flat_names: vec![action.flat_name.clone()],
            });
            Some(ColumnGroup { label: same_role.first()?.role.clone(), columns: columns.collect() })
        });
    (column_groups.collect(), actions.pager)
}

fn name(who: &Principal) -> &str {
    who.group_name().unwrap_or(who.as_str())
}

fn view_as(who: &Principal, here: &PageUrl) -> PageUrl {
    PageUrl::new("/console/view-as").with("user", who).with("tenant", here.get("tenant"))
}

impl Column {
    fn explain(&self, admin: &Admin, who: &Principal) -> Result<Vec<Explanation>, Problem> {
        self.flat_names.iter().map(|name| Ok(admin.explain(who, name)?)).collect()
    }
}

impl Cell {
    fn new(who: &Principal, column: &Column, explanations: &[Explanation], here: &PageUrl) -> Self {
        let (offered, total) = (explanations.iter().filter(|it| it.offered).count(), explanations.len());
        let is_denied = explanations.iter().any(|it| it.denied);
        let denied = if is_denied { ", denied by a rule" } else { "" };
        let is_guarded = explanations.iter().any(|it| it.guarded);
        let guarded = if is_guarded { ", under a guard" } else { "" };
        let label = format!(
            "{}, {}: {offered} of {} offered{denied}{guarded}",
            name(who),
            column.key,
            text::count(total, "action")
        );
        let link = here.with("who", who).with("cell", &column.key);
        Self {
            offered,
            total,
            is_denied,
            is_guarded,
            is_chosen: false,
            is_first_in_group: false,
            label,
            link,
        }
    }

    fn class(&self) -> &'static str {
        match self.offered {
            0 if self.is_denied => "denied",
            0 => "none",
            offered if offered < self.total => "some",
            _ => "all",
        }
    }
}

impl CellExplanation {
    fn new(who: &Principal, column: &Column, explanations: Vec<Explanation>) -> Self {
        let mut reasons: Vec<(Explanation, Vec<String>)> = Vec::new();
        for explanation in explanations {
            let tool = explanation.tool.clone();
            match reasons.iter_mut().find(|(known, _)| known.reasons == explanation.reasons) {
                Some((_, tools)) => tools.push(tool),
                None => reasons.push((explanation, vec![tool])),
            }
        }
        reasons.sort_by_key(|(explanation, _)| explanation.offered);
        Self { who: who.clone(), app: column.app.clone(), column: column.key.clone(), reasons }
    }
}
