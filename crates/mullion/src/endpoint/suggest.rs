//! Naming actions to a caller as it would call them.

use mullion_surface::{ActionId, Form};
use mullion_wire::{Revision, to_json};

use super::standing::{Permit, Standing};
use crate::Workflow;
use crate::catalogue::Served;

impl Permit {
    /// The text for a result's suggestions, unless the caller can call none of them now.
    pub(crate) async fn suggest(&self, names: Vec<String>) -> Option<String> {
        let (standing, served) = (self.standing().renew().ok()?, self.served());
        let mut actions = Vec::new();
        for name in names {
            let Some((action, _)) = served.catalog.actions().find(|(_, action)| action.name() == name) else {
                continue;
            };
            let is_in_turn = match served.steps.get(&action) {
                Some(step) => {
                    let state = standing.core.flows.state(self.caller(), served, &step.workflow).await;
                    state.is_ok_and(|state| step.allows(&state))
                }
                None => true,
            };
            actions.extend((is_in_turn && !actions.contains(&action)).then_some(action));
        }
        let calls = standing.invocations(served, actions).await;
        (!calls.is_empty()).then(|| format!("Suggested next: {}", calls.join("; ")))
    }

    /// How to call each of the caller's actions that `workflow` allows in `state`.
    pub(crate) async fn allowed_in(&self, workflow: &Workflow, state: &str) -> Vec<String> {
        let steps = self
            .served()
            .steps
            .iter()
            .filter(|(_, step)| step.workflow.name == workflow.name && step.allows(state));
        self.standing().invocations(self.served(), steps.map(|(action, _)| *action).collect()).await
    }
}

impl Standing {
    /// How to call those of `actions` that the caller has.
    async fn invocations(&self, served: &Served, actions: Vec<ActionId>) -> Vec<String> {
        let mut form = self.form_of(served).0;
        if self.has_budget() {
            let shown = self.shown(Revision::LATEST).await.unwrap_or_default();
            form = shown
                .iter()
                .find(|shown| shown.served.slug == served.slug)
                .map_or(form, |shown| shown.view.form);
        }
        let invocation = |action| {
            let call = served.catalog.invocation(action, form, |other| self.offers(served, other));
            let (tool, argument) = match form {
                Form::Search => ("mullion_call", Some(("name", served.catalog.flat_name(action)))),
                _ => (call.tool, call.discriminator),
            };
            argument.map_or_else(
                || tool.to_owned(),
                |(key, value)| format!("{tool} {{{}:{}}}", to_json(key), to_json(value)),
            )
        };
        actions.into_iter().filter(|action| self.offers(served, *action)).map(invocation).collect()
    }
}
