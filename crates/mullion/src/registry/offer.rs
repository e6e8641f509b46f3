//! What a registry offers, once all of it is there to be checked.

use std::sync::Arc;

use super::{Place, Registry, RegistryError};
use crate::author::handler::Needs;
use crate::provider::{AuthoredActions, Offer};
use crate::workflow::WorkflowBinding;

impl Registry {
    pub(crate) fn offer(&self) -> Result<Offer, RegistryError> {
        self.check_states()?;
        let mut authored = AuthoredActions::default();
        for registered in self.actions.values() {
            authored.actions.push((registered.action.clone(), self.workflow_binding(registered)?));
        }
        for (name, namespace) in &self.namespaces {
            let mut declared = mullion_surface::Namespace::new(name.as_str());
            declared.description = Some(namespace.descriptions.join(" ")).filter(|text| !text.is_empty());
            declared.discriminator = namespace.discriminator.as_ref().map(|(name, _)| name.clone());
            declared.toon = namespace.toon;
            authored.namespaces.push(declared);
        }
        let resources = |templates: bool| {
            let wanted =
                self.resources.values().filter(move |each| each.spec.template.is_some() == templates);
            wanted.map(|resource| resource.definition()).collect()
        };
        Ok(Offer {
            prompts: self.prompts.values().map(|prompt| prompt.definition()).collect(),
            resources: resources(false),
            templates: resources(true),
            instructions: self.instructions.clone(),
            tasks: self.actions.values().any(|registered| registered.spec.task),
            authored: Arc::new(authored),
            ..Offer::default()
        })
    }

    fn check_states(&self) -> Result<(), RegistryError> {
        let check = |name: &str, place: Place, needs: &Needs| {
            let Some(missing) = needs.states.iter().find(|it| !(it.is_in)(&self.states)) else {
                return Ok(());
            };
            let given = self.states.names().join("`, `");
            let given = if given.is_empty() { given } else { format!(": it has `{given}`") };
            let cause = format!(
                "its handler takes `State<{}>`, which the registry was not given with `.state(..)`{given}",
                missing.name
            );
            Err(RegistryError::invalid(name, place, cause))
        };
        self.actions.iter().try_for_each(|(name, each)| check(name, each.spec.place, &each.needs))?;
        self.prompts.iter().try_for_each(|(name, each)| check(name, each.spec.place, &each.needs))?;
        self.resources.iter().try_for_each(|(uri, each)| check(uri, each.spec.place, &each.needs))
    }

    fn workflow_binding(
        &self,
        registered: &super::RegisteredAction,
    ) -> Result<Option<WorkflowBinding>, RegistryError> {
        let (spec, event) = (&registered.spec, registered.spec.event.clone());
        let invalid = |cause: String| RegistryError::invalid(registered.action.name(), spec.place, cause);
        let Some(workflow_binding) = &spec.workflow_binding else {
            return event
                .map_or(Ok(None), |event| Err(invalid(format!("it fires `{event}` but is in no workflow"))));
        };
        let name = &workflow_binding.workflow;
        let workflow =
            self.workflows.get(name).ok_or_else(|| invalid(format!("there is no workflow `{name}`")))?;
        if workflow_binding.states.is_empty() {
            return Err(invalid(format!("it is in no state of the workflow `{name}`")));
        }
        for state in &workflow_binding.states {
            if !workflow.has_state(state) {
                return Err(invalid(format!("the workflow `{name}` has no state `{state}`")));
            }
            if let Some(event) = event.as_ref().filter(|event| workflow.next(state, event).is_none()) {
                return Err(invalid(format!("in the state `{state}`, `{name}` has no event `{event}`")));
            }
        }
        Ok(Some(WorkflowBinding {
            workflow: workflow.clone(),
            states: workflow_binding.states.clone(),
            event,
        }))
    }
}
