//! The matrix of groups or users against roles or actions.

mod columns;

use std::collections::BTreeSet;

use askama::Template;
use axum::http::StatusCode;
use mullion::access::{Effect, Principal, Target, Tenant};
use mullion::{Admin, Explanation};

use self::columns::{Column, ColumnGroup, Columns, Subject};
use super::{Page, doubts, render, run_blocking};
use crate::links;
use crate::page_url::PageUrl;
use crate::problem::Problem;
use crate::viewer::Viewer;
use crate::widgets::pager::{Paged, Pager};
use crate::widgets::restrictions::Restrictions;
use crate::widgets::text;

const ROWS_PER_PAGE: usize = 25;
/// The most actions that one reason lists.
const NAMED_ACTIONS: usize = 12;
const NAMED_TENANTS: usize = 8;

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
    /// The one that every row is in. `None` if each user is in its own.
    tenant: Option<Tenant>,
    /// Those in which these apps may give something else.
    other_tenants: BTreeSet<Tenant>,
    doubts: Vec<String>,
    chosen: Option<CellExplanation>,
}

struct Row {
    who: Principal,
    /// What an issuer calls the person.
    display_name: Option<String>,
    tenant: Tenant,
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
    tenant: Tenant,
    column: Column,
    reasons: Vec<(Explanation, Vec<String>)>,
    /// The stored denies and guards behind it that the viewer can remove.
    removable: Restrictions,
}

pub(super) async fn show(viewer: Viewer, here: PageUrl) -> Result<(StatusCode, Page), Problem> {
    viewer.admin(None)?;
    let matrix = matrix(&viewer, here.clone()).await;
    Ok((Problem::status_of(&matrix), render(&AccessPage { viewer, here, matrix })?))
}

async fn matrix(viewer: &Viewer, here: PageUrl) -> Result<Matrix, Problem> {
    let admin = viewer.admin(here.parse("tenant")?)?;
    let by_user = here.get("rows") == "users";
    let (noun, everyone) = if by_user {
        ("user", admin.people_ids().await?)
    } else {
        ("group", admin.groups().await?.into_iter().collect())
    };
    let tenant = admin.reach().tenant().cloned().or_else(|| (!by_user).then(Tenant::default));
    let doubts = doubts(&admin, &[]).await?;
    let (blocking_admin, address) = (admin.clone(), here.clone());
    let mut matrix = run_blocking(move || {
        let (admin, here) = (blocking_admin, address.without("who").without("cell"));
        let Columns { groups: column_groups, pager: column_pager, mut tenants, by_action } =
            Columns::of(&admin, &here)?;
        tenants.retain(|other| Some(other) != tenant.as_ref());
        let matches = here.search("q");
        let everyone = everyone.into_iter().filter(|who| matches(&[text::bare_name(who)])).collect();
        let page = Paged::new(everyone, ROWS_PER_PAGE, noun, &here, "page");
        let (mut rows, mut chosen) = (Vec::new(), None);
        for who in &page.items {
            let mut row = Row {
                who: who.clone(),
                display_name: None,
                tenant: admin.caller(who)?.tenant_id().clone(),
                cells: Vec::new(),
            };
            for (index, column) in column_groups.iter().flat_map(|group| group.columns.iter().enumerate()) {
                let explanations = admin.explain_each(who, &column.flat_names)?;
                let is_chosen = who.as_str() == address.get("who") && column.key == address.get("cell");
                row.cells.push(Cell {
                    is_chosen,
                    is_first_in_group: index == 0,
                    ..Cell::new(who, column, &explanations, &here)
                });
                if is_chosen {
                    chosen = Some(CellExplanation::new(&row, column, explanations, &address));
                }
            }
            rows.push(row);
        }
        let rows = page.with_items(rows);
        Ok(Matrix {
            by_action,
            column_groups,
            column_pager,
            rows,
            tenant,
            other_tenants: tenants,
            doubts,
            chosen,
        })
    })
    .await?;
    for row in &mut matrix.rows.items {
        row.display_name = admin.display_name(&row.who).await?;
    }
    if let Some(chosen) = &mut matrix.chosen {
        chosen.removable = chosen.find_removable(&admin, &here).await?;
    }
    Ok(matrix)
}

impl Cell {
    fn new(who: &Principal, column: &Column, explanations: &[Explanation], here: &PageUrl) -> Self {
        let (offered, total) = (explanations.iter().filter(|it| it.offered).count(), explanations.len());
        let is_denied = explanations.iter().any(|it| it.denied);
        let denied = if is_denied { ", denied by a rule" } else { "" };
        let is_guarded = explanations.iter().any(|it| it.guarded);
        let guarded = if is_guarded { ", under a guard" } else { "" };
        let what = match column.subject {
            Subject::Unknown => "nothing offered".to_owned(),
            _ => format!("{offered} of {} offered{denied}{guarded}", text::count(total, "action")),
        };
        let label = format!("{}, {}: {what}", text::bare_name(who), column.key);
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
    fn new(row: &Row, column: &Column, explanations: Vec<Explanation>, here: &PageUrl) -> Self {
        let mut reasons: Vec<(Explanation, Vec<String>)> = Vec::new();
        for explanation in explanations {
            let tool = explanation.tool.clone();
            match reasons.iter_mut().find(|(known, _)| known.reasons == explanation.reasons) {
                Some((_, tools)) => tools.push(tool),
                None => reasons.push((explanation, vec![tool])),
            }
        }
        reasons.sort_by_key(|(explanation, _)| explanation.offered);
        let removable = Restrictions { rows: Vec::new(), back: here.clone() };
        Self { who: row.who.clone(), tenant: row.tenant.clone(), column: column.clone(), reasons, removable }
    }

    async fn find_removable(&self, admin: &Admin, here: &PageUrl) -> Result<Restrictions, Problem> {
        let (caller, Column { app, local_names, .. }) = (admin.caller(&self.who)?, &self.column);
        let bears = |target: &Target| match target {
            Target::Tree(tree, _) if !tree.is_tools() => true,
            Target::Tree(_, keys) | Target::Tools(keys) => local_names.iter().any(|name| keys.contains(name)),
            Target::Prompts(..) | Target::Resources(..) => false,
            _ => true,
        };
        let (mut rules, mut guards) = (admin.rules_of(&caller).await?, admin.guards_of(&caller).await?);
        rules.retain(|it| it.removable && it.item.effect == Effect::Deny && bears(&it.item.target));
        rules.retain(|it| it.item.target.app().is_none_or(|own| own == app));
        guards.retain(|it| {
            it.removable && it.item.app == *app && local_names.iter().any(|name| it.item.covers_tool(name))
        });
        Ok(Restrictions::new(rules, guards, here))
    }

    /// The form for a new `deny` or `guard` on this cell. `None` if it has no actions.
    fn restrict(&self, kind: &str, here: &PageUrl) -> Option<PageUrl> {
        let form = links::restrict(kind, here)
            .with("who", &self.who)
            .with("app", &self.column.app)
            .with("tenant", here.get("tenant"));
        match &self.column.subject {
            Subject::Role(role) => Some(form.with("role", role)),
            Subject::Action(name) => Some(form.with("tools", name)),
            Subject::LeftOut | Subject::Unknown => None,
        }
    }
}
