//! The columns of the matrix. Every app has some, so that there is always a cell to ask why.

use std::collections::BTreeSet;

use mullion::access::{Slug, Tenant};
use mullion::surface::compose_name;
use mullion::{ActionStatus, Admin, AppStatus};

use crate::page_url::PageUrl;
use crate::problem::Problem;
use crate::widgets::pager::{Paged, Pager};

const APPS_PER_PAGE: usize = 6;
const ACTIONS_PER_PAGE: usize = 20;
const LEFT_OUT: &str = "left out";

pub(super) struct Columns {
    pub by_action: bool,
    pub groups: Vec<ColumnGroup>,
    pub pager: Pager,
    /// Those that the apps' bindings, states or settings name.
    pub tenants: BTreeSet<Tenant>,
}

/// Columns under one heading: an app's roles, or a role's actions.
pub(super) struct ColumnGroup {
    pub label: String,
    pub columns: Vec<Column>,
}

#[derive(Clone)]
pub(super) struct Column {
    pub label: String,
    /// What names it in an address.
    pub key: String,
    pub app: Slug,
    pub subject: Subject,
    pub local_names: Vec<String>,
    pub flat_names: Vec<String>,
}

#[derive(Clone)]
pub(super) enum Subject {
    Role(String),
    /// By its local name.
    Action(String),
    /// Tools that the app's settings leave out.
    LeftOut,
    /// The tools of an app that has failed or is not running.
    Unknown,
}

impl Columns {
    pub fn of(admin: &Admin, here: &PageUrl) -> Result<Self, Problem> {
        match here.parse::<Slug>("app")? {
            Some(slug) => Ok(Self::of_actions(&admin.app(&slug)?, here)),
            None => Ok(Self::of_roles(admin.apps()?, here)),
        }
    }

    fn of_roles(mut apps: Vec<AppStatus>, here: &PageUrl) -> Self {
        let matches = here.search("find");
        let has_tool = |app: &AppStatus| {
            let own = app.actions.iter().any(|it| matches(&[&it.name, &it.flat_name]));
            own || app.left_out.iter().any(|name| matches(&[&compose_name(app.slug.as_str(), name)]))
        };
        // A flat name begins with its app's slug, which is all that is known of an app that does not run.
        let is_named = |app: &AppStatus| {
            here.get("find").strip_prefix(app.slug.as_str()).is_some_and(|it| it.starts_with('_'))
        };
        apps.retain(|app| matches(&[app.slug.as_str()]) || is_named(app) || has_tool(app));
        apps.sort_by_key(|app| app.actions.is_empty());
        let apps = Paged::new(apps, APPS_PER_PAGE, "app", here, "columns");
        let groups = apps.items.iter().map(|app| {
            let of_role = |role: &String| {
                let actions: Vec<_> = app.actions.iter().filter(|it| it.role == *role).collect();
                let key = format!("{}:{role}", app.slug);
                (!actions.is_empty())
                    .then(|| Column::of(app, role, key, Subject::Role(role.clone()), &actions))
            };
            let mut columns: Vec<_> = app.roles.iter().filter_map(of_role).collect();
            if !app.left_out.is_empty() {
                columns.push(Column::left_out(
                    app,
                    LEFT_OUT,
                    format!("{}:{LEFT_OUT}", app.slug),
                    &app.left_out,
                ));
            }
            columns.extend(columns.is_empty().then(|| Column::unknown(app)));
            ColumnGroup { label: app.slug.to_string(), columns }
        });
        Self { by_action: false, groups: groups.collect(), tenants: tenants(&apps.items), pager: apps.pager }
    }

    fn of_actions(app: &AppStatus, here: &PageUrl) -> Self {
        let matches = here.search("find");
        let mut actions: Vec<_> =
            app.actions.iter().filter(|it| matches(&[&it.name, &it.flat_name, &it.role])).collect();
        actions.sort_by_key(|action| &action.role);
        let served = actions.into_iter().map(|it| {
            (
                it.role.clone(),
                Column::of(app, &it.name, it.flat_name.clone(), Subject::Action(it.name.clone()), &[it]),
            )
        });
        let left_out = app.left_out.iter().map(|name| {
            Column::left_out(app, name, compose_name(app.slug.as_str(), name), std::slice::from_ref(name))
        });
        let left_out =
            left_out.filter(|it| matches(&[&it.key, LEFT_OUT])).map(|it| (LEFT_OUT.to_owned(), it));
        let mut all: Vec<_> = served.chain(left_out).collect();
        if app.actions.is_empty() && app.left_out.is_empty() {
            all.push((app.slug.to_string(), Column::unknown(app)));
        }
        let Paged { items, pager } = Paged::new(all, ACTIONS_PER_PAGE, "action", here, "columns");
        let groups = items.chunk_by(|one, other| one.0 == other.0).filter_map(|same| {
            Some(ColumnGroup {
                label: same.first()?.0.clone(),
                columns: same.iter().map(|(_, it)| it.clone()).collect(),
            })
        });
        Self { by_action: true, groups: groups.collect(), pager, tenants: tenants(std::slice::from_ref(app)) }
    }
}

fn tenants(apps: &[AppStatus]) -> BTreeSet<Tenant> {
    let named = apps.iter().flat_map(|app| {
        let bound = app.bindings.iter().filter_map(|binding| binding.reach.tenant());
        bound.chain(app.tenants.keys()).chain(app.serves.iter().flatten())
    });
    named.cloned().collect()
}

impl Column {
    fn of(app: &AppStatus, label: &str, key: String, subject: Subject, actions: &[&ActionStatus]) -> Self {
        let local_names =
            actions.iter().flat_map(|it| it.aliases.iter().chain([&it.name])).cloned().collect();
        let flat_names = actions.iter().map(|it| it.flat_name.clone()).collect();
        Self { label: label.to_owned(), key, app: app.slug.clone(), subject, local_names, flat_names }
    }

    fn left_out(app: &AppStatus, label: &str, key: String, names: &[String]) -> Self {
        let flat_names = names.iter().map(|name| compose_name(app.slug.as_str(), name)).collect();
        Self { flat_names, ..Self::of(app, label, key, Subject::LeftOut, &[]) }
    }

    fn unknown(app: &AppStatus) -> Self {
        let label = if app.state.has_tools() { "no tools".to_owned() } else { app.state.to_string() };
        Self {
            flat_names: vec![format!("{}_*", app.slug)],
            ..Self::of(app, &label, app.slug.to_string(), Subject::Unknown, &[])
        }
    }
}
