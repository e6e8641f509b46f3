//! Naming actions to a caller as it would call them.

use mullion_surface::{ActionId, Form};
use mullion_wire::{Capabilities, Revision, to_json};

use super::{ClientProfile, listed_form};
use crate::catalogue::CompiledApp;
use crate::decision::AccessContext;
use crate::workflow::{Workflow, WorkflowKey};

/// The text for a result's suggestions, unless the caller can call none of them now.
pub(crate) async fn suggest(access: &AccessContext, app: &CompiledApp, names: Vec<String>) -> Option<String> {
    let mut actions = Vec::new();
    for name in names {
        let Some((action, _)) = app.catalog.actions().find(|(_, action)| action.name() == name) else {
            continue;
        };
        if !actions.contains(&action) && workflow_allows(access, app, action).await {
            actions.push(action);
        }
    }
    let calls = how_to_call(access, app, actions).await;
    (!calls.is_empty()).then(|| format!("Suggested next: {}", calls.join("; ")))
}

/// How to call each of the caller's actions that `workflow` allows in `state`.
pub(crate) async fn allowed_in(
    access: &AccessContext,
    app: &CompiledApp,
    workflow: &Workflow,
    state: &str,
) -> Vec<String> {
    let bindings = app.workflow_bindings.iter();
    let allowed =
        bindings.filter(|(_, binding)| binding.workflow.name == workflow.name && binding.allows(state));
    how_to_call(access, app, allowed.map(|(action, _)| *action).collect()).await
}

async fn workflow_allows(access: &AccessContext, app: &CompiledApp, action: ActionId) -> bool {
    let Some(binding) = app.workflow_bindings.get(&action) else { return true };
    let key = WorkflowKey::new(access.caller(), app.slug.as_ref(), &binding.workflow);
    access
        .runtime
        .workflows
        .read(&key, &binding.workflow)
        .await
        .is_ok_and(|current| binding.allows(&current.state))
}

/// How to call those of `actions` that the caller has.
async fn how_to_call(access: &AccessContext, app: &CompiledApp, actions: Vec<ActionId>) -> Vec<String> {
    let form = listed_form(access, app, ClientProfile::new(Revision::LATEST, &Capabilities::default())).await;
    let call_of = |action| {
        let call = app.catalog.invocation(action, form, |other| access.offers(app, other));
        let (tool, argument) = match form {
            Form::Search => ("mullion_call", Some(("name", app.catalog.flat_name(action)))),
            _ => (call.tool, call.discriminator),
        };
        match argument {
            Some((key, value)) => format!("{tool} {{{}:{}}}", to_json(key), to_json(value)),
            None => tool.to_owned(),
        }
    };
    actions.into_iter().filter(|action| access.offers(app, *action)).map(call_of).collect()
}
