//! The names by which the pages of MCP Apps call tools. A page knows only its own server's names, without a slug.

use std::sync::Arc;

use mullion_surface::{ActionId, ActionSet, RouteError};

use crate::catalogue::CompiledApp;
use crate::decision::AccessContext;

/// The actions that a page could mean by `name`, in the apps that bind the caller. It may not have them all.
///
/// There are none if the caller has a tool of that name, so a page's name never shadows one.
pub(crate) fn candidates<'a>(access: &'a AccessContext, name: &str) -> Vec<(&'a Arc<CompiledApp>, ActionId)> {
    let found: Vec<_> =
        access.apps().filter_map(|app| Some((app, app.catalog.find_for_page(name)?))).collect();
    if found.is_empty() || has_tool(access, name) { Vec::new() } else { found }
}

/// Those of an app's `actions` whose own names lead to them and to nothing else.
pub(super) fn callable_by_own_name(
    access: &AccessContext,
    app: &CompiledApp,
    actions: &ActionSet,
) -> ActionSet {
    let others: Vec<_> =
        access.apps().filter(|other| other.slug != app.slug && other.catalog.has_pages()).collect();
    let is_unambiguous = |action: &ActionId| {
        let name = app.catalog.action(*action).name();
        let is_also_in = |other: &&Arc<CompiledApp>| {
            other.catalog.find_for_page(name).is_some_and(|action| access.offers(other, action))
        };
        app.catalog.find_for_page(name).is_some() && !others.iter().any(is_also_in) && !has_tool(access, name)
    };
    actions.iter().filter(is_unambiguous).collect()
}

fn has_tool(access: &AccessContext, name: &str) -> bool {
    access.snapshot.app_for(name).is_some_and(|app| {
        let routed = app.catalog.route(name, None, |action| access.offers(app, action));
        !matches!(routed, Err(RouteError::UnknownTool))
    })
}
