//! `mullion_capabilities`: the built-in groups that the caller may use.

use indexmap::IndexMap;
use mullion_surface::{Form, compose_name};
use serde::Serialize;

use crate::catalogue::AccessModel;
use crate::grant::Grant;
use crate::pipeline::late_instructions;
use crate::settings::Requirement;
use crate::{Context, Output, Registry, RegistryError, ToolError, query};

#[derive(Serialize)]
struct Capabilities<'a> {
    user: &'a str,
    tenant: &'a str,
    groups: Vec<Group<'a>>,
    /// Of apps that were still starting when the caller connected.
    #[serde(skip_serializing_if = "Option::is_none")]
    instructions: Option<String>,
}

#[derive(Serialize)]
struct Group<'a> {
    name: &'a str,
    actions: Vec<&'a str>,
}

pub(super) fn registry() -> Result<Registry, RegistryError> {
    let action = query("capabilities")
        .closed_world()
        .describe("Who you are, and the built-in tool groups you may use.");
    Registry::new().merge(action.handle(capabilities))
}

async fn capabilities(context: Context) -> Result<Output, ToolError> {
    let (access, caller) = (&Grant::of(&context.0.permit)?.access, context.caller());
    let itself = compose_name(mullion_access::Slug::mullion().as_str(), context.name());
    let mut groups = IndexMap::<_, Vec<_>>::new();
    for app in access.snapshot.builtins.values() {
        let AccessModel::Builtins(requirements) = &app.access_model else { continue };
        let by_right = app.catalog.actions().zip(requirements).filter(|(_, requirement)| {
            !matches!(requirement, Requirement::OnDemandForm | Requirement::ResultLimit)
        });
        for ((action, _), _) in by_right.filter(|((action, _), _)| access.offers(app, *action)) {
            let call = app.catalog.invocation(action, Form::Authored, |_| true);
            if call.tool != itself {
                groups.entry(call.tool).or_default().extend(call.discriminator.map(|(_, action)| action));
            }
        }
    }
    let groups = groups.into_iter().map(|(name, actions)| Group { name, actions }).collect();
    let is_missed = |app: &_| access.runtime.missed_instructions.contains(app, caller);
    let instructions = late_instructions::gather(access, is_missed).await;
    Output::json(&Capabilities { user: caller.user(), tenant: caller.tenant(), groups, instructions })
}
