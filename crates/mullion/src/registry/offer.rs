//! What a registry offers, once all of it is there to be checked.

use std::sync::Arc;

use super::{Place, Registry, RegistryError};
use crate::author::handler::Needs;
use crate::flow::Step;
use crate::provider::{Authored, Offer};

impl Registry {
    pub(crate) fn offer(&self) -> Result<Offer, RegistryError> {
        self.check_states()?;
        let mut authored = Authored::default();
        for entry in self.actions.values() {
            authored.actions.push((entry.action.clone(), self.step(entry)?));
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
            tasks: self.actions.values().any(|entry| entry.spec.task),
            authored: Arc::new(authored),
            ..Offer::default()
        })
    }

    fn check_states(&self) -> Result<(), RegistryError> {
        let check = |name: &str, place: Place, needs: &Needs| {
            let missing = needs.states.iter().find(|(id, _)| !self.states.contains_key(id));
            missing.map_or(Ok(()), |(_, kind)| {
                let cause = format!("its handler takes `State<{kind}>`, which the registry was not given");
                Err(RegistryError::invalid(name, place, cause))
            })
        };
        self.actions.iter().try_for_each(|(name, each)| check(name, each.spec.place, &each.needs))?;
        self.prompts.iter().try_for_each(|(name, each)| check(name, each.spec.place, &each.needs))?;
        self.resources.iter().try_for_each(|(uri, each)| check(uri, each.spec.place, &each.needs))
    }

    fn step(&self, entry: &super::Entry) -> Result<Option<Step>, RegistryError> {
        let (spec, event) = (&entry.spec, entry.spec.event.clone());
        let invalid = |cause: String| RegistryError::invalid(entry.action.name(), spec.place, cause);
        let Some(step) = &spec.step else {
            return event
                .map_or(Ok(None), |event| Err(invalid(format!("it fires `{event}` but is in no workflow"))));
        };
        let name = &step.workflow;
        let workflow =
            self.workflows.get(name).ok_or_else(|| invalid(format!("there is no workflow `{name}`")))?;
        if step.states.is_empty() {
            return Err(invalid(format!("it is in no state of the workflow `{name}`")));
        }
        for state in &step.states {
            if !workflow.has_state(state) {
                return Err(invalid(format!("the workflow `{name}` has no state `{state}`")));
            }
            if let Some(event) = event.as_ref().filter(|event| workflow.next(state, event).is_none()) {
                return Err(invalid(format!("in the state `{state}`, `{name}` has no event `{event}`")));
            }
        }
        Ok(Some(Step { workflow: workflow.clone(), states: step.states.clone(), event }))
    }
}
