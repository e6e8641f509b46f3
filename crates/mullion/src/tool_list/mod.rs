//! A caller's tool list, and the form in which each app appears in it.

#[cfg(feature = "tokens")]
mod budget;
pub(crate) mod directory;
pub(crate) mod nearest;
pub(crate) mod pages;
pub(crate) mod suggestions;
mod visible;

use std::collections::HashMap;
use std::sync::Arc;

use mullion_surface::{Dialect, Form, View, estimate_tokens};
use mullion_wire::{Capabilities, Revision, RpcError};

pub(crate) use self::visible::VisibleApp;
use crate::catalogue::{CompiledApp, Readiness};
use crate::decision::AccessContext;
use crate::runtime::list_cache::Fragment;
use crate::workflow::WorkflowKey;

/// What a tool list depends on in the client that asks for it.
#[derive(Clone, Copy)]
pub(crate) struct ClientProfile {
    pub revision: Revision,
    /// It shows the pages of MCP Apps.
    pub shows_pages: bool,
    /// It is a gateway, which decides on each action of a group by itself.
    pub opens_groups: bool,
}

impl ClientProfile {
    pub fn new(revision: Revision, capabilities: &Capabilities) -> Self {
        Self {
            revision,
            shows_pages: capabilities.has_apps_extension(),
            opens_groups: capabilities.opens_groups(),
        }
    }
}

/// Gives the caller's apps their bounded time to start, since some clients list only once.
pub(crate) async fn wait_for_apps(access: AccessContext) -> Result<AccessContext, RpcError> {
    let is_waiting =
        |access: &AccessContext| access.snapshot.starting && access.bound_apps().any(Readiness::is_starting);
    let deadline = access.runtime.started.checked_add(access.snapshot.host.first_list_wait);
    let access = access.wait_while(deadline, is_waiting).await?;
    if is_waiting(&access) {
        access.runtime.slow_start_warning.call_once(|| {
            let starting = access.snapshot.apps.iter().filter(|(_, record)| record.readiness.is_starting());
            let apps: Vec<_> = starting.map(|(slug, _)| slug.as_str()).collect();
            crate::log::warning!(
                ?apps,
                "answered without apps that are still starting; for a client that lists only once, raise `first_list_wait`"
            );
        });
    }
    Ok(access)
}

/// The caller's tools, as each app's cached bytes.
pub(crate) async fn list(access: &AccessContext, client: ClientProfile) -> Result<Vec<Fragment>, RpcError> {
    let apps = visible_apps(access, client).await?.into_iter();
    let fragments =
        apps.map(|VisibleApp { app, actions, view }| access.runtime.lists.get(&app, actions, view));
    Ok(fragments.filter(|fragment| !fragment.is_empty()).collect())
}

/// A number that changes when the [`list`] does.
pub(crate) async fn digest(access: &AccessContext, client: ClientProfile) -> Result<u64, RpcError> {
    let (lists, apps) = (&access.runtime.lists, visible_apps(access, client).await?.into_iter());
    let digests = apps.filter_map(|VisibleApp { app, actions, view }| lists.digest(&app, actions, view));
    Ok(lists.hash(digests.collect::<Vec<_>>()))
}

/// The form in which the caller is shown an app. Under a budget this takes planning the whole list.
pub(crate) async fn listed_form(access: &AccessContext, app: &CompiledApp, client: ClientProfile) -> Form {
    if access.snapshot.host.has_budget() {
        let apps = visible_apps(access, client).await.unwrap_or_default();
        if let Some(visible) = apps.iter().find(|visible| visible.app.slug == app.slug) {
            return visible.view.form;
        }
    }
    access.form_of(app)
}

/// Whether the caller fetches any definitions on demand. Under a budget this takes planning the whole list.
#[cfg(feature = "results")]
pub(crate) async fn is_on_demand(access: &AccessContext, client: ClientProfile) -> bool {
    if !access.snapshot.host.has_budget() {
        return access.meets(crate::settings::Requirement::OnDemandForm);
    }
    let mut apps = visible_apps(access, client).await.unwrap_or_default();
    apps.retain(|visible| !visible.app.is_builtin());
    any_on_demand(access, &apps)
}

fn any_on_demand(access: &AccessContext, apps: &[VisibleApp]) -> bool {
    apps.iter().any(|visible| visible.view.form.is_on_demand()) || access.default_form().is_on_demand()
}

/// What the caller's tool list is compiled from: apps in slug order, then built-ins.
pub(crate) async fn visible_apps(
    access: &AccessContext,
    client: ClientProfile,
) -> Result<Vec<VisibleApp>, RpcError> {
    let dialect = if client.revision.has_handshake() { Dialect::Handshake } else { Dialect::Stateless };
    let requested_toon = access.requester.view.as_ref().and_then(|view| view.toon);
    let mut apps = Vec::new();
    for app in access.apps().collect::<Vec<_>>() {
        let toon = requested_toon.unwrap_or(app.catalog.options().toon);
        let view = View::new(access.form_of(app)).with_toon(toon).with_dialect(dialect);
        let mut visible = VisibleApp { app: app.clone(), actions: access.allowed(app), view };
        if !app.workflow_bindings.is_empty() && client.revision.lists_may_follow_calls() {
            Box::pin(follow_workflows(access, &mut visible)).await;
        }
        if client.shows_pages && app.catalog.has_pages() {
            visible.view.shows_pages = true;
            visible.view.for_pages = pages::callable_by_own_name(access, app, &visible.actions);
        }
        if !visible.actions.is_empty() {
            apps.push(VisibleApp { app: access.shown(app), ..visible });
        }
    }
    let (mut apps, directory) = with_directory(access, apps, dialect).await?;
    let on_demand = any_on_demand(access, &apps);
    for mut builtins in visible::builtins(access, on_demand, dialect) {
        directory::add_to(&mut builtins, directory.as_ref());
        apps.push(builtins);
    }
    for visible in &mut apps {
        visible.view.may_cut_results = access.result_limit(&visible.app, on_demand).is_some();
        visible.view.opens_groups = client.opens_groups;
    }
    Ok(apps)
}

/// The apps in their final forms, and the directory of those that are left to search.
async fn with_directory(
    access: &AccessContext,
    apps: Vec<VisibleApp>,
    _dialect: Dialect,
) -> Result<(Vec<VisibleApp>, Option<Arc<str>>), RpcError> {
    #[cfg(feature = "tokens")]
    if let Some(budget) = access.snapshot.host.budget
        && !access.requester.view.as_ref().is_some_and(|view| view.ignores_budget)
    {
        return budget::fit_with_directory(access, apps, budget, _dialect).await;
    }
    let directory = directory::of(access, &apps, directory::TOKENS);
    Ok((apps, directory))
}

/// How many tokens the directory leaves for the instructions of its apps.
pub(crate) fn tokens_for_instructions(access: &AccessContext) -> usize {
    let searched = access.apps().filter(|app| access.form_of(app) == Form::Search);
    let visible = |app: &Arc<CompiledApp>| VisibleApp {
        app: access.shown(app),
        actions: access.allowed(app),
        view: View::new(Form::Search),
    };
    let directory = directory::of(access, &searched.map(visible).collect::<Vec<_>>(), directory::TOKENS);
    directory::TOKENS.saturating_sub(directory.map_or(0, |text| estimate_tokens(&text)))
}

/// Takes out the actions that the caller's state forbids, and shortens those of a workflow not yet begun.
async fn follow_workflows(access: &AccessContext, visible: &mut VisibleApp) {
    let mut states = HashMap::new();
    for (action, binding) in &visible.app.workflow_bindings {
        if !visible.actions.contains(*action) {
            continue;
        }
        let workflow = &binding.workflow;
        if !states.contains_key(&workflow.name) {
            let key = WorkflowKey::new(access.caller(), visible.app.slug.as_ref(), workflow);
            let current = access.runtime.workflows.read(&key, workflow).await;
            let current =
                current.inspect_err(|error| crate::log::error!(%error, "could not read a workflow's state"));
            states.insert(&workflow.name, current.ok().map(|current| current.state));
        }
        match states.get(&workflow.name).and_then(Option::as_ref).filter(|state| binding.allows(state)) {
            None => visible.actions.remove(*action),
            Some(state) if *state == workflow.initial => visible.view.compact.insert(*action),
            Some(_) => {}
        }
    }
}
